//! Installs the pinned programs that keelson is compared with, once for each user.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::{root, run};

/// From conda-forge.
const PACKAGES: [&str; 4] =
    ["kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "kubernetes-helm=3.19.0", "prometheus=2.34.0"];

/// Installs a tool unless it is there as `pins` describes it, and returns the folder of its programs.
fn install(name: &str, pins: &[u8], install: impl FnOnce(&PathBuf) -> Result<()>) -> Result<PathBuf> {
    let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let tools = cache.context("set HOME or XDG_CACHE_HOME")?.join("keelson");
    let (folder, stamp) = (tools.join(name), tools.join(format!("{name}.pins")));
    if fs::read(&stamp).ok().as_deref() != Some(pins) || !folder.exists() {
        eprintln!("installing {name} in {}", folder.display());
        fs::create_dir_all(&tools)?;
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        install(&folder)?;
        fs::write(stamp, pins)?;
    }
    Ok(folder.join("bin"))
}

/// The folder with kube-apiserver, the other components, kubectl, Helm and Prometheus.
pub fn kubernetes() -> Result<PathBuf> {
    install("kubernetes", PACKAGES.join("\n").as_bytes(), |folder| {
        run(Command::new("micromamba")
            .args(["create", "--yes", "--quiet", "--channel=conda-forge", "--prefix"])
            .arg(folder)
            .args(PACKAGES))
    })
}

/// The folder with a stand-in for a node, and Konnectivity's `server` and `agent`. Unoptimised, they build sooner.
pub fn node() -> Result<PathBuf> {
    let module = root().join("xtask/node");
    let build = |folder: &PathBuf| {
        let mut go = Command::new("go");
        run(go
            .args(["build", "-gcflags=all=-N -l", "-o"])
            .arg(folder.join("bin/"))
            .args([".", "tool"])
            .current_dir(&module))
    };
    install("node", &[fs::read(module.join("go.mod"))?, fs::read(module.join("main.go"))?].concat(), build)
}

/// etcd, built from its Go module: conda-forge's is too old for kube-apiserver.
pub fn etcd() -> Result<PathBuf> {
    let module = root().join("xtask/etcd");
    let build = |folder: &PathBuf| {
        run(Command::new("go").args(["build", "-o"]).arg(folder.join("bin/etcd")).current_dir(&module))
    };
    Ok(install("etcd", &fs::read(module.join("go.mod"))?, build)?.join("etcd"))
}
