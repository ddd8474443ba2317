//! Development tasks that need more than cargo. Run them as `cargo xtask TASK`.

mod bench;
mod dist;
mod generate;
mod licences;
mod record;
mod tools;
mod trials;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use keelson_object::json;

const USAGE: &str = "\
usage: cargo xtask TASK

  bench [BINARY]  compare the CPU and memory of a release build with kube-apiserver's (needs Linux, Go and micromamba)
  dist            build the release archive; --profile NAME picks another cargo profile
  faults [SEED]   crash a release build 1,000 times, strike etcd 200 times, and judge what clients saw (needs Linux and Go)
  fuzz SECONDS [NAME]  run the fuzz targets, guided by coverage (needs a C++ compiler)
  layout [BINARY] list the functions that a release build commonly runs (needs Linux, valgrind, readelf and openssl)
  licences        check the licences of the dependencies
  soak            churn a release build for 20 minutes, and check that it levels off (needs Linux and Go)
  generate        write the schema tables and views from the Kubernetes API modules (needs Go)
  record [NAME]   record kube-apiserver's answers to the scenarios whose file names contain NAME
  interop         install the pinned tools, check that the tables and the recordings are current,
                  and run the tests with real clients (needs Go and micromamba)";

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["bench"] => bench::compare(&keelson("release")?),
        ["bench", binary] => bench::compare(Path::new(binary)),
        ["dist"] => dist::write("release"),
        ["dist", "--profile", profile] => dist::write(profile),
        ["faults"] => trials::faults("release", &["-crashes=1000", "-etcd-faults=200"]),
        ["faults", seed] => trials::faults("release", &["-crashes=1000", "-etcd-faults=200", "-seed", seed]),
        ["fuzz", seconds] => trials::fuzz(seconds, ""),
        ["fuzz", seconds, name] => trials::fuzz(seconds, name),
        ["layout"] => bench::layout::write(&keelson("release")?),
        ["layout", binary] => bench::layout::write(Path::new(binary)),
        ["licences"] => licences::check(),
        ["soak"] => trials::faults("release", &["-soak=20m"]),
        ["generate"] => generate::write(),
        ["record"] => record::write(""),
        ["record", name] => record::write(name),
        ["interop"] => interop(),
        _ => bail!(USAGE),
    }
}

fn interop() -> Result<()> {
    generate::check()?;
    record::check()?;
    trials::briefly()?;
    let mut tests = cargo();
    tests.args(["test", "--workspace", "--features=keelson/interop", "--test=interop"]);
    tests.env("KEELSON_TEST_NODE", tools::node()?).env("KEELSON_TEST_ETCD", tools::etcd()?);
    run(tests.env("KEELSON_TEST_TOOLS", tools::kubernetes()?))
}

fn cargo() -> Command {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(root());
    cargo
}

/// Runs a `cargo build` of one program, and tells where that is.
fn build(command: &mut Command) -> Result<PathBuf> {
    let messages = output(command.arg("--message-format=json-render-diagnostics"))?;
    let executable = |line: &[u8]| Some(json::parse(line).ok()?.at("executable").as_str()?.into());
    messages.rsplit(|byte| *byte == b'\n').find_map(executable).context("cargo built no program")
}

/// Builds the server in a cargo profile.
fn keelson(profile: &str) -> Result<PathBuf> {
    build(cargo().args(["build", "--locked", "--package=keelson", "--profile", profile]))
}

/// The root of the repository.
fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}; install it and put it on PATH"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let program = command.get_program().display().to_string();
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {program}; install it and put it on PATH"))?;
    ensure!(output.status.success(), "{program} failed: {}", output.status);
    Ok(output.stdout)
}
