//! How `kubectl get` shows a Node.

use std::collections::BTreeSet;

use keelson_api::core::v1::Node;

use crate::prelude::*;
use crate::table::{joined, or_none};

pub(super) const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::text("Status", "Whether it is ready, and takes new pods."),
    Column::text("Roles", "The roles that its labels give it."),
    Column::AGE,
    Column::text("Version", "The version of its kubelet."),
    Column::text("Internal-IP", "Its first address inside the cluster.").wide(),
    Column::text("External-IP", "Its first address outside the cluster.").wide(),
    Column::text("OS-Image", "Its operating system.").wide(),
    Column::text("Kernel-Version", "The version of its kernel.").wide(),
    Column::text("Container-Runtime", "Its container runtime and the version.").wide(),
];

pub(super) fn row(node: Node<'_>, now: Time) -> Row {
    let (status, info) = (node.status(), node.status().node_info());
    let readiness = match status.conditions().iter().rfind(|condition| condition.type_() == "Ready") {
        Some(ready) if ready.status() == "True" => "Ready",
        Some(_) => "NotReady",
        None => "Unknown",
    };
    let roles = node.metadata().labels().iter().filter_map(|(key, value)| match key {
        "kubernetes.io/role" => Some(value.get()),
        _ => key.strip_prefix("node-role.kubernetes.io/"),
    });
    let address = |kind: &str| {
        status
            .addresses()
            .iter()
            .find(|address| address.type_() == kind)
            .map_or("<none>", |found| found.address().get())
    };
    let or_unknown = |text: Str<'_>| if text.is_empty() { Value::from("<unknown>") } else { text.into() };
    row![
        node.metadata().name(),
        joined([readiness].into_iter().chain(node.spec().unschedulable().get().then_some("SchedulingDisabled"))),
        or_none(joined(roles.filter(|role| !role.is_empty()).collect::<BTreeSet<_>>())),
        age(node.metadata(), now),
        info.kubelet_version(),
        address("InternalIP"),
        address("ExternalIP"),
        or_unknown(info.os_image()),
        or_unknown(info.kernel_version()),
        or_unknown(info.container_runtime_version()),
    ]
}
