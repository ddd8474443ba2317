//! The API server: its configuration and the path of a request.

pub mod config;

pub use config::Config;
