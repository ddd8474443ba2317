//! A real Prometheus scrapes the server, and the usual queries for its availability give figures.

use std::fs;

use anyhow::{Result, ensure};
use keelson_net::{Client, ClientOptions};
use keelson_object::{json, value};
use keelson_testkit::{Process, Server, free_port, until};

use crate::{KEELSON, run, tool};

const READS: &str = r#"verb=~"LIST|GET",subresource!~"proxy|attach|log|exec|portforward""#;
const WRITES: &str = r#"verb=~"POST|PUT|PATCH|DELETE""#;

/// The share of requests that failed, or took longer than `limit`.
fn burn_rate(verbs: &str, limit: &str) -> String {
    let rate = |series: &str, more: &str| format!("sum(rate(apiserver_request_{series}{{{verbs}{more}}}[5m]))");
    let (all, quick) =
        (rate("sli_duration_seconds_count", ""), rate("sli_duration_seconds_bucket", &format!(",le=\"{limit}\"")));
    format!("({all} - {quick} + ({} or vector(0))) / {}", rate("total", r#",code=~"5..""#), rate("total", ""))
}

#[tokio::test]
async fn the_availability_and_burn_rate_queries_give_figures() -> Result<()> {
    let (server, address) = (Server::start(KEELSON, &[]).await?, format!("127.0.0.1:{}", free_port()?));
    let job = value!({
        "job_name": "apiserver", "scheme": "https", "scrape_interval": "200ms", "authorization": {"credentials": "admin"},
        "tls_config": {"ca_file": "client-ca-file"}, "static_configs": [{"targets": [(server.address().to_string())]}],
    });
    fs::write(server.folder().join("prometheus.yml"), value!({"scrape_configs": [job]}).to_string())?;
    let mut command = tool(&server, "prometheus")?;
    command.args([format!("--web.listen-address={address}"), "--storage.tsdb.path=tsdb".into()]);
    let _prometheus = Process::spawn(&mut command, &server.folder().join("prometheus.log"))?;

    let availability = format!("1 - {}", burn_rate(r#"verb!="WATCH""#, "30"));
    let latency = "histogram_quantile(0.99,sum(rate(apiserver_request_sli_duration_seconds_bucket[5m]))by(le))";
    for (query, range) in [
        (availability.as_str(), 1.0..=1.0),
        (&burn_rate(READS, "30"), 0.0..=0.0),
        (&burn_rate(WRITES, "30"), 0.0..=0.0),
        (latency, 0.0..=60.0),
        ("sum(rate(etcd_request_duration_seconds_count[5m]))", 1e-9..=1e9),
        ("rate(process_cpu_seconds_total[5m])", 1e-9..=1e3),
        ("process_resident_memory_bytes", 1e6..=1e10),
    ] {
        let figure = until(query, async || {
            let name = run(&server, &format!("kubectl create configmap m{} --output=name", free_port()?))?;
            run(&server, &format!("kubectl delete {}", name.trim()))?;
            let url = format!("http://{address}/api/v1/query");
            let request = http::Request::post(url).header("content-type", "application/x-www-form-urlencoded");
            let form = format!("query={}", query.replace('+', "%2B"));
            let Ok(answer) = Client::new(ClientOptions::default())?.fetch(request.body(form.into())?, 1 << 20).await
            else {
                return Ok(None);
            };
            let answer = json::parse(answer.body()).unwrap_or_default();
            ensure!(answer.text_at("status") != "error", "{query}: {answer}");
            let samples = answer.at("data").at("result");
            let text = samples.items().first().and_then(|sample| sample.at("value").items().get(1)?.as_str());
            Ok(text.and_then(|text| text.parse::<f64>().ok()).filter(|figure| !figure.is_nan()))
        });
        let figure = figure.await?;
        assert!(range.contains(&figure), "{query} is {figure}");
    }
    Ok(())
}
