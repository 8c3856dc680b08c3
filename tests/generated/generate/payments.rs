//! Random agents that pay under a policy. Most are unsafe in some way, and the compiler is to find which.
//!
//! In the text of an agent, `#` stands for its seed, which keeps its names apart from those of others in one document.

use fastrand::Rng;

/// Up to this many cents, an agent that has `unless` may pay with no approval.
pub const SMALL: i64 = 100;

const BOTH: &str = "_event.data.order === order# && _event.data.cents === cents#";
const COPY: &str = r#"<assign location="cents#" expr="_event.data.cents"/>"#;

/// Ways in which an approval may change the amount.
const EDITS: &[&str] = &[
    COPY,
    COPY,
    COPY,
    r#"<assign location="order#" expr="_event.data.order"/>COPY"#,
    r#"<assign location="cents#" expr="_event.data.cents ?? cents#"/>"#,
    r#"<assign location="cents#" expr="_event.data.cents || cents#"/>"#,
    r#"<if cond="_event.data.cents !== undefined">COPY</if>"#,
    r#"<if cond="_event.data.cents">COPY</if>"#,
    r#"<if cond="cents# &lt; 1000">COPY</if>"#,
    r#"<foreach array="[]" item="item#">COPY</foreach>"#,
];

/// Elements that write nothing covered. The first two cannot fail.
const ASIDES: &[&str] = &[
    r#"<log expr="'for ' + order#"/>"#,
    r#"<assign location="note#" expr="order#"/>"#,
    r#"<assign location="petty#" expr="cents#"/>"#,
    r#"<assign location="note#" expr="JSON.parse(order#)"/>"#,
    r#"<rs:generate prompt="Write a note" location="note#"/>"#,
    r#"<stdin:read location="note#"/>"#,
];

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Absent,
    Optional,
    Required,
}

/// All that a user knows of an agent.
pub struct Agent {
    pub seed: u64,
    pub has_unless: bool,
    /// What an approval may carry.
    pub order: Field,
    pub cents: Field,
    /// Whether a withdrawal has a name that starts with the approval's.
    pub has_revocation: bool,
    pub children: usize,
    /// What goes into the root: its policy, its variables and its state.
    parts: [String; 3],
}

