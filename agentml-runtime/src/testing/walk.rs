//! Random conversations with a chart, to see what they never reach.

use std::collections::BTreeSet;
use std::fmt;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::Value as Json;

use super::guards::Guard;
use super::random::answer;
use super::values::Values;
use crate::chart::set::States;
use crate::chart::table::{EventId, EventPurpose, StateId, Tables, TransitionId, UNNAMED};
use crate::chart::{Chart, Transition};
use crate::error::Error;
use crate::machine::Machine;
use crate::protocol::{
    Answer, Approval, Budget, Effect, EffectKind, ModelError, ModelErrorKind, Outcome, Reply,
};

/// How often a call fails.
const FAILURE_RATE: f64 = 0.1;

/// Plays the model, the host and the clock at random, over many conversations with a chart.
///
/// Replies, host results and input fit their schemas, and lean towards the literals and the variables
/// that the chart's guards compare them with. Some calls fail, so that error transitions are reached too. No host function runs.
#[must_use]
pub struct Walk<C: Chart> {
    seed: u64,
    conversations: usize,
    steps: usize,
    data: Box<dyn Fn() -> C::Init>,
}

/// What a [`Walk`] never reached in the root chart. `Display` lists it.
#[non_exhaustive]
pub struct Coverage<C: Chart> {
    /// The states that were never entered.
    pub unreached_states: Vec<C::State>,
    /// The transitions that were never taken.
    pub untaken_transitions: Vec<&'static Transition<C>>,
    /// The errors that the chart left to its caller, each once.
    pub errors: BTreeSet<String>,
}

impl<C: Chart> Walk<C> {
    /// A walk of 500 conversations of up to 50 steps, which follow from `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed, conversations: 500, steps: 50, data: Box::new(C::Init::default) }
    }

    /// Sets the number of conversations.
    pub fn conversations(self, conversations: usize) -> Self {
        Self { conversations, ..self }
    }

    /// Sets how many inputs, results and timers one conversation gets at most.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Gives each conversation starting values.
    pub fn data(self, data: impl Fn() -> C::Init + 'static) -> Self {
        Self { data: Box::new(data), ..self }
    }

    /// Holds the conversations.
    pub fn run(self) -> Coverage<C> {
        let mut values = Values::new(self.seed);
        let guards = Guards::<C>::new();
        let (mut entered, mut taken, mut errors) =
            (States::new(), BTreeSet::<TransitionId>::new(), BTreeSet::new());
        let expects_budget = C::TABLES.events.iter().any(|event| event.name == "error.budget");
        for number in 0..self.conversations {
            let is_limited = expects_budget && values.rng.random_bool(FAILURE_RATE);
            let budget = if is_limited {
                Budget::new().calls(values.rng.random_range(0..5))
            } else {
                Budget::new()
            };
            match Machine::<C>::builder(format!("walk-{number}"))
                .data((self.data)())
                .budget(budget)
                .record_steps()
                .start()
            {
                Ok(mut machine) => {
                    errors.extend(
                        converse(&mut machine, self.steps, &guards, &mut values)
                            .iter()
                            .map(Error::to_string),
                    );
                    if let Some(journal) = &machine.conversation().root.work().journal {
                        entered.extend(&journal.entered);
                        taken.extend(&journal.taken);
                    }
                }
                Err(error) => drop(errors.insert(error.to_string())),
            }
        }
        let states =
            (0..).zip(C::CODE.states).filter(|(id, _): &(StateId, _)| !entered.contains(id));
        let transitions = (0..)
            .zip(C::CODE.transitions)
            .filter(|(id, _): &(TransitionId, _)| !taken.contains(id));
        Coverage {
            unreached_states: states.filter_map(|(_, node)| node.state).collect(),
            untaken_transitions: transitions.map(|(_, transition)| transition).collect(),
            errors,
        }
    }
}

