//! Black-box tests: the `keelson` binary, seen as a client sees it.

mod admission;
mod client;
mod command_line;
mod durability;
mod housekeeping;
mod routes;
mod scenarios;

use anyhow::Result;
use keelson_testkit::Server;

const KEELSON: &str = env!("CARGO_BIN_EXE_keelson");

async fn start() -> Result<Server> {
    Server::start(KEELSON, &[]).await
}
