//! `keelson envtest` with the stand-in for etcd, and `keelson completion`.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};
use k8s_openapi::api::core::v1::ConfigMap;
use keelson_testkit::{Process, Server, free_port, until};
use kube::Api;

use crate::KEELSON;
use crate::client::config_map;

/// What a command prints, or its complaint.
fn printed(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout)?),
        false => Err(anyhow!(String::from_utf8(output.stderr)?)),
    }
}

fn lay_out(folder: &Path) -> Result<String> {
    printed(Command::new(KEELSON).args(["envtest", "assets"]).current_dir(folder))
}

#[test]
fn envtest_lays_out_a_folder_again_and_again_but_replaces_no_other_program() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let assets = folder.path().canonicalize()?.join("assets");
    for _ in 0..2 {
        assert_eq!(lay_out(folder.path())?, format!("{}\n", assets.display()));
    }
    assert!(printed(Command::new(assets.join("kube-apiserver")).arg("--version"))?.starts_with("Kubernetes v1.34.3"));
    assert!(printed(Command::new(assets.join("etcd")).arg("--help"))?.contains("\n  --unsafe-no-fsync"));

    fs::remove_file(assets.join("etcd"))?;
    fs::write(assets.join("etcd"), "real")?;
    assert!(lay_out(folder.path()).unwrap_err().to_string().contains("already holds another etcd"));
    assert_eq!(fs::read_to_string(assets.join("etcd"))?, "real");
    Ok(())
}

#[tokio::test]
async fn a_server_keeps_its_objects_in_the_folder_of_the_stand_in() -> Result<()> {
    let (folder, port) = (tempfile::tempdir()?, free_port()?);
    lay_out(folder.path())?;
    let mut etcd = Command::new(folder.path().join("assets/etcd"));
    etcd.args(["--data-dir", "data", "--unsafe-no-fsync=true", "--listen-peer-urls=http://localhost:0"]);
    etcd.arg(format!("--listen-client-urls=http://localhost:{port}")).current_dir(&folder);
    let _etcd = Process::spawn(&mut etcd, &folder.path().join("log"))?;
    until("it listens", async || Ok(TcpStream::connect(("127.0.0.1", port)).ok())).await?;

    let mut server = Server::start(KEELSON, &[format!("--etcd-servers=http://127.0.0.1:{port}")]).await?;
    let maps = async |server: &Server| server.client("admin").await.map(Api::<ConfigMap>::default_namespaced);
    maps(&server).await?.create(&Default::default(), &config_map("kept", "")).await?;
    server.restart().await?;
    maps(&server).await?.get("kept").await?;
    assert!(folder.path().join("data/store.db").exists());
    Ok(())
}

#[test]
fn the_stand_in_refuses_what_only_etcd_can_do() -> Result<()> {
    let folder = tempfile::tempdir()?;
    lay_out(folder.path())?;
    fs::create_dir_all(folder.path().join("real/member"))?;
    for (flag, complaint) in [
        ("--data-dir=real", "holds the data of a real etcd"),
        ("--client-cert-auth", "needs a real etcd"),
        ("--initial-cluster=a=http://localhost:1,b=http://localhost:2", "needs a real etcd"),
        ("--listen-client-urls=https://127.0.0.1:0", "give http://"),
    ] {
        let mut etcd = Command::new(folder.path().join("assets/etcd"));
        let refusal = printed(etcd.args(["--data-dir=data", flag]).current_dir(&folder)).unwrap_err();
        assert!(refusal.to_string().contains(complaint), "{refusal}");
    }
    Ok(())
}

#[test]
fn bash_completes_commands_and_flags() -> Result<()> {
    let script = printed(Command::new(KEELSON).args(["completion", "bash"]))?;
    for (words, last, expected) in [("env", 1, "envtest"), ("up --tls-sa", 2, "--tls-san"), ("completion z", 2, "zsh")]
    {
        let line =
            format!("{script}\nCOMP_WORDS=(keelson {words}) COMP_CWORD={last}; _keelson; echo ${{COMPREPLY[*]}}");
        assert_eq!(printed(Command::new("bash").args(["-c", &line]))?.trim(), expected);
    }
    Ok(())
}
