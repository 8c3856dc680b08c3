//! Tests that need documents made by a build script, or the `script` feature.
#![cfg(test)]

mod assistants;
#[path = "../generate/chart.rs"]
mod chart;
#[path = "../generate/chart_xml.rs"]
mod chart_xml;
mod closures;
mod deploys;
#[path = "../generate/expression.rs"]
mod expression;
mod lists;
mod oracle;
mod order;
mod own_types;
#[path = "../generate/payments.rs"]
mod payment_agents;
mod payments;
mod policies;
#[path = "../generate/assistants.rs"]
mod random_assistants;
mod saving;
#[path = "../generate/schema.rs"]
mod schema;
mod schemas;
mod scripts;
mod tiers;
mod variables;

use agentml_runtime::{Chart, EffectKind, Machine};

/// The waiting logs and unhandled errors, as text.
fn reported<C: Chart>(machine: &mut Machine<C>) -> Vec<String> {
    let text = |kind| match kind {
        EffectKind::Log(log) => log.to_string(),
        EffectKind::Unhandled(error) => error.to_string(),
        other => panic!("unexpected effect {other:?}"),
    };
    std::iter::from_fn(|| machine.poll_effect()).map(|effect| text(effect.kind)).collect()
}
