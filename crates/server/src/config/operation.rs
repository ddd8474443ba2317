//! The settings for running under load and under scrutiny: concurrency, audit and shutdown.

use std::path::PathBuf;
use std::time::Duration;

/// How many requests may run at once. The default is no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Concurrency {
    /// Whether priority levels share the sum of the two limits.
    pub fairness: bool,
    /// The most reads; 0 for no limit.
    pub reads: usize,
    /// The most writes; 0 for no limit.
    pub writes: usize,
}

/// What happens after the signal to stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shutdown {
    /// How long the server goes on serving while it is unready.
    pub delay: Duration,
    /// Whether it then answers new requests with 429 until those under way are done, or closes its port at once.
    pub send_retry_after: bool,
    /// The time over which watches are ended.
    pub watch_grace: Duration,
}

/// What is audited, and where to.
#[derive(Clone, Debug, Default)]
pub struct Audit {
    /// A Policy. Without one, nothing is audited.
    pub policy_file: Option<PathBuf>,
    /// A file for the events.
    pub log: Option<AuditLog>,
    /// A service for them.
    pub webhook: Option<AuditWebhook>,
}

/// The audit log.
#[derive(Clone, Debug)]
pub struct AuditLog {
    /// The file; `-` is standard output.
    pub path: PathBuf,
    /// The size at which it is set aside.
    pub max_bytes: u64,
    /// How many old logs are kept.
    pub max_backups: Option<usize>,
    /// How long they are kept.
    pub max_age: Option<Duration>,
    /// Whether they are compressed.
    pub compress: bool,
    /// Whether an event is a line of text, and not JSON.
    pub is_legacy: bool,
    /// How events get there.
    pub delivery: AuditDelivery,
}

/// The audit webhook.
#[derive(Clone, Debug)]
pub struct AuditWebhook {
    /// Where it is, and the credentials for it.
    pub kubeconfig: PathBuf,
    /// The pause before the first retry.
    pub initial_backoff: Duration,
    /// How events get there.
    pub delivery: AuditDelivery,
}

/// How events reach one backend.
#[derive(Clone, Copy, Debug)]
pub struct AuditDelivery {
    /// Whether requests wait for it.
    pub mode: AuditMode,
    /// Limits on size.
    pub truncation: Option<Truncation>,
}

/// Whether requests wait for an audit backend.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AuditMode {
    /// They do not, and events are lost if its buffer is full.
    Batch(Batching),
    /// They do.
    Blocking,
    /// They do, and fail if their arrival cannot be recorded.
    BlockingStrict,
}

/// How records are gathered before they are sent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Batching {
    /// The most records that wait.
    pub buffer: usize,
    /// The most in one batch.
    pub max_size: usize,
    /// The longest that a batch waits to fill.
    pub max_wait: Duration,
    /// The average time from one batch to the next, and how many may go in a burst.
    pub throttle: Option<(Duration, u32)>,
}

/// Limits on the size of audit events.
#[derive(Clone, Copy, Debug)]
pub struct Truncation {
    /// A larger event loses its bodies, and is dropped if that is not enough.
    pub event_bytes: usize,
    /// A larger batch is split.
    pub batch_bytes: usize,
}
