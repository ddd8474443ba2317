//! The metrics of requests. A label has a value only if the server knows it, so no client can add series at will.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use keelson_auth::authz::Verdict;
use keelson_object::Text;
use keelson_telemetry::Trail;
use keelson_telemetry::metrics::{Counter, Family, Gauge, Histogram, LATENCY};

use crate::pipeline::State;
use crate::request::{RequestInfo, header};

const TARGET: [&str; 7] = ["verb", "group", "version", "resource", "subresource", "scope", "component"];
const KNOWN_PATHS: [&str; 9] =
    ["/healthz", "/livez", "/readyz", "/version", "/metrics", "/openapi/v2", "/openapi/v3", "/api", "/apis"];

static TOTAL: Family<Counter, 9> = Family::new(
    "apiserver_request_total",
    ["verb", "group", "version", "resource", "subresource", "scope", "component", "dry_run", "code"],
    "Requests that have ended.",
);
static SECONDS: Family<Histogram, 8> = Family::bucketed(
    "apiserver_request_duration_seconds",
    ["verb", "group", "version", "resource", "subresource", "scope", "component", "dry_run"],
    LATENCY,
    "Seconds that a request took.",
);
static OWN_SECONDS: Family<Histogram, 7> = Family::bucketed(
    "apiserver_request_sli_duration_seconds",
    TARGET,
    LATENCY.split_at(2).1,
    "Seconds that a request took, less its waits for webhooks and seats.",
);
static SIZES: Family<Histogram, 7> = Family::bucketed(
    "apiserver_response_sizes",
    TARGET,
    &[1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9],
    "Bytes in the answer to a read.",
);
static TERMINATIONS: Family<Counter, 8> = Family::new(
    "apiserver_request_terminations_total",
    ["verb", "group", "version", "resource", "subresource", "scope", "component", "code"],
    "Requests that the server ended to protect itself.",
);
static LONG_RUNNING: Family<Gauge, 7> =
    Family::new("apiserver_longrunning_requests", TARGET, "Open watches and streams.");
static DEPRECATED: Family<Gauge, 5> = Family::new(
    "apiserver_requested_deprecated_apis",
    ["group", "version", "resource", "subresource", "removed_release"],
    "1 for each deprecated API that has been asked for.",
);
static AUTHENTICATIONS: Family<Counter, 1> = Family::new("authentication_attempts", ["result"], "Authentications.");
static AUTHORIZATIONS: Family<Counter, 1> = Family::new("authorization_attempts_total", ["result"], "Authorizations.");

pub(crate) fn count_authentication(succeeded: bool) {
    AUTHENTICATIONS.with([if succeeded { "success" } else { "failure" }]).inc();
}

pub(crate) fn count_authorization(verdict: &Verdict) {
    let result = match verdict.decision {
        keelson_auth::authz::Decision::Allow => "allowed",
        _ if verdict.error.is_some() => "error",
        keelson_auth::authz::Decision::Deny => "denied",
        keelson_auth::authz::Decision::NoOpinion => "no-opinion",
    };
    AUTHORIZATIONS.with([result]).inc();
}

#[derive(Default)]
pub(super) struct Labels {
    pub verb: &'static str,
    pub group: Text,
    pub version: Text,
    pub resource: Text,
    /// For a request that is about no resource, its path.
    pub subresource: &'static str,
    pub scope: &'static str,
    component: &'static str,
    dry_run: &'static str,
    is_deprecated: bool,
}

fn verb(head: &http::request::Parts, info: &RequestInfo) -> &'static str {
    match info.verb.as_str() {
        "watch" => "WATCH",
        _ if info.is_long_running() => "CONNECT",
        "list" => "LIST",
        "patch" if header(&head.headers, CONTENT_TYPE).starts_with("application/apply-patch") => "APPLY",
        _ => {
            let mut methods = ["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"].into_iter();
            methods.find(|method| head.method == *method).unwrap_or("other")
        }
    }
}

impl Labels {
    pub fn new(state: &State, head: &http::request::Parts, info: &RequestInfo) -> Self {
        let mut labels = Self { verb: verb(head, info), ..Self::default() };
        let Some(path) = &info.resource else {
            let is_under =
                |root: &&str| info.path.strip_prefix(root).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
            labels.subresource = KNOWN_PATHS.into_iter().find(is_under).unwrap_or_default();
            return labels;
        };
        labels.scope = match (path.object_name().is_empty() && info.verb != "create", path.namespace.is_empty()) {
            (false, _) => "resource",
            (true, false) => "namespace",
            (true, true) => "cluster",
        };
        labels.dry_run = if info.is_mutating() && info.query.get("dryRun").is_some() { "All" } else { "" };
        if let Some(collection) = state.registry.find(&path.group, &path.version, &path.resource) {
            let resource = collection.resource();
            (labels.component, labels.resource) = ("apiserver", path.resource.clone());
            labels.subresource = resource.subresource(&path.subresource).map_or("", |subresource| subresource.name);
            labels.is_deprecated = resource.deprecation.is_some();
        } else if state.remotes.find(&path.group, &path.version).is_some() {
            labels.component = "aggregator";
        } else {
            return labels;
        }
        Self { group: path.group.clone(), version: path.version.clone(), ..labels }
    }

    fn target(&self) -> [&str; 7] {
        [self.verb, &self.group, &self.version, &self.resource, self.subresource, self.scope, self.component]
    }

    pub fn long_running(&self) -> Gauge {
        LONG_RUNNING.with(self.target())
    }

    pub fn count_termination(&self, code: u16) {
        let [verb, group, version, resource, subresource, scope, component] = self.target();
        TERMINATIONS.with([verb, group, version, resource, subresource, scope, component, &code.to_string()]).inc();
    }

    pub fn count(&self, code: u16, took: Duration, trail: &Trail, bytes: usize, is_long_running: bool) {
        let target @ [verb, group, version, resource, subresource, scope, component] = self.target();
        let code = http::StatusCode::from_u16(code.min(600)).unwrap_or_default();
        TOTAL.with([verb, group, version, resource, subresource, scope, component, self.dry_run, code.as_str()]).inc();
        // Anyone can be refused for any resource, and a histogram is large.
        if matches!(code.as_u16(), 401 | 403) {
            return;
        }
        SECONDS
            .with([verb, group, version, resource, subresource, scope, component, self.dry_run])
            .observe(took.as_secs_f64());
        if !is_long_running {
            OWN_SECONDS.with(target).observe(took.saturating_sub(trail.excused()).as_secs_f64());
        }
        if matches!(verb, "GET" | "LIST") {
            SIZES.with(target).observe(bytes as f64);
        }
        if self.is_deprecated {
            DEPRECATED.with([group, version, resource, subresource, ""]).set(1.0);
            trail.annotate("k8s.io/deprecated", || "true".into());
        }
    }
}
