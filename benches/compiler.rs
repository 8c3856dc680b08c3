//! How the compiler's time grows with its input. Ten times the size should take at most 15 times as long.
//!
//! A macro runs the compiler unoptimised, which `cargo bench --bench compiler --profile dev` measures.

use std::fs;

use agentml_build::{Builder, Level};
use cpu_time::ProcessTime;

const ROUNDS: usize = 5;

fn document(body: &str) -> String {
    format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust">{body}</agentml>"#
    )
}

/// Closed objects, each with a field that refers to the next.
fn chain_of_references(length: usize) -> String {
    let definition = |number: usize| {
        format!(
            r##""a{number}": {{"type": "object", "additionalProperties": false, "required": ["text"],
                "properties": {{"text": {{"type": "string"}}, "next": {{"$ref": "#/$defs/a{}"}}}}}},"##,
            number + 1
        )
    };
    let definitions: String = (0..length).map(definition).collect();
    let schema = format!(
        r##"{{"$ref": "#/$defs/a0", "$defs": {{{definitions} "a{length}": {{"type": "string"}}}}}}"##
    );
    document(&format!(
        "<state><transition event='go' target='end' schema='{schema}'/></state><final id='end'/>"
    ))
}

fn errors_on_one_line(errors: usize, kilobytes: usize) -> String {
    let padding = "x".repeat(kilobytes * 1000 / errors);
    let error =
        |number| format!("<!--{padding}--><transition event='e{number}' target='gone{number}'/>");
    document(&format!("<state>{}</state>", (0..errors).map(error).collect::<String>()))
}

/// A row of states between an approval and the state that needs it.
fn states_under_a_policy(states: usize) -> String {
    let state = |number: usize| {
        format!(
            "<state id='s{number}'><transition event='next' target='s{}'/></state>\n",
            number + 1
        )
    };
    document(&format!(
        "<rs:require enter='s{states}' after='approved' by='staff'/>
        <state id='review'><transition event='approved' rs:from='staff' target='s0'/></state>
        {}<final id='s{states}'/>",
        (0..states).map(state).collect::<String>()
    ))
}

/// One chat that offers half its tools before a sign-in and half after, with a policy for every two.
/// The policies are of each kind in turn, and every tool reads untrusted text and writes a variable.
fn tools_under_policies(tools: usize) -> String {
    let policy = |number: usize| {
        let (early, late) = (number, number + tools / 2);
        let clause = match number % 5 {
            0 => format!("call='t{late}' since='done.tool.sign_in' until='sign_out'"),
            1 => format!("call='t{early} t{late}' holds='_args.cents &lt;= 900'"),
            2 => format!("call='t{early} t{late}' by='staff' unless='_args.cents &lt;= 500'"),
            3 => format!("call='t{early} t{late}' trusted='to'"),
            _ => format!("call='t{late}' since='done.tool.sign_in'"),
        };
        format!("<rs:require {clause}/>\n")
    };
    let tool = |number: usize| {
        format!(
            r#"<rs:tool name='t{number}' schema='{{"type": "object", "required": ["to", "cents"],
                "properties": {{"to": {{"type": "string"}}, "cents": {{"type": "integer"}}}}}}'>
              <rs:check cond='_args.cents &lt;= 800 &amp;&amp; payees.includes(_args.to)' reason='No.'/>
              <rs:approve by='staff' unless='_args.cents &lt;= 100'/>
              <assign location='v{number}' expr='_event.data'/>
            </rs:tool>"#
        )
    };
    document(&format!(
        "{policies}<datamodel><data id='payees' expr='[\"al\"]'/>{variables}</datamodel>
        <state id='serving'><rs:chat model='openai/m' with='user' prompt='Help.'/>
          <state id='anonymous'><rs:tool name='sign_in' target='known'/>{early}</state>
          <state id='known'>{late}</state>
          <transition event='sign_out' rs:from='user' target='end'/>
        </state><final id='end'/>",
        policies = (0..tools / 2).map(policy).collect::<String>(),
        variables = (0..tools).map(|number| format!("<data id='v{number}'/>")).collect::<String>(),
        early = (0..tools / 2).map(tool).collect::<String>(),
        late = (tools / 2..tools).map(tool).collect::<String>(),
    ))
}

/// The least CPU time, in seconds, that it takes to check a document with this many errors.
fn time(document: &str, errors: usize) -> f64 {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, document).unwrap();
    let round = |_| {
        let start = ProcessTime::now();
        let diagnostics = Builder::new().check(file.path());
        let taken = start.elapsed().as_secs_f64();
        assert_eq!(
            diagnostics.iter().filter(|found| found.level() == Level::Error).count(),
            errors
        );
        taken
    };
    (0..ROUNDS).map(round).fold(f64::INFINITY, f64::min)
}

fn report(what: &str, tenth: f64, whole: f64) {
    println!("{what}: {tenth:.3} s and {whole:.3} s of CPU; ratio {:.1}", whole / tenth);
}

fn main() {
    let [tenth, whole] = [99, 990].map(|length| time(&chain_of_references(length), 0));
    report("a chain of 99 and of 990 references", tenth, whole);

    let whole = time(&errors_on_one_line(100, 700), 100);
    report(
        "10 errors on a 70 KB line, and 100 on 700 KB",
        time(&errors_on_one_line(10, 70), 10),
        whole,
    );
    report(
        "100 errors on a 70 KB line, and on 700 KB",
        time(&errors_on_one_line(100, 70), 100),
        whole,
    );

    let [tenth, whole] = [300, 3000].map(|states| time(&states_under_a_policy(states), 0));
    report("300 and 3,000 states under one policy", tenth, whole);

    let [tenth, whole] = [10, 100].map(|tools| time(&tools_under_policies(tools), 0));
    report("10 tools under 5 policies, and 100 under 50", tenth, whole);
}
