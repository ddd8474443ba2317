//! client-go and controller-runtime under envtest. The tests themselves are in `go`.

use std::process::Command;

use anyhow::{Result, ensure};

use crate::KEELSON;

#[test]
fn the_go_suite_passes_with_no_etcd_installed() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let assets = Command::new(KEELSON).arg("envtest").arg(folder.path()).output()?;
    let suite = Command::new("go")
        .args(["test", "-count=1", "-vet=off", "."])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/go"))
        .env("KUBEBUILDER_ASSETS", String::from_utf8(assets.stdout)?.trim_end())
        .env("KEELSON_HOUSEKEEPING", "1")
        .env("USE_EXISTING_CLUSTER", "false")
        .output()?;
    ensure!(suite.status.success(), "{}", String::from_utf8_lossy(&[suite.stdout, suite.stderr].concat()));
    Ok(())
}
