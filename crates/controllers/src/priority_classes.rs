//! The two PriorityClasses for the pods that a cluster cannot do without.

use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_object::{Status, value};
use keelson_registry::Registry;

use crate::{Controller, Watched, ensure};

const CLASSES: [(&str, i32, &str); 2] = [
    ("system-cluster-critical", 2_000_000_000, "For pods that the cluster needs, on whichever node has room."),
    ("system-node-critical", 2_000_001_000, "For pods that their own node needs."),
];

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
            let classes = registry.collection("scheduling.k8s.io/v1", "priorityclasses")?;
            let wanted = CLASSES.map(|(name, value, description)| value!({"metadata": {"name": name}, "value": value, "description": description}));
            try_join_all(wanted.iter().map(|class| ensure(&classes, class, |_, _| ()))).await.map(|_| None)
        })
    }
}
