//! An APIService for each group and version that this server serves itself.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_api::Object;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_kinds::Resource;
use keelson_object::{Status, Value, value};
use keelson_registry::{Call, Filter, ListOptions, Registry};

use crate::{Controller, Watched, ensure};

pub(crate) const MANAGED: &str = "kube-aggregator.kubernetes.io/automanaged";
const CUSTOM_PRIORITIES: (i32, i32) = (1000, 100);
/// The priority of each built-in version's group, and its own within the group.
const PRIORITIES: &[(&str, i32, i32)] = &[
    ("v1", 18_000, 1),
    ("apps/v1", 17_800, 15),
    ("events.k8s.io/v1", 17_750, 15),
    ("authentication.k8s.io/v1", 17_700, 15),
    ("authorization.k8s.io/v1", 17_600, 15),
    ("autoscaling/v2", 17_500, 30),
    ("autoscaling/v1", 17_500, 15),
    ("batch/v1", 17_400, 15),
    ("certificates.k8s.io/v1", 17_300, 15),
    ("networking.k8s.io/v1", 17_200, 15),
    ("policy/v1", 17_100, 15),
    ("rbac.authorization.k8s.io/v1", 17_000, 15),
    ("storage.k8s.io/v1", 16_800, 15),
    ("admissionregistration.k8s.io/v1", 16_700, 15),
    ("apiextensions.k8s.io/v1", 16_700, 15),
    ("scheduling.k8s.io/v1", 16_600, 15),
    ("coordination.k8s.io/v1", 16_500, 15),
    ("node.k8s.io/v1", 16_300, 15),
    ("discovery.k8s.io/v1", 16_200, 15),
    ("resource.k8s.io/v1", 16_200, 21),
    ("flowcontrol.apiserver.k8s.io/v1", 16_100, 21),
    ("flowcontrol.apiserver.k8s.io/v1beta3", 16_100, 18),
    ("flowcontrol.apiserver.k8s.io/v1beta2", 16_100, 15),
];

/// The priorities of a resource's group and version; `None` for the group of APIServices themselves.
pub fn priorities(resource: &Resource) -> Option<(i32, i32)> {
    let built_in = PRIORITIES.iter().find(|row| row.0 == resource.api_version).map(|row| (row.1, row.2));
    built_in.or(resource.ty.is_none().then_some(CUSTOM_PRIORITIES))
}

#[derive(Default)]
pub(crate) struct LocalApiServices {
    /// Built-in versions that are not served lose their APIService only at the start, as a replica may serve them.
    has_started: AtomicBool,
}

fn document(name: &str, resource: &Resource) -> Option<Value> {
    let (group, version) = priorities(resource)?;
    Some(value!({
        "metadata": {"name": name, "labels": {MANAGED: (if resource.ty.is_some() { "onstart" } else { "true" })}},
        "spec": {"group": (&resource.group), "version": (&resource.version), "groupPriorityMinimum": group, "versionPriority": version},
    }))
}

impl Controller for LocalApiServices {
    fn name(&self) -> &'static str {
        "the local APIServices"
    }

    fn watches(&self) -> &'static [Watched] {
        &[Watched {
            api_version: "apiregistration.k8s.io/v1",
            plural: "apiservices",
            selects: |entry| entry.label(MANAGED).is_some(),
        }]
    }

    fn follows_catalog(&self) -> bool {
        true
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let (services, catalog) =
                (registry.collection("apiregistration.k8s.io/v1", "apiservices")?, registry.catalog());
            let resources = catalog.collections().iter().rev().map(|collection| collection.resource());
            let mut missing: BTreeMap<_, _> =
                resources.map(|resource| (format!("{}.{}", resource.version, resource.group), resource)).collect();
            let stale: &[_] = if self.has_started.load(Ordering::Relaxed) { &["true"] } else { &["true", "onstart"] };
            for entry in services.list(&Filter::default(), &ListOptions::default()).await?.entries {
                if missing.remove(entry.name()).is_none()
                    && entry.label(MANAGED).is_some_and(|how| stale.contains(&how))
                {
                    services.delete(&Call::internal("", entry.name()), &Object::empty(&DELETE_OPTIONS)).await?;
                }
            }
            self.has_started.store(true, Ordering::Relaxed);
            let wanted: Vec<_> = missing.iter().filter_map(|(name, resource)| document(name, resource)).collect();
            try_join_all(wanted.iter().map(|service| ensure(&services, service, |_, _| ()))).await.map(|_| None)
        })
    }
}
