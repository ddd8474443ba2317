//! The API server: its configuration and the path of a request. `pipeline.rs` lists the stages.

mod access;
mod audit;
mod components;
pub mod config;
mod connect;
mod edge;
mod egress;
mod endpoints;
mod exchange;
mod fairness;
mod history;
mod housekeeping;
mod level;
mod outbox;
mod pipeline;
mod proxy;
mod reply;
mod request;
mod resources;
mod revocation;
mod runtime_config;
mod shutdown;
mod start;
mod storage;
mod streams;
mod tls;

pub use config::Config;
pub use start::{Server, StartError};
