//! Several keelsons on one etcd.

use std::collections::BTreeSet;

use anyhow::Result;
use futures_util::future::join_all;
use keelson_object::{Value, json, value};
use keelson_testkit::{Server, until};

use super::cluster;
use crate::KEELSON;

const IN_DEFAULT: &str = "/api/v1/namespaces/default";

async fn get(server: &Server, path: &str) -> Result<Value> {
    server.expect(200, "GET", &format!("{IN_DEFAULT}/{path}"), &Value::Null).await
}

async fn create(server: &Server, plural: &str, name: &str) -> Result<Value> {
    let object = value!({"metadata": {"name": name}, "involvedObject": {"namespace": "default"}});
    server.expect(201, "POST", &format!("{IN_DEFAULT}/{plural}"), &object).await
}

/// The types of the events after an object's revision, until the watch ends.
async fn events_after(server: &Server, plural: &str, object: &Value, seconds: u32) -> Result<Vec<String>> {
    let after = object.at("metadata").text_at("resourceVersion");
    let stream = get(server, &format!("{plural}?watch=1&timeoutSeconds={seconds}&resourceVersion={after}")).await?;
    let lines = stream.as_str().map_or_else(|| stream.to_string(), String::from);
    lines.lines().map(|line| Ok(json::parse(line.as_bytes())?.text_at("type").to_owned())).collect()
}

#[tokio::test]
async fn replicas_share_node_ports_and_endpoints_and_never_read_stale() -> Result<()> {
    let etcd = cluster(1).await?;
    let flags = |address| {
        [etcd.flag(), format!("--advertise-address={address}"), "--service-node-port-range=30000-30019".into()]
    };
    let mut servers =
        [Server::start(KEELSON, &flags("192.0.2.1")).await?, Server::start(KEELSON, &flags("192.0.2.2")).await?];
    let addresses = async |server| {
        anyhow::Ok(get(server, "endpoints/kubernetes").await?.at("subsets").items()[0].at("addresses").clone())
    };
    assert_eq!(addresses(&servers[0]).await?, value!([{"ip": "192.0.2.1"}, {"ip": "192.0.2.2"}]));

    let services = format!("{IN_DEFAULT}/services");
    let service = async |at: usize| {
        let service =
            value!({"metadata": {"name": (format!("s{at}"))}, "spec": {"type": "NodePort", "ports": [{"port": 80}]}});
        servers[at % 2].send("POST", &services, &service).await.unwrap()
    };
    let created: Vec<_> = join_all((0..24).map(service)).await.into_iter().filter(|reply| reply.code == 201).collect();
    let ports: BTreeSet<_> =
        created.iter().map(|reply| reply.body.at("spec").at("ports").items()[0].at("nodePort").as_int()).collect();
    assert_eq!((created.len(), ports.len()), (20, 20));
    servers[0]
        .expect(200, "DELETE", &format!("{services}/{}", created[0].body.at("metadata").text_at("name")), &Value::Null)
        .await?;
    assert_eq!(service(25).await.code, 201);

    let mut retyped = created[1].body.clone();
    retyped.as_map_mut().unwrap().entry("spec").as_map_mut().unwrap().insert("type", "ClusterIP");
    servers[0].expect(200, "PUT", &format!("{services}/{}", retyped.at("metadata").text_at("name")), &retyped).await?;
    assert_eq!(service(27).await.code, 201);

    create(&servers[0], "configmaps", "a").await?;
    for turn in 0..50 {
        let mut map = get(&servers[turn % 2], "configmaps/a").await?;
        assert_eq!(map.at("data").text_at("turn").len(), turn);
        map.as_map_mut().unwrap().insert("data", value!({"turn": ("x".repeat(turn + 1))}));
        servers[(turn / 2) % 2].expect(200, "PUT", &format!("{IN_DEFAULT}/configmaps/a"), &map).await?;
    }

    servers[1].ask_to_stop()?;
    servers[1].exit_status().await?;
    assert_eq!(
        get(&servers[0], "endpoints/kubernetes").await?.at("subsets").items()[0].at("addresses"),
        &value!([{"ip": "192.0.2.1"}])
    );
    Ok(())
}

#[tokio::test]
async fn a_start_collects_the_identity_leases_that_have_expired() -> Result<()> {
    let etcd = cluster(1).await?;
    let mut server = Server::start(KEELSON, &[etcd.flag(), "--endpoint-reconciler-type=none".into()]).await?;
    server.expect(404, "GET", &format!("{IN_DEFAULT}/endpoints/kubernetes"), &Value::Null).await?;
    let leases = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases";
    let cases =
        [("dead", "kube-apiserver", 2001, 404), ("live", "kube-apiserver", 2999, 200), ("other", "another", 2001, 200)];
    for (name, identity, year, _) in cases {
        let spec = value!({"leaseDurationSeconds": 3600, "renewTime": (format!("{year}-01-01T00:00:00.000000Z"))});
        let metadata = value!({"name": name, "labels": {"apiserver.kubernetes.io/identity": identity}});
        server.expect(201, "POST", leases, &value!({"metadata": metadata, "spec": spec})).await?;
    }
    server.restart().await?;
    for (name, .., code) in cases {
        server.expect(code, "GET", &format!("{leases}/{name}"), &Value::Null).await?;
    }
    Ok(())
}

