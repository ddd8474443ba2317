//! Pod, and the rules for everything in a pod's spec, which the workloads share.

mod affinity;
mod annotations;
mod containers;
pub(crate) mod defaults;
mod environment;
pub(crate) mod gates;
mod image;
pub mod node_selector;
mod probes;
mod references;
mod requirements;
mod resize;
pub mod resources;
mod security;
pub mod sources;
pub(crate) mod spec;
mod status;
mod table;
pub mod totals;
mod update;
mod volumes;
pub(crate) mod warnings;
mod windows;

pub use affinity::pod_affinity_terms;
pub use annotations::is_mirror;
use keelson_api::Profile;
use keelson_api::core::v1::{
    Container, ContainerMut, POD, POD_ATTACH_OPTIONS, POD_EXEC_OPTIONS, POD_PORT_FORWARD_OPTIONS, POD_PROXY_OPTIONS,
    Pod, PodMut, PodSpec, PodSpecMut,
};
use keelson_object::value;
use keelson_object::view::{Int, Node};
pub use references::references;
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
        .action::<super::binding::Bindings>("binding")
        .action::<crate::policy::Evictions>("eviction")
        .facet::<update::EphemeralContainers>()
        .facet::<resize::Resize>()
        .facet::<status::Status>()
        .with(|resource| {
            resource.deletion = Deletion::Graceful;
            resource.status_on_create = true;
        })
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

pub(crate) fn within(number: Int<'_>, range: std::ops::RangeInclusive<i64>, report: &mut Report) {
    if !range.contains(&number.get()) {
        report.invalid(number, format_args!("must be between {} and {}, inclusive", range.start(), range.end()));
    }
}

/// Whether the first of a pod's conditions of a type is true.
pub fn condition_holds(pod: Pod<'_>, name: &str) -> bool {
    pod.status().conditions().iter().find(|one| one.type_() == name).is_some_and(|one| one.status() == "True")
}

/// The fields of a struct that are set, among `names` and in their order.
pub(crate) fn members_among<'a>(
    holder: Node<'a>,
    names: &'static [&'static str],
) -> impl Iterator<Item = (&'static str, Node<'a>)> {
    let set = names.iter().map(move |name| (*name, holder.as_value().at(name))).filter(|(_, value)| !value.is_null());
    set.map(move |(name, value)| (name, Node::new(value, holder.place().child(name))))
}

struct Pods;

impl Strategy for Pods {
    type Kind = Pod<'static>;

    const COLUMNS: &[Column] = table::COLUMNS;

    fn default(pod: PodMut<'_>, profile: &Profile) {
        defaults::pod(pod, profile);
    }

    fn prepare(mut pod: PodMut<'_>, old: Option<Pod<'_>>, cx: &Context<'_>) {
        gates::drop_from_spec(pod.spec(), old.map(Pod::spec), cx);
        if old.is_some() {
            return;
        }
        // Of the status that was sent, the reference keeps the class.
        let stated = pod.view().status().qos_class();
        let class = if stated.is_empty() { qos_class(pod.view().spec()).into() } else { Value::from(stated) };
        pod.status().clear();
        pod.status().phase().set("Pending");
        pod.status().qos_class().set_value(class);
        if !pod.view().spec().scheduling_gates().is_empty() {
            pod.status().conditions().push(value!({
                "type": "PodScheduled", "status": "False", "reason": "SchedulingGated", "lastTransitionTime": (cx.now),
                "message": "Scheduling is blocked due to non-empty scheduling gates",
            }));
        }
        affinity::merge_label_keys(&mut pod, cx);
        if cx.profile.has(keelson_api::Gate::AppArmorFields) {
            annotations::copy_app_armor_to_fields(&mut pod, cx);
        }
    }

    fn validate(pod: Pod<'_>, old: Option<Pod<'_>>, cx: &Context<'_>, report: &mut Report) {
        let spec = pod.spec();
        validate_stored(pod, old, cx, report);
        if let Some(old) = old {
            annotations::validate_update(pod, old, report);
            return update::validate(spec, old.spec(), report);
        }
        if !spec.ephemeral_containers().is_empty() {
            report.forbidden(spec.ephemeral_containers(), "cannot be set on create");
        }
        if !spec.node_name().is_empty() && !spec.scheduling_gates().is_empty() {
            report.forbidden(spec.node_name(), "cannot be set until all schedulingGates have been cleared");
        }
        annotations::agree_with_fields(pod.metadata(), spec, report);
    }

    /// Whoever updates a pod can change little of what would be warned about.
    fn warn(pod: Pod<'_>, old: Option<Pod<'_>>, _: &Context<'_>, report: &mut Report) {
        if old.is_none() {
            warnings::name(pod.metadata(), "the Pod's hostname", report);
            warnings::pod(pod.metadata(), pod.spec(), report);
        }
    }

    fn row(pod: Pod<'_>, now: Time) -> Row {
        table::row(pod, now)
    }

    /// A pod that no kubelet is running needs no time to stop.
    fn grace_period(pod: Pod<'_>, requested: Option<i64>) -> i64 {
        if pod.spec().node_name().is_empty() || is_finished(pod) {
            return 0;
        }
        requested.unwrap_or(pod.spec().termination_grace_period_seconds().or_zero().get())
    }
}

/// What holds for a pod however it was written.
fn validate_stored(pod: Pod<'_>, old: Option<Pod<'_>>, cx: &Context<'_>, report: &mut Report) {
    let (meta, spec) = (pod.metadata(), pod.spec());
    if let Some(old) = old {
        metadata::validate_update_strictly(meta, old.metadata(), report);
    }
    metadata::validate_strictly(meta, names::dns_subdomain, report);
    annotations::validate(meta.annotations(), old.map(|old| old.metadata().annotations()), spec, report);
    spec::validate(spec::Scope::new(spec, old.map(Pod::spec), Some(meta), cx), report);
    if spec.service_account_name().is_empty() {
        let sources = spec.volumes().iter().flat_map(|volume| volume.projected().or_zero().sources());
        for token in sources.flat_map(|source| source.service_account_token()) {
            report.forbidden(token, "must not be specified when serviceAccountName is not set");
        }
    }
    report.check(spec.containers().iter().chain(spec.init_containers()), containers::trimmed_image);
}
