//! Where one request spent its time, and what it has to tell the audit log.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Shorter steps explain no slow request, so only a sampled one keeps them.
const NOTABLE: Duration = Duration::from_millis(10);
const MAX_STEPS: usize = 64;
const MAX_ANNOTATION_BYTES: usize = 1 << 20;

/// How much of a request is audited.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum AuditLevel {
    /// Nothing.
    None,
    /// Who did what, and how it ended.
    Metadata,
    /// Also the body of the request.
    Request,
    /// Also the body of the response.
    RequestResponse,
}

/// One part of the work on a request.
#[derive(Clone, Debug)]
pub struct Step {
    /// What was done.
    pub name: &'static str,
    /// With what, as names and values.
    pub fields: Vec<(&'static str, String)>,
    /// When it began.
    pub began: Instant,
    /// How long it took.
    pub took: Duration,
}

/// The trail of one request, which its clones share. The default keeps nothing, as suits the server's own writes.
#[derive(Clone, Default)]
pub struct Trail(Option<Arc<Kept>>);

#[derive(Default)]
struct Kept {
    is_sampled: OnceLock<()>,
    audit_level: OnceLock<AuditLevel>,
    notes: Mutex<Notes>,
}

#[derive(Default)]
struct Notes {
    steps: Vec<Step>,
    annotations: BTreeMap<String, String>,
    annotation_bytes: usize,
    excused: Duration,
    excused_until: Option<Instant>,
}

impl Trail {
    /// An empty trail.
    pub fn start() -> Self {
        Self(Some(Arc::default()))
    }

    /// Keeps every step from now on, however short.
    pub fn sample(&self) {
        self.0.iter().for_each(|kept| *kept.is_sampled.get_or_init(|| ()));
    }

    /// Notes a step that ends now.
    pub fn step(&self, name: &'static str, began: Instant, fields: &[(&'static str, &str)]) {
        let (Some(kept), took) = (&self.0, began.elapsed()) else { return };
        if took >= NOTABLE || kept.is_sampled.get().is_some() {
            let steps = &mut kept.notes.lock().steps;
            if steps.len() < MAX_STEPS {
                let fields = fields.iter().map(|(name, value)| (*name, (*value).to_owned())).collect();
                steps.push(Step { name, fields, began, took });
            }
        }
    }

    /// The steps, in the order in which they ended.
    pub fn steps(&self) -> Vec<Step> {
        self.0.as_ref().map(|kept| kept.notes.lock().steps.clone()).unwrap_or_default()
    }

    /// Notes a wait, ending now, that the server is not to blame for: on a webhook, or in a queue.
    pub fn excuse(&self, began: Instant) {
        let (Some(kept), now) = (&self.0, Instant::now()) else { return };
        let mut notes = kept.notes.lock();
        // Webhooks that are called side by side count once.
        let from = notes.excused_until.replace(now).map_or(began, |until| until.max(began));
        notes.excused += now.saturating_duration_since(from);
    }

    /// All those waits together.
    pub fn excused(&self) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |kept| kept.notes.lock().excused)
    }

    /// Sets how much is audited. Only the first call counts.
    pub fn audit_at(&self, level: AuditLevel) {
        if let Some(kept) = &self.0 {
            kept.audit_level.get_or_init(|| level);
        }
    }

    /// How much is audited.
    pub fn audit_level(&self) -> AuditLevel {
        self.0.as_ref().and_then(|kept| kept.audit_level.get().copied()).unwrap_or(AuditLevel::None)
    }

    /// Adds an annotation to the audit events, if there are any. The first value of a key stands.
    pub fn annotate(&self, key: impl ToString, value: impl FnOnce() -> String) {
        let Some(kept) = self.0.as_ref().filter(|_| self.audit_level() > AuditLevel::None) else { return };
        let (mut key, mut value, mut notes) = (key.to_string(), value(), kept.notes.lock());
        if notes.annotation_bytes + key.len() + value.len() > MAX_ANNOTATION_BYTES {
            (key, value) = ("audit.k8s.io/truncated".into(), "true".into());
        }
        if !notes.annotations.contains_key(&key) {
            notes.annotation_bytes += key.len() + value.len();
            notes.annotations.insert(key, value);
        }
    }

    /// The annotations so far.
    pub fn annotations(&self) -> BTreeMap<String, String> {
        self.0.as_ref().map(|kept| kept.notes.lock().annotations.clone()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn annotations_are_kept_only_for_audited_requests_and_within_a_bound() {
        let trail = Trail::start();
        trail.annotate("early", || "x".into());
        trail.audit_at(AuditLevel::Metadata);
        for (key, value) in [("a", "1".into()), ("a", "2".into()), ("b", "x".repeat(MAX_ANNOTATION_BYTES))] {
            trail.annotate(key, || value);
        }
        let expected = [("a", "1"), ("audit.k8s.io/truncated", "true")].map(|(key, value)| (key.into(), value.into()));
        assert_eq!(trail.annotations(), expected.into());
    }
}
