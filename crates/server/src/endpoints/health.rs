//! `/healthz`, `/livez` and `/readyz`. The server listens only once it is ready, so there are no start-up checks.

use keelson_object::Quoted;
use keelson_telemetry::metrics::{Counter, Family, Gauge};

use crate::pipeline::State;
use crate::reply::{self, Response};
use crate::request::Query;

/// The store's check has kube-apiserver's name whichever store it is, since probes exclude it by that name.
const CHECKS: &[&str] = &["ping", "etcd"];
const READINESS_CHECKS: &[&str] = &["ping", "etcd", "etcd-readiness", "shutdown"];
/// A restart does not bring a plugin back, so this is no part of `/livez`.
const KMS_CHECK: &str = "kms-providers";

static LATEST: Family<Gauge, 2> = Family::new("kubernetes_healthcheck", ["name", "type"], "1 if a check last passed.");
static RUNS: Family<Counter, 3> =
    Family::new("kubernetes_healthchecks_total", ["name", "type", "status"], "Checks that ran.");

async fn run(state: &State, probe: &str, check: &str) -> Result<(), String> {
    let outcome = match check {
        "etcd" => state.registry.store().health().await.map_err(|error| error.to_string()),
        "etcd-readiness" => state.registry.storage().readiness().await.map_err(|error| error.to_string()),
        KMS_CHECK => state.registry.storage().kms_health().unwrap_or(Ok(())),
        "shutdown" if state.shutdown.is_unready() => Err("process is shutting down".into()),
        _ => Ok(()),
    };
    LATEST.with([check, probe]).set(u8::from(outcome.is_ok()).into());
    RUNS.with([check, probe, if outcome.is_ok() { "success" } else { "error" }]).inc();
    outcome
}

pub(super) async fn probe(state: &State, probe: &str, only: &[&str], query: &Query) -> Response {
    let mut checks = if probe == "readyz" { READINESS_CHECKS } else { CHECKS }.to_vec();
    checks.extend(state.registry.storage().kms_health().filter(|_| probe != "livez").map(|_| KMS_CHECK));
    match only {
        [] => {}
        [check] if checks.contains(check) => {
            let failed = |why| reply::text(500, format!("internal server error: {why}\n"));
            return run(state, probe, check).await.map_or_else(failed, |()| reply::text(200, "ok"));
        }
        _ => return reply::no_such_page(),
    }
    let excluded: Vec<_> = query.all("exclude").map(|name| name.trim()).collect();
    let (mut report, mut passed) = (String::new(), true);
    for check in &checks {
        // Anyone may ask, so the reason goes to the log alone.
        report += &if excluded.contains(check) {
            format!("[+]{check} excluded: ok\n")
        } else if let Err(why) = run(state, probe, check).await {
            tracing::info!("the {probe} check {check} failed: {why}");
            passed = false;
            format!("[-]{check} failed: reason withheld\n")
        } else {
            format!("[+]{check} ok\n")
        };
    }
    let unknown: Vec<_> =
        excluded.iter().filter(|name| !checks.contains(name)).map(|name| Quoted(name).to_string()).collect();
    if !unknown.is_empty() {
        report += &format!("warn: some health checks cannot be excluded: no matches for {}\n", unknown.join(","));
    }
    match (passed, query.get("verbose")) {
        (false, _) => reply::text(500, format!("{report}{probe} check failed\n")),
        (true, Some(_)) => reply::text(200, format!("{report}{probe} check passed\n")),
        (true, None) => reply::text(200, "ok"),
    }
}
