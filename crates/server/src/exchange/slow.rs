//! The `Trace[…]` record of a slow request, in the form that operators search their logs for.

use std::fmt::Write;
use std::time::Duration;

use http::header::{ACCEPT, USER_AGENT};
use http::{HeaderValue, Method, Uri, Version};
use jiff::Timestamp;

use super::Exchange;

pub(super) const THRESHOLD: Duration = Duration::from_millis(500);
const MAX_FIELD_BYTES: usize = 512;

/// What the record says of the request itself.
pub(super) struct Summary {
    pub method: Method,
    pub uri: Uri,
    version: Version,
    /// The Accept, Audit-Id and User-Agent headers.
    headers: [Option<HeaderValue>; 3],
}

pub(super) fn go_duration(duration: Duration) -> String {
    keelson_object::time::format_duration(i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX))
}

fn joined<'a>(fields: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let fields = fields.map(|(name, value)| format!("{name}:{}", &value[..value.floor_char_boundary(MAX_FIELD_BYTES)]));
    fields.collect::<Vec<_>>().join(",")
}

impl Summary {
    pub fn new(head: &http::request::Parts, id: &HeaderValue) -> Self {
        let headers = [head.headers.get(ACCEPT), Some(id), head.headers.get(USER_AGENT)].map(Option::<&_>::cloned);
        Self { method: head.method.clone(), uri: head.uri.clone(), version: head.version, headers }
    }

    pub fn log(&self, exchange: &Exchange, took: Duration) {
        let labels = &exchange.labels;
        let name = match labels.verb {
            "POST" => "Create",
            "PUT" => "Update",
            "PATCH" | "APPLY" => "Patch",
            "DELETE" => "Delete",
            "LIST" => "List",
            _ => "Get",
        };
        let [accept, audit_id, agent] = self
            .headers
            .each_ref()
            .map(|value| value.as_ref().and_then(|value| value.to_str().ok()).unwrap_or_default());
        let (client, protocol) = (exchange.peer.address().ip().to_string(), format!("{:?}", self.version));
        let fields = [
            ("accept", accept),
            ("audit-id", audit_id),
            ("client", &client),
            ("protocol", &protocol),
            ("resource", &labels.resource),
            ("scope", labels.scope),
            ("url", self.uri.path()),
            ("user-agent", agent),
            ("verb", labels.verb),
        ];
        let (tag, began) = (format!("Trace[{}]:", rand::random::<u32>() >> 1), Timestamp::now() - took);
        let (fields, day) = (joined(fields.into_iter()), began.strftime("%d-%b-%Y %H:%M:%S%.3f"));
        let mut record = format!("{tag} \"{name}\" {fields} ({day}) (total time: {}ms):", took.as_millis());
        for step in exchange.trail.steps() {
            let fields = joined(step.fields.iter().map(|(name, value)| (*name, value.as_str())));
            let ended = (began + (step.began - exchange.began) + step.took).strftime("%H:%M:%S%.3f");
            let gap = if fields.is_empty() { "" } else { " " };
            let _ = write!(record, " {tag} ---\"{}\" {fields}{gap}{}ms ({ended})", step.name, step.took.as_millis());
        }
        tracing::info!("{record} {tag} [{0}] [{0}] END", go_duration(took));
    }
}
