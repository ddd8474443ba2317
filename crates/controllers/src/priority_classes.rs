//! The two PriorityClasses for the pods that a cluster cannot do without.

use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_kinds::scheduling::SYSTEM_CLASSES;
use keelson_object::{Status, value};
use keelson_registry::Registry;

use crate::{Controller, Watched, ensure};

/// As kube-apiserver stores it.
fn description(class: &str) -> &'static str {
    match class {
        "system-node-critical" => "Used for system critical pods that must not be moved from their current node.",
        _ => {
            "Used for system critical pods that must run in the cluster, but can be moved to another node if necessary."
        }
    }
}

pub(crate) struct SystemPriorityClasses;

impl Controller for SystemPriorityClasses {
    fn name(&self) -> &'static str {
        "the system priority classes"
    }

    /// They cannot be deleted.
    fn watches(&self) -> &'static [Watched] {
        &[]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let classes = &registry.collection("scheduling.k8s.io/v1", "priorityclasses")?;
            let all = SYSTEM_CLASSES.map(|(name, value)| async move {
                if classes.lookup("", name).await?.is_none() {
                    let class =
                        value!({"metadata": {"name": name}, "value": value, "description": (description(name))});
                    ensure(classes, &class, |_, _| ()).await?;
                    tracing::info!("created PriorityClass {name} with value {value}");
                }
                Ok::<_, Status>(())
            });
            try_join_all(all).await?;
            tracing::info!("all system priority classes are created successfully or already exist.");
            Ok(None)
        })
    }
}
