//! The `resize` subresource, which changes the CPU and memory of a running pod.

use keelson_api::core::v1::{Container, Pod, PodMut, PodSpec, ResourceRequirementsMut};
use keelson_object::view::{Node, Seq, Slot};

use super::totals::Side;
use super::update::start_from_old;
use super::{annotations, gates, is_sidecar, qos_class, security, validate_stored};
use crate::Ownership;
use crate::prelude::*;

pub(super) struct Resize;

impl Facet for Resize {
    type Kind = Pod<'static>;

    const NAME: &str = "resize";
    const OWNS: Ownership = Ownership::AllBut(&[]);

    fn prepare(mut pod: PodMut<'_>, old: Pod<'_>, cx: &Context<'_>) {
        let sent = start_from_old(&mut pod, old);
        let (sent, before, mut spec) = (PodSpec::of(&sent), old.spec(), pod.spec());
        take_sizes(spec.containers(), sent.containers(), before.containers());
        take_sizes(spec.init_containers(), sent.init_containers(), before.init_containers());
        gates::drop_from_spec(spec, Some(before), cx);
    }

    fn validate(pod: Pod<'_>, old: Pod<'_>, cx: &Context<'_>, report: &mut Report) {
        let (spec, before) = (pod.spec(), old.spec());
        let own = before.resources().or_zero();
        let refusals = [
            (!own.limits().is_empty() || !own.requests().is_empty(), "pods with pod-level resources"),
            (annotations::is_mirror(old.metadata()), "static pods"),
            (security::is_for(before, "windows"), "windows pods"),
        ];
        if let Some((_, which)) = refusals.iter().find(|refusal| refusal.0) {
            return report.forbidden(pod.place().key(""), format_args!("{which} cannot be resized"));
        }
        validate_stored(pod, Some(old), cx, report);
        if old.status().qos_class() != qos_class(spec) {
            report.invalid(
                old.status().qos_class().reported_at(spec),
                "Pod QOS Class may not change as a result of resizing",
            );
        }
        // A kubelet that can resize reports the resources of what it runs.
        let running = old.status().container_statuses().iter().find(|status| status.state().running().is_set());
        if running.is_some_and(|status| !status.resources().is_set()) {
            report.forbidden(spec, "Pod running on node without support for resize");
        }
        let same_containers = report.passes(|report| {
            same_order(spec.containers(), before.containers(), "containers", report);
            same_order(spec.init_containers(), before.init_containers(), "initContainers", report);
        });
        if same_containers {
            only_cpu_and_memory(spec, before, report);
        }
    }
}

/// If the lists do not correspond, the one that was sent stays, for validation to refuse.
fn take_sizes<'a, 'b>(
    list: Slot<'a, Seq<'a, Container<'a>>>,
    sent: Seq<'b, Container<'b>>,
    old: Seq<'_, Container<'_>>,
) {
    if sent.len() != old.len() {
        return list.copy_from(sent);
    }
    for (mut container, sent) in list.into_iter().zip(sent) {
        container.name().copy_from(sent.name());
        container.resources().copy_from(sent.resources());
        container.resize_policy().copy_from(sent.resize_policy());
    }
}

fn same_order(list: Seq<'_, Container<'_>>, old: Seq<'_, Container<'_>>, what: &str, report: &mut Report) {
    if list.len() != old.len() {
        return report.forbidden(list, format_args!("{what} may not be added or removed on resize"));
    }
    for (container, _) in list.iter().zip(old).filter(|(now, before)| now.name() != before.name()) {
        report.forbidden(container.name(), format_args!("{what} may not be renamed or reordered on resize"));
    }
}

fn only_cpu_and_memory(spec: PodSpec<'_>, old: PodSpec<'_>, report: &mut Report) {
    let regular = spec.containers().iter().zip(old.containers()).map(|pair| (pair, true));
    let init = spec.init_containers().iter().zip(old.init_containers()).map(|pair| (pair, is_sidecar(pair.0)));
    for ((container, before), resizable) in regular.chain(init) {
        let (resources, had) = (container.resources(), before.resources());
        if !resizable {
            if !container.same(before) {
                report.forbidden(spec, "resources for non-sidecar init containers are immutable");
            }
            continue;
        }
        for (side, word) in [(Side::Requests, "requests"), (Side::Limits, "limits")] {
            if side.of(had).keys().any(|name| !side.of(resources).contains_key(name)) {
                report.forbidden(side.of(resources), format_args!("resource {word} cannot be removed"));
            }
        }
        let [fixed, was_fixed] = [resources.as_value(), had.as_value()].map(without_cpu_and_memory);
        // The reference cannot resize a container that has claims.
        if !Node::of(&fixed).same(Node::of(&was_fixed))
            || !had.claims().is_empty()
            || !container.resize_policy().same(before.resize_policy())
        {
            report.forbidden(spec, "only cpu and memory resources are mutable");
        }
    }
}

fn without_cpu_and_memory(resources: &Value) -> Value {
    let mut rest = resources.clone();
    let mut editor = ResourceRequirementsMut::edit(&mut rest);
    editor.claims().clear();
    editor.limits().retain(|name, _| !matches!(name, "cpu" | "memory"));
    editor.requests().retain(|name, _| !matches!(name, "cpu" | "memory"));
    rest
}
