//! Records what kube-apiserver answers to the scenarios.

use std::fs;

use anyhow::{Result, ensure};
use keelson_testkit::scenario::{self, Scenario};
use keelson_testkit::{Etcd, Server};

use crate::{root, tools};

/// Runs a scenario against a fresh kube-apiserver on a fresh etcd.
fn transcript(scenario: &Scenario) -> Result<String> {
    eprintln!("running {} on kube-apiserver", scenario.path.file_name().unwrap_or_default().display());
    let (reference, etcd) = (tools::kubernetes()?.join("kube-apiserver"), tools::etcd()?);
    tokio::runtime::Runtime::new()?.block_on(async {
        let etcd = Etcd::start(etcd, 1).await?;
        scenario.run(&Server::start(reference, &[&scenario.flags[..], &[etcd.flag()]].concat()).await?).await
    })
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
