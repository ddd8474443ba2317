//! Real clients against the `keelson` binary. `cargo xtask interop` installs them and runs this.

mod control_plane;
mod envtest;
mod etcd;
mod helm;
mod kubectl;
mod node;
mod prometheus;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use keelson_testkit::Server;

const KEELSON: &str = env!("CARGO_BIN_EXE_keelson");

/// A command for one of the installed tools, as the administrator of a server and with a home of its own.
fn tool(server: &Server, name: &str) -> Result<Command> {
    let tools = std::env::var_os("KEELSON_TEST_TOOLS").context("run these tests with `cargo xtask interop`")?;
    let mut command = Command::new(Path::new(&tools).join(name));
    command
        .env_clear()
        .env("HOME", server.folder())
        .env("KUBECONFIG", server.kubeconfig("admin")?)
        .current_dir(server.folder());
    Ok(command)
}

/// Runs a command line, split at spaces, and returns what it printed.
fn run(server: &Server, line: &str) -> Result<String> {
    let mut words = line.split(' ');
    let output =
        tool(server, words.next().unwrap_or_default())?.args(words).output().with_context(|| line.to_owned())?;
    ensure!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}
