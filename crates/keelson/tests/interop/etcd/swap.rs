//! keelson and kube-apiserver on one etcd, each reading what the other wrote.
//!
//! kube-apiserver skips an update only if it would store the very same bytes, so an update through it that leaves the
//! resourceVersion alone shows that keelson's key, version and bytes are its own.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use keelson_object::{Value, base64, json, value, yaml};
use keelson_testkit::{Kms, Server, until};

use super::cluster;
use crate::KEELSON;

const EVERY_KIND: &str = include_str!("every-kind.yaml");

/// Each collection's path with an object for it.
pub fn objects(name: &str) -> Result<Vec<(String, Value)>> {
    let number = name.len().to_string();
    let rows = yaml::parse(EVERY_KIND.replace("$NAME", name).replace("$N", &number).as_bytes())?.document;
    let row = |row: &Value| {
        let [address, object] = row.items() else { panic!("{row}") };
        let address = address.as_str().unwrap().replace(':', "/namespaces/default/");
        let mut object = object.clone();
        let metadata = object.as_map_mut().unwrap().entry("metadata");
        if metadata.is_null() {
            *metadata = value!({"name": name, "labels": {"a": "b"}});
        }
        (format!("/{}/{address}", if address.starts_with("v1/") { "api" } else { "apis" }), object)
    };
    Ok(rows.items().iter().map(row).collect())
}

pub async fn get(server: &Server, path: &str) -> Result<Value> {
    server.expect(200, "GET", path, &Value::Null).await
}

async fn hand_over(writer: &Server, reader: &Server, name: &str) -> Result<()> {
    for (collection, object) in objects(name)? {
        let path = format!("{collection}/{}", object.at("metadata").text_at("name"));
        for server in [writer, reader] {
            until(&collection, async || Ok(get(server, &collection).await.ok())).await?;
        }
        writer.expect(201, "POST", &collection, &object).await?;
        // Both servers have controllers that fill in the status of some kinds.
        let (written, read, rewritten) = until(&path, async || {
            let (written, read) = (get(writer, &path).await?, get(reader, &path).await?);
            let is_settled = !is_reconciled(&collection)
                || written
                    .at("status")
                    .at("conditions")
                    .items()
                    .iter()
                    .any(|one| one.text_at("type") != "NamesAccepted");
            if !is_settled || written.at("metadata").at("resourceVersion") != read.at("metadata").at("resourceVersion")
            {
                return Ok(None);
            }
            let rewritten = reader.send("PUT", &path, &read).await?;
            Ok((rewritten.code != 409).then_some((written, read, rewritten.body)))
        })
        .await?;
        assert_eq!(read, written, "{path}");
        assert_eq!(rewritten, written, "{path} was stored anew");
    }
    Ok(())
}

fn is_reconciled(collection: &str) -> bool {
    ["/customresourcedefinitions", "/apiservices", "/flowschemas"].iter().any(|plural| collection.ends_with(plural))
}

/// The plural and storage hash of everything that a server stores.
async fn stored_resources(server: &Server) -> Result<BTreeSet<[String; 2]>> {
    let groups = get(server, "/apis").await?;
    let roots = groups.at("groups").items().iter().filter(|group| !group.text_at("name").ends_with("example.com"));
    let mut found = BTreeSet::new();
    for root in roots
        .map(|group| format!("/apis/{}", group.at("preferredVersion").text_at("groupVersion")))
        .chain(["/api/v1".into()])
    {
        for resource in get(server, &root).await?.at("resources").items() {
            if resource.at("verbs").items().contains(&"watch".into()) {
                found.insert(["name", "storageVersionHash"].map(|field| resource.text_at(field).to_owned()));
            }
        }
    }
    Ok(found)
}

#[tokio::test]
async fn each_server_reads_every_kind_that_the_other_wrote() -> Result<()> {
    let (etcd, folder) = (cluster(1).await?, tempfile::tempdir()?);
    let (socket, config) = (folder.path().join("kms.sock"), folder.path().join("encryption.json"));
    let _plugin = Kms::start(&socket, "first")?;
    let keys = value!({"keys": [{"name": "k", "secret": (base64::encode([7; 32]))}]});
    let plugin = value!({"apiVersion": "v2", "name": "k", "endpoint": (format!("unix://{}", socket.display()))});
    let sealed = [
        ("secrets", "secrets", "aescbc", &keys),
        ("configmaps", "configmaps", "aesgcm", &keys),
        ("podtemplates", "podtemplates", "secretbox", &keys),
        ("*.apps", "deployments", "kms", &plugin),
    ];
    let rules: Value = sealed
        .iter()
        .map(
            |(name, _, provider, settings)| value!({"resources": [(*name)], "providers": [{(*provider): (*settings)}]}),
        )
        .collect();
    let document =
        value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules});
    std::fs::write(&config, json::to_vec(&document))?;

    let flags = [etcd.flag(), format!("--encryption-provider-config={}", config.display())];
    let tools = std::env::var_os("KEELSON_TEST_TOOLS").context("run these tests with `cargo xtask interop`")?;
    let mut reference = Server::start(Path::new(&tools).join("kube-apiserver"), &flags).await?;
    let keelson = Server::start(KEELSON, &[&flags[..], &["--advertise-address=192.0.2.2".into()]].concat()).await?;

    let resources = stored_resources(&reference).await?;
    assert_eq!(stored_resources(&keelson).await?, resources);
    let covered = objects("a")?;
    for [plural, _] in &resources {
        assert!(
            covered.iter().any(|(path, _)| path.ends_with(&format!("/{plural}"))),
            "every-kind.yaml lacks {plural}"
        );
    }

    hand_over(&reference, &keelson, "theirs").await?;
    hand_over(&keelson, &reference, "ours").await?;
    for (_, plural, provider, _) in sealed {
        let stored = etcd.get(&format!("/registry/{plural}/default/ours")).await?.unwrap().0;
        assert!(stored.starts_with(format!("k8s:enc:{provider}:").as_bytes()), "{plural}");
    }

    let services = "/api/v1/namespaces/default/services";
    for (server, port) in [(&reference, 30004), (&keelson, 30006)] {
        let rival = value!({"metadata": {"name": "rival"}, "spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": port}]}});
        server.expect(422, "POST", services, &rival).await?;
    }
    // The server that starts last sets the port, which shows who wrote the list.
    reference.restart().await?;
    until("kube-apiserver lists both servers", async || {
        let subset =
            get(&keelson, "/api/v1/namespaces/default/endpoints/kubernetes").await?.at("subsets").items()[0].clone();
        let is_theirs = subset.at("ports").items()[0].at("port").as_int() == Some(reference.address().port().into());
        Ok((is_theirs && subset.at("addresses").items().len() == 2).then_some(()))
    })
    .await
}
