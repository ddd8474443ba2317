//! `/metrics` and `/metrics/slis`, with the gauges that are read at the moment of a scrape.

use std::fs;
use std::sync::Arc;

use keelson_object::Status;
use keelson_telemetry::metrics::{self, Counter, Family, Gauge};
use parking_lot::Mutex;
use rustix::process::{Resource, getrlimit};
use rustix::time::{ClockId, clock_gettime};

use crate::pipeline::State;
use crate::reply::{self, Response};
use crate::shutdown::Load;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

static IN_FLIGHT: Family<Gauge, 1> = Family::new(
    "apiserver_current_inflight_requests",
    ["request_kind"],
    "Requests under way, other than watches and streams.",
);
static WATCHERS: Family<Gauge, 0> = Family::new("keelson_watchers", [], "Open watches.");
static UNAVAILABLE: Family<Gauge, 1> =
    Family::new("aggregator_unavailable_apiservice", ["name"], "1 for an aggregated API that is unavailable.");
static BUILD: Family<Gauge, 4> =
    Family::new("kubernetes_build_info", ["major", "minor", "git_version", "platform"], "1, with the version.");
static CPU: Family<Counter, 0> = Family::new("process_cpu_seconds_total", [], "Seconds of CPU time.");
static STARTED: Family<Gauge, 0> = Family::new("process_start_time_seconds", [], "When the server started.");
static FILES: Family<Gauge, 0> = Family::new("process_open_fds", [], "Open file descriptors.");
static MAX_FILES: Family<Gauge, 0> = Family::new("process_max_fds", [], "The limit on file descriptors.");
static MEMORY: [(&str, Family<Gauge, 0>); 2] = [
    ("VmRSS:", Family::new("process_resident_memory_bytes", [], "Bytes of resident memory.")),
    ("VmSize:", Family::new("process_virtual_memory_bytes", [], "Bytes of address space.")),
];
static TASKS: Family<Gauge, 0> = Family::new("keelson_tasks", [], "Live asynchronous tasks.");

pub(super) async fn scrape(state: &Arc<State>, only_health: bool) -> Result<Response, Status> {
    /// Gauges are emptied and filled, which another scrape must not see half done.
    static SCRAPING: Mutex<()> = Mutex::new(());
    let state = state.clone();
    let render = move || {
        let _one_at_a_time = SCRAPING.lock();
        measure_server(&state);
        measure_process();
        let is_health = |name: &str| name.starts_with("kubernetes_healthcheck") || name == "process_start_time_seconds";
        metrics::render(|name| {
            (!only_health || is_health(name)) && !state.hidden_metrics.iter().any(|hidden| hidden == name)
        })
    };
    let text = tokio::task::spawn_blocking(render).await.map_err(Status::internal)?;
    Ok(reply::respond(200, TEXT_FORMAT, text.into_bytes()))
}

fn measure_server(state: &State) {
    state.registry.measure();
    state.limiter.measure();
    for (kind, load) in [("readOnly", Load::Read), ("mutating", Load::Write)] {
        IN_FLIGHT.with([kind]).set(state.shutdown.count(load) as f64);
    }
    WATCHERS.with([]).set(state.shutdown.count(Load::Watch) as f64);
    UNAVAILABLE.clear();
    for remote in state.remotes.all().iter() {
        UNAVAILABLE.with([&format!("{}.{}", remote.version, remote.group)]).set(u8::from(!remote.available).into());
    }
    let version = super::version::document(state.registry.profile());
    BUILD.with(["major", "minor", "gitVersion", "platform"].map(|key| version.text_at(key))).set(1.0);
    STARTED.with([]).set(state.started.unix_seconds() as f64);
}

/// Memory and descriptors come from `/proc`, and are left out on a system without it.
fn measure_process() {
    let (used, counted) = (clock_gettime(ClockId::ProcessCPUTime), CPU.with([]));
    counted.inc_by((used.tv_sec as f64 + used.tv_nsec as f64 / 1e9 - counted.get()).max(0.0));
    MAX_FILES.with([]).set(getrlimit(Resource::Nofile).current.map_or(f64::INFINITY, |most| most as f64));
    TASKS.with([]).set(tokio::runtime::Handle::current().metrics().num_alive_tasks() as f64);
    if let Ok(files) = fs::read_dir("/proc/self/fd") {
        FILES.with([]).set(files.count() as f64);
    }
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    for (key, family) in &MEMORY {
        let kilobytes =
            status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok());
        kilobytes.inspect(|kilobytes| family.with([]).set(kilobytes * 1024.0));
    }
}
