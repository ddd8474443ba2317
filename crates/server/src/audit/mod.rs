//! The audit trail: a policy chooses what is recorded of each request, and backends keep the events.

mod event;
mod log_file;
mod policy;

use std::time::Duration;

use bytes::Bytes;
pub(crate) use event::{Record, Stage};
use futures_util::future::BoxFuture;
use keelson_auth::Endpoint;
use keelson_net::Reloader;
use keelson_telemetry::Trail;
use keelson_telemetry::metrics::{Counter, Family};
pub(crate) use policy::Policy;

use self::event::Event;
use self::log_file::LogFile;
use crate::config::{self, AuditDelivery, AuditMode, Batching};
use crate::outbox::{Destination, Outbox};

/// How long a request waits for a blocking backend.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_BATCH_BYTES: usize = 64 << 20;

static EVENTS: Family<Counter, 0> = Family::new("apiserver_audit_event_total", [], "Audit events that were made.");
static LOST: Family<Counter, 1> =
    Family::new("apiserver_audit_error_total", ["plugin"], "Audit events that a backend did not get.");
pub(crate) static REFUSED: Family<Counter, 0> = Family::new(
    "apiserver_audit_requests_rejected_total",
    [],
    "Requests that were refused because they could not be audited.",
);

pub(crate) struct Audit {
    pub policy: Policy,
    backends: Vec<Backend>,
}

struct Backend {
    name: &'static str,
    delivery: AuditDelivery,
    is_legacy: bool,
    outbox: Outbox,
}

fn lose(backend: &str, events: usize, why: impl std::fmt::Display) {
    LOST.with([backend]).inc_by(events as f64);
    tracing::error!("the audit {backend} lost events: {why}");
}

impl Audit {
    /// `None` if there is no policy or no backend, and so nothing to record.
    pub fn start(config: &config::Audit, reloader: &Reloader) -> Result<Option<Self>, String> {
        let policy = config.policy_file.as_deref().map(Policy::load).transpose()?;
        let mut backends = Vec::new();
        if let Some(log) = config.log.as_ref().filter(|_| policy.is_some()) {
            backends.push(Backend::start("log", LogFile::open(log.clone())?, log.delivery, log.is_legacy));
        }
        if let Some(webhook) = &config.webhook {
            let endpoint = Endpoint::load(&webhook.kubeconfig, reloader)?;
            let destination = Webhook { endpoint, first_pause: webhook.initial_backoff };
            backends.push(Backend::start("webhook", destination, webhook.delivery, false));
        }
        if policy.is_some() == backends.is_empty() || (policy.is_none() && config.log.is_some()) {
            tracing::warn!("nothing is audited; that takes --audit-policy-file, and a log or a webhook");
        }
        Ok(policy.filter(|_| !backends.is_empty()).map(|policy| Self { policy, backends }))
    }

    /// Records a stage of a request, unless the policy leaves it out. Tells whether every strict backend has it.
    pub async fn emit(&self, record: &Record, stage: Stage, trail: &Trail) -> bool {
        let Some(event) = record.event(stage, trail) else { return true };
        EVENTS.with([]).inc();
        let mut is_kept = true;
        for backend in &self.backends {
            is_kept &= backend.take(&event).await || backend.delivery.mode != AuditMode::BlockingStrict;
        }
        is_kept
    }

    pub async fn flush(&self) {
        for backend in &self.backends {
            backend.outbox.flush().await;
        }
    }
}

impl Backend {
    fn start(name: &'static str, destination: impl Destination, delivery: AuditDelivery, is_legacy: bool) -> Self {
        let batching = if let AuditMode::Batch(batching) = delivery.mode { batching } else { Batching::AT_ONCE };
        let max_bytes = delivery.truncation.map_or(MAX_BATCH_BYTES, |limits| limits.batch_bytes);
        Self { name, delivery, is_legacy, outbox: Outbox::start(destination, batching, max_bytes) }
    }

    async fn take(&self, event: &Event) -> bool {
        let limit = self.delivery.truncation.map_or(usize::MAX, |limits| limits.event_bytes);
        let encoded = if self.is_legacy { Some(event.legacy_line()) } else { event.json(limit) };
        let why = match (encoded, self.delivery.mode) {
            (None, _) => "one is too large even without its bodies",
            (Some(encoded), AuditMode::Batch(_)) => match self.outbox.offer(encoded) {
                true => return true,
                false => "its buffer is full",
            },
            (Some(encoded), _) => match tokio::time::timeout(PATIENCE, self.outbox.deliver(encoded)).await {
                Ok(arrived) => return arrived,
                Err(_) => "it does not keep up",
            },
        };
        lose(self.name, 1, why);
        false
    }
}

struct Webhook {
    endpoint: Endpoint,
    first_pause: Duration,
}

impl Destination for Webhook {
    fn send(&mut self, events: Vec<Bytes>) -> BoxFuture<'_, bool> {
        Box::pin(async move {
            let head = br#"{"kind":"EventList","apiVersion":"audit.k8s.io/v1","metadata":{},"items":["#;
            let list = [&head[..], &events.join(&b','), b"]}\n"].concat();
            let answer = self.endpoint.deliver(list.into(), self.first_pause).await;
            answer.inspect_err(|why| lose("webhook", events.len(), why)).is_ok()
        })
    }
}
