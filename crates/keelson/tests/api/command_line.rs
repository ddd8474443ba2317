//! `keelson up`, and what a user is told when it cannot start.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use k8s_openapi::api::core::v1::Namespace;
use keelson_testkit::{Process, free_port, until};
use kube::config::Kubeconfig;

use crate::KEELSON;

fn up(folder: &Path, port: u16) -> Command {
    let mut command = Command::new(KEELSON);
    command.args(["up", &format!("--secure-port={port}"), "--data-dir"]).arg(folder.join("data"));
    command
}

async fn running(folder: &Path, port: u16) -> Result<(Process, kube::Client)> {
    let process = Process::spawn(&mut up(folder, port), &folder.join("log"))?;
    until("it says how to connect", async || {
        Ok(fs::read_to_string(folder.join("log"))?.contains("kubeconfig").then_some(()))
    })
    .await?;
    let config = kube::Config::from_custom_kubeconfig(
        Kubeconfig::read_from(folder.join("data/kubeconfig"))?,
        &Default::default(),
    )
    .await?;
    Ok((process, config.try_into()?))
}

fn refusal(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    let message = String::from_utf8(output.stderr)?;
    assert!(!output.status.success() && message.lines().count() == 1, "{message}");
    Ok(message)
}

#[tokio::test]
async fn up_writes_a_private_kubeconfig_that_works() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (_process, client) = running(folder.path(), free_port()?).await?;
    assert!(client.apiserver_version().await?.git_version.starts_with("v1.34.3+keelson."));
    assert!(kube::Api::<Namespace>::all(client).get_opt("kube-system").await?.is_some());
    assert_eq!(fs::metadata(folder.path().join("data/kubeconfig"))?.permissions().mode() & 0o777, 0o600);
    Ok(())
}

#[tokio::test]
async fn a_second_server_is_told_what_is_in_use() -> Result<()> {
    let (folder, other, port) = (tempfile::tempdir()?, tempfile::tempdir()?, free_port()?);
    let _first = running(folder.path(), port).await?;
    assert!(refusal(&mut up(folder.path(), free_port()?))?.contains("is in use by another keelson"));
    assert!(refusal(&mut up(other.path(), port))?.contains("choose another --secure-port"));
    Ok(())
}

#[test]
fn a_configuration_that_is_empty_or_no_mapping_stops_the_start() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("file.yaml");
    for (flag, text, complaint) in [
        ("--admission-control-config-file", "# nothing\n", "is empty"),
        ("--authentication-config", "apiVersion:\u{a0}v1\n", "put a plain space after"),
    ] {
        fs::write(&file, text)?;
        let message = refusal(up(folder.path(), 0).arg(flag).arg(&file))?;
        assert!(message.contains(complaint), "{message}");
    }
    Ok(())
}

#[test]
fn a_bad_flag_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    assert!(refusal(up(folder.path(), free_port()?).arg("--no-such-flag"))?.contains("--no-such-flag"));
    assert!(refusal(up(folder.path(), free_port()?).arg("--feature-gates=Nothing=true"))?.contains("Nothing"));
    Ok(())
}
