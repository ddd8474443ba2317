//! Tracing: a sampled request becomes a span with a child for each step, and goes to a collector by OTLP over gRPC.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::HeaderMap;
use keelson_auth::config_file::{self, Field};
use keelson_kinds::{MASTERS, User};
use keelson_net::Reloader;
use keelson_net::grpc::{self, Address, Channel};
use prost::Message;

use super::Exchange;
use crate::config::Batching;
use crate::outbox::{Destination, Outbox};
use crate::request::header;

const EXPORT: &str = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
const BATCHING: Batching = Batching { buffer: 2048, max_size: 128, max_wait: Duration::from_secs(1), throttle: None };
const MAX_BATCH_BYTES: usize = 1 << 20;
const MILLION: u32 = 1_000_000;

pub(crate) struct Tracer {
    per_million: u32,
    outbox: Outbox,
}

/// The trace that a request belongs to.
#[derive(Debug, PartialEq)]
pub(super) struct Context {
    trace: u128,
    parent: Option<u64>,
}

impl Tracer {
    pub fn start(file: &Path, reloader: &Reloader) -> Result<Self, String> {
        let (address, per_million) =
            config_file::load(file, read).map_err(|why| format!("--tracing-config-file: {why}"))?;
        let channel = Channel::new(address, grpc::Options::default()).map_err(|why| why.to_string())?;
        let collector = Collector(channel.through(&reloader.egress().control_plane));
        Ok(Self { per_million, outbox: Outbox::start(collector, BATCHING, MAX_BATCH_BYTES) })
    }

    /// Only an administrator or a monitor may decide by a `traceparent` header, since sampling costs the server.
    pub(super) fn sample(&self, headers: &HeaderMap, user: &User) -> Option<Context> {
        let is_trusted = user.is_in(MASTERS) || user.is_in("system:monitoring");
        match parse_parent(header(headers, "traceparent")).filter(|_| is_trusted) {
            Some((context, is_sampled)) => is_sampled.then_some(context),
            None => {
                rand::random_ratio(self.per_million, MILLION).then(|| Context { trace: rand::random(), parent: None })
            }
        }
    }

    pub(super) fn export(&self, context: &Context, exchange: &Exchange, code: u16) {
        let (now, clock) = (Instant::now(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
        let nanos = |at: Instant| clock.saturating_sub(now - at).as_nanos() as u64;
        let span = |name: &str, parent: Option<u64>, id: u64, began, ended, attributes| Span {
            trace_id: context.trace.to_be_bytes().into(),
            span_id: id.to_be_bytes().into(),
            parent_span_id: parent.map(|parent| parent.to_be_bytes().into()).unwrap_or_default(),
            name: name.into(),
            kind: if parent == context.parent { SERVER } else { INTERNAL },
            start: nanos(began),
            end: nanos(ended),
            attributes,
        };
        let (labels, root) = (&exchange.labels, rand::random());
        let mut attributes = vec![
            Attribute::new("client.address", &exchange.peer.address().ip().to_string()),
            Attribute::of("http.response.status_code", Scalar { int: Some(code.into()), text: None }),
        ];
        if let Some(summary) = &exchange.summary {
            attributes.push(Attribute::new("http.request.method", summary.method.as_str()));
            attributes.push(Attribute::new("url.path", summary.uri.path()));
        }
        let joint = if labels.resource.is_empty() || labels.subresource.is_empty() { "" } else { "/" };
        let name = format!("{} {}{joint}{}", labels.verb, labels.resource, labels.subresource);
        let mut spans = vec![span(&name, context.parent, root, exchange.began, now, attributes)];
        for step in exchange.trail.steps() {
            let attributes = step.fields.iter().map(|(key, value)| Attribute::new(key, value)).collect();
            spans.push(span(
                step.name,
                Some(root),
                rand::random(),
                step.began,
                now.min(step.began + step.took),
                attributes,
            ));
        }
        if !self.outbox.offer(ScopeSpans { spans }.encode_to_vec().into()) {
            tracing::warn!("dropping traces, since the collector does not keep up");
        }
    }

    pub async fn flush(&self) {
        self.outbox.flush().await;
    }
}

fn read(root: Field<'_>) -> Result<(Address, u32), String> {
    root.expect_kind("TracingConfiguration")?;
    let [endpoint, rate, ..] = root.fields(["endpoint", "samplingRatePerMillion", "apiVersion", "kind"])?;
    let stated = if rate.is_set() { rate.value.as_int().and_then(|rate| u32::try_from(rate).ok()) } else { Some(0) };
    let per_million = stated.filter(|rate| *rate <= MILLION).ok_or_else(|| rate.fault("must be from 0 to 1000000"))?;
    let target = Some(endpoint.text()?).filter(|text| !text.is_empty()).unwrap_or("localhost:4317");
    let host = target.trim_start_matches("dns:").trim_start_matches('/');
    let address = match (target.strip_prefix("unix-abstract:"), target.strip_prefix("unix:")) {
        (Some(name), _) => Address::Unix(format!("@{name}").into()),
        (_, Some(path)) => Address::Unix(path.strip_prefix("//").unwrap_or(path).into()),
        _ if host.parse::<http::uri::Authority>().is_ok_and(|host| host.port().is_some()) => Address::Tcp(host.into()),
        _ => return Err(endpoint.fault("must be host:port or unix:PATH")),
    };
    Ok((address, per_million))
}

/// The context in a W3C `traceparent` header, and whether the caller samples it.
fn parse_parent(text: &str) -> Option<(Context, bool)> {
    let hex = |part: &str, digits| u128::from_str_radix(part, 16).ok().filter(|_| part.len() == digits);
    let ["00", trace, parent, flags] = text.splitn(5, '-').collect::<Vec<_>>()[..] else { return None };
    let (trace, parent) = (hex(trace, 32)?, hex(parent, 16)? as u64);
    (trace != 0 && parent != 0).then_some((Context { trace, parent: Some(parent) }, hex(flags, 2)? & 1 == 1))
}

struct Collector(Channel);

impl Destination for Collector {
    fn send(&mut self, scope_spans: Vec<Bytes>) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let resource = Some(Resource { attributes: vec![Attribute::new("service.name", "apiserver")] });
            let request = ExportRequest { resource_spans: Some(ResourceSpans { resource, scope_spans }) };
            let answer = tokio::time::timeout(EXPORT_TIMEOUT, self.0.call::<()>(EXPORT, &request)).await;
            let answer = answer.map_err(|why| why.to_string()).and_then(|answer| answer.map_err(|why| why.to_string()));
            answer.inspect_err(|why| tracing::warn!("cannot export traces: {why}")).is_ok()
        })
    }
}

