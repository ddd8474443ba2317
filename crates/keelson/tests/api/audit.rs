//! The audit log and the audit webhook.

use std::fs;

use anyhow::Result;
use keelson_object::{Value, json, value};
use keelson_testkit::{Mock, Server, free_port, until};
use tempfile::TempDir;

use crate::KEELSON;
use crate::requests::{Gate, MAPS, create, get, named, post};

const POLICY: &str = "\u{feff}apiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nomitManagedFields: true\r\nrules:\r\n\
                      - {level: Metadata, resources: [{resources: [secrets]}], omitStages: [RequestReceived]}\r\n\
                      - {level: RequestResponse, resources: [{resources: [configmaps]}]}\r\n";

/// In the flags, `@` stands for the folder.
async fn audited(folder: &TempDir, flags: &str) -> Result<Server> {
    fs::write(folder.path().join("policy.yaml"), POLICY)?;
    let flags = format!("--audit-policy-file=@/policy.yaml {flags}").replace('@', &folder.path().to_string_lossy());
    Server::start(KEELSON, &flags.split(' ').map(String::from).collect::<Vec<_>>()).await
}

fn logged(folder: &TempDir) -> Result<Vec<Value>> {
    let text = fs::read_to_string(folder.path().join("audit.log"))?;
    Ok(text.lines().filter_map(|line| json::parse(line.as_bytes()).ok()).collect())
}

#[tokio::test]
async fn a_write_is_in_the_log_by_the_time_that_it_is_answered() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = audited(&folder, "--audit-log-path=@/audit.log").await?;
    let gate = Gate::install(&server).await?;
    gate.open();
    create(&server, MAPS, value!({"metadata": {"name": "a"}, "data": {"k": "line\nbreak"}})).await?;
    create(
        &server,
        "/api/v1/namespaces/default/secrets",
        value!({"metadata": {"name": "s"}, "stringData": {"k": "hidden"}}),
    )
    .await?;
    get(&server, "alice", "/api/v1/secrets").await?;

    let events = logged(&folder)?;
    let [received, complete, secret, refused] = &events[..] else { panic!("{events:?}") };
    assert_eq!([received, complete].map(|event| event.text_at("stage")), ["RequestReceived", "ResponseComplete"]);
    assert_eq!(complete.at("requestObject").at("data").text_at("k"), "line\nbreak");
    assert_eq!(complete.at("annotations").text_at("gate.example.com/seen"), "yes");
    let stored = complete.at("responseObject").at("metadata");
    assert!(!stored.text_at("uid").is_empty() && stored.at("managedFields").is_null());
    assert_eq!(secret.at("objectRef").text_at("name"), "s");
    assert!(secret.at("requestObject").is_null() && secret.at("responseObject").is_null());
    assert_eq!(refused.at("annotations").text_at("authorization.k8s.io/decision"), "forbid");
    assert_eq!(*refused.at("responseStatus").at("details"), value!({"kind": "secrets"}));
    Ok(())
}

#[tokio::test]
async fn a_write_whose_client_has_gone_is_recorded_with_its_outcome() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = audited(&folder, "--audit-log-path=@/audit.log").await?;
    let gate = Gate::install(&server).await?;
    tokio::select! {
        reply = post(&server, "admin", MAPS, named("a")) => panic!("it is held up, yet got {}", reply?.code),
        reached = gate.reached() => reached?,
    }
    gate.open();
    let complete = until("it is recorded", async || Ok(logged(&folder)?.get(1).cloned())).await?;
    assert_eq!(complete.at("responseStatus").at("code").as_int(), Some(201));
    Ok(())
}

#[tokio::test]
async fn the_webhook_gets_what_is_buffered_at_the_end_with_large_events_cut_down() -> Result<()> {
    let (folder, mock) = (tempfile::tempdir()?, Mock::start(|_| async { value!({}) })?);
    mock.kubeconfig(folder.path())?;
    let flags = "--audit-webhook-config-file=@/mock.kubeconfig --audit-webhook-batch-max-wait=1h \
                 --audit-webhook-truncate-enabled --audit-webhook-truncate-max-event-size=2000";
    let mut server = audited(&folder, flags).await?;
    create(&server, MAPS, value!({"metadata": {"name": "a"}, "data": {"k": ("x".repeat(3000))}})).await?;
    assert!(mock.received().is_empty());
    server.ask_to_stop()?;
    server.exit_status().await?;

    let [call] = &mock.received()[..] else { panic!("one batch") };
    let [_, complete] = call.body.at("items").items() else { panic!("{}", call.body) };
    assert_eq!(complete.at("annotations").text_at("audit.k8s.io/truncated"), "true");
    assert!(complete.at("requestObject").is_null());
    Ok(())
}

#[tokio::test]
async fn only_the_strict_mode_refuses_what_it_cannot_record() -> Result<()> {
    for (mode, code) in [("blocking", 201), ("blocking-strict", 500)] {
        let folder = tempfile::tempdir()?;
        let cluster = value!({"name": "a", "cluster": {"server": (format!("http://127.0.0.1:{}", free_port()?))}});
        let config = value!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "a"}}], "clusters": [cluster]});
        fs::write(folder.path().join("dead"), config.to_string())?;
        let flags = format!(
            "--audit-webhook-config-file=@/dead --audit-webhook-mode={mode} --audit-webhook-initial-backoff=1ms"
        );
        assert_eq!(post(&audited(&folder, &flags).await?, "admin", MAPS, named("a")).await?.code, code);
    }
    Ok(())
}

#[tokio::test]
async fn a_legacy_line_quotes_what_the_client_chose() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = audited(&folder, "--audit-log-path=@/audit.log --audit-log-format=legacy").await?;
    get(&server, "alice", "/api/v1/namespaces/a%0A%22b/secrets").await?;
    let line = fs::read_to_string(folder.path().join("audit.log"))?;
    assert!(line.contains(r#"user="alice""#) && line.contains(r#"namespace="a\n\"b""#), "{line}");
    assert!(line.ends_with("response=\"403\"\n") && line.lines().count() == 1, "{line}");
    Ok(())
}
