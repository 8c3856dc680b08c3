//! Where the conversations are. The two kinds have the same methods.

use agentml_runtime::durable::{Conversations, Entry};
use agentml_runtime::{Disposition, Error};

use crate::refund::{Chart, Event, Init, Machine};

#[derive(Clone)]
pub(crate) enum Backend {
    Sqlite(Conversations<Chart>),
    Temporal(agentml_temporal::Conversations<Chart>),
}

macro_rules! forward {
    ($($method:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        impl Backend {$(
            pub(crate) async fn $method(&self, $($argument: $type),*) -> Result<$result, Error> {
                match self {
                    Self::Sqlite(all) => all.$method($($argument),*).await,
                    Self::Temporal(all) => all.$method($($argument),*).await,
                }
            }
        )*}
    };
}

forward! {
    create(id: &str, data: Init) -> ();
    send(id: &str, event: Event) -> Disposition;
    send_once(id: &str, message_id: &str, event: Event) -> Disposition;
    history(id: &str, after: u64) -> Vec<Entry>;
    machine(id: &str) -> Machine;
}
