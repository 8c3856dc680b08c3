//! `rs:each`: one call or child for each item of an array, a few at a time.

use serde_json::{Value as Json, json};

use super::call_policies::Backing;
use super::invoke::{Launch, Owner};
use super::raise::Failure;
use super::{Arrival, Worker};
use crate::chart::program::{Each, Invoke};
use crate::checkpoint::format::{Ending, Item};
use crate::error::{Error, ItemStatus};
use crate::value::js::{Fault, Value};
use crate::value::payload;

const MAX_ITEMS: usize = 10_000;

/// The items of one `<invoke>`. The counts keep a result from costing a look at every item.
pub(super) struct Batch {
    pub(super) items: Vec<Item>,
    /// The items before this one have been started.
    next: usize,
    running: usize,
    has_failed: bool,
}

impl Batch {
    pub(super) fn of(items: Vec<Item>) -> Self {
        let has_failed =
            |item: &Item| matches!(item, Item::Ended(Ending::Failed(_) | Ending::Unknown(_)));
        Self {
            next: items
                .iter()
                .rposition(|item| !matches!(item, Item::Waiting(_)))
                .map_or(0, |last| last + 1),
            running: items.iter().filter(|item| matches!(item, Item::Running(_))).count(),
            has_failed: items.iter().any(has_failed),
            items,
        }
    }

    fn has_more(&self, each: &Each) -> bool {
        self.next < self.items.len() && (each.keeps_going || !self.has_failed)
    }

    fn end(&mut self, position: usize, ending: Ending) {
        self.has_failed |= !matches!(ending, Ending::Done(_));
        self.items[position] = Item::Ended(ending);
        self.running -= 1;
    }

    /// The results in order, or else the first failure with what became of every item.
    fn outcome(self, each: &Each) -> Result<Json, (String, Vec<ItemStatus>)> {
        let failure = (0..).zip(&self.items).find_map(|(position, item)| match item {
            Item::Ended(Ending::Failed(why) | Ending::Unknown(why)) => {
                Some(format!("the item at index {position} failed: {why}"))
            }
            _ => None,
        });
        if let Some(message) = failure.filter(|_| !each.keeps_going) {
            let status = |item: &Item| match item {
                Item::Ended(Ending::Done(_)) => ItemStatus::Done,
                Item::Ended(Ending::Failed(_)) => ItemStatus::Failed,
                Item::Ended(Ending::Unknown(_)) | Item::Running(_) => ItemStatus::Unknown,
                Item::Waiting(_) => ItemStatus::NotStarted,
            };
            return Err((message, self.items.iter().map(status).collect()));
        }
        let results = self.items.into_iter().filter_map(|item| match item {
            Item::Ended(Ending::Done(value)) if each.keeps_going => Some(json!({"value": value})),
            Item::Ended(Ending::Done(value)) => Some(value),
            Item::Ended(Ending::Failed(why)) => Some(json!({"error": why})),
            Item::Ended(Ending::Unknown(why)) => {
                Some(json!({"error": format!("outcome unknown: {why}")}))
            }
            Item::Waiting(_) | Item::Running(_) => None,
        });
        Ok(results.collect())
    }
}

impl Worker<'_> {
    /// Evaluates every item's params now, so that none depends on how quickly the others finish.
    pub(super) fn plan_batch(&mut self, invoke: &Invoke, each: &Each) -> Result<Batch, Failure> {
        let items = match self.scope.value(each.items)? {
            Value::Array(items) if items.len() <= MAX_ITEMS => items,
            Value::Array(_) => {
                return Err(Fault::new(format!("`rs:each` takes at most {MAX_ITEMS} items")).into());
            }
            other => {
                let message = format!("`rs:each` needs an array, not {}", other.type_of());
                return Err(Fault::new(message).into());
            }
        };
        let mut plan = |item: &Value| {
            self.scope.store(each.item, item.clone())?;
            self.evaluate_payload(&invoke.params)?.to_json().map(Item::Waiting)
        };
        let items = items.iter().map(&mut plan).collect::<Result<_, _>>();
        // Otherwise the last item would be in every snapshot from now on.
        _ = self.scope.store(each.item, Value::Undefined);
        Ok(Batch::of(items?))
    }

    /// Notes how the item with this serial number has ended.
    pub(super) fn end_item(&mut self, batch: u64, serial: u64, mut ending: Ending) {
        let Some(owner) = self.work.invocation_mut(batch) else { return };
        let (Some(each), Some(batch)) = (owner.invoke.each, &mut owner.batch) else { return };
        if let Ending::Done(result) = &mut ending
            && let Err(reason) = payload::normalize_privately(result).and_then(|()| {
                let broken = each.result.filter(|schema| !schema.accepts(result));
                broken.map_or(Ok(()), |schema| Err(schema.explain_privately(result)))
            })
        {
            ending = Ending::Unknown(format!("its result breaks its schema: {reason}"));
        }
        let started = &batch.items[..batch.next];
        if let Some(position) = started.iter().rposition(|item| *item == Item::Running(serial)) {
            batch.end(position, ending);
        }
    }

    /// Starts an item that is due, or ends a batch that has none left. It gives nothing if there is neither.
    pub(super) fn advance_batches(&mut self) -> Result<Option<Arrival>, Error> {
        let due = self.work.invocations.iter().find_map(|own| {
            let (each, batch) = (own.invoke.each?, own.batch.as_deref()?);
            let has_room = batch.has_more(each) && batch.running < each.at_once as usize;
            (has_room || batch.running == 0).then_some((own.serial, each))
        });
        let Some((serial, each)) = due else { return Ok(None) };
        let owner = self.work.invocation_mut(serial).expect("it was just found");
        let Some(mut batch) = owner.batch.take() else { return Ok(None) };
        let (invoke, state, id) = (owner.invoke, owner.state, owner.id.clone());
        if !batch.has_more(each) {
            return Ok(Some(match batch.outcome(each) {
                Ok(results) => self.end_invocation(serial, Ending::Done(results)),
                Err((message, items)) => self.fail_invocation(serial, &message, &items),
            }));
        }
        let (position, item) = (batch.next, self.work.next_serial());
        let Item::Waiting(params) =
            std::mem::replace(&mut batch.items[position], Item::Running(item))
        else {
            unreachable!("the items from `next` on are waiting")
        };
        (batch.next, batch.running) = (position + 1, batch.running + 1);
        let launch = Launch {
            invoke,
            state,
            serial: item,
            id: format!("{id}[{position}]"),
            owner: Owner::Batch(serial),
            params: Value::from(&params),
            key: None,
            is_first: position == 0,
            backing: Backing::default(),
        };
        let prepared = self.prepare(launch).map_err(|refusal| {
            batch.end(position, Ending::Failed(refusal.message));
        });
        self.work.invocation_mut(serial).expect("it was just found").batch = Some(batch);
        if let Ok(invocation) = prepared {
            self.begin(invocation)?;
        }
        Ok(Some(Arrival::Nothing))
    }
}
