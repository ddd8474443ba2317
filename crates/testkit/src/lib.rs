//! What the black-box tests and `cargo xtask` share: starting an API server, and replaying scenarios against it.

mod etcd;
mod kms;
mod mask;
mod mock;
mod pki;
pub mod scenario;
mod server;

pub use etcd::Etcd;
pub use kms::Kms;
pub use mock::{Mock, Received};
pub use pki::Pki;
pub use server::{Process, Reply, Server, free_port, until};
