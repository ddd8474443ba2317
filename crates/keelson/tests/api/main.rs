//! Black-box tests: the `keelson` binary, seen as a client sees it.

mod admission;
mod audit;
mod backups;
mod client;
mod command_line;
mod commands;
mod durability;
mod encryption;
mod fairness;
mod history;
mod housekeeping;
mod kubelets;
mod lockout;
mod released;
mod requests;
mod resuming;
mod revocation;
mod routes;
mod scenarios;
mod serving;
mod telemetry;
mod versions;
mod webhooks;

use anyhow::Result;
use keelson_testkit::Server;

const KEELSON: &str = env!("CARGO_BIN_EXE_keelson");

async fn start() -> Result<Server> {
    Server::start(KEELSON, &[]).await
}
