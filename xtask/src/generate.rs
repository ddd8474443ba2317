//! Runs the schema generator, a Go program that reads the Kubernetes API modules.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{root, run};

const OUTPUT: &str = "crates/api/src/generated";

fn files(folder: &Path) -> Result<BTreeMap<OsString, Vec<u8>>> {
    fs::read_dir(folder)?
        .map(|entry| entry.and_then(|entry| Ok((entry.file_name(), fs::read(entry.path())?))).map_err(Into::into))
        .collect()
}

fn generate() -> Result<BTreeMap<OsString, Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    run(Command::new("go").args(["run", "."]).arg(folder.path()).current_dir(root().join("xtask/schemagen")))?;
    files(folder.path())
}

pub fn write() -> Result<()> {
    let (generated, output) = (generate()?, root().join(OUTPUT));
    fs::remove_dir_all(&output)?;
    fs::create_dir(&output)?;
    generated.into_iter().try_for_each(|(name, text)| Ok(fs::write(output.join(name), text)?))
}

pub fn check() -> Result<()> {
    ensure!(generate()? == files(&root().join(OUTPUT))?, "{OUTPUT} is out of date; run `cargo xtask generate`");
    Ok(())
}
