//! `--emulated-version`, for the versions that kube-apiserver 1.34 cannot emulate and so no scenario can record.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use keelson_object::{Value, value};
use keelson_testkit::Server;

use crate::KEELSON;

const FLOW_CONTROL: &str = "/apis/flowcontrol.apiserver.k8s.io";
const IN_DEFAULT: &str = "/api/v1/namespaces/default";

async fn at(minor: u8) -> Result<Server> {
    Server::start(KEELSON, &[format!("--emulated-version=1.{minor}")]).await
}

async fn get(server: &Server, path: &str) -> Result<Value> {
    server.expect(200, "GET", path, &Value::Null).await
}

/// Another server on the data of one that has stopped.
async fn take_over(mut server: Server, minor: u8) -> Result<Server> {
    server.ask_to_stop()?;
    server.exit_status().await?;
    let mut next = at(minor).await?;
    next.ask_to_stop()?;
    next.exit_status().await?;
    fs::remove_dir_all(next.folder().join("data"))?;
    fs::rename(server.folder().join("data"), next.folder().join("data"))?;
    next.restart().await.map(|()| next)
}

#[tokio::test]
async fn each_version_has_its_apis_its_defaults_and_its_plugins() -> Result<()> {
    for (minor, release, flow_control, schemas, roles, mutating) in [
        (28, "v1.28.13+", &["v1beta3", "v1beta2"][..], 13, 62, 11),
        (29, "v1.29.4+", &["v1", "v1beta3"], 13, 63, 11),
        (30, "v1.30.3+", &["v1", "v1beta3"], 13, 64, 11),
        (32, "v1.34.3+", &["v1"], 11, 64, 13),
    ] {
        let server = at(minor).await?;
        let version = get(&server, "/version").await?;
        assert!(version.text_at("gitVersion").starts_with(release), "{version}");
        assert_eq!(version.text_at("emulationMinor"), minor.to_string());
        let group = get(&server, FLOW_CONTROL).await?;
        assert_eq!(Vec::from_iter(group.at("versions").items().iter().map(|one| one.text_at("version"))), flow_control);
        let count = async |path: &str| anyhow::Ok(get(&server, path).await?.at("items").items().len());
        assert_eq!(count(&format!("{FLOW_CONTROL}/{}/flowschemas", flow_control[0])).await?, schemas);
        assert_eq!(count("/apis/rbac.authorization.k8s.io/v1/clusterroles").await?, roles);
        let policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
        server.expect(if minor < 30 { 404 } else { 200 }, "GET", policies, &Value::Null).await?;
        server.expect(404, "GET", "/apis/resource.k8s.io/v1", &Value::Null).await?;
        let log = fs::read_to_string(server.folder().join("log"))?;
        assert!(log.contains(&format!("Loaded {mutating} mutating")) && log.contains("Loaded 13 validating"), "{log}");
    }
    Ok(())
}

#[tokio::test]
async fn a_priority_level_keeps_its_shares_in_every_version() -> Result<()> {
    let level = |shares: &str, count: i64| {
        let limited = value!({shares: count, "limitResponse": {"type": "Reject"}});
        value!({"metadata": {"name": (format!("level-{count}"))}, "spec": {"type": "Limited", "limited": limited}})
    };
    let levels = |version: &str| format!("{FLOW_CONTROL}/{version}/prioritylevelconfigurations");
    let shares = async |server: &Server, version, name: &str| {
        let level = get(server, &format!("{}/{name}", levels(version))).await?;
        anyhow::Ok(level.at("spec").at("limited").at("nominalConcurrencyShares").as_int())
    };
    let server = at(28).await?;
    server.expect(201, "POST", &levels("v1beta2"), &level("assuredConcurrencyShares", 7)).await?;
    server.expect(201, "POST", &levels("v1beta3"), &level("nominalConcurrencyShares", 0)).await?;
    assert_eq!(shares(&server, "v1beta3", "level-7").await?, Some(7));

    let server = take_over(server, 30).await?;
    assert_eq!([shares(&server, "v1", "level-7").await?, shares(&server, "v1", "level-0").await?], [Some(7), Some(30)]);
    server.expect(200, "DELETE", &format!("{}/level-0", levels("v1")), &Value::Null).await?;
    server.expect(201, "POST", &levels("v1"), &level("nominalConcurrencyShares", 0)).await?;
    let beta = get(&server, &format!("{}/level-0", levels("v1beta3"))).await?;
    server.expect(200, "PUT", &format!("{}/level-0", levels("v1beta3")), &beta).await?;
    assert_eq!(shares(&server, "v1", "level-0").await?, Some(0));
    Ok(())
}

