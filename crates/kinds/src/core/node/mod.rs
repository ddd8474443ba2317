//! Node.

mod annotations;
mod columns;

use std::collections::HashSet;

use keelson_api::core::v1::{NODE_PROXY_OPTIONS, Node, NodeConfigSource, NodeMut, NodeSpecMut, Taint};
use keelson_api::{Gate, Profile};
use keelson_object::view::Seq;
use keelson_object::{FieldError, FieldErrorKind};

use super::pod::node_selector::TAINT_EFFECTS;
use super::pod::resources;
use crate::prelude::*;
use crate::rules::Cidr;
use crate::{SubresourceKind, Verb, gated};

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Nodes>("nodes")
        .short_name("no")
        .stored_under("minions")
        .selectable("spec.unschedulable", |node| node.spec().unschedulable().get().into())
        .subresource("proxy", Verb::PROXY, SubresourceKind::Connect(&NODE_PROXY_OPTIONS))
        .facet::<Status>()
        .with(|resource| (resource.status_on_create, resource.fields.namespace) = (true, false))
        .build()
}

struct Nodes;

impl Strategy for Nodes {
    type Kind = Node<'static>;

    const COLUMNS: &[Column] = columns::COLUMNS;

    fn default(mut node: NodeMut<'_>, _: &Profile) {
        mirror_pod_cidrs(node.spec());
        let mut status = node.status();
        rules::round_to_milli(&mut status, &["capacity", "allocatable"]);
        if !status.allocatable().is_set() {
            let capacity = status.view().capacity().as_value().clone();
            status.allocatable().set_value(capacity);
        }
    }

    /// Dynamic kubelet configuration is gone. A node that has it keeps it.
    fn prepare(mut node: NodeMut<'_>, old: Option<Node<'_>>, cx: &Context<'_>) {
        drop_hidden(&mut node, old, cx);
        if !old.is_some_and(|old| old.spec().config_source().is_set()) {
            node.spec().config_source().clear();
        }
        if old.is_none() {
            node.status().config().clear();
        }
    }

    fn validate(node: Node<'_>, old: Option<Node<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(node.metadata(), names::dns_subdomain, report);
        validate_on_every_write(node, report);
        validate_pod_cidrs(node.spec().pod_cidrs(), report);
        if let Some(capacity) = node.status().node_info().swap().or_zero().capacity().some().filter(|size| *size <= 0) {
            let at = node.metadata().place().child("nodeSwapStatus").child("capacity");
            report.invalid(capacity.reported_at(at), "must be greater than zero");
        }
        report.check(old, |old, report| validate_update(node, old, report));
    }

    fn warn(node: Node<'_>, _: Option<Node<'_>>, _: &Context<'_>, report: &mut Report) {
        let spec = node.spec();
        if spec.config_source().is_set() {
            report.warn(spec.config_source(), "the feature is removed");
        }
        if !spec.external_id().is_empty() {
            report.warn(spec.external_id(), "this field is deprecated, and is unused by Kubernetes");
        }
        report.check(spec.pod_cidrs(), rules::warn_cidr);
    }

    fn row(node: Node<'_>, now: Time) -> Row {
        columns::row(node, now)
    }
}

/// `podCIDR` is the first of `podCIDRs`. If they disagree, the client knows only the older field.
fn mirror_pod_cidrs(mut spec: NodeSpecMut<'_>) {
    let single = Value::from(spec.view().pod_cidr());
    match spec.view().pod_cidrs().get(0).map(Value::from) {
        Some(first) if first == single => {}
        _ if spec.pod_cidr().is_set() => spec.pod_cidrs().set_value(vec![single]),
        first => spec.pod_cidr().set_value(first),
    }
}

/// An update to the main resource is checked for these twice.
fn validate_on_every_write(node: Node<'_>, report: &mut Report) {
    annotations::validate(node.metadata().annotations(), report);
    validate_taints(node.spec().taints().reported_at(node.metadata().place().child("taints")), report);
    for list in [node.status().capacity(), node.status().allocatable()] {
        for (name, amount) in list.iter() {
            resources::quantity(name, amount.reported_at(list.place().child(name)), report);
        }
    }
}