/// The guards of the root chart.
struct Guards<C: Chart> {
    all: Vec<(&'static Transition<C>, Guard)>,
    literals: Vec<Json>,
}

impl<C: Chart> Guards<C> {
    fn new() -> Self {
        let transitions = C::CODE.transitions.iter();
        let guarded = transitions.filter_map(|transition| Some((transition, transition.cond()?)));
        Self {
            all: guarded
                .clone()
                .map(|(transition, cond)| (transition, Guard::read(cond, C::TABLES)))
                .collect(),
            literals: guarded.flat_map(|(_, cond)| literals(cond)).collect(),
        }
    }

    /// Has `values` lean towards what passes these guards, with the variables as they are now.
    fn inform(&self, values: &mut Values, machine: &Machine<C>) {
        let (_, scope) = machine.conversation().root.parts();
        values.hints.clone_from(&self.literals);
        values.wishes.clear();
        for (transition, guard) in &self.all {
            let descriptors = transition.node.descriptors;
            if descriptors.is_empty() {
                values.hints.extend(guard.values(scope));
            } else if machine.is_active(transition.source()) {
                let events =
                    descriptors.iter().flat_map(|descriptor| descriptor.first..descriptor.end);
                let wishes = guard.wishes(scope, &mut values.rng);
                values.wishes.push((events.map(|id| C::TABLES.event(id).name).collect(), wishes));
            }
        }
    }
}

/// Something that the host can send.
enum Input {
    Event(EventId),
    Answer(Box<Approval>),
}

impl Input {
    fn event(self, tables: &Tables, values: &mut Values) -> (String, Json) {
        match self {
            Self::Event(id) => {
                let event = tables.event(id);
                let mut data =
                    values.payload(|own| own == event.name, event.schemas).unwrap_or_default();
                if let (EventPurpose::Message, Some(fields)) = (event.purpose, data.as_object_mut())
                {
                    fields.remove("attachments");
                }
                (if id == UNNAMED { "unnamed" } else { event.name }.to_owned(), data)
            }
            Self::Answer(approval) => {
                let role = approval.by.choose(&mut values.rng).cloned().unwrap_or_default();
                let answer = if values.rng.random_bool(0.75) { "allow" } else { "deny" };
                (format!("{role}.{answer}"), Json::from_iter([("call", approval.call)]))
            }
        }
    }
}

fn converse<C: Chart>(
    machine: &mut Machine<C>,
    steps: usize,
    guards: &Guards<C>,
    values: &mut Values,
) -> Vec<Error> {
    let (mut errors, mut waiting) = (Vec::new(), Vec::<Effect>::new());
    for _ in 0..steps {
        while let Some(effect) = machine.poll_effect() {
            match effect.kind {
                EffectKind::Cancel(id) => waiting.retain(|other| other.id != id),
                EffectKind::Unhandled(error) => errors.push(error),
                EffectKind::Log(_) => {}
                _ => waiting.push(effect),
            }
        }
        let active = C::CODE.transitions.iter().filter(|transition| {
            transition.node.takes_input && machine.is_active(transition.source())
        });
        let is_named = |id: &EventId| C::TABLES.event(*id).purpose == EventPurpose::Other;
        let named = active
            .flat_map(|transition| transition.node.descriptors)
            .map(|descriptor| descriptor.first);
        // A person seldom interrupts, or the model would hardly get a word in.
        let may_write = waiting.is_empty() || values.rng.random_bool(FAILURE_RATE);
        let messages = (0..)
            .zip(C::TABLES.events)
            .filter(|(_, own)| may_write && own.purpose == EventPurpose::Message);
        let mut inputs: Vec<_> =
            named.filter(is_named).chain(messages.map(|(id, _)| id)).map(Input::Event).collect();
        inputs.extend(machine.approvals().into_iter().map(|own| Input::Answer(own.into())));
        let (deadline, others) = (machine.next_deadline(), waiting.len() + inputs.len());
        if machine.is_done() || (others == 0 && deadline.is_none()) {
            break;
        }
        guards.inform(values, machine);
        let choice = values.rng.random_range(0..others + usize::from(deadline.is_some()));
        let result = match deadline.filter(|_| choice == others) {
            Some(deadline) => {
                machine.advance(deadline.duration_since(machine.now()).unwrap_or_default())
            }
            None if choice < waiting.len() => {
                let Effect { id, kind } = waiting.swap_remove(choice);
                machine.complete(id, outcome(kind, values))
            }
            None => {
                let (name, data) =
                    inputs.swap_remove(choice - waiting.len()).event(C::TABLES, values);
                machine.send_json(&name, data).map(drop)
            }
        };
        errors.extend(result.err());
    }
    errors.extend(std::iter::from_fn(|| machine.poll_effect()).filter_map(|effect| {
        if let EffectKind::Unhandled(error) = effect.kind { Some(error) } else { None }
    }));
    errors
}

fn outcome(effect: EffectKind, values: &mut Values) -> Outcome {
    const FAILURE: &str = "the walk made this call fail";
    let fails = values.rng.random_bool(FAILURE_RATE);
    match effect {
        // A model that has once talked nonsense goes on doing so, until it runs out of attempts.
        EffectKind::Model(request)
            if request.repairs.first().is_some_and(|repair| repair.reply == FAILURE) =>
        {
            Reply::new(FAILURE).into()
        }
        EffectKind::Model(_) if fails => {
            use ModelErrorKind::*;
            match [Transport, Refused, Truncated, Empty, Stream].choose(&mut values.rng).copied() {
                Some(kind) if values.rng.random_bool(0.7) => {
                    Outcome::Model(Err(ModelError::new(kind, FAILURE)))
                }
                _ => Reply::new(FAILURE).into(),
            }
        }
        EffectKind::Model(request) => answer(&request, values).into(),
        EffectKind::Host(call) if call.is_element && !fails => {
            let value = if call.result_schemas.is_empty() {
                values.text().into()
            } else {
                values.fitting(call.result_schemas).unwrap_or_default()
            };
            Answer::value(value).into()
        }
        EffectKind::Host(call) => {
            // A function with no schema on its result returns nothing.
            let is_result =
                |name: &str| name.starts_with("done") && !call.result_schemas.is_empty();
            let result = values.payload(is_result, call.result_schemas);
            Outcome::Host(result.filter(|_| !fails).ok_or(FAILURE.into()))
        }
        _ => Outcome::Fetch(Ok(values.text())),
    }
}

/// The strings and numbers in a guard.
fn literals(cond: &str) -> Vec<Json> {
    let pieces = cond.split(['\'', '"']).enumerate();
    let numbers = |code: &str| {
        code.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.')
            .filter_map(|word| word.parse::<f64>().ok())
            .map(Json::from)
            .collect()
    };
    pieces
        .flat_map(
            |(position, piece)| if position % 2 == 1 { vec![piece.into()] } else { numbers(piece) },
        )
        .collect()
}

impl<C: Chart> Coverage<C> {
    /// Whether every state was entered and every transition taken.
    pub fn is_complete(&self) -> bool {
        self.unreached_states.is_empty() && self.untaken_transitions.is_empty()
    }
}

impl<C: Chart> fmt::Display for Coverage<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = C::TABLES.file;
        if self.is_complete() {
            writeln!(f, "{file}: every state and transition was reached")?;
        }
        for &state in &self.unreached_states {
            let node = C::TABLES.state(C::CODE.id_of(state));
            writeln!(f, "{file}:{}: the state `{}` was never entered", node.line, node.id)?;
        }
        for transition in &self.untaken_transitions {
            writeln!(
                f,
                "{file}:{}: this transition of `{}` was never taken",
                transition.line(),
                C::TABLES.state(transition.node.source).id
            )?;
        }
        self.errors.iter().try_for_each(|error| writeln!(f, "{file}: {error}"))
    }
}

impl<C: Chart> fmt::Debug for Coverage<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl<C: Chart> fmt::Debug for Walk<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Walk")
            .field("chart", &C::TABLES.name)
            .field("seed", &self.seed)
            .finish_non_exhaustive()
    }
}
