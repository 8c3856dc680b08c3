//! HTTP routes and [AG-UI](https://docs.ag-ui.com) for any chart's conversations, in a store or on Temporal.
//!
//! ```no_run
//! use agentml_runtime::Chart;
//! use agentml_runtime::durable::Conversations;
//! use agentml_serve::{Caller, Service, axum};
//!
//! # async fn my_role(_: &axum::http::HeaderMap, _: Option<&str>) -> Option<String> { None }
//! async fn serve<C: Chart>(conversations: Conversations<C>) -> std::io::Result<()> {
//!     let service = Service::new(conversations, |caller: Caller| async move {
//!         my_role(caller.headers(), caller.conversation()).await
//!     });
//!     let router = service.show_messages_to("staff").list_approvals_for("staff").router();
//!     axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, router).await
//! }
//! ```
//!
//! | Route | Does |
//! |---|---|
//! | `PUT /conversations/{id}` | creates it |
//! | `POST /conversations/{id}/events` | takes `{"name", "data"}` in the caller's role |
//! | `GET /conversations/{id}` | gives what that role may see of it |
//! | `GET /conversations/{id}/updates` | gives the same as it happens, as server-sent events |
//! | `GET /approvals` | lists the calls that wait for that role |
//! | `POST /ag-ui` | makes an AG-UI run |
//! | `GET /openapi.json` | describes these routes, with that role's events |

mod ag_ui;
mod body;
mod caller;
mod limits;
mod openapi;
mod problem;
mod routes;
mod service;
mod site;
mod stream;
mod updates;
mod view;

pub use axum;

pub use self::caller::Caller;
pub use self::service::Service;
