//! Metrics, log records and traces.

use std::convert::Infallible;
use std::fs;

use anyhow::Result;
use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use keelson_object::{json, value};
use keelson_testkit::{Reply, Server, until};
use tokio::sync::mpsc;

use crate::requests::{Gate, MAPS, create, get, named, post};
use crate::{KEELSON, start};

async fn metrics(server: &Server) -> Result<String> {
    Ok(get(server, "admin", "/metrics").await?.body.as_str().unwrap_or_default().into())
}

fn log(server: &Server) -> Result<String> {
    Ok(fs::read_to_string(server.folder().join("log"))?)
}

#[tokio::test]
async fn nothing_that_a_client_makes_up_becomes_a_label() -> Result<()> {
    let server = Server::start(KEELSON, &["--disabled-metrics=process_open_fds".into()]).await?;
    create(&server, MAPS, named("invented")).await?;
    for path in ["/invented", "/api/v1/invented", "/apis/invented/v1/pods", "/api/v1/nodes/a/invented?dryRun=invented"]
    {
        let request = http::Request::builder().method("invented").uri(path).body(Vec::new())?;
        assert!(Reply::fetch(&server.client("admin").await?, request).await?.code >= 400);
    }
    let text = metrics(&server).await?;
    let counted = r#"apiserver_request_total{code="201",component="apiserver",dry_run="",group="",resource="configmaps",scope="resource",subresource="",verb="POST",version="v1"} 1"#;
    assert!(text.contains(counted) && text.contains("\nprocess_cpu_seconds_total "), "{text}");
    assert!(!text.contains("invented") && !text.contains("process_open_fds"), "{text}");
    assert_eq!(get(&server, "alice", "/metrics").await?.code, 403);
    let health = get(&server, "admin", "/metrics/slis").await?.body.to_string();
    assert!(health.contains("kubernetes_healthcheck{") && !health.contains("apiserver_"), "{health}");
    Ok(())
}

#[tokio::test]
async fn a_slow_request_names_its_webhook_and_does_not_count_against_the_server() -> Result<()> {
    let server = start().await?;
    let gate = Gate::install(&server).await?;
    let delay = async {
        gate.reached().await?;
        // The record is about time that has really passed.
        tokio::time::sleep(std::time::Duration::from_millis(510)).await;
        gate.open();
        Ok(())
    };
    tokio::try_join!(create(&server, MAPS, named("a")), delay)?;
    let log = log(&server)?;
    let record =
        log.lines().find(|line| line.contains("Trace[") && line.contains("resource:configmaps")).unwrap_or_default();
    assert!(record.contains(r#"---"Call validating webhook" configuration:gate,webhook:gate.example.com"#), "{log}");
    let text = metrics(&server).await?;
    let sum = |family: &str| {
        let line = text.lines().find(|line| line.starts_with(family) && line.contains("configmaps"));
        line.and_then(|line| line.rsplit(' ').next()?.parse::<f64>().ok()).unwrap_or(f64::NAN)
    };
    assert!(sum("apiserver_request_duration_seconds_sum") - sum("apiserver_request_sli_duration_seconds_sum") > 0.5);
    Ok(())
}

#[tokio::test]
async fn a_burst_of_one_record_is_cut_short_and_every_line_is_json() -> Result<()> {
    let mut server = Server::start(KEELSON, &["--logging-format=json".into()]).await?;
    drop(Gate::install(&server).await?);
    for _ in 0..40 {
        assert_eq!(post(&server, "admin", MAPS, named("a")).await?.code, 500);
    }
    server.ask_to_stop()?;
    server.exit_status().await?;
    let records = log(&server)?.lines().map(|line| json::parse(line.as_bytes())).collect::<Result<Vec<_>, _>>()?;
    let failures = records.iter().map(|record| record.text_at("msg")).filter(|text| text.contains("failing closed"));
    let counts: Vec<usize> = failures
        .map(|text| text.strip_prefix("repeated ").and_then(|rest| rest.split(' ').next()?.parse().ok()).unwrap_or(1))
        .collect();
    assert!(counts.len() < 40 && counts.iter().sum::<usize>() == 40, "{counts:?}");
    assert!(records.iter().any(|record| *record.at("clusterIPs") == value!({"IPv4": "10.96.0.1"})));
    Ok(())
}

/// A gRPC server that passes on each message and answers it with an empty one.
async fn collector(listener: tokio::net::TcpListener, messages: mpsc::UnboundedSender<(String, Bytes)>) -> Result<()> {
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let messages = messages.clone();
        async move {
            let path = request.uri().path().to_owned();
            let _ = messages.send((path, request.collect().await?.to_bytes()));
            let status = http::HeaderMap::from_iter([(http::HeaderName::from_static("grpc-status"), 0.into())]);
            let body =
                Full::new(Bytes::from_static(&[0; 5])).with_trailers(async { Some(Ok::<_, Infallible>(status)) });
            Ok::<_, anyhow::Error>(http::Response::builder().header("content-type", "application/grpc").body(body)?)
        }
    });
    let stream = TokioIo::new(listener.accept().await?.0);
    Ok(hyper::server::conn::http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?)
}

#[tokio::test]
async fn only_an_administrator_can_ask_for_a_trace() -> Result<()> {
    let (listener, (sender, mut messages)) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await?, mpsc::unbounded_channel());
    let file = tempfile::NamedTempFile::new()?;
    let header = "apiVersion: apiserver.config.k8s.io/v1\r\nkind: TracingConfiguration\r\n";
    fs::write(&file, format!("{header}endpoint: {}\r\n", listener.local_addr()?))?;
    tokio::spawn(collector(listener, sender));
    let server = Server::start(KEELSON, &[format!("--tracing-config-file={}", file.path().display())]).await?;
    for (user, byte) in [("alice", "aa"), ("admin", "bb")] {
        let parent = format!("00-{}-{}-01", byte.repeat(16), "01".repeat(8));
        let request = http::Request::post(MAPS).header("traceparent", parent).body(named("a").to_string().into())?;
        Reply::fetch(&server.client(user).await?, request).await?;
    }
    let (path, message) = until("a trace arrives", async || Ok(messages.try_recv().ok())).await?;
    let holds = |part: &[u8]| message.windows(part.len()).any(|window| window == part);
    assert_eq!(path, "/opentelemetry.proto.collector.trace.v1.TraceService/Export");
    assert!(holds(&[0xbb; 16]) && !holds(&[0xaa; 16]) && holds(b"POST configmaps") && holds(b"Commit"));
    Ok(())
}