#[tokio::test]
async fn events_in_an_etcd_of_their_own_are_all_seen_to_expire_in_one_revision() -> Result<()> {
    let (main, other) = (cluster(1).await?, cluster(1).await?);
    let moved = format!("--etcd-servers-overrides=/events#{}", other.urls()[0]);
    let flags = [main.flag(), moved, "--etcd-prefix=tenant".into(), "--storage-media-type=application/json".into()];
    let server = Server::start(KEELSON, &flags).await?;
    let mut last = Value::Null;
    for at in 0..150 {
        last = create(&server, "events", &format!("e{at}")).await?;
    }
    let (stored, lease) = other.get("/tenant/events/default/e0").await?.unwrap();
    assert!(
        stored.starts_with(br#"{"kind":"Event","apiVersion":"v1","#)
            && main.get("/tenant/events/default/e0").await?.is_none()
    );

    other.call("lease/revoke", value!({"ID": lease})).await?;
    assert!(get(&server, "events").await?.at("items").items().is_empty());
    assert_eq!(events_after(&server, "events", &last, 2).await?, ["DELETED"; 150]);
    Ok(())
}

#[tokio::test]
async fn a_server_that_missed_compacted_changes_reads_everything_again() -> Result<()> {
    let mut etcd = cluster(3).await?;
    let on = |at: usize| [format!("--etcd-servers={}", etcd.urls()[at])];
    let (cut_off, other) = (Server::start(KEELSON, &on(0)).await?, Server::start(KEELSON, &on(1)).await?);
    let gone = create(&cut_off, "configmaps", "gone").await?;

    etcd.kill(0);
    cut_off.expect(500, "GET", "/readyz/etcd", &Value::Null).await?;
    etcd.leader().await?;
    other.expect(200, "DELETE", &format!("{IN_DEFAULT}/configmaps/gone"), &Value::Null).await?;
    let new = create(&other, "configmaps", "new").await?;
    // Paused, it cannot see the changes pass while its member catches up.
    cut_off.pause(true)?;
    etcd.call("kv/compaction", value!({"revision": (new.at("metadata").at("resourceVersion"))})).await?;
    etcd.revive(0)?;
    let probe = Server::start(KEELSON, &[format!("--etcd-servers={}", etcd.urls()[0])]).await;
    cut_off.pause(false)?;
    probe?;

    let maps = until("it serves again", async || Ok(get(&cut_off, "configmaps").await.ok())).await?;
    assert_eq!(
        maps.at("items").items().iter().map(|map| map.at("metadata").text_at("name")).collect::<Vec<_>>(),
        ["new"]
    );
    assert_eq!(events_after(&cut_off, "configmaps", &gone, 60).await?, ["ERROR"]);
    Ok(())
}

#[tokio::test]
async fn replicas_of_an_older_version_share_cluster_ips_through_the_bitmap() -> Result<()> {
    let etcd = cluster(1).await?;

    let flags = |minor| {
        let ranges = "--service-cluster-ip-range=10.96.0.0/12,fd00::/124";
        [etcd.flag(), format!("--emulated-version=1.{minor}"), ranges.into()]
    };
    let servers = [Server::start(KEELSON, &flags(32)).await?, Server::start(KEELSON, &flags(33)).await?];
    let services = format!("{IN_DEFAULT}/services");
    let service = async |at: usize| {
        let spec = value!({"ipFamilies": ["IPv6"], "ports": [{"port": 80}]});
        let service = value!({"metadata": {"name": (format!("s{at}"))}, "spec": spec});
        servers[at % 2].send("POST", &services, &service).await.unwrap()
    };
    let created: Vec<_> = join_all((0..20).map(service)).await.into_iter().filter(|reply| reply.code == 201).collect();
    let addresses: BTreeSet<_> = created.iter().map(|reply| reply.body.at("spec").text_at("clusterIP")).collect();
    assert_eq!((created.len(), addresses.len()), (15, 15));
    let first = format!("{services}/{}", created[0].body.at("metadata").text_at("name"));
    servers[0].expect(200, "DELETE", &first, &Value::Null).await?;
    assert_eq!(service(20).await.code, 201);
    Ok(())
}
