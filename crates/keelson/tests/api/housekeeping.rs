//! The housekeeping controllers.

use anyhow::{Result, ensure};
use keelson_object::{Value, value};
use keelson_testkit::{Reply, Server, until};

use crate::KEELSON;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";
const PODS: &str = "/api/v1/namespaces/default/pods";
const NAMESPACES: &str = "/api/v1/namespaces";
const DEFINITIONS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const HOLD: &str = "example.com/hold";

struct Cluster {
    server: Server,
    client: kube::Client,
}

impl Cluster {
    async fn start() -> Result<Self> {
        let server = Server::start(KEELSON, &["--housekeeping".into()]).await?;
        Ok(Self { client: server.client("admin").await?, server })
    }

    async fn send(&self, method: &str, path: &str, body: Value) -> Result<Reply> {
        let media = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", media).body(body)?;
        Reply::fetch(&self.client, request).await
    }

    async fn must(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        let reply = self.send(method, path, body).await?;
        ensure!(reply.code < 300, "{method} {path}: {}", reply.body);
        Ok(reply.body)
    }

    async fn get(&self, path: &str) -> Result<Value> {
        self.must("GET", path, Value::Null).await
    }

    async fn delete(&self, path: &str, policy: &str) -> Result<Value> {
        self.must("DELETE", path, value!({"propagationPolicy": policy})).await
    }

    async fn release(&self, path: &str) -> Result<Value> {
        self.must("PATCH", path, value!({"metadata": {"finalizers": (Value::Null)}})).await
    }

    async fn map(&self, name: &str, owners: &[&Value], finalizers: &[&str]) -> Result<Value> {
        let owners: Value = owners.iter().map(|owner| reference(owner)).collect();
        let metadata = value!({"name": name, "ownerReferences": owners, "finalizers": (finalizers.to_vec())});
        self.must("POST", MAPS, value!({"metadata": metadata})).await
    }

    async fn once(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Result<Value> {
        until(&format!("{path} is as expected"), async || {
            let reply = self.send("GET", path, Value::Null).await?;
            Ok((reply.code == 200 && holds(&reply.body)).then_some(reply.body))
        })
        .await
    }

    async fn gone(&self, path: &str) -> Result<()> {
        let is_gone = async || Ok((self.send("GET", path, Value::Null).await?.code == 404).then_some(()));
        until(&format!("{path} has gone"), is_gone).await
    }

    /// Returns once the collector has dealt with garbage that came after all earlier writes.
    async fn settle(&self) -> Result<()> {
        self.map("garbage", &[&absent("v1", "ConfigMap")], &[]).await?;
        self.gone(&map("garbage")).await
    }

    /// Defines widgets, and returns where they are in a namespace.
    async fn define_widgets(&self, namespace: &str) -> Result<String> {
        let schema = value!({"openAPIV3Schema": {"type": "object"}});
        let definition = value!({"metadata": {"name": "widgets.example.com"}, "spec": {
            "group": "example.com", "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }});
        self.must("POST", DEFINITIONS, definition).await?;
        let path = format!("/apis/example.com/v1/namespaces/{namespace}/widgets");
        self.once(&path, |_| true).await.map(|_| path)
    }
}

fn map(name: &str) -> String {
    format!("{MAPS}/{name}")
}

fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

fn widget(metadata: Value) -> Value {
    value!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata})
}

fn pod(name: &str, node: &str, volumes: Value) -> Value {
    let container = value!({"name": "main", "image": "app", "resources": {"requests": {"cpu": "250m"}}});
    value!({"metadata": {"name": name}, "spec": {"nodeName": node, "containers": [container], "volumes": volumes}})
}

fn absent(api_version: &str, kind: &str) -> Value {
    value!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "absent", "uid": (format!("no-{kind}"))}})
}

fn reference(owner: &Value) -> Value {
    value!({
        "apiVersion": (owner.at("apiVersion")), "kind": (owner.at("kind")), "blockOwnerDeletion": true,
        "name": (owner.at("metadata").at("name")), "uid": (owner.at("metadata").at("uid")),
    })
}

