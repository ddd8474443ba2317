//! Runs the same workloads on kube-apiserver with its etcd and on keelson, and reports what each costs.

mod report;
mod subject;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use self::subject::Subject;
use crate::{cargo, run, tools};

/// Without `binary`, it builds a release.
pub fn compare(binary: Option<&str>) -> Result<()> {
    let (reference, etcd) = (tools::kubernetes()?.join("kube-apiserver"), tools::etcd()?);
    let own = std::env::current_exe()?;
    let target = own.ancestors().nth(2).context("xtask is not in a target folder")?;
    let keelson = match binary {
        Some(binary) => PathBuf::from(binary),
        None => {
            run(cargo().args(["build", "--release", "--package=keelson"])).map(|()| target.join("release/keelson"))?
        }
    };
    let runtime = tokio::runtime::Runtime::new()?;
    let measure = |server: &Path, etcd: Option<&Path>| {
        eprintln!("measuring {}", server.display());
        runtime.block_on(async { workloads::all(Subject::start(server, etcd).await?).await })
    };
    let rows: Vec<_> = measure(&reference, Some(&etcd))?.into_iter().zip(measure(&keelson, None)?).collect();
    print!("{}", report::table(&rows));
    let chart = target.join("performance.svg");
    fs::write(&chart, report::chart(&rows))?;
    eprintln!("the chart is {}", chart.display());
    Ok(())
}
