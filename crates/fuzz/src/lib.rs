//! A fuzz target for each parser of our own. None may panic, and what is printed must read back the same.
//!
//! `cargo test` runs them on their seeds and on seeded mutations; `cargo xtask fuzz` runs them guided by coverage. An
//! input that found a fault joins the seeds.

#![allow(clippy::unwrap_used, reason = "a panic here is a finding")]

mod documents;
mod languages;
mod wire;

// These two parsers are private to their crates.
#[path = "../../custom/src/json_path.rs"]
mod json_path;
#[path = "../../server/src/streams/spdy.rs"]
mod spdy;

/// What `spdy` asks of its parent; small, so that short inputs span chunks.
const CHUNK_BYTES: usize = 64;

/// One parser with its checks.
pub struct Target {
    /// As `cargo xtask fuzz` takes it.
    pub name: &'static str,
    /// Panics on a fault.
    pub run: fn(&[u8]),
    /// Inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// Every target.
pub const TARGETS: [Target; 12] = [
    documents::JSON,
    documents::YAML,
    documents::PATCHES,
    documents::FIELDS,
    languages::SELECTORS,
    languages::QUANTITIES,
    languages::CEL,
    languages::REGEX,
    languages::JSON_PATH,
    wire::PROTOBUF,
    wire::SPDY,
    wire::CERTIFICATES,
];

const POD: &str = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a","labels":{"a":"b"},"finalizers":["x","y"],
"creationTimestamp":"2020-01-02T03:04:05Z"},"spec":{"priority":-1,"hostPID":true,"volumes":[{"name":"v","emptyDir":{}}],
"containers":[{"name":"c","args":["é"],"ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"1500m"}},
"livenessProbe":{"httpGet":{"port":"web"}}},{"name":"d"}]}}"#;

fn pod() -> keelson_object::Value {
    keelson_object::json::parse(POD.as_bytes()).unwrap()
}

fn texts(seeds: &[&str]) -> Vec<Vec<u8>> {
    seeds.iter().map(|seed| seed.as_bytes().into()).collect()
}
