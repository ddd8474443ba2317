//! The namespaces that every cluster has.

use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_object::{Status, value};
use keelson_registry::Registry;

use crate::{Controller, Watched, ensure};

const NAMES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];

pub(crate) struct SystemNamespaces;

impl Controller for SystemNamespaces {
    fn name(&self) -> &'static str {
        "the system namespaces"
    }

    fn watches(&self) -> &'static [Watched] {
        &[Watched { api_version: "v1", plural: "namespaces", selects: |entry| NAMES.contains(&entry.name()) }]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let (namespaces, wanted) =
                (registry.collection("v1", "namespaces")?, NAMES.map(|name| value!({"metadata": {"name": name}})));
            try_join_all(wanted.iter().map(|namespace| ensure(&namespaces, namespace, |_, _| ()))).await.map(|_| None)
        })
    }
}
