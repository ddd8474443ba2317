//! Webhooks that keep their own pods from starting, and the flag that gets a cluster out of that.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use keelson_registry::Registry;

use super::matching::Criteria;
use crate::prelude::*;

/// Whether `--skip-admission-webhooks` names a webhook: as `WEBHOOK`, `CONFIGURATION/WEBHOOK`, or with `*` for either.
pub(super) fn is_named(patterns: &[String], configuration: &str, webhook: &str) -> bool {
    patterns
        .iter()
        .map(|pattern| pattern.split_once('/').unwrap_or(("*", pattern)))
        .any(|(outer, inner)| ["*", configuration].contains(&outer) && ["*", webhook].contains(&inner))
}

/// The Service behind a webhook that fails closed.
pub(super) struct Home {
    /// `CONFIGURATION/WEBHOOK`.
    webhook: String,
    namespace: Text,
    service: Text,
    /// Set from the start if there are match conditions, of which nothing can be foreseen.
    is_examined: AtomicBool,
}

fn label<'a>(labels: &'a Value, key: &str) -> Option<&'a str> {
    labels.at(key).as_str()
}

impl Home {
    pub fn of(configuration: &str, settings: &Value) -> Option<Self> {
        let service = settings.at("clientConfig").at("service");
        (!service.is_null() && !super::fails_open(settings)).then(|| Self {
            webhook: format!("{configuration}/{}", settings.text_at("name")),
            namespace: service.text_at("namespace").into(),
            service: service.text_at("name").into(),
            is_examined: AtomicBool::new(!settings.at("matchConditions").items().is_empty()),
        })
    }

    /// Whether [`Self::foresee`] is yet to be called. Only one caller is told so.
    pub fn is_due(&self) -> bool {
        !self.is_examined.load(Relaxed) && !self.is_examined.swap(true, Relaxed)
    }

    /// The labels that the webhook's pods have for certain: none while the Service is missing. `None` if it has no pods.
    async fn pod_labels(&self, registry: &Registry) -> Option<Value> {
        let service = registry.collection("v1", "services").ok()?.lookup(&self.namespace, &self.service).await.ok()?;
        let Some(service) = service else { return Some(Value::Null) };
        Some(service.at("spec").at("selector").clone()).filter(|selector| !selector.is_null())
    }

    /// Warns if the webhook is asked about its own pods.
    pub async fn foresee(&self, criteria: &Criteria, registry: &Registry) {
        let Some(pod) = self.pod_labels(registry).await else { return };
        let Ok(namespaces) = registry.collection("v1", "namespaces") else { return };
        let namespace = match namespaces.lookup("", &self.namespace).await {
            Ok(Some(namespace)) => namespace.at("metadata").at("labels").clone(),
            _ => value!({"kubernetes.io/metadata.name": (&self.namespace)}),
        };
        if criteria.covers_new_pod(|key| label(&namespace, key), |key| label(&pod, key)) {
            tracing::warn!(
                "the webhook {} fails closed and would block its own pods: once none is running, none can be created \
                 in the namespace {}; exclude them with its namespaceSelector or objectSelector",
                Quoted(&self.webhook),
                Quoted(&self.namespace),
            );
        }
    }

    /// After a failed call: names the way out if the write was to create one of the webhook's own pods.
    pub async fn diagnose(&self, review: &Review<'_>, object: Option<&Object>, registry: &Registry) {
        let Some(pod) = object.filter(|_| creates(review, "pods") && review.call.namespace == self.namespace) else {
            return;
        };
        let Some(selector) = self.pod_labels(registry).await else { return };
        let labels = pod.at("metadata").at("labels");
        if selector.as_map().is_some_and(|wanted| wanted.iter().all(|(key, value)| labels.at(key) == value)) {
            tracing::error!(
                "the webhook {0} is down and has blocked one of its own pods; change or delete its configuration, or \
                 restart with --skip-admission-webhooks={0}",
                Quoted(&self.webhook),
            );
        }
    }
}
