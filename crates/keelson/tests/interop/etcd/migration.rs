//! `keelson migrate`: a cluster of kube-apiserver's goes to the embedded store and back.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use keelson_object::{Value, base64, json, value};
use keelson_testkit::{Etcd, Server, until};

use super::cluster;
use super::swap::{get, objects};
use crate::KEELSON;

fn migrate(to: &str, folder: &Path, etcd: &Etcd, more: &[&str]) -> Result<()> {
    let mut command = Command::new(KEELSON);
    let output =
        command.args(["migrate", "--to", to, &etcd.flag()]).args(more).arg("--data-dir").arg(folder).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

#[track_caller]
fn assert_refused(outcome: Result<impl Sized>, expected: &str) {
    let error = outcome.err().unwrap().to_string();
    assert!(error.contains(expected), "{error}");
}

async fn stop(server: &mut Server) -> Result<()> {
    server.ask_to_stop()?;
    server.exit_status().await.map(drop)
}

/// Creates an object of every kind, and returns their paths.
async fn fill(server: &Server, name: &str) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for (collection, object) in objects(name)? {
        until(&collection, async || Ok(get(server, &collection).await.ok())).await?;
        server.expect(201, "POST", &collection, &object).await?;
        paths.push(format!("{collection}/{}", object.at("metadata").text_at("name")));
    }
    Ok(paths)
}

/// The objects, without what a migration or a server's own controllers change.
async fn read(server: &Server, paths: &[String]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for path in paths {
        let mut object = until(path, async || Ok(get(server, path).await.ok())).await?;
        let fields = object.as_map_mut().unwrap();
        fields.remove("status");
        let metadata = fields.entry("metadata").as_map_mut().unwrap();
        metadata.remove("resourceVersion");
        metadata.remove("managedFields");
        all.push(object);
    }
    Ok(all)
}

/// Each key's value, and whether it has a lease. The leases of servers end too soon to compare.
async fn dump(etcd: &Etcd) -> Result<BTreeMap<String, (Value, bool)>> {
    let range = value!({"key": (base64::encode("/registry/")), "range_end": (base64::encode("/registry0"))});
    let found = etcd.call("kv/range", range).await?;
    let row = |kv: &Value| {
        let key = String::from_utf8(base64::decode(kv.text_at("key")).unwrap()).unwrap();
        (key, (kv.at("value").clone(), !kv.at("lease").is_null()))
    };
    Ok(found.at("kvs").items().iter().map(row).filter(|(key, _)| !key.contains("/masterleases/")).collect())
}

#[tokio::test]
async fn a_cluster_of_kube_apiserver_goes_to_the_embedded_store_and_back_whole() -> Result<()> {
    let (first, second, folder) = (cluster(1).await?, cluster(1).await?, tempfile::tempdir()?);
    let config = folder.path().join("encryption.json");
    let provider = value!({"aesgcm": {"keys": [{"name": "k", "secret": (base64::encode([7; 32]))}]}});
    let document = value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [provider]}]});
    std::fs::write(&config, json::to_vec(&document))?;
    let encrypted = format!("--encryption-provider-config={}", config.display());
    let tools = std::env::var_os("KEELSON_TEST_TOOLS").context("run these tests with `cargo xtask interop`")?;
    let kube_apiserver = Path::new(&tools).join("kube-apiserver");

    let reference = Server::start(&kube_apiserver, &[first.flag(), encrypted.clone()]).await?;
    let mut paths = fill(&reference, "theirs").await?;
    let made = read(&reference, &paths).await?;
    drop(reference);
    let original = dump(&first).await?;

    let mut keelson = Server::start(KEELSON, std::slice::from_ref(&encrypted)).await?;
    let data = keelson.folder().join("data");
    stop(&mut keelson).await?;
    assert_refused(migrate("embedded", &data, &first, &[]), "--force");
    migrate("embedded", &data, &first, &["--force"])?;
    assert_eq!(dump(&first).await?, original);

    // Straight back, every byte is the same.
    assert_refused(migrate("etcd", &data, &second, &["--etcd-prefix=/other"]), "is encrypted for that key");
    migrate("etcd", &data, &second, &[])?;
    assert_eq!(dump(&second).await?, original);

    keelson.restart().await?;
    assert_eq!(read(&keelson, &paths).await?, made);
    paths.extend(fill(&keelson, "ours").await?);
    let served = read(&keelson, &paths).await?;
    stop(&mut keelson).await?;

    // As an interrupted migration leaves it.
    second.call("kv/put", value!({"key": (base64::encode("/registry/keelson-unfinished-migration"))})).await?;
    assert_refused(Server::start(KEELSON, &[second.flag()]).await, "did not finish");
    assert_refused(migrate("embedded", &folder.path().join("part"), &second, &[]), "did not finish");
    assert_refused(migrate("etcd", &data, &second, &[]), "--force");
    migrate("etcd", &data, &second, &["--force"])?;

    let secret = "/registry/secrets/default/theirs";
    assert_eq!(dump(&second).await?[secret], original[secret]);
    let lease = second.get("/registry/events/default/theirs").await?.unwrap().1;
    let left: u32 = second.call("lease/timetolive", value!({"ID": lease})).await?.text_at("TTL").parse()?;
    assert!((3000..3700).contains(&left), "{left}");

    let reference = Server::start(&kube_apiserver, &[second.flag(), encrypted]).await?;
    assert_eq!(read(&reference, &paths).await?, served);
    Ok(())
}
