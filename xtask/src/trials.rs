//! The long trials: faults, the soak and fuzzing.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{build, cargo, keelson, root, run, tools};

fn go(arguments: &[&str]) -> Command {
    let mut go = Command::new("go");
    go.args(arguments).current_dir(root().join("xtask/faults"));
    go
}

/// Runs `xtask/faults` on a build in `profile`.
pub fn faults(profile: &str, flags: &[&str]) -> Result<()> {
    run(go(&["run", ".", "-keelson"]).arg(keelson(profile)?).arg("-etcd").arg(tools::etcd()?).args(flags))
}

/// Tests the judge, and strikes with every kind of fault.
pub fn briefly() -> Result<()> {
    run(&mut go(&["test", "."]))?;
    faults("dev", &["-crashes=12", "-etcd-faults=6"])
}

/// Runs each target whose name contains `filter`. What it learns and finds is kept in `target/fuzz`.
pub fn fuzz(seconds: &str, filter: &str) -> Result<()> {
    let seconds: std::num::NonZeroU32 = seconds.parse().context("give the seconds for each target")?;
    let mut command = cargo();
    // With the server among the packages, the dependencies have the features that they were already built with.
    command.args(["build", "-p=keelson", "-p=keelson-fuzz", "--features=keelson-fuzz/guided", "--bin=guided"]);
    let program = build(command.env("RUSTC_WORKSPACE_WRAPPER", root().join("crates/fuzz/instrument")))?;
    let names = String::from_utf8(Command::new(&program).output()?.stdout)?;
    ensure!(names.lines().any(|name| name.contains(filter)), "the targets are:\n{names}");
    for name in names.lines().filter(|name| name.contains(filter)) {
        let corpus = root().join("target/fuzz").join(name);
        std::fs::create_dir_all(&corpus)?;
        let mut command = Command::new(&program);
        command.env("FUZZ_TARGET", name).env("FUZZ_CORPUS", &corpus).arg(&corpus);
        command.args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={}-", corpus.display())]);
        run(command.args(["-max_len=2048", "-timeout=20"]))?;
    }
    Ok(())
}