fn owner_count(object: &Value) -> usize {
    object.at("metadata").at("ownerReferences").items().len()
}

fn is_terminating(object: &Value) -> bool {
    !object.at("metadata").at("deletionTimestamp").is_null()
}

#[tokio::test]
async fn a_dependent_goes_with_its_last_owner() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (first, second) = (cluster.map("first", &[], &[]).await?, cluster.map("second", &[], &[]).await?);
    let child = cluster.map("child", &[&first, &second], &[]).await?;
    cluster.map("grandchild", &[&child], &[]).await?;

    cluster.delete(&map("first"), "Background").await?;
    cluster.once(&map("child"), |child| owner_count(child) == 1).await?;
    cluster.delete(&map("second"), "Background").await?;
    cluster.gone(&map("grandchild")).await?;

    cluster.map("first", &[], &[]).await?;
    cluster.map("of-a-namesake", &[&first], &[]).await?;
    cluster.gone(&map("of-a-namesake")).await
}

#[tokio::test]
async fn a_foreground_deletion_waits_for_the_last_descendant() -> Result<()> {
    let cluster = Cluster::start().await?;
    let owner = cluster.map("owner", &[], &[]).await?;
    let child = cluster.map("child", &[&owner], &[]).await?;
    cluster.map("grandchild", &[&child], &[HOLD]).await?;

    cluster.delete(&map("owner"), "Foreground").await?;
    cluster.once(&map("grandchild"), is_terminating).await?;
    cluster.settle().await?;
    assert!(is_terminating(&cluster.get(&map("child")).await?) && is_terminating(&cluster.get(&map("owner")).await?));
    cluster.release(&map("grandchild")).await?;
    cluster.gone(&map("owner")).await
}

