//! An editor's questions at every place of half-typed documents. The command line's tests hold the answers themselves.

use std::fs;
use std::path::Path;

use agentml_build::__private::editor::{Heading, Location, Position, Workspace};

/// Short, since it is compiled for each of its characters. It has every kind of place that the answers tell apart.
const DOCUMENT: &str = r#"<scxml xmlns:rs="urn:agentml:rust"><!-- é -->
<rs:limit call="f" sum="_args.n" max="9"/>
<datamodel><data id="v" expr="[{a: '😀'}]"/></datamodel>
<state id="s"><rs:chat with="u" prompt="{{.v}} ${v[0].a}"/>
 <rs:tool name="f" namelist="v" schema='{"properties": {"n": {}}}'>
  <rs:let name="l" expr="v.map(i => i.a)"/><script>v.push({l})</script>
 </rs:tool>
 <transition event="e.*" cond="In('s') &amp;&amp; _event.name == 'e'" target="s"/>
</state></scxml>"#;

const SLIPS: [&str; 16] =
    ["<", ">", "</", "/>", "\"", "'", "=", "&", "${", "{{", ".", "(", "\r\n", "<!--", "😀", " "];

#[test]
fn every_beginning_of_a_document_is_answered_at_its_end() {
    let ends = DOCUMENT.char_indices().map(|(at, _)| at);
    let answered = ends.filter(|&end| ask(&DOCUMENT[..end], end)).count();
    assert!(answered > DOCUMENT.len() / 2, "only {answered} places have an answer");
}

#[test]
fn every_place_is_answered_after_a_slip_beside_it() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut answered = 0;
    for (cursor, _) in DOCUMENT.char_indices() {
        let slip = random.choice(SLIPS).filter(|_| random.bool()).unwrap_or_default();
        let resumed = DOCUMENT.ceil_char_boundary(cursor + random.usize(..12));
        answered += usize::from(ask(
            &format!("{}{slip}{}", &DOCUMENT[..cursor], &DOCUMENT[resumed..]),
            cursor,
        ));
    }
    assert!(answered > DOCUMENT.len() / 2, "only {answered} places have an answer");
}

#[test]
fn an_editor_is_told_what_a_build_is_and_each_likely_name_is_a_fix() {
    for code in agentml_build::codes() {
        let path = Path::new("codes").join(code).join("fail.aml");
        let (built, mut workspace) =
            (agentml_build::Builder::new().check(&path), Workspace::default());
        workspace.set_text(&path, &fs::read_to_string(&path).unwrap());
        let problems = workspace.check(&path, false).problems;
        assert_eq!(problems.len(), built.len(), "{code}");
        for (problem, diagnostic) in problems.iter().zip(&built) {
            let line = problem.at.start.line as usize + 1;
            assert_eq!(
                (problem.code, &*problem.message, line),
                (diagnostic.code(), diagnostic.message(), diagnostic.line())
            );
            if let Some(meant) =
                diagnostic.help().and_then(|help| help.strip_prefix("did you mean "))
            {
                assert_eq!(
                    format!("{}?", problem.fixes[0].title),
                    format!("Change to {meant}"),
                    "{code}"
                );
            }
        }
    }
}

/// Asks everything at `cursor`, makes sure that each place in the answers exists, and says whether there were any.
fn ask(text: &str, cursor: usize) -> bool {
    let (path, mut workspace) = (Path::new("./half-typed.aml"), Workspace::default());
    workspace.set_text(path, text);
    let (line, before) = text[..cursor].split('\n').enumerate().last().unwrap();
    let at = Position { line: line as u32, column: before.encode_utf16().count() as u32 };

    let mut places = workspace.definitions(path, path, at);
    places.extend(workspace.references(path, at, true, &[]));
    places.extend(workspace.hover(path, at).map(|(place, _)| place));
    places
        .extend(workspace.rename(path, at, "other", &[]).into_iter().flatten().map(|edit| edit.at));
    if let Some(completions) = workspace.complete(path, at) {
        assert_eq!(completions.typed.end, at, "{text}");
        places.push(completions.typed);
    }
    let is_answered = !places.is_empty();
    for problem in workspace.check(path, false).problems {
        places.extend(problem.fixes.into_iter().flat_map(|fix| fix.edits).map(|edit| edit.at));
        places.push(problem.at);
    }
    let mut headings = workspace.headings(path);
    while let Some(Heading { whole, at, children, .. }) = headings.pop() {
        assert!(whole.start <= at.start && at.end <= whole.end, "{text}");
        headings.extend(children);
    }
    let widths: Vec<_> = text.split('\n').map(|line| line.encode_utf16().count() as u32).collect();
    for Location { start, end, .. } in places {
        assert!(start <= end && end.column <= widths[end.line as usize], "{end:?} in {text}");
    }
    is_answered
}
