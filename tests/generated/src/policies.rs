//! No run of a chart whose policy is proved enters the guarded state without its permit.
//!
//! This tries the proof on every shape of chart. The runs are the oracle's, which `order` holds equal to the
//! engine's, since that allows far more charts than rustc could compile. `payments` tries it on the engine itself.

use std::collections::HashSet;

use agentml_build::{Builder, Level};
use fastrand::Rng;

use crate::chart::{Chart, EVENTS, Kind};
use crate::chart_xml::{Style, document};
use crate::oracle::{self, Action};

const APPROVAL: &str = "c";
const SCHEMA: &str =
    r#"schema='{"required": ["cents"], "properties": {"cents": {"type": "integer"}}}'"#;
const WRITE: &str = r#"<assign location="cents" expr="cents + 1"/>"#;
const COPY: &str = r#"<assign location="cents" expr="_event.data.cents"/>"#;

/// A chart with a policy. Its parts are known by what they log.
struct Case {
    chart: Chart,
    guarded: usize,
    /// The transitions whose guards have the policy's condition, which these runs always meet.
    small: HashSet<String>,
    writes: HashSet<String>,
    copies: HashSet<String>,
}

impl Case {
    fn generate(rng: &mut Rng) -> Self {
        let mut chart = Chart::generate(1, 2, rng);
        let states: Vec<_> = (4..chart.nodes.len()).filter(|&it| !chart.is_history(it)).collect();
        let guarded = rng.choice(&states).copied().unwrap();
        // With few ways in, more of the charts are safe, or nearly so.
        for transition in chart.nodes.iter_mut().flat_map(|node| &mut node.transitions) {
            if transition.targets.contains(&guarded) && rng.bool() {
                transition.event = Some(APPROVAL.to_owned());
            }
        }
        let labels = || {
            chart
                .nodes
                .iter()
                .flat_map(|node| &node.transitions)
                .map(|it| format!("take {}", it.label))
        };
        let handlers =
            states.iter().flat_map(|state| [format!("enter s{state}"), format!("exit s{state}")]);
        let places: Vec<_> = labels().chain(handlers).collect();
        let (small, copies) = (
            labels().filter(|_| rng.bool()).collect(),
            labels().filter(|_| rng.u8(..24) == 0).collect(),
        );
        let count = rng.usize(..3);
        let writes = rng.choose_multiple(places, count).into_iter().collect();
        chart.nodes.iter_mut().for_each(|node| {
            node.raises_on_entry = node.raises_on_entry.filter(|it| *it != APPROVAL)
        });
        Self { chart, guarded, small, writes, copies }
    }

    fn document(&self) -> String {
        let policy = format!(
            r#"<rs:require enter="s{}" after="{APPROVAL}" by="staff" unless="cents >= 0"/>"#,
            self.guarded
        );
        let mut text = document(&self.chart, Style::Logs, 0)
            .replace(
                "><datamodel>",
                &format!(
                    r#" xmlns:rs="urn:agentml:rust">{policy}<datamodel><data id="cents" expr="0" schema='{{"type": "integer"}}'/>"#
                ),
            )
            .replace(
                &format!(r#"event="{APPROVAL}""#),
                &format!(r#"event="{APPROVAL}" rs:from="staff" {SCHEMA}"#),
            );
        for (places, action) in [(&self.writes, WRITE), (&self.copies, COPY)] {
            for log in places.iter().map(|place| format!(r#"<log label="{place}"/>"#)) {
                text = text.replace(&log, &format!("{log}{action}"));
            }
        }
        let guard = |line: &str| match self
            .small
            .iter()
            .any(|label| line.contains(&format!("\"{label}\"")))
        {
            true => line.replace("fuel > 0", "fuel > 0 && cents >= 0") + "\n",
            false => format!("{line}\n"),
        };
        text.lines().map(guard).collect()
    }

    /// How often a run enters the guarded state, or the rule that it breaks.
    fn watch(&self, actions: &[Action<'_>]) -> Result<usize, &'static str> {
        let (mut permit, mut waited, mut stale, mut inside, mut entries) =
            (false, false, false, false, 0);
        let is_approval = |event: &Option<String>| event.as_deref() == Some(APPROVAL);
        for &action in actions {
            let (place, on_approval) = match action {
                Action::Choose(it) => {
                    permit |= (is_approval(&it.event) && !stale)
                        || self.small.contains(&format!("take {}", it.label));
                    continue;
                }
                Action::Default(_) => continue,
                Action::Take(it) => (format!("take {}", it.label), is_approval(&it.event)),
                Action::Exit(state) => (format!("exit s{state}"), false),
                Action::Enter(state) => (format!("enter s{state}"), false),
            };
            if matches!(action, Action::Enter(state) if state == self.guarded) {
                if !std::mem::take(&mut permit) {
                    return Err("it enters without a permit");
                }
                (inside, entries) = (true, entries + 1);
            }
            if self.writes.contains(&place) || self.copies.contains(&place) {
                if inside {
                    return Err("it writes while the state is active");
                }
                permit &= on_approval && !self.writes.contains(&place);
                stale |= waited;
            }
            match action {
                Action::Enter(state) => {
                    waited |=
                        self.chart.nodes[state].transitions.iter().any(|it| is_approval(&it.event))
                }
                Action::Exit(state) => inside &= state != self.guarded,
                _ => {}
            }
        }
        Ok(entries)
    }
}

#[test]
fn a_proved_policy_holds_in_every_run() {
    let (mut rng, folder) = (Rng::with_seed(4), tempfile::tempdir().unwrap());
    let path = folder.path().join("case.aml");
    let (mut exercised, mut with_regions, mut caught) = (0, 0, 0);
    for _ in 0..1500 {
        let case = Case::generate(&mut rng);
        std::fs::write(&path, case.document()).unwrap();
        let is_proved = Builder::new().check(&path).iter().all(|it| it.level() == Level::Warning);
        let mut runs = (0..if is_proved { 30 } else { 2 }).map(|_| {
            let events: Vec<_> = std::iter::once("start0")
                .chain((0..12).map(|_| EVENTS[rng.usize(..EVENTS.len())]))
                .collect();
            case.watch(&oracle::run(&case.chart, &events))
                .map_err(|broken| format!("on {events:?} {broken}"))
        });
        if !is_proved {
            caught += usize::from(runs.any(|run| run.is_err()));
        } else if runs
            .map(|run| run.unwrap_or_else(|broken| panic!("{broken}:\n{}", case.document())))
            .sum::<usize>()
            > 0
        {
            exercised += 1;
            with_regions +=
                usize::from(case.chart.nodes.iter().any(|node| node.kind == Kind::Parallel));
        }
    }
    // The watcher can see a breach, and the proved charts really reach their guarded states.
    assert!(
        caught > 100 && exercised > 50 && with_regions > 25,
        "{caught} {exercised} {with_regions}"
    );
}
