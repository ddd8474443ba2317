//! A webhook that blocks its own pods, and `--skip-admission-webhooks`.

use std::fs;

use anyhow::Result;
use keelson_object::{Value, value};
use keelson_testkit::{Server, until};

use crate::KEELSON;
use crate::requests::{create, named, post};

const DEFAULT: &str = "/api/v1/namespaces/default";

/// Its Service has no endpoints, so nothing is dialled.
fn webhook(name: &str, exempt_namespace: &str) -> Value {
    let others = value!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [exempt_namespace]});
    value!({
        "name": name, "clientConfig": {"service": {"namespace": "default", "name": "guard"}}, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "namespaceSelector": {"matchExpressions": [others]},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    })
}

async fn logged(server: &Server, text: &str) -> Result<String> {
    until(text, async || Ok(Some(fs::read_to_string(server.folder().join("log"))?).filter(|log| log.contains(text))))
        .await
}

#[tokio::test]
async fn a_lock_out_is_foreseen_and_named_and_the_flag_gets_out_of_it_on_the_record() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (policy, audit) = (folder.path().join("policy"), folder.path().join("audit"));
    fs::write(&policy, "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata}]}")?;
    let flags = [
        format!("--audit-policy-file={}", policy.display()),
        format!("--audit-log-path={}", audit.display()),
        "--enable-aggregator-routing".into(),
    ];
    let mut server = Server::start(KEELSON, &flags).await?;
    let service =
        value!({"metadata": {"name": "guard"}, "spec": {"selector": {"app": "guard"}, "ports": [{"port": 443}]}});
    create(&server, &format!("{DEFAULT}/services"), service).await?;
    for (plural, name, webhooks) in [
        ("mutating", "first", [webhook("careful.example.com", "default"), webhook("a.example.com", "other")]),
        ("validating", "second", [webhook("b.example.com", "other"), webhook("c.example.com", "other")]),
    ] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/{plural}webhookconfigurations");
        create(&server, &path, value!({"metadata": {"name": name}, "webhooks": (Value::from_iter(webhooks))})).await?;
    }
    create(&server, &format!("{DEFAULT}/serviceaccounts"), named("default")).await?;
    let log = logged(&server, "second/c.example.com").await?;
    assert!(log.matches("would block its own pods").count() == 3 && !log.contains("careful"), "{log}");

    let pod = value!({"metadata": {"name": "p", "labels": {"app": "guard"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}});
    let pods = format!("{DEFAULT}/pods");
    assert_eq!(post(&server, "admin", &pods, pod.clone()).await?.code, 500);
    logged(&server, "has blocked one of its own pods").await?;

    server.restart_with("--skip-admission-webhooks=a.example.com,second/b.example.com,first/c.example.com").await?;
    logged(&server, "writes are NOT checked").await?;
    assert!(post(&server, "admin", &pods, pod.clone()).await?.body.text_at("message").contains("c.example.com"));
    server.restart_with("--skip-admission-webhooks=second/*").await?;
    create(&server, &pods, pod).await?;
    logged(&server, "skipped the webhook").await?;
    let audit = fs::read_to_string(audit)?;
    assert!(audit.contains(r#""skipped.mutation.webhook.keelson/round_0_index_1":"first/a.example.com""#));
    assert!(audit.contains(r#""skipped.validating.webhook.keelson/round_0_index_1":"second/c.example.com""#));

    let refusal = server.restart_with("--skip-admission-webhooks=a/b/c").await.unwrap_err();
    assert!(refusal.to_string().contains("write WEBHOOK, CONFIGURATION/WEBHOOK"));
    Ok(())
}