fn validate_taints<'a>(taints: Seq<'a, Taint<'a>>, report: &mut Report) {
    let mut seen = HashSet::new();
    for taint in taints {
        report.spelling(taint.key(), names::qualified_name);
        let faults = names::label_value(&taint.value());
        if !faults.is_empty() {
            report.invalid(taint.value(), faults.join(";"));
        }
        rules::required_choice(taint.effect(), TAINT_EFFECTS, report);
        if !seen.insert((taint.key().get(), taint.effect().get())) {
            let detail = "taints must be unique by key and effect pair";
            report.shown(FieldErrorKind::Duplicate, taint, taint.shown_value(), detail);
        }
    }
}

fn validate_pod_cidrs(cidrs: Seq<'_, Str<'_>>, report: &mut Report) {
    report.check(cidrs, rules::legacy_cidr);
    if cidrs.len() < 2 {
        return;
    }
    let families: Result<HashSet<_>, _> =
        cidrs.values().map(|text| Cidr::parse(text).map(|cidr| cidr.address.is_ipv4()).ok_or(text)).collect();
    if let Err(text) = families {
        let cause = format!(
            "invalid CIDR[{}]: <nil> (invalid CIDR address: {text})",
            cidrs.values().take_while(|own| *own != text).count()
        );
        let detail = format!("invalid PodCIDRs. failed to check with dual stack with error:{cause}");
        report.push(|| FieldError::new(FieldErrorKind::Internal, cidrs.place(), detail));
    }
    if families.map_or(0, |families| families.len()) != cidrs.len() {
        report.invalid(cidrs, "may specify no more than one CIDR for each IP family");
    }
}

fn validate_update(node: Node<'_>, old: Node<'_>, report: &mut Report) {
    metadata::validate_update_strictly(node.metadata(), old.metadata(), report);
    validate_on_every_write(node, report);
    let mut seen = HashSet::new();
    for address in node.status().addresses() {
        report.unique(&mut seen, (address.type_().get(), address.address().get()), address);
    }
    let (spec, old) = (node.spec(), old.spec());
    let (cidrs, before) = (spec.pod_cidrs(), old.pod_cidrs());
    let changes = match before.len() {
        0 => 0,
        count if count == cidrs.len() => cidrs.iter().zip(before).filter(|(new, old)| new != old).count(),
        _ => 1,
    };
    (0..changes).for_each(|_| report.forbidden(cidrs, "node updates may not change podCIDR except from \"\" to valid"));
    if !old.provider_id().is_empty() && old.provider_id() != spec.provider_id() {
        report.forbidden(spec.provider_id(), "node updates may not change providerID except from \"\" to valid");
    }
    if spec.external_id() != old.external_id() {
        report.forbidden(spec.external_id(), "may not be updated");
    }
    report.check(spec.config_source(), |source, report| validate_config_source(source, false, report));
    let config = node.status().config().or_zero();
    for source in [config.assigned(), config.active(), config.last_known_good()].into_iter().flatten() {
        validate_config_source(source, true, report);
    }
}

/// A source in the status names one version of its ConfigMap, and one in the spec does not.
fn validate_config_source(source: NodeConfigSource<'_>, in_status: bool, report: &mut Report) {
    let Some(map) = source.config_map().some() else {
        return report.invalid(source, "exactly one reference subfield must be non-nil");
    };
    for (field, name) in [(map.uid(), "uid"), (map.resource_version(), "resourceVersion")] {
        match (in_status, field.is_empty()) {
            (true, true) => report.required(field, format_args!("{name} must be set in status")),
            (false, false) => report.forbidden(field, format_args!("{name} must not be set in spec")),
            _ => {}
        }
    }
    rules::required_name(map.namespace(), names::dns_label, report);
    rules::required_name(map.name(), names::dns_subdomain, report);
    rules::required_name(map.kubelet_config_key(), names::config_map_key, report);
}

fn drop_hidden(node: &mut NodeMut<'_>, old: Option<Node<'_>>, cx: &Context<'_>) {
    if !cx.profile.has(Gate::RecursiveReadOnlyMounts) && !cx.profile.has(Gate::UserNamespacesSupport) {
        node.status().runtime_handlers().clear();
    }
    gated::drop_hidden(node, old, &[(Gate::SupplementalGroupsPolicy, &["status.features"])], cx);
}

struct Status;

impl Facet for Status {
    type Kind = Node<'static>;

    fn prepare(mut node: NodeMut<'_>, old: Node<'_>, cx: &Context<'_>) {
        drop_hidden(&mut node, Some(old), cx);
        if !old.status().config().is_set() {
            node.status().config().clear();
        }
    }

    fn validate(node: Node<'_>, old: Node<'_>, _: &Context<'_>, report: &mut Report) {
        validate_update(node, old, report);
    }
}