const INTERNAL: i32 = 1;
const SERVER: i32 = 2;

#[derive(Message)]
struct ExportRequest {
    #[prost(message, optional, tag = "1")]
    resource_spans: Option<ResourceSpans>,
}

#[derive(Message)]
struct ResourceSpans {
    #[prost(message, optional, tag = "1")]
    resource: Option<Resource>,
    /// Each is an encoded [`ScopeSpans`].
    #[prost(bytes = "bytes", repeated, tag = "2")]
    scope_spans: Vec<Bytes>,
}

#[derive(Message)]
struct Resource {
    #[prost(message, repeated, tag = "1")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct ScopeSpans {
    #[prost(message, repeated, tag = "2")]
    spans: Vec<Span>,
}

#[derive(Message)]
struct Span {
    #[prost(bytes = "vec", tag = "1")]
    trace_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    span_id: Vec<u8>,
    #[prost(bytes = "vec", tag = "4")]
    parent_span_id: Vec<u8>,
    #[prost(string, tag = "5")]
    name: String,
    #[prost(int32, tag = "6")]
    kind: i32,
    #[prost(fixed64, tag = "7")]
    start: u64,
    #[prost(fixed64, tag = "8")]
    end: u64,
    #[prost(message, repeated, tag = "9")]
    attributes: Vec<Attribute>,
}

#[derive(Message)]
struct Attribute {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(message, optional, tag = "2")]
    value: Option<Scalar>,
}

#[derive(Message)]
struct Scalar {
    #[prost(string, optional, tag = "1")]
    text: Option<String>,
    #[prost(int64, optional, tag = "3")]
    int: Option<i64>,
}

impl Attribute {
    fn new(key: &str, text: &str) -> Self {
        Self::of(key, Scalar { text: Some(text[..text.floor_char_boundary(1024)].into()), int: None })
    }

    fn of(key: &str, value: Scalar) -> Self {
        Self { key: key.into(), value: Some(value) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_parent_counts() {
        let parse = |trace: u128, tail: &str| parse_parent(&format!("00-{trace:032x}-{:016x}-{tail}", 7));
        assert_eq!(parse(9, "01"), Some((Context { trace: 9, parent: Some(7) }, true)));
        assert_eq!(parse(9, "00").map(|parsed| parsed.1), Some(false));
        assert_eq!([parse(0, "01"), parse(9, "1"), parse(9, "01-x")], [None, None, None]);
    }
}
