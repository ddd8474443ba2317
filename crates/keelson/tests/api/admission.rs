//! What scenarios cannot show of admission: its configuration file, and quotas under a race.

use std::fs;

use anyhow::Result;
use futures_util::future::join_all;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, ResourceQuota, ServiceAccount};
use k8s_openapi::serde_json::{self, from_value, json};
use keelson_testkit::Server;
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};

use crate::client::config_map;
use crate::{KEELSON, start};

/// A server whose PodSecurity settings are in a file of their own, saved as some editors do.
async fn with_pod_security(settings: &str) -> Result<Server> {
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("admission.yaml");
    let plugins = [json!({"name": "PodSecurity", "path": "pods.yaml"})];
    fs::write(
        &file,
        json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration", "plugins": plugins})
            .to_string(),
    )?;
    let header = "\u{feff}apiVersion: pod-security.admission.config.k8s.io/v1\r\nkind: PodSecurityConfiguration\r\n";
    fs::write(folder.path().join("pods.yaml"), format!("{header}{settings}\r\n"))?;
    Server::start(KEELSON, &[format!("--admission-control-config-file={}", file.display())]).await
}

#[tokio::test]
async fn a_configured_standard_holds_outside_the_exempt_namespaces() -> Result<()> {
    let server = with_pod_security("defaults: {enforce: baseline}\r\nexemptions: {namespaces: [kube-system]}").await?;
    let (client, post) = (server.client("admin").await?, PostParams::default());
    let pod: Pod = from_value(
        json!({"metadata": {"name": "p"}, "spec": {"hostPID": true, "serviceAccountName": "a", "containers": [{"name": "c", "image": "i"}]}}),
    )?;
    for (namespace, refused) in [("default", true), ("kube-system", false)] {
        let account: ServiceAccount = from_value(json!({"metadata": {"name": "a"}}))?;
        Api::namespaced(client.clone(), namespace).create(&post, &account).await?;
        let outcome = Api::namespaced(client.clone(), namespace).create(&post, &pod).await;
        assert_eq!(
            outcome.err().map(|error| error.to_string().contains("violates PodSecurity")),
            refused.then_some(true)
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_misspelt_restriction_stops_the_server() {
    let error = with_pod_security("defaults: {enforced: baseline}").await.err().map(|error| format!("{error:#}"));
    assert!(error.as_ref().is_some_and(|error| error.contains("defaults.enforced is unknown")), "{error:?}");
}

#[tokio::test]
async fn racing_writes_get_exactly_what_a_quota_has() -> Result<()> {
    let server = start().await?;
    let (client, post) = (server.client("admin").await?, PostParams::default());
    let (quotas, maps) =
        (Api::<ResourceQuota>::default_namespaced(client.clone()), Api::<ConfigMap>::default_namespaced(client));
    quotas.create(&post, &from_value(json!({"metadata": {"name": "q"}}))?).await?;
    let status = json!({"status": {"hard": {"configmaps": "17"}, "used": {"configmaps": "0"}}});
    quotas.patch_status("q", &PatchParams::default(), &Patch::Merge(status)).await?;

    let wanted: Vec<_> = (0..60).map(|index| config_map(&format!("m{index}"), "")).collect();
    let outcomes = join_all(wanted.iter().map(|map| maps.create(&post, map))).await;
    let refusals: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| error.to_string()).collect();
    assert_eq!(refusals.len(), 60 - 17);
    assert!(refusals.iter().all(|refusal| refusal.contains("exceeded quota")), "{refusals:?}");
    assert_eq!(serde_json::to_value(quotas.get("q").await?)?["status"]["used"]["configmaps"], "17");
    Ok(())
}
