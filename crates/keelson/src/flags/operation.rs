//! The flags for concurrency, audit, telemetry and shutdown.

use std::time::Duration;

use keelson_server::config::{
    Audit, AuditDelivery, AuditLog, AuditMode, AuditWebhook, Batching, Concurrency, Extras, Shutdown, Truncation,
};

use super::Flags;

const DEFAULT_LOG_MEGABYTES: u32 = 100;

impl Flags {
    pub(super) fn operation(&mut self, extras: &mut Extras) {
        extras.concurrency = Concurrency {
            fairness: self.is_on("enable-priority-and-fairness"),
            reads: self.count("max-requests-inflight") as usize,
            writes: self.count("max-mutating-requests-inflight") as usize,
        };
        extras.shutdown = Shutdown {
            delay: self.duration("shutdown-delay-duration"),
            send_retry_after: self.is_on("shutdown-send-retry-after"),
            watch_grace: self.duration("shutdown-watch-termination-grace-period"),
        };
        extras.audit =
            Audit { policy_file: self.path("audit-policy-file"), log: self.audit_log(), webhook: self.audit_webhook() };
        extras.tracing_file = self.path("tracing-config-file");
        extras.hidden_metrics = self.list("disabled-metrics");
        extras.endpoint_routing = self.is_on("enable-aggregator-routing");
    }

    fn count(&mut self, name: &str) -> u32 {
        self.number(name, "give a count, from 0")
    }

    fn positive(&mut self, name: &str) -> u32 {
        let count = self.text(name).and_then(|text| text.parse().ok()).filter(|count| *count > 0);
        count.unwrap_or_else(|| {
            self.reject(name, &self.text(name).unwrap_or_default(), "give a count, from 1");
            1
        })
    }

    fn audit_log(&mut self) -> Option<AuditLog> {
        let path = self.path("audit-log-path")?;
        let [megabytes, backups, days] = ["maxsize", "maxbackup", "maxage"]
            .map(|name| Some(self.count(&format!("audit-log-{name}"))).filter(|n| *n > 0));
        let is_legacy = self.each("audit-log-format", |format| match format {
            "json" | "legacy" => Ok(format == "legacy"),
            _ => Err("give json or legacy"),
        });
        Some(AuditLog {
            path,
            max_bytes: u64::from(megabytes.unwrap_or(DEFAULT_LOG_MEGABYTES)) << 20,
            max_backups: backups.map(|backups| backups as usize),
            max_age: days.map(|days| Duration::from_hours(24) * days),
            compress: self.is_on("audit-log-compress"),
            is_legacy: is_legacy == [true],
            delivery: self.audit_delivery("log"),
        })
    }

    fn audit_webhook(&mut self) -> Option<AuditWebhook> {
        Some(AuditWebhook {
            kubeconfig: self.path("audit-webhook-config-file")?,
            initial_backoff: self.duration("audit-webhook-initial-backoff"),
            delivery: self.audit_delivery("webhook"),
        })
    }

    fn audit_delivery(&mut self, backend: &str) -> AuditDelivery {
        let flag = |name: &str| format!("audit-{backend}-{name}");
        let mode = match self.text(&flag("mode")).unwrap_or_default().as_str() {
            "batch" => AuditMode::Batch(Batching {
                buffer: self.positive(&flag("batch-buffer-size")) as usize,
                max_size: self.positive(&flag("batch-max-size")) as usize,
                max_wait: self.duration(&flag("batch-max-wait")),
                throttle: self.is_on(&flag("batch-throttle-enable")).then(|| {
                    (self.interval(&flag("batch-throttle-qps")), self.positive(&flag("batch-throttle-burst")))
                }),
            }),
            "blocking" => AuditMode::Blocking,
            "blocking-strict" => AuditMode::BlockingStrict,
            other => {
                self.reject(&flag("mode"), other, "give batch, blocking or blocking-strict");
                AuditMode::Blocking
            }
        };
        let truncation = self.is_on(&flag("truncate-enabled")).then(|| Truncation {
            event_bytes: self.positive(&flag("truncate-max-event-size")) as usize,
            batch_bytes: self.positive(&flag("truncate-max-batch-size")) as usize,
        });
        if let Some(limits) = truncation.filter(|limits| limits.batch_bytes < limits.event_bytes) {
            self.reject(
                &flag("truncate-max-batch-size"),
                &limits.batch_bytes.to_string(),
                "give at least the size of an event",
            );
        }
        AuditDelivery { mode, truncation }
    }

    /// The time between two things that happen at a rate per second.
    fn interval(&mut self, name: &str) -> Duration {
        let text = self.text(name).unwrap_or_default();
        let rate = text.parse::<f64>().ok().filter(|rate| *rate >= 1e-6);
        rate.map(|rate| Duration::from_secs_f64(1.0 / rate)).unwrap_or_else(|| {
            self.reject(name, &text, "give a rate above 0");
            Duration::ZERO
        })
    }
}
