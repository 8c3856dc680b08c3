//! One conversation with a document's program.

use std::collections::BTreeMap;
use std::io;
use std::time::SystemTime;

use agentml_runtime::__private::trial::{
    Catalog, Evidence, Exchange, Moment, Order, Pending, Report, Ticket,
};
use serde_json::{Map, Value as Json};

use super::Link;
use super::line::{self, Line};
use super::routing::{Question, Route, Routing};

pub struct Conversation {
    link: Link,
    routing: Routing,
    /// There is none until it has been started or restored.
    moment: Option<Box<Moment>>,
    routes: BTreeMap<Ticket, Route>,
}

/// What came of one order.
pub struct Step {
    pub lines: Vec<Line>,
    pub exchanges: Vec<Exchange>,
    /// As in a [`Moment`].
    pub checkpoint: Option<Result<String, String>>,
    pub evidence: Evidence,
}

pub enum Setback {
    /// The order was a mistake, and nothing has changed.
    Refused(String),
    /// The program can take no more.
    Broken(anyhow::Error),
}

/// Something that needs no person.
pub enum Wake {
    /// The next piece of what a model is saying.
    Text(Ticket, String),
    /// A call has its result, which this order gives to the chart.
    Due(Order),
}

impl From<anyhow::Error> for Setback {
    fn from(error: anyhow::Error) -> Self {
        Self::Broken(error)
    }
}

impl From<io::Error> for Setback {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.into())
    }
}

impl From<String> for Setback {
    fn from(reason: String) -> Self {
        Self::Refused(reason)
    }
}

impl Conversation {
    pub fn new(link: Link, routing: Routing) -> Self {
        Self { link, routing, moment: None, routes: BTreeMap::new() }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.link.catalog
    }

    pub async fn start(&mut self, data: &Map<String, Json>) -> Result<Step, Setback> {
        if let Some(name) = data.keys().find(|name| !self.catalog().variables.contains_key(*name)) {
            return Err(anyhow::anyhow!(
                "--data has `{name}`, which is none of the agent's variables"
            )
            .into());
        }
        self.order(&Order::Start { data: data.clone().into(), now: SystemTime::now() }).await
    }

    pub async fn order(&mut self, order: &Order) -> Result<Step, Setback> {
        let moment = self.link.order(order.clone()).await??;
        self.adopt(moment)
    }

    fn adopt(&mut self, mut moment: Box<Moment>) -> Result<Step, Setback> {
        self.routes.retain(|ticket, _| moment.calls.iter().any(|call| call.ticket == *ticket));
        for call in &moment.calls {
            if !self.routes.contains_key(&call.ticket) {
                let route = self.routing.route(call, self.link.catalog.has_host);
                if let Route::Make = route {
                    self.link.tell(Order::Perform(call.ticket))?;
                }
                self.routes.insert(call.ticket, route);
            }
        }
        let mut lines = line::take(&mut moment, &self.link.catalog.people);
        lines.extend(moment.ending.clone().map(|output| Line::Ended { output }));
        let (exchanges, checkpoint) =
            (std::mem::take(&mut moment.exchanges), moment.checkpoint.take());
        let evidence = std::mem::take(&mut moment.evidence);
        self.moment = Some(moment);
        Ok(Step { lines, exchanges, checkpoint, evidence })
    }

    /// Waits until something needs doing. This is cancel-safe.
    pub async fn wake(&mut self) -> anyhow::Result<Wake> {
        for (&ticket, route) in &self.routes {
            if let Route::Answer(outcome) = route {
                return Ok(Wake::Due(Order::Answer(ticket, outcome.clone())));
            }
        }
        loop {
            match self.link.next().await? {
                Report::Text(ticket, text) if self.is_open(ticket) => {
                    return Ok(Wake::Text(ticket, text));
                }
                Report::Performed(ticket) if self.is_open(ticket) => {
                    return Ok(Wake::Due(Order::Finish(ticket)));
                }
                _ => {}
            }
        }
    }

    pub fn moment(&self) -> Option<&Moment> {
        self.moment.as_deref()
    }

    /// The name of the call to which this order gives a result.
    pub fn name_of_call(&self, order: &Order) -> String {
        let (Order::Answer(ticket, _) | Order::Finish(ticket)) = order else {
            return String::new();
        };
        let mut calls = self.moment.iter().flat_map(|moment| &moment.calls);
        calls.find(|call| call.ticket == *ticket).map(|call| call.name.clone()).unwrap_or_default()
    }

    /// Whether this call still has no result.
    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.routes.contains_key(&ticket)
    }

    /// Whether a call is under way that needs no person.
    pub fn is_busy(&self) -> bool {
        self.routes.values().any(|route| !matches!(route, Route::Ask(_)))
    }

    /// The calls that are really being made.
    pub fn calls_made(&self) -> impl Iterator<Item = &Pending> {
        let calls = self.moment.iter().flat_map(|moment| &moment.calls);
        calls.filter(|call| matches!(self.routes.get(&call.ticket), Some(Route::Make)))
    }

    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.routes.values().filter_map(|route| {
            if let Route::Ask(question) = route { Some(&**question) } else { None }
        })
    }

    /// Uses other prepared results from now on, and for the calls that the person has yet to answer.
    pub fn reroute(&mut self, routing: Routing) {
        for call in self.moment.iter().flat_map(|moment| &moment.calls) {
            if let (Some(old @ Route::Ask(_)), new @ (Route::Ask(_) | Route::Answer(_))) =
                (self.routes.get_mut(&call.ticket), routing.route(call, self.link.catalog.has_host))
            {
                *old = new;
            }
        }
        self.routing = routing;
    }
}
