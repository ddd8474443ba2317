//! Runs the same workloads on kube-apiserver with its etcd and on keelson, and reports what each costs.

pub mod layout;
mod report;
mod subject;
mod workloads;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use self::subject::Subject;
use crate::tools;

pub fn compare(keelson: &Path) -> Result<()> {
    let (reference, etcd) = (tools::kubernetes()?.join("kube-apiserver"), tools::etcd()?);
    let own = std::env::current_exe()?;
    let target = own.ancestors().nth(2).context("xtask is not in a target folder")?;
    let runtime = tokio::runtime::Runtime::new()?;
    let measure = |server: &Path, etcd: Option<&Path>| {
        eprintln!("measuring {}", server.display());
        runtime.block_on(async { workloads::all(Subject::start(server, etcd).await?).await })
    };
    let rows: Vec<_> = measure(&reference, Some(&etcd))?.into_iter().zip(measure(keelson, None)?).collect();
    print!("{}", report::table(&rows));
    let chart = target.join("performance.svg");
    fs::write(&chart, report::chart(&rows))?;
    eprintln!("the chart is {}", chart.display());
    Ok(())
}
