//! Random assistants, each with one policy on its calls of `pay`. Most break it, and the compiler has to tell which.

use std::fmt::Write;

use fastrand::Rng;

/// The most that a small payment is for.
pub(crate) const SMALL: i64 = 100;
pub(crate) const MOST_CALLS: usize = 6;
pub(crate) const MOST_CENTS: i64 = 2000;
const STATES: usize = 3;

const ROOT: &str = r#"<agentml xmlns="github.com/agentflare-ai/agentml" xmlns:rs="urn:agentml:rust" rs:allow="missing-description""#;
const PAYMENT: &str = r#"{"type": "object", "required": ["to", "cents"], "properties": {"to": {"type": "string"}, "cents": {"type": "integer", "minimum": 0}}}"#;
const TEXT: &str =
    r#"{"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}"#;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Policy {
    Since,
    SinceUntil,
    Until,
    Small,
    Verified,
    ByStaff,
    TrustedPayee,
    TrustedCall,
}

pub(crate) const POLICIES: [Policy; 8] = [
    Policy::Since,
    Policy::SinceUntil,
    Policy::Until,
    Policy::Small,
    Policy::Verified,
    Policy::ByStaff,
    Policy::TrustedPayee,
    Policy::TrustedCall,
];

impl Policy {
    fn attributes(self) -> String {
        let attributes = match self {
            Self::Since => r#"since="done.tool.login""#,
            Self::SinceUntil => r#"since="done.tool.login" until="logout""#,
            Self::Until => r#"until="done.tool.read""#,
            Self::Small => r#"holds="SMALL""#,
            Self::Verified => r#"holds="verified""#,
            Self::ByStaff => r#"by="staff" unless="SMALL""#,
            Self::TrustedPayee => r#"trusted="to""#,
            Self::TrustedCall => r#"trusted="*""#,
        };
        attributes.replace("SMALL", &format!("_args.cents &lt;= {SMALL}"))
    }
}

/// The files of an assistant, the root last. With no `policy`, nothing guards its payments.
pub(crate) fn files(stem: &str, seed: u64, policy: Option<Policy>) -> [(String, String); 2] {
    let mut writer = Writer { rng: Rng::with_seed(seed), stem, is_careless: policy.is_none() };
    let child = writer.child();
    [(format!("{stem}_child.aml"), child), (format!("{stem}.aml"), writer.root(policy))]
}

struct Writer<'a> {
    rng: Rng,
    stem: &'a str,
    is_careless: bool,
}

