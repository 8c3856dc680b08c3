//! Giving orders to a conversation, whether it is held in this process or in another.

use std::collections::VecDeque;

use agentml_runtime::__private::trial::{Catalog, Channel, Moment, Order, Report, Setup};
use anyhow::{Context, Result, anyhow, bail};

const GONE: &str = "the agent's process has ended";

/// Opens a conversation with an agent's program.
pub type Opener<'a> = &'a (dyn Fn(Setup) -> Channel + Sync);

pub struct Link {
    channel: Channel,
    /// The reports that came while an order waited for its own.
    early: VecDeque<Report>,
    pub(crate) catalog: Box<Catalog>,
}

impl Link {
    /// Waits until the other end is ready, which may be after a model's download.
    pub async fn ready(mut channel: Channel) -> Result<Self> {
        match channel.reports.recv().await.context(GONE)? {
            Report::Ready(Ok(catalog)) => Ok(Self { channel, early: VecDeque::new(), catalog }),
            Report::Ready(Err(reason)) => Err(anyhow!(reason)),
            _ => bail!("the agent's process did not say that it is ready"),
        }
    }

    /// Ends the conversation.
    pub(crate) fn into_catalog(self) -> Catalog {
        *self.catalog
    }

    pub(crate) fn tell(&self, order: Order) -> Result<()> {
        self.channel.orders.send(order).ok().context(GONE)
    }

    /// The inner error is why the order was refused.
    pub(crate) async fn order(&mut self, order: Order) -> Result<Result<Box<Moment>, String>> {
        self.tell(order)?;
        loop {
            match self.channel.reports.recv().await.context(GONE)? {
                Report::Moment(moment) => return Ok(moment),
                other => self.early.push_back(other),
            }
        }
    }

    /// The next report that no order has asked for. This is cancel-safe.
    pub(crate) async fn next(&mut self) -> Result<Report> {
        match self.early.pop_front() {
            Some(report) => Ok(report),
            None => self.channel.reports.recv().await.context(GONE),
        }
    }
}
