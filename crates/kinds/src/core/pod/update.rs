//! What an update may change in a pod: very little, except through `resize` and `ephemeralcontainers`.

use std::collections::{BTreeSet, HashMap, HashSet};

use keelson_api::core::v1::{Container, NodeSelectorTerm, Pod, PodMut, PodSpec, PodSpecMut, Toleration};
use keelson_object::Quoted;
use keelson_object::view::{Node, Seq};

use super::{annotations, containers, gates, node_selector, validate_stored, within};
use crate::Ownership;
use crate::prelude::*;

const FROZEN: &str = "pod updates may not change fields other than `spec.containers[*].image`,\
    `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing \
    tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";

pub(super) fn validate(spec: PodSpec<'_>, old: PodSpec<'_>, report: &mut Report) {
    for (now, before) in [(spec.containers(), old.containers()), (spec.init_containers(), old.init_containers())] {
        if now.len() != before.len() {
            return report.forbidden(now, "pod updates may not add or remove containers");
        }
        for container in now {
            report.require(container.image());
            containers::trimmed_image(container, report);
        }
    }
    match (spec.active_deadline_seconds().some(), old.active_deadline_seconds().get()) {
        (Some(seconds), _) if !report.passes(|report| within(seconds, 0..=i32::MAX.into(), report)) => return,
        (Some(seconds), Some(before)) if seconds > before => {
            return report.invalid(seconds, "must be less than or equal to previous value");
        }
        (None, Some(_)) => {
            report.invalid(spec.active_deadline_seconds(), "must not update from a positive integer to nil value")
        }
        _ => {}
    }
    only_added_tolerations(spec, old, report);
    let gates: HashSet<_> = old.scheduling_gates().iter().map(|gate| gate.name().get()).collect();
    for name in spec.scheduling_gates().iter().map(|gate| gate.name()).filter(|name| !gates.contains(name.get())) {
        report.forbidden(name, format_args!("only deletion is allowed, but found new scheduling gate '{name}'"));
    }
    if spec.same(old) {
        return;
    }
    if !gates.is_empty() {
        only_narrowed_nodes(spec, old, report);
    }
    let frozen = [spec, old].map(|one| frozen_part(one, !gates.is_empty()));
    let [now, before] = frozen.each_ref().map(Node::of);
    if !now.same(before) {
        let members = now.members().chain(before.members()).map(|(name, _)| name);
        let changed: BTreeSet<_> = members.filter(|name| frozen[0].at(name) != frozen[1].at(name)).collect();
        report.forbidden(spec, format_args!("{FROZEN}\nchanged: {}", Vec::from_iter(changed).join(", ")));
    }
}

/// A spec without what may change. While a pod is gated, that includes which nodes it wants.
fn frozen_part(spec: PodSpec<'_>, gated: bool) -> Value {
    let mut part = spec.as_value().clone();
    let mut spec = PodSpecMut::edit(&mut part);
    spec.containers().into_iter().for_each(|mut container| container.image().clear());
    spec.init_containers().into_iter().for_each(|mut container| container.image().clear());
    spec.active_deadline_seconds().clear();
    spec.scheduling_gates().clear();
    spec.tolerations().clear();
    if gated {
        spec.node_selector().clear();
        spec.affinity().ensure().node_affinity().clear();
    }
    part
}

fn only_added_tolerations(spec: PodSpec<'_>, old: PodSpec<'_>, report: &mut Report) {
    fn identity(one: Toleration<'_>) -> [&str; 4] {
        [one.key(), one.operator(), one.value(), one.effect()].map(Str::get)
    }
    let kept: HashSet<_> = spec.tolerations().iter().map(identity).collect();
    if old.tolerations().iter().any(|one| !kept.contains(&identity(one))) {
        return report
            .forbidden(spec.tolerations(), "existing toleration can not be modified except its tolerationSeconds");
    }
    report.check(spec.tolerations(), node_selector::toleration);
}

fn only_narrowed_nodes(spec: PodSpec<'_>, old: PodSpec<'_>, report: &mut Report) {
    fn required_terms(spec: PodSpec<'_>) -> Seq<'_, NodeSelectorTerm<'_>> {
        let nodes = spec.affinity().or_zero().node_affinity().or_zero();
        nodes.required_during_scheduling_ignored_during_execution().or_zero().node_selector_terms()
    }
    if old.node_selector().iter().any(|(key, value)| spec.node_selector().lookup(key) != Some(value.get())) {
        report.invalid(
            spec.node_selector(),
            "only additions to spec.nodeSelector are allowed (no mutations or deletions)",
        );
    }
    let (terms, before) = (required_terms(spec), required_terms(old));
    if !before.is_empty() && terms.len() != before.len() {
        return report.invalid(terms, "no additions/deletions to non-empty NodeSelectorTerms list are allowed");
    }
    for (term, before) in terms.iter().zip(before) {
        let lists =
            [(term.match_expressions(), before.match_expressions()), (term.match_fields(), before.match_fields())];
        if !lists.iter().all(|(now, before)| now.as_value().items().starts_with(before.as_value().items())) {
            report.invalid(term, "only additions are allowed (no mutations or deletions)");
        }
    }
}

/// Makes a pod the old one again, but for the metadata that any subresource may write. Returns the spec that was sent.
pub(super) fn start_from_old(pod: &mut PodMut<'_>, old: Pod<'_>) -> Value {
    let sent = pod.view().spec().as_value().clone();
    pod.spec().copy_from(old.spec());
    pod.status().copy_from(old.status());
    metadata::keep_for_status(pod.metadata(), old.metadata());
    sent
}

pub(super) struct EphemeralContainers;

impl Facet for EphemeralContainers {
    type Kind = Pod<'static>;

    const NAME: &str = "ephemeralcontainers";
    const OWNS: Ownership = Ownership::AllBut(&["status"]);

    fn prepare(mut pod: PodMut<'_>, old: Pod<'_>, cx: &Context<'_>) {
        let sent = start_from_old(&mut pod, old);
        pod.spec().ephemeral_containers().copy_from(PodSpec::of(&sent).ephemeral_containers());
        gates::drop_from_spec(pod.spec(), Some(old.spec()), cx);
    }

    fn validate(pod: Pod<'_>, old: Pod<'_>, cx: &Context<'_>, report: &mut Report) {
        if annotations::is_mirror(old.metadata()) {
            return report.forbidden(pod.place().key(""), "static pods do not support ephemeral containers");
        }
        validate_stored(pod, Some(old), cx, report);
        annotations::validate_update(pod, old, report);
        let list = pod.spec().ephemeral_containers();
        let by_name: HashMap<_, Container<'_>> = list.iter().map(|one| (one.name().get(), one.cast())).collect();
        for before in old.spec().ephemeral_containers() {
            let fate = match by_name.get(before.name().get()) {
                None => "removed",
                Some(now) if !now.same(before) => "changed",
                Some(_) => continue,
            };
            report.forbidden(
                list,
                format_args!("existing ephemeral containers {} may not be {fate}\n", Quoted(&before.name())),
            );
        }
    }
}
