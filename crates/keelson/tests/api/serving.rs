//! Flags that installers and hardening guides pass.

use anyhow::Result;
use http::Request;
use keelson_testkit::{Reply, Server};

use crate::KEELSON;

async fn start(flags: &str) -> Result<Server> {
    Server::start(KEELSON, &flags.split(' ').map(String::from).collect::<Vec<_>>()).await
}

async fn send(server: &Server, method: &str, path: &str, body: &str) -> Result<Reply> {
    let request = Request::builder().method(method).uri(path).header("content-type", "application/json");
    Reply::fetch(&server.client("admin").await?, request.body(body.into())?).await
}

#[tokio::test]
async fn only_an_allowed_origin_gets_a_preflight_and_every_answer_has_hsts() -> Result<()> {
    let server =
        start(r"--cors-allowed-origins=//good\.test$ --strict-transport-security-directives=max-age=60,preload")
            .await?;
    let anonymous = server.client("").await?;
    for (method, origin, code, is_allowed) in [
        ("OPTIONS", "https://good.test", 204, true),
        ("GET", "https://good.test", 403, true),
        ("OPTIONS", "https://good.test.evil", 403, false),
    ] {
        let request = Request::builder().method(method).uri("/api/v1/pods").header("origin", origin);
        let reply = Reply::fetch(&anonymous, request.body(Vec::new())?).await?;
        assert_eq!(reply.code, code);
        assert_eq!(
            reply.headers.get("access-control-allow-origin").is_some_and(|allowed| allowed == origin),
            is_allowed
        );
        assert_eq!(reply.headers["strict-transport-security"], "max-age=60; preload");
    }
    Ok(())
}

#[tokio::test]
async fn an_api_that_is_turned_off_is_neither_served_nor_listed() -> Result<()> {
    let server =
        start("--runtime-config=batch/v1=false,apps/v1/daemonsets=false,scheduling.k8s.io/v1=false --profiling=false")
            .await?;
    for path in [
        "/apis/batch/v1",
        "/apis/batch/v1/jobs",
        "/apis/apps/v1/daemonsets",
        "/openapi/v3/apis/batch/v1",
        "/debug/pprof/",
    ] {
        assert_eq!(send(&server, "GET", path, "").await?.code, 404, "{path}");
    }
    let apps = send(&server, "GET", "/apis/apps/v1", "").await?.body.to_string();
    assert!(apps.contains("deployments") && !apps.contains("daemonsets"));
    Ok(())
}

#[tokio::test]
async fn an_api_that_is_turned_off_later_loses_its_api_service() -> Result<()> {
    let (mut server, services) = (crate::start().await?, "/apis/apiregistration.k8s.io/v1/apiservices");
    assert_eq!(send(&server, "GET", &format!("{services}/v1.batch"), "").await?.code, 200);
    server.restart_with("--runtime-config=batch/v1=false").await?;
    assert_eq!(send(&server, "GET", &format!("{services}/v1.batch"), "").await?.code, 404);
    assert_eq!(send(&server, "GET", &format!("{services}/v1.apps"), "").await?.code, 200);
    Ok(())
}

#[tokio::test]
async fn a_health_probe_may_use_any_method() -> Result<()> {
    let server = crate::start().await?;
    for (method, path) in [("OPTIONS", "/healthz"), ("POST", "/livez"), ("OPTIONS", "/readyz/ping")] {
        assert_eq!(send(&server, method, path, "").await?.code, 200, "{method} {path}");
    }
    Ok(())
}

#[tokio::test]
async fn gates_change_what_is_stored_and_served() -> Result<()> {
    let server =
        start("--admission-control= --feature-gates=ImageVolume=true,WatchList=false,NodeLogQuery=true").await?;
    // With admission, it would need a ServiceAccount.
    let pod = r#"{"metadata":{"name":"p"},"spec":{"volumes":[{"name":"v","image":{"reference":"kept"}}],"containers":[{"name":"c","image":"i"}]}}"#;
    let created = send(&server, "POST", "/api/v1/namespaces/default/pods", pod).await?;
    assert!(created.code == 201 && created.body.to_string().contains("kept"), "{}", created.body);
    let watch = "/api/v1/pods?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan";
    assert_eq!(send(&server, "GET", watch, "").await?.code, 422);
    Ok(())
}

#[tokio::test]
async fn without_a_garbage_collector_a_delete_waits_for_none() -> Result<()> {
    let server = start("--enable-garbage-collector=false --external-hostname=api.test:443").await?;
    let maps = "/api/v1/namespaces/default/configmaps";
    assert_eq!(send(&server, "POST", maps, r#"{"metadata":{"name":"a"}}"#).await?.code, 201);
    send(&server, "DELETE", &format!("{maps}/a?propagationPolicy=Foreground"), "").await?;
    assert_eq!(send(&server, "GET", &format!("{maps}/a"), "").await?.code, 404);
    assert!(send(&server, "GET", "/api", "").await?.body.to_string().contains("\"api.test:443\""));
    Ok(())
}

#[tokio::test]
async fn what_cannot_be_honoured_stops_the_start() {
    for (flag, expected) in [
        ("--feature-gates=StrictIPCIDRValidation=true", "cannot set StrictIPCIDRValidation"),
        ("--runtime-config=api/all=true", "alpha or beta APIs"),
        ("--cors-allowed-origins=good.test", "must pin both ends"),
        ("--goaway-chance=0.5", "from 0 to 0.02"),
        ("--tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM", "give names such as"),
        ("--egress-selector-config-file=/nonexistent", "cannot read"),
        ("--kubelet-certificate-authority=/nonexistent", "/nonexistent"),
    ] {
        let error = start(flag).await.err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