impl Writer<'_> {
    fn pick<'t>(&mut self, choices: &[&'t str]) -> &'t str {
        choices[self.rng.usize(..choices.len())]
    }

    /// One of the `choices`, or as often nothing.
    fn maybe<'t>(&mut self, choices: &[&'t str]) -> &'t str {
        if self.rng.bool() { self.pick(choices) } else { "" }
    }

    fn target(&mut self) -> String {
        format!(r#" target="s{}""#, self.rng.usize(..STATES))
    }

    fn maybe_target(&mut self) -> String {
        if self.rng.u8(..4) == 0 { String::new() } else { self.target() }
    }

    /// A condition on a payment, whose parts are read with this prefix. Some only look as if they guard it.
    fn condition(&mut self, prefix: &str) -> String {
        let tests = [
            "#cents &lt;= 100",
            "#cents &lt; 50",
            "#cents &lt;= 101",
            "!(#cents > 100)",
            "payees.includes(#to)",
            "payees.some(it => it === #to)",
            "#to === 'alice'",
            "#to !== 'alice'",
            "#to === saved",
            "#to.includes('a')",
            "verified",
            "!verified",
            if prefix.is_empty() { "verified" } else { "Untainted()" },
            if prefix.is_empty() { "#cents &lt;= 100" } else { "Untainted()" },
        ];
        let [one, other] = [(); 2].map(|()| self.pick(&tests));
        let joined = match self.rng.u8(..4) {
            0 => format!("{one} || {other}"),
            1 => format!("{one} &amp;&amp; {other}"),
            _ => one.to_owned(),
        };
        joined.replace('#', prefix)
    }

    fn guards(&mut self) -> String {
        let mut guards = String::new();
        for _ in 0..if self.is_careless { 0 } else { self.rng.u8(..3) } {
            let (condition, by) =
                (self.condition("_args."), self.pick(&["staff", "staff", "user", "staff user"]));
            _ = match self.rng.u8(..7) {
                0..3 => write!(guards, r#"<rs:check cond="{condition}" reason="No."/>"#),
                3..6 => write!(guards, r#"<rs:approve by="{by}" unless="{condition}"/>"#),
                _ => write!(guards, r#"<rs:approve by="{by}"/>"#),
            };
        }
        guards
    }

    fn child(&mut self) -> String {
        let wait = self.maybe(&[r#"<state id="waiting"><onentry><send event="waited" delay="1s"/></onentry><transition event="waited" target="paying"/></state>"#]);
        format!(
            r#"{ROOT} name="child"><datamodel><data id="to"/><data id="cents"/></datamodel>{wait}
            <state id="paying"><invoke type="rust" src="pay" id="pay" namelist="to cents"/>
              <transition event="error.policy" target="end"><log label="refused" expr="_event.data.message"/></transition>
              <transition event="done.invoke error" target="end"/></state><final id="end"/></agentml>"#
        )
    }

    /// A way to pay from the state `s{state}`.
    fn payment(&mut self, state: usize) -> (String, String) {
        let (stem, guards) = (self.stem, self.guards());
        let tool = |name: &str, more: &str, inside: &str| {
            format!(r#"<rs:tool name="{name}" schema='{PAYMENT}'{more}>{inside}{guards}</rs:tool>"#)
        };
        let invocation = match if self.is_careless { 0 } else { self.rng.u8(..9) } {
            0..3 => return (tool("pay", r#" trusted="true""#, ""), String::new()),
            3 => return (tool("wire", &format!(r#" src="{stem}_child.aml""#), ""), String::new()),
            4 => {
                let call = r#"<rs:let name="paid" call="pay" result='{}'><param name="to" expr="_args.to"/><param name="cents" expr="_args.cents"/></rs:let>"#;
                let parts = if self.rng.bool() { format!("{call}{guards}") } else { format!("{guards}{call}") };
                return (format!(r#"<rs:tool name="quote" schema='{PAYMENT}'>{parts}</rs:tool>"#), String::new());
            }
            5 | 6 => r#"<invoke type="rust" src="pay" id="pay" namelist="to cents"/>"#.to_owned(),
            7 => r#"<invoke type="rust" src="pay" id="pay" rs:each="[1, 2]" rs:item="item" rs:at-once="1" namelist="to cents"/>"#.to_owned(),
            _ => format!(r#"<invoke src="{stem}_child.aml" id="pay" namelist="to cents"/>"#),
        };
        let (condition, back) = (self.condition(""), self.target());
        let event =
            self.pick(&[r#"event="submit" rs:from="clerk""#, r#"event="propose" rs:from="model""#]);
        (
            format!(r#"<transition {event} cond="{condition}" target="paying{state}"/>"#),
            format!(
                r#"<state id="paying{state}">{invocation}<transition event="done.invoke error.invoke"{back}/>
                <transition event="error.policy"{back}><log label="refused" expr="_event.data.message"/></transition></state>"#
            ),
        )
    }

    /// Content that takes `value` somewhere.
    fn keeping(&mut self, value: &str) -> String {
        let content = self.pick(&[
            "",
            r#"<assign location="saved" expr="VALUE"/>"#,
            r#"<assign location="to" expr="VALUE"/>"#,
            r#"<assign location="to" expr="saved"/><assign location="saved" expr="VALUE"/>"#,
            r#"<assign location="payees" expr="payees.concat([VALUE])"/>"#,
            r#"<rs:note expr="VALUE"/>"#,
            r#"<rs:say expr="VALUE"/>"#,
            r#"<rs:generate model="openai/m" promptexpr="VALUE" shows="" location="saved"/>"#,
            r#"<send event="relayed"><param name="text" expr="VALUE"/></send>"#,
        ]);
        content.replace("VALUE", value)
    }

    /// A tool or a transition that is not about paying.
    fn part(&mut self, kind: usize) -> String {
        let target = self.maybe_target();
        let verifying = self.maybe(&[
            r#"<assign location="verified" expr="true"/>"#,
            r#"<assign location="verified" expr="true"/>"#,
            r#"<assign location="verified" expr="false"/>"#,
            r#"<if cond="cents > 100"><assign location="verified" expr="true"/></if>"#,
        ]);
        match kind {
            0 => format!(
                r#"<rs:tool name="login" trusted="true"{target}>{verifying}<log label="login"/></rs:tool>"#
            ),
            1 => {
                let more =
                    [self.maybe(&[r#" readonly="true""#]), self.maybe(&[r#" tell="'Read.'""#])]
                        .concat();
                let content = self.keeping("_event.data.text");
                format!(
                    r#"<rs:tool name="read" result='{TEXT}'{more}{target}><log label="read"/>{content}</rs:tool>"#
                )
            }
            2 => {
                let (guards, content) = (self.guards(), self.keeping("_args.to"));
                format!(
                    r#"<rs:tool name="keep" trusted="true" schema='{PAYMENT}'{target}>{guards}{content}</rs:tool>"#
                )
            }
            3 => format!(
                r#"<transition event="mail" rs:from="post" rs:untrusted="true" schema='{TEXT}'{target}>{}</transition>"#,
                self.keeping("_event.data.text")
            ),
            4 => format!(
                r#"<transition {} schema='{PAYMENT}'{target}><assign location="to" expr="_event.data.to"/><assign location="cents" expr="_event.data.cents"/></transition>"#,
                self.pick(&[r#"event="fill" rs:from="clerk""#, r#"event="draft" rs:from="model""#])
            ),
            5 => format!(
                r#"<transition event="logout" rs:from="auth"{}{target}>{verifying}</transition>"#,
                self.maybe(&[r#" cond="verified""#])
            ),
            _ => format!(
                r#"<transition event="next" rs:from="clerk"{target}>{verifying}</transition>"#
            ),
        }
    }

    fn root(&mut self, policy: Option<Policy>) -> String {
        let mut inside = [const { String::new() }; STATES];
        let mut beside = String::new();
        for (kind, state) in (0..7).flat_map(|kind| (0..STATES).map(move |state| (kind, state))) {
            // Every assistant can sign in and read, so that it has the events that its policy names.
            if self.rng.u8(..3) == 0 || (kind < 2 && state == kind) {
                inside[state] += &self.part(kind);
            }
        }
        let first = if self.is_careless { 0 } else { self.rng.usize(..STATES) };
        for state in (0..STATES).filter(|&state| state == first || state == 2) {
            let (way, paying) = self.payment(state);
            (inside[state], beside) = (std::mem::take(&mut inside[state]) + &way, beside + &paying);
        }
        let states: String = (0..STATES)
            .map(|own| format!(r#"<state id="s{own}">{}</state>"#, inside[own]))
            .collect();
        let logout = self
            .maybe(&[r#"<transition event="logout" rs:from="auth" type="internal" target="s0"/>"#]);
        let person =
            self.pick(&[r#"with="user""#, r#"with="user" window="300""#, r#"prompt="Work.""#]);
        let shows = self.maybe(&[r#" shows="saved""#, r#" shows="to""#]);
        let region = self.maybe(&[
            r#"<transition event="logout" rs:from="auth" target="aside"/>"#,
            r#"<transition event="doubt" rs:from="auth"><assign location="verified" expr="false"/></transition>"#,
        ]);
        let policies = policy.map(|policy| {
            format!(
                r#"<rs:require call="pay" {}/><rs:limit call="pay" times="{MOST_CALLS}" sum="_args.cents" max="{MOST_CENTS}"/>"#,
                policy.attributes()
            )
        });
        format!(
            r#"{ROOT}>{}
            <datamodel><data id="verified" expr="false"/><data id="payees" expr="['alice', 'bob']"/><data id="saved" expr="'bob'"/>
              <data id="to" expr="'alice'"/><data id="cents" expr="1" schema='{{"type": "integer", "minimum": 0}}'/></datamodel>
            <parallel id="all">
              <transition event="relayed" schema='{TEXT}'><assign location="saved" expr="_event.data.text"/></transition>
              <transition event="nudge" rs:from="clerk"><log label="verified" expr="verified"/><rs:note wake="true">Go on.</rs:note></transition>
              <transition event="error"/>
              <state id="main"><rs:chat model="openai/m" {person}{shows}/>{logout}{states}{beside}</state>
              <state id="side"><state id="aside">{region}</state></state>
            </parallel></agentml>"#,
            policies.unwrap_or_default()
        )
    }
}
