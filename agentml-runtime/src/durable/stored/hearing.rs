//! What a process does on word of another's changes.

use std::sync::Arc;
use std::time::SystemTime;

use super::alarm::Alarm;
use super::recent::Recent;
use super::watchers::Watchers;
use crate::durable::Listener;

/// It keeps none of these alive.
pub(super) fn listener(
    chart: &'static str,
    alarm: &Arc<Alarm>,
    recent: &Arc<Recent>,
    watchers: &Arc<Watchers>,
) -> Listener {
    let (alarm, recent, watchers) =
        (Arc::downgrade(alarm), Arc::downgrade(recent), Arc::downgrade(watchers));
    Listener::new(chart, move |change| {
        let (Some(alarm), Some(recent), Some(watchers)) =
            (alarm.upgrade(), recent.upgrade(), watchers.upgrade())
        else {
            return false;
        };
        match change {
            Some((id, wake_at)) => {
                recent.take(id);
                alarm.bring_forward(wake_at);
                watchers.tell(id, false);
            }
            None => {
                recent.clear();
                alarm.bring_forward(Some(SystemTime::UNIX_EPOCH));
                watchers.tell_all();
            }
        }
        true
    })
}
