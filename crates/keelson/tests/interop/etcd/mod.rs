//! keelson on a real etcd: alone, as replicas, and beside kube-apiserver.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

#[macro_use]
#[path = "../../../../store/tests/store/behaviour.rs"]
mod behaviour;
mod history;
mod migration;
mod replicas;
mod store;
mod swap;

use anyhow::{Context, Result};
use keelson_testkit::Etcd;

async fn cluster(size: usize) -> Result<Etcd> {
    Etcd::start(std::env::var_os("KEELSON_TEST_ETCD").context("run these tests with `cargo xtask interop`")?, size)
        .await
}