#[tokio::test]
async fn objects_that_own_each_other_can_be_deleted_in_the_foreground() -> Result<()> {
    let cluster = Cluster::start().await?;
    let a = cluster.map("a", &[], &[]).await?;
    let c = cluster.map("c", &[&cluster.map("b", &[&a], &[]).await?], &[]).await?;
    cluster.must("PATCH", &map("a"), value!({"metadata": {"ownerReferences": [(reference(&c))]}})).await?;
    cluster.delete(&map("a"), "Foreground").await?;
    for name in ["a", "b", "c"] {
        cluster.gone(&map(name)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn orphans_all_outlive_their_owner() -> Result<()> {
    let cluster = Cluster::start().await?;
    let owner = cluster.map("owner", &[], &[]).await?;
    let widgets = cluster.define_widgets("default").await?;
    for number in 0..50 {
        let metadata = value!({"name": (format!("w{number}")), "ownerReferences": [(reference(&owner))]});
        cluster.must("POST", &widgets, widget(metadata)).await?;
    }
    cluster.delete(&map("owner"), "Orphan").await?;
    cluster.gone(&map("owner")).await?;
    cluster.settle().await?;
    assert_eq!(cluster.get(&widgets).await?.at("items").items().iter().map(owner_count).collect::<Vec<_>>(), [0; 50]);
    Ok(())
}

#[tokio::test]
async fn an_owner_that_cannot_be_looked_up_keeps_its_dependents() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.map("early", &[&absent("example.com/v1", "Widget")], &[]).await?;
    let metadata = value!({"name": "wide", "ownerReferences": [(reference(&absent("v1", "Secret")))]});
    cluster.must("POST", NAMESPACES, value!({"metadata": metadata})).await?;
    cluster.settle().await?;
    cluster.get(&map("early")).await?;
    assert!(!is_terminating(&cluster.get(&format!("{NAMESPACES}/wide")).await?));

    cluster.define_widgets("default").await?;
    cluster.gone(&map("early")).await
}

#[tokio::test]
async fn ownership_outlasts_a_restart_a_redefinition_and_the_definition_itself() -> Result<()> {
    let mut cluster = Cluster::start().await?;
    let widgets = cluster.define_widgets("default").await?;
    for name in ["a", "b"] {
        let owner = cluster.must("POST", &widgets, widget(value!({"name": name}))).await?;
        cluster.map(name, &[&owner], &[]).await?;
    }
    cluster.server.restart().await?;
    cluster.client = cluster.server.client("admin").await?;
    let definition = format!("{DEFINITIONS}/widgets.example.com");
    cluster.must("PATCH", &definition, value!({"spec": {"names": {"shortNames": ["wd"]}}})).await?;
    cluster.delete(&format!("{widgets}/a"), "Background").await?;
    cluster.gone(&map("a")).await?;

    cluster.get(&map("b")).await?;
    cluster.delete(&definition, "Background").await?;
    cluster.gone(&map("b")).await
}

#[tokio::test]
async fn a_new_namespace_takes_a_pod_at_once_and_keeps_its_default_objects() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.must("POST", NAMESPACES, named("new")).await?;
    cluster.must("POST", &format!("{NAMESPACES}/new/pods"), pod("app", "", Value::Null)).await?;

    let account = format!("{NAMESPACES}/new/serviceaccounts/default");
    cluster.delete(&account, "Background").await?;
    cluster.once(&account, |_| true).await?;
    // The test server's file holds one certificate.
    let (path, own) =
        (format!("{NAMESPACES}/new/configmaps/kube-root-ca.crt"), cluster.server.folder().join("tls-cert-file"));
    let expected = value!({"ca.crt": (std::fs::read_to_string(own)?)});
    cluster.once(&path, |map| *map.at("data") == expected).await?;
    cluster.must("PATCH", &path, value!({"data": {"ca.crt": "other", "more": ""}})).await?;
    cluster.once(&path, |map| *map.at("data") == expected).await.map(drop)
}

#[tokio::test]
async fn a_deleted_namespace_is_emptied_and_says_what_holds_it_up() -> Result<()> {
    let cluster = Cluster::start().await?;
    let old = format!("{NAMESPACES}/old");
    cluster.must("POST", NAMESPACES, named("old")).await?;
    let widgets = cluster.define_widgets("old").await?;
    cluster.must("POST", &widgets, widget(value!({"name": "held", "finalizers": [HOLD]}))).await?;
    cluster.must("POST", &format!("{old}/pods"), pod("app", "no-such-node", Value::Null)).await?;
    let event = value!({"metadata": {"name": "e"}, "involvedObject": {"namespace": "old"}});
    cluster.must("POST", &format!("{old}/events"), event).await?;
    cluster.map("elsewhere", &[], &[]).await?;

    cluster.delete(&old, "Background").await?;
    for message in
        ["remaining: widgets.example.com has 1 resource instances\"", "example.com/hold in 1 resource instances"]
    {
        cluster.once(&old, |namespace| namespace.at("status").to_string().contains(message)).await?;
    }
    cluster.release(&format!("{widgets}/held")).await?;
    cluster.gone(&old).await?;
    for plural in ["pods", "events", "configmaps", "serviceaccounts"] {
        assert_eq!(cluster.get(&format!("{old}/{plural}")).await?.at("items").items(), [], "{plural}");
    }
    cluster.get(&map("elsewhere")).await.map(drop)
}

#[tokio::test]
async fn aggregated_roles_follow_their_parts_even_in_a_circle() -> Result<()> {
    let cluster = Cluster::start().await?;
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let grants = |what: &'static str| move |role: &Value| role.at("rules").to_string().contains(what);
    cluster.once(&format!("{roles}/admin"), grants("\"deployments\"")).await?;
    for name in ["a", "b"] {
        let rule = value!({"clusterRoleSelectors": [{"matchLabels": {"ring": ""}}]});
        cluster
            .must("POST", roles, value!({"metadata": {"name": name, "labels": {"ring": ""}}, "aggregationRule": rule}))
            .await?;
    }
    let labels = value!({"ring": "", "rbac.authorization.k8s.io/aggregate-to-view": "true"});
    let rule = value!({"apiGroups": ["example.com"], "resources": ["widgets"], "verbs": ["get"]});
    cluster.must("POST", roles, value!({"metadata": {"name": "part", "labels": labels}, "rules": [rule]})).await?;
    for name in ["admin", "a", "b"] {
        cluster.once(&format!("{roles}/{name}"), grants("widgets")).await?;
    }
    cluster.delete(&format!("{roles}/part"), "Background").await?;
    for name in ["admin", "a", "b"] {
        cluster.once(&format!("{roles}/{name}"), |role| !grants("widgets")(role)).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_quota_counts_what_is_there_and_gets_back_what_is_not() -> Result<()> {
    let cluster = Cluster::start().await?;
    cluster.must("POST", PODS, pod("first", "", Value::Null)).await?;
    let quotas = "/api/v1/namespaces/default/resourcequotas";
    let hard = value!({"pods": "2", "requests.cpu": "1", "count/secrets": "1"});
    cluster.must("POST", quotas, value!({"metadata": {"name": "q"}, "spec": {"hard": hard}})).await?;
    let uses = async |pods: &str, cpu: &str| {
        let used = value!({"count/secrets": "0", "pods": pods, "requests.cpu": cpu});
        cluster.once(&format!("{quotas}/q"), |quota| *quota.at("status").at("used") == used).await.map(drop)
    };
    uses("1", "250m").await?;

    // This is charged, and then not stored.
    assert_eq!(cluster.send("POST", PODS, pod("first", "", Value::Null)).await?.code, 409);
    uses("1", "250m").await?;
    cluster.must("POST", PODS, pod("second", "", Value::Null)).await?;
    assert_eq!(cluster.send("POST", PODS, pod("third", "", Value::Null)).await?.code, 403);
    cluster.delete(&format!("{PODS}/second"), "Background").await?;
    uses("1", "250m").await?;
    cluster.must("PATCH", &format!("{PODS}/first/status"), value!({"status": {"phase": "Succeeded"}})).await?;
    uses("0", "0").await
}

#[tokio::test]
async fn storage_goes_once_nothing_uses_it() -> Result<()> {
    let cluster = Cluster::start().await?;
    let (claims, volumes) = ("/api/v1/namespaces/default/persistentvolumeclaims", "/api/v1/persistentvolumes");
    let classes = "/apis/storage.k8s.io/v1/volumeattributesclasses";
    let class = value!({"metadata": {"name": "used"}, "driverName": "example.com", "parameters": {"iops": "1"}});
    cluster.must("POST", classes, class).await?;
    for name in ["used", "idle"] {
        let (size, modes) = (value!({"storage": "1Gi"}), value!(["ReadWriteOnce"]));
        let spec =
            value!({"accessModes": (&modes), "resources": {"requests": (&size)}, "volumeAttributesClassName": name});
        cluster.must("POST", claims, value!({"metadata": {"name": name}, "spec": spec})).await?;
        let spec = value!({"accessModes": modes, "capacity": size, "hostPath": {"path": "/data"}});
        cluster.must("POST", volumes, value!({"metadata": {"name": name}, "spec": spec})).await?;
    }
    let mounts = value!([{"name": "data", "persistentVolumeClaim": {"claimName": "used"}}]);
    cluster.must("POST", PODS, pod("app", "node1", mounts)).await?;
    let phase = async |phase| {
        cluster.must("PATCH", &format!("{volumes}/used/status"), value!({"status": {"phase": phase}})).await
    };
    phase("Bound").await?;

    for all in [classes, claims, volumes] {
        cluster.delete(all, "Background").await?;
    }
    for all in [classes, claims, volumes] {
        cluster.gone(&format!("{all}/idle")).await?;
    }
    for all in [classes, claims, volumes] {
        assert!(is_terminating(&cluster.get(&format!("{all}/used")).await?));
    }
    cluster.must("DELETE", &format!("{PODS}/app"), value!({"gracePeriodSeconds": 0})).await?;
    phase("Released").await?;
    for all in [classes, claims, volumes] {
        cluster.gone(&format!("{all}/used")).await?;
    }
    Ok(())
}
