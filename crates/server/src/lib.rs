//! The API server: its configuration and the path of a request. `pipeline.rs` lists the stages.

mod access;
mod components;
pub mod config;
mod connect;
mod egress;
mod endpoints;
mod housekeeping;
mod pipeline;
mod proxy;
mod reply;
mod request;
mod resources;
mod start;
mod streams;
mod tls;

pub use config::Config;
pub use start::{Server, StartError};