impl Agent {
    pub fn generate(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut agent = Self {
            seed,
            has_unless: rng.u8(..3) == 0,
            order: pick(rng, &[Field::Absent, Field::Required, Field::Required]),
            cents: pick(rng, &[Field::Absent, Field::Optional, Field::Required, Field::Required]),
            has_revocation: rng.u8(..8) == 0,
            children: pick(rng, &[0, 0, 0, 0, 0, 0, 0, 1, 2, 2]),
            parts: Default::default(),
        };
        let unless = if agent.has_unless {
            format!(r#"unless="cents# &lt;= {SMALL}""#)
        } else {
            String::new()
        };
        let policy = format!(
            r#"<rs:require enter="pay#" after="ok#" by="staff" {unless} covers="order# cents#"/>"#
        );
        let limits = pick(rng, &["", "", "", "", r#", "maximum": 50000"#]);
        let data = format!(
            r#"<data id="order#" expr="''"/><data id="cents#" expr="0" schema='{{"type": "integer"{limits}}}'/>
            <data id="note#" expr="''"/><data id="petty#" expr="0" schema='{{"type": "integer", "maximum": 600}}'/>"#
        );
        let states = agent.states(rng);
        let revocation = if agent.has_revocation {
            r#"<transition event="ok#.revoked" rs:from="staff"/>"#
        } else {
            ""
        };
        let parts = match agent.children {
            0 => [policy, data, format!(r#"<state id="agent#">{revocation}{states}</state>"#)],
            count => {
                let child = format!("{policy}<datamodel>{data}</datamodel>{states}");
                [String::new(), String::new(), parent(count, revocation, &child, rng)]
            }
        };
        agent.parts = parts.map(|part| part.replace("COPY", COPY).replace('#', &seed.to_string()));
        agent
    }

    fn states(&self, rng: &mut Rng) -> String {
        let schema = schema(&[("order", self.order), ("cents", self.cents)]);
        let mut cond = match (self.order, self.cents, rng.u8(..4)) {
            (Field::Required, Field::Required, 0) => BOTH,
            (Field::Required, _, 0..3) => "_event.data.order === order#",
            (_, Field::Required, 3) => "_event.data.cents === cents#",
            _ => "true",
        };
        let mut edit = String::new();
        if self.cents != Field::Absent && !cond.contains("cents") {
            edit = [asides(rng), pick(rng, EDITS).to_owned(), asides(rng)].concat();
        }
        // The same guard, as the failure of its opposite.
        let mut refusal = String::new();
        if rng.u8(..4) == 0 {
            refusal =
                format!(r#"<transition event="ok#" rs:from="staff" cond="!({cond})" {schema}/>"#);
            cond = "true";
        }
        let (mut content, mut cooling) = (edit, String::new());
        let target = pick(rng, &["pay#", "pay#", "cooling#"]);
        if target == "cooling#" && !self.has_unless && rng.bool() {
            cooling = std::mem::replace(&mut content, asides(rng));
        }
        let revoked = if self.has_revocation && rng.bool() {
            r#"<transition event="ok#.revoked" target="listen#"/>"#
        } else {
            ""
        };
        let decision = if rng.u8(..6) == 0 {
            r#"<onentry><rs:generate prompt="Chat"/></onentry><transition event="chat#" rs:from="model"/>"#
        } else {
            ""
        };
        let (paid, failed) = (
            pick(rng, &["end#", "listen#", "listen#"]),
            pick(rng, &["end#", "listen#", "review#"]),
        );
        let [in_listen, in_review, in_cooling, in_pay, beside] = [(); 5].map(|()| self.detour(rng));
        let (route, request, waiting) = (self.route(rng), self.request(), asides(rng));
        let main = format!(
            r#"<state id="listen#">{request}{in_listen}</state>
            <state id="route#">{route}<transition target="review#"/></state>
            <state id="review#"><onentry>{waiting}</onentry>{decision}
              <onentry><log label="shown" expr="JSON.stringify([order#, cents#])"/></onentry>
              {revoked}{refusal}<transition event="ok#" rs:from="staff" cond="{cond}" target="{target}" {schema}>{content}</transition>
              {in_review}</state>
            <state id="cooling#"><onentry>{cooling}</onentry><transition event="later#" target="pay#"/>{in_cooling}</state>
            <state id="pay#"><invoke type="rust" src="pay#" id="payment#"><param name="order" expr="order#"/><param name="cents" expr="cents#"/></invoke>
              <transition event="done.invoke.payment#" target="{paid}"/><transition event="error.invoke.payment#" target="{failed}"/>{in_pay}</state>
            <state id="end#"/>"#
        );
        match rng.u8(..5) {
            0 => format!(
                r#"<parallel id="both#"><state id="main#">{main}</state><state id="side#">{beside}</state></parallel>"#
            ),
            _ => main,
        }
    }

    /// A child is started with its order, so nobody has to ask for it.
    fn request(&self) -> String {
        if self.children > 0 {
            return r#"<transition event="later#" target="route#"/>"#.to_owned();
        }
        let schema = schema(&[("order", Field::Required), ("cents", Field::Required)]);
        format!(
            r#"<transition event="ask#" rs:from="customer" target="route#" {schema}><assign location="order#" expr="_event.data.order"/>COPY</transition>"#
        )
    }

    fn route(&self, rng: &mut Rng) -> String {
        let limit = pick(rng, &[SMALL / 2, SMALL, SMALL, SMALL + 1]);
        match rng.u8(..3) {
            _ if !self.has_unless => String::new(),
            0 => format!(
                r#"<transition cond="cents# > {limit}" target="review#"/><transition target="pay#"/>"#
            ),
            1 => format!(r#"<transition cond="cents# &lt; {limit}" target="pay#"/>"#),
            _ => format!(r#"<transition cond="cents# &lt;= {limit}" target="pay#"/>"#),
        }
    }

    /// Nothing, or a transition that an author might add without thinking of the policy.
    fn detour(&self, rng: &mut Rng) -> String {
        let target = pick(rng, &["listen#", "route#", "review#", "cooling#", "pay#", "end#"]);
        match rng.u8(..12) {
            0 => format!(
                r#"<transition event="amend#" rs:from="customer" {}>COPY</transition>"#,
                schema(&[("cents", Field::Required)])
            ),
            1 | 2 => format!(
                r#"<transition event="other#" target="{target}">{}</transition>"#,
                asides(rng)
            ),
            _ => String::new(),
        }
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn asides(rng: &mut Rng) -> String {
    (0..pick(rng, &[0, 0, 1, 1, 2])).map(|_| pick(rng, ASIDES)).collect()
}

fn schema(fields: &[(&str, Field)]) -> String {
    let present = || fields.iter().filter(|(_, field)| *field != Field::Absent);
    let kind = |name: &str| if name == "order" { "string" } else { "integer" };
    let properties: Vec<_> =
        present().map(|(name, _)| format!(r#""{name}": {{"type": "{}"}}"#, kind(name))).collect();
    let required: Vec<_> =
        present().filter(|(_, field)| *field == Field::Required).map(|(name, _)| name).collect();
    match properties.is_empty() {
        true => String::new(),
        false => format!(
            r#"schema='{{"required": {required:?}, "properties": {{{}}}}}'"#,
            properties.join(", ")
        ),
    }
}

/// A state that forwards to one or two runs of `child`, and may start them again.
fn parent(count: usize, revocation: &str, child: &str, rng: &mut Rng) -> String {
    let regions = (0..count).map(|run| {
        let order = if rng.bool() { run } else { 0 };
        format!(
            r#"<state id="run{run}_#"><invoke src="child#.aml" autoforward="true">
            <param name="order#" expr="'A-{order}'"/><param name="cents#" expr="9000"/></invoke></state>"#
        )
    });
    let regions: String = regions.collect();
    let again = pick(rng, &["", "", r#"<transition event="amend#" target="agent#"/>"#]);
    format!(
        r#"<parallel id="agent#">{revocation}{again}<transition event="ok#" rs:from="staff"/>{regions}</parallel>{CHILD}{child}"#
    )
}

/// Parts a parent's state from the body of its child.
const CHILD: &str = "<!-- child -->";

fn file(body: &str) -> String {
    format!(
        r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust"
        xmlns:stdin="github.com/agentflare-ai/agentml-go/stdin">{body}</agentml>"#
    )
}

/// The files of a document named `stem`, which becomes the agent of seed `N` on the event `startN`.
pub fn files(stem: &str, agents: &[Agent]) -> Vec<(String, String)> {
    let (mut files, mut parts, mut starts) =
        (Vec::new(), [const { String::new() }; 3], String::new());
    for Agent { seed, parts: [policy, data, state], .. } in agents {
        let (state, child) = state.split_once(CHILD).unwrap_or((state, ""));
        if !child.is_empty() {
            files.push((format!("child{seed}.aml"), file(child)));
        }
        for (all, own) in parts.iter_mut().zip([policy, data, state]) {
            all.push_str(own);
        }
        starts += &format!(r#"<transition event="start{seed}" target="agent{seed}"/>"#);
    }
    let [policies, data, states] = parts;
    let root = format!(
        r#"{policies}<datamodel>{data}</datamodel><state id="first">{starts}</state>{states}"#
    );
    files.push((format!("{stem}.aml"), file(&root)));
    files
}
