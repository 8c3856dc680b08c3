//! Measures how often an AgentML agent does the right thing, on which model, and at what cost.
//!
//! A YAML file has the cases: what a person says, what the tools give, and what must hold.
//!
//! ```yaml
//! tools: results.yaml
//! cases:
//!   - name: cancels a pending order
//!     steps:
//!       - I am ada@example.com, and my code is 4711. Please cancel A-17.
//!       - allow: customer
//!     expect:
//!       calls:
//!         - cancel_order: {order_id: A-17}
//!       never_calls: refund
//! ```
//!
//! An [`Evaluation`] runs each several times on each model, and gives a [`Report`]. `agentml eval` does the same
//! with no Rust written. `docs/evaluations.md` in the repository describes the file.
//!
//! ```no_run
//! # async fn evaluate<Chart: agentml_runtime::Chart>() -> Result<(), agentml_eval::Error> {
//! let evaluation = agentml_eval::Evaluation::new("support.eval.yaml").min_pass_rate(0.9);
//! evaluation.run::<Chart>().await?.assert_passed();
//! # Ok(())
//! # }
//! ```

mod cases;
mod evaluation;
mod expression;
mod file;
mod pattern;
#[doc(hidden)]
pub mod plan;
mod report;
mod run;
mod schedule;
#[doc(hidden)]
pub mod trial;
mod yaml;

pub use agentml_runtime::__private::trial::Stops;

pub use crate::evaluation::{Error, Evaluation};
pub use crate::report::{
    CaseResult, Change, Comparison, Entry, Estimate, ModelResult, Outcome, Report, Summary, Trial,
    Voice,
};
