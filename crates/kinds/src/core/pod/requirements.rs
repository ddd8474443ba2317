//! The requests and limits of containers and of whole pods.

use std::collections::{BTreeSet, HashSet};

use keelson_api::core::v1::{PodSpec, ResourceRequirements};
use keelson_object::view::{Amount, Dict, Place};
use keelson_object::{FieldErrorKind, Quantity};

use super::resources::{self, can_overcommit, is_huge_pages, is_pod_level};
use super::spec::Scope;
use super::totals::{self, Side};
use super::{all_containers, security};
use crate::prelude::*;

/// The names in a pod's `resourceClaims`.
pub(super) struct Claims<'a>(BTreeSet<&'a str>);

impl<'a> Claims<'a> {
    pub fn of(spec: PodSpec<'a>) -> Self {
        Self(spec.resource_claims().iter().map(|claim| claim.name().get()).filter(|name| !name.is_empty()).collect())
    }
}

type NameRule = for<'a> fn(&str, Place<'a>, &mut Report);

fn container_name(name: &str, at: Place<'_>, report: &mut Report) {
    resources::container_name(name, at, report);
}

fn pod_name(name: &str, at: Place<'_>, report: &mut Report) {
    if report.passes(|report| resources::name(name, at, report)) && !is_pod_level(name) {
        report.not_supported(Str::of(&name.into()).reported_at(at), &["cpu", "hugepages-", "memory"]);
    }
}

pub(super) fn of_container(own: ResourceRequirements<'_>, claims: &Claims<'_>, scope: Scope<'_>, report: &mut Report) {
    amounts(own, container_name, scope, report);
    claim_references(own, claims, report);
}

/// A claim is used either whole or by its requests, and each only once.
fn claim_references(own: ResourceRequirements<'_>, claims: &Claims<'_>, report: &mut Report) {
    let (mut whole, mut parts, mut in_part) = (HashSet::new(), HashSet::new(), HashSet::new());
    for claim in own.claims() {
        let (name, request) = (claim.name().reported_at(claim), claim.request());
        if !report.require(name) {
            continue;
        }
        if whole.contains(name.get()) || (request.is_empty() && in_part.contains(name.get())) {
            report.duplicate(name);
        } else if request.is_empty() {
            whole.insert(name.get());
        } else {
            report.spelling(request, names::dns_label);
            in_part.insert(name.get());
            if !parts.insert((name.get(), request.get())) {
                report.duplicate_value(claim, format!("{name}/{request}"));
            }
        }
        if !claims.0.contains(name.get()) {
            report.push(|| {
                let known: Vec<_> = claims.0.iter().copied().collect();
                let known = if known.is_empty() { " which is empty".into() } else { format!(": {}", known.join(", ")) };
                let detail = format!("must be one of the names in pod.spec.resourceClaims{known}");
                keelson_object::FieldError::new(FieldErrorKind::NotFound, claim.place(), detail).showing(&name.into())
            });
        }
    }
}

fn amounts(own: ResourceRequirements<'_>, name_rule: NameRule, scope: Scope<'_>, report: &mut Report) {
    let (limits, requests) = (own.limits(), own.requests());
    list(limits, name_rule, scope, report);
    list(requests, name_rule, scope, report);
    for (name, request) in requests.iter() {
        let shown = request.reported_at(requests);
        match limits.lookup(name) {
            Some(limit) if limit != request.get() && !can_overcommit(name) => {
                report.invalid(shown, format_args!("must be equal to {name} limit of {limit}"));
            }
            Some(limit) if limit < request.get() => {
                report.invalid(shown, format_args!("must be less than or equal to {name} limit of {limit}"));
            }
            None if !can_overcommit(name) => {
                report.required(limits, "Limit must be set for non overcommitable resources")
            }
            _ => {}
        }
    }
    huge_pages_come_with_memory(limits.keys().chain(requests.keys()), own.place(), report);
}

fn huge_pages_come_with_memory<'a>(
    mut names: impl Iterator<Item = &'a str> + Clone,
    at: Place<'_>,
    report: &mut Report,
) {
    if names.clone().any(is_huge_pages) && !names.any(|name| matches!(name, "cpu" | "memory")) {
        report.forbidden(at, "HugePages require cpu or memory");
    }
}

fn list(list: Dict<'_, Amount<'_>>, name_rule: NameRule, scope: Scope<'_>, report: &mut Report) {
    for (name, amount) in list.iter() {
        name_rule(name, amount.place(), report);
        resources::quantity(name, amount, report);
        if !is_whole_pages(name, amount.get()) && !scope.partial_pages {
            report.invalid(amount, format_args!("{} is not positive integer multiple of {name}", amount.get()));
        }
    }
}

fn is_whole_pages(name: &str, amount: Quantity) -> bool {
    let Some(size) = name.strip_prefix("hugepages-") else { return true };
    size.parse::<Quantity>()
        .is_ok_and(|size| size.sign() > 0 && size.milli_value() % 1000 == 0 && amount.value() % size.value() == 0)
}

/// Whether a spec has huge pages that are no whole number of pages, as old ones may.
pub(super) fn has_partial_pages(spec: PodSpec<'_>) -> bool {
    let lists = all_containers(spec).flat_map(|one| [one.resources().limits(), one.resources().requests()]);
    let mut amounts = lists.chain([spec.overhead()]).flat_map(Dict::iter);
    amounts.any(|(name, amount)| is_huge_pages(name) && !is_whole_pages(name, amount.get()))
}

/// A pod's overhead, and the resources that it states for all of its containers together.
pub(super) fn of_pod(scope: Scope<'_>, report: &mut Report) {
    let (spec, overhead) = (scope.spec, scope.spec.overhead());
    list(overhead.reported_at(overhead.place().child("limits")), container_name, scope, report);
    huge_pages_come_with_memory(overhead.keys(), overhead.place(), report);
    let Some(own) = spec.resources().some() else { return };
    if security::is_for(spec, "windows") {
        return report.forbidden(own, "may not be set for a windows pod");
    }
    if !own.claims().is_empty() {
        report.forbidden(own.claims(), "claims may not be set for Resources at pod-level");
    }
    amounts(own, pod_name, scope, report);
    claim_references(own, &Claims::of(spec), report);
    for (side, word) in [(Side::Requests, "requests"), (Side::Limits, "limits")] {
        for (name, total) in totals::of_containers(spec, side) {
            let stated = side.of(own).get(&name).filter(|_| side == Side::Requests || is_huge_pages(&name));
            if let Some(stated) = stated.filter(|stated| stated.get() < total) {
                report.invalid(
                    stated,
                    format_args!("must be greater than or equal to aggregate container {word} of {total}"),
                );
            }
        }
    }
    for (index, container) in spec.containers().iter().enumerate() {
        for (name, limit) in container.resources().limits().iter() {
            if let Some(most) = own.limits().lookup(name).filter(|most| *most < limit.get()) {
                let at = own.place().child("containers").index(index).key(name).child("limits");
                report
                    .invalid(limit.reported_at(at), format_args!("must be less than or equal to pod limits of {most}"));
            }
        }
    }
}
