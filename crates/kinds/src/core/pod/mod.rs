//! Pod, and the rules for everything in a pod's spec, which the workloads share.

pub(crate) mod defaults;
mod image;
pub mod node_selector;
pub mod resources;
pub mod sources;
pub mod totals;

use keelson_api::Profile;
use keelson_api::core::v1::{
    Container, ContainerMut, POD, POD_ATTACH_OPTIONS, POD_EXEC_OPTIONS, POD_PORT_FORWARD_OPTIONS, POD_PROXY_OPTIONS,
    Pod, PodMut, PodSpec, PodSpecMut,
};
pub use totals::qos_class;

use crate::SubresourceKind::Connect;
use crate::prelude::*;
use crate::{Deletion, Verb};

pub(super) fn resource() -> Resource {
    use Verb::{Create, Delete, Get, Patch, Update};
    Resource::namespaced::<Pods>("pods")
        .short_name("po")
        .category("all")
        .generation()
        .returns_deleted()
        .selectable("spec.nodeName", |pod| pod.spec().node_name().into())
        .selectable("spec.restartPolicy", |pod| pod.spec().restart_policy().into())
        .selectable("spec.schedulerName", |pod| pod.spec().scheduler_name().into())
        .selectable("spec.serviceAccountName", |pod| pod.spec().service_account_name().into())
        .selectable("spec.hostNetwork", |pod| pod.spec().host_network().get().into())
        .selectable("status.phase", |pod| pod.status().phase().into())
        .selectable("status.podIP", |pod| pod.status().pod_ip().into())
        // The reference takes this name, and has no value for it.
        .selectable("status.podIPs", |_| Value::Null)
        .selectable("status.nominatedNodeName", |pod| pod.status().nominated_node_name().into())
        .alias("spec.host", "spec.nodeName")
        .subresource("attach", &[Create, Get], Connect(&POD_ATTACH_OPTIONS))
        .subresource("exec", &[Create, Get], Connect(&POD_EXEC_OPTIONS))
        .subresource("log", &[Get], Connect(&POD))
        .subresource("portforward", &[Create, Get], Connect(&POD_PORT_FORWARD_OPTIONS))
        .subresource("proxy", &[Create, Delete, Get, Patch, Update], Connect(&POD_PROXY_OPTIONS))
        .facet::<Status>()
        .with(|resource| resource.deletion = Deletion::Graceful)
        .build()
}

/// Every container of a pod: the init containers, the regular ones, and then the ephemeral ones.
pub fn all_containers(spec: PodSpec<'_>) -> impl Iterator<Item = Container<'_>> + Clone {
    spec.init_containers().iter().chain(spec.containers()).chain(spec.ephemeral_containers().iter().map(View::cast))
}

/// Edits every container of a pod, in the order of [`all_containers`].
pub fn edit_containers(spec: &mut PodSpecMut<'_>, mut edit: impl FnMut(ContainerMut<'_>)) {
    spec.init_containers().into_iter().for_each(&mut edit);
    spec.containers().into_iter().for_each(&mut edit);
    spec.ephemeral_containers().into_iter().for_each(|mut container| edit(Editor::edit(container.value_mut())));
}

/// Whether an init container keeps running beside the regular ones.
pub fn is_sidecar(container: Container<'_>) -> bool {
    container.restart_policy().get() == Some("Always")
}

/// Whether a pod has run to its end.
pub fn is_finished(pod: Pod<'_>) -> bool {
    matches!(pod.status().phase().get(), "Succeeded" | "Failed")
}

pub(crate) fn within(number: keelson_object::view::Int<'_>, range: std::ops::RangeInclusive<i64>, report: &mut Report) {
    if !range.contains(&number.get()) {
        report.invalid(number, format_args!("must be between {} and {}, inclusive", range.start(), range.end()));
    }
}

struct Pods;

impl Strategy for Pods {
    type Kind = Pod<'static>;

    fn default(pod: PodMut<'_>, profile: &Profile) {
        defaults::pod(pod, profile);
    }

    fn prepare(mut pod: PodMut<'_>, old: Option<Pod<'_>>, _: &Context<'_>) {
        if old.is_none() {
            let class = qos_class(pod.view().spec());
            pod.status().phase().set("Pending");
            pod.status().qos_class().set(class);
        }
    }

    /// A pod that no kubelet is running needs no time to stop.
    fn grace_period(pod: Pod<'_>, requested: Option<i64>) -> i64 {
        if pod.spec().node_name().is_empty() || is_finished(pod) {
            return 0;
        }
        requested.unwrap_or(pod.spec().termination_grace_period_seconds().or_zero().get())
    }

    fn validate(object: Pod<'_>, _: Option<Pod<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = Pod<'static>;

    fn validate(object: Pod<'_>, old: Pod<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
