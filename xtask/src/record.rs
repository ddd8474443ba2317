//! Records what kube-apiserver answers to the scenarios.

use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use keelson_testkit::scenario::{self, Scenario};
use keelson_testkit::{Process, Server, free_port};

use crate::{root, tools};

/// Runs a scenario against a fresh kube-apiserver on a fresh etcd.
fn transcript(scenario: &Scenario) -> Result<String> {
    eprintln!("running {} on kube-apiserver", scenario.path.file_name().unwrap_or_default().display());
    let (reference, folder) = (tools::kubernetes()?.join("kube-apiserver"), tempfile::tempdir()?);
    let [clients, peers] = [free_port()?, free_port()?].map(|port| format!("http://127.0.0.1:{port}"));
    let mut etcd = Command::new(tools::etcd()?);
    etcd.args(["--unsafe-no-fsync", "--name=test", "--data-dir"]).arg(folder.path().join("data"));
    etcd.args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients, "--listen-peer-urls", &peers]);
    etcd.args(["--initial-advertise-peer-urls", &peers, "--initial-cluster", &format!("test={peers}")]);
    let _etcd = Process::spawn(&mut etcd, &folder.path().join("log"))?;
    let flags = [&scenario.flags[..], &[format!("--etcd-servers={clients}")]].concat();
    tokio::runtime::Runtime::new()?.block_on(async { scenario.run(&Server::start(reference, &flags).await?).await })
}

fn scenarios(wanted: &str) -> Result<Vec<Scenario>> {
    scenario::load_all(&root().join("crates/keelson/tests/scenarios"), wanted)
}

pub fn write(wanted: &str) -> Result<()> {
    scenarios(wanted)?.iter().try_for_each(|scenario| Ok(fs::write(scenario.answers_path(), transcript(scenario)?)?))
}

/// Fails if a recording is not what kube-apiserver answers, so that none can be edited to suit keelson.
pub fn check() -> Result<()> {
    for scenario in scenarios("")? {
        let differences = scenario.differences(&transcript(&scenario)?)?;
        ensure!(differences.is_empty(), "kube-apiserver answers otherwise:\n{}", differences.join("\n"));
    }
    Ok(())
}