#[tokio::test]
async fn a_field_from_a_later_version_is_dropped_unless_its_gate_is_turned_on() -> Result<()> {
    let container = value!({
        "name": "a", "image": "i", "restartPolicy": "Always", "lifecycle": {"preStop": {"sleep": {"seconds": 1}}},
        "securityContext": {"appArmorProfile": {"type": "Unconfined"}},
    });
    let spec = value!({"initContainers": [container], "containers": [{"name": "b", "image": "i"}]});
    let template = value!({"metadata": {"name": "a"}, "template": {"spec": spec}});
    for (gates, policy) in [("", ""), ("SidecarContainers=true", "Always")] {
        let flags = ["--emulated-version=kube=1.28".into(), format!("--feature-gates={gates}")];
        let server = Server::start(KEELSON, &flags).await?;
        let stored = server.expect(201, "POST", &format!("{IN_DEFAULT}/podtemplates"), &template).await?;
        let listed = get(&server, &format!("{IN_DEFAULT}/podtemplates")).await?.at("items").items()[0].clone();
        assert_eq!(*listed.at("template").at("metadata"), value!({"creationTimestamp": (Value::Null)}));
        assert!(listed.at("kind").is_null() && stored.text_at("kind") == "PodTemplate");
        let kept = &stored.at("template").at("spec").at("initContainers").items()[0];
        assert_eq!(kept.text_at("restartPolicy"), policy);
        assert_eq!([kept.at("lifecycle"), kept.at("securityContext")], [&Value::Null, &value!({})]);
    }
    Ok(())
}

#[tokio::test]
async fn a_definition_loses_the_fields_that_its_version_lacks() -> Result<()> {
    let rule = value!({"rule": "self == oldSelf", "optionalOldSelf": true});
    let size = value!({"type": "string", "x-kubernetes-validations": [rule]});
    let schema = value!({"openAPIV3Schema": {"type": "object", "properties": {"size": size}}});
    let version = value!({
        "name": "v1", "served": true, "storage": true, "schema": schema, "selectableFields": [{"jsonPath": ".size"}],
    });
    let definition = value!({
        "metadata": {"name": "hats.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": {"plural": "hats", "kind": "Hat"}, "versions": [version]},
    });
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let stored = at(29).await?.expect(201, "POST", path, &definition).await?.at("spec").to_string();
    assert!(stored.contains("oldSelf") && !stored.contains("optionalOldSelf") && !stored.contains("selectable"));
    Ok(())
}

#[tokio::test]
async fn a_folder_is_refused_only_if_it_holds_what_the_version_cannot_read() -> Result<()> {
    let server = take_over(at(34).await?, 29).await?;
    server.expect(404, "GET", "/apis/apiregistration.k8s.io/v1/apiservices/v1.resource.k8s.io", &Value::Null).await?;
    let refusal = take_over(server, 28).await.err().map(|why| why.to_string()).unwrap_or_default();
    assert!(refusal.contains("flowcontrol.apiserver.k8s.io/v1 flowschemas"), "{refusal}");

    let server = at(34).await?;
    server.expect(201, "POST", "/apis/resource.k8s.io/v1/deviceclasses", &value!({"metadata": {"name": "a"}})).await?;
    let refusal = take_over(server, 33).await.err().map(|why| why.to_string()).unwrap_or_default();
    assert!(refusal.contains("holds resource.k8s.io/v1 deviceclasses, which 1.33 cannot read"), "{refusal}");

    take_over(at(29).await?, 28).await.map(drop)
}

#[test]
fn an_unknown_version_is_refused_with_the_range_wherever_it_is_given() -> Result<()> {
    let mut commands = [(); 3].map(|()| Command::new(KEELSON));
    commands[0].args(["--in-memory", "--emulated-version=1.27"]);
    commands[1].arg("--in-memory").env("KEELSON_EMULATED_VERSION", "1.35");
    commands[2].args(["envtest", "--emulated-version", "latest"]);
    for command in &mut commands {
        let output = command.output()?;
        assert!(!output.status.success() && String::from_utf8(output.stderr)?.contains("from 1.28 to 1.34"));
    }
    Ok(())
}

#[tokio::test]
async fn a_folder_for_envtest_carries_its_version() -> Result<()> {
    let cache = tempfile::tempdir()?;
    let mut command = Command::new(KEELSON);
    let printed = command.args(["envtest", "--emulated-version=1.29"]).env("XDG_CACHE_HOME", cache.path()).output()?;
    let program = Path::new(str::from_utf8(&printed.stdout)?.trim_end()).join("kube-apiserver");
    assert_eq!(program, cache.path().join("keelson/envtest-1.29/kube-apiserver"));
    for (flags, minor) in [(&[][..], "29"), (&["--emulated-version=1.30".to_owned()], "30")] {
        assert_eq!(get(&Server::start(&program, flags).await?, "/version").await?.text_at("minor"), minor);
    }
    Ok(())
}
