//! What the black-box tests and `cargo xtask` share: starting an API server, and replaying scenarios against it.

mod mask;
pub mod scenario;
mod server;

pub use server::{Process, Reply, Server, free_port, until};
