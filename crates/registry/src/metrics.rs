//! The metrics of the store and the caches.

use std::time::Instant;

use keelson_kinds::Resource;
use keelson_telemetry::metrics::{Counter, Family, Gauge, Histogram, LATENCY};

use crate::{Collection, Registry};

/// The store goes by the name `etcd` whichever it is, since dashboards do.
const STORE_LABELS: [&str; 3] = ["operation", "group", "resource"];
static STORE_SECONDS: Family<Histogram, 3> =
    Family::bucketed("etcd_request_duration_seconds", STORE_LABELS, LATENCY, "Seconds that the store took to answer.");
static STORE_REQUESTS: Family<Counter, 3> = Family::new("etcd_requests_total", STORE_LABELS, "Requests to the store.");
static STORE_ERRORS: Family<Counter, 3> =
    Family::new("etcd_request_errors_total", STORE_LABELS, "Requests to the store that failed.");
pub(crate) static COMMITTED_BYTES: Family<Counter, 0> =
    Family::new("keelson_committed_bytes_total", [], "Bytes of the objects that were sent to the store.");
pub(crate) static LOST_RACES: Family<Counter, 0> =
    Family::new("keelson_commit_conflicts_total", [], "Commits that found their key changed by another.");

const BY_RESOURCE: [&str; 2] = ["group", "resource"];
static STORED: Family<Gauge, 1> = Family::new("apiserver_storage_objects", ["resource"], "Stored objects.");
static OBJECTS: Family<Gauge, 2> = Family::new("apiserver_resource_objects", BY_RESOURCE, "Stored objects.");
static CACHED_BYTES: Family<Gauge, 2> = Family::new("keelson_cache_bytes", BY_RESOURCE, "Bytes of the cached objects.");
static REVISION: Family<Gauge, 0> = Family::new("keelson_revision", [], "The latest revision that the caches have.");

/// Counts a request to the store that ends now.
pub(crate) fn count_store_request(operation: &str, resource: &Resource, began: Instant, failed: bool) {
    let labels = [operation, &resource.group, &resource.plural];
    STORE_SECONDS.with(labels).observe(began.elapsed().as_secs_f64());
    STORE_REQUESTS.with(labels).inc();
    if failed {
        STORE_ERRORS.with(labels).inc();
    }
}

impl Registry {
    /// Brings the gauges of the caches up to date. It loads none, so a resource that nobody has used has no series.
    pub fn measure(&self) {
        STORED.clear();
        OBJECTS.clear();
        CACHED_BYTES.clear();
        let mut seen = std::collections::HashSet::new();
        for collection in self.catalog().collections().iter().map(Collection::in_stored_version) {
            let resource = collection.resource();
            let Some(items) = collection.loaded_items().filter(|_| seen.insert(resource.name().to_string())) else {
                continue;
            };
            let labels = [resource.group.as_str(), &resource.plural];
            STORED.with([&resource.name().to_string()]).set(items.len() as f64);
            OBJECTS.with(labels).set(items.len() as f64);
            CACHED_BYTES.with(labels).set(items.iter().map(|entry| entry.size()).sum::<usize>() as f64);
            REVISION.with([]).set(self.storage().main.router.revision() as f64);
        }
    }
}
