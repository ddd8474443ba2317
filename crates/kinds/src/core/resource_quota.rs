//! ResourceQuota.

use std::collections::HashSet;

use keelson_api::Profile;
use keelson_api::core::v1::{
    ResourceQuota, ResourceQuotaMut, ResourceQuotaSpec, ScopeSelector, ScopedResourceSelectorRequirement,
};
use keelson_object::view::{Amount, Dict};

use super::pod::resources;
use crate::prelude::*;

/// The scopes that hold for a pod or do not, and so take no values.
const FLAG_SCOPES: &[&str] =
    &["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"];
const OPPOSITE_SCOPES: [[&str; 2]; 2] = [["BestEffort", "NotBestEffort"], ["Terminating", "NotTerminating"]];
const COMPUTE: &[&str] = &["cpu", "memory", "limits.cpu", "limits.memory", "requests.cpu", "requests.memory"];

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Quotas>("resourcequotas").short_name("quota").returns_deleted().facet::<Status>().build()
}

struct Quotas;

impl Strategy for Quotas {
    type Kind = ResourceQuota<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Request", "What is used of each quota on requests and counts."),
        Column::text("Limit", "What is used of each quota on limits."),
        Column::AGE,
    ];

    fn default(mut quota: ResourceQuotaMut<'_>, _: &Profile) {
        rules::round_to_milli(&mut quota.spec(), &["hard"]);
        rules::round_to_milli(&mut quota.status(), &["hard", "used"]);
    }

    fn validate(quota: ResourceQuota<'_>, old: Option<ResourceQuota<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_once(quota.metadata(), old.map(ResourceQuota::metadata), names::dns_subdomain, report);
        let spec = quota.spec();
        validate_amounts(spec.hard(), report);
        validate_scopes(spec, spec.scopes().iter(), None, report);
        if let Some(selector) = spec.scope_selector().some() {
            let expressions = selector.match_expressions();
            let scopes = expressions.iter().map(|expression| expression.scope_name());
            validate_scopes(spec, scopes, Some(selector), report);
            report.check(expressions.iter().map(|expression| expression.reported_at(expressions)), validate_operator);
        }
        let set_of = |spec: ResourceQuotaSpec<'_>| spec.scopes().values().map(str::to_owned).collect::<HashSet<_>>();
        if old.is_some_and(|old| set_of(old.spec()) != set_of(spec)) {
            report.invalid(spec.scopes(), "field is immutable");
        }
    }

    fn row(quota: ResourceQuota<'_>, now: Time) -> Row {
        let status = quota.status();
        let usage = |of_limits: bool| {
            let hard = status.hard().iter().filter(|(name, _)| name.starts_with("limits.") == of_limits);
            let used = hard.map(|(name, hard)| format!("{name}: {}/{}", status.used().at(name).get(), hard.get()));
            used.collect::<Vec<_>>().join(", ")
        };
        row![quota.metadata().name(), usage(false), usage(true), age(quota.metadata(), now)]
    }
}

fn validate_amounts(amounts: Dict<'_, Amount<'_>>, report: &mut Report) {
    for (name, amount) in amounts.iter() {
        resources::name(name, amount, report);
        if !name.contains('/') && !resources::is_standard_for_quota(name) {
            report.invalid_value(amount, name, "must be a standard resource for quota");
        }
        resources::quantity(name, amount, report);
    }
}

/// Whether a scope can apply to a resource without a domain.
fn can_limit(scope: &str, resource: &str) -> bool {
    match scope {
        "BestEffort" => resource == "pods",
        "VolumeAttributesClass" => matches!(resource, "persistentvolumeclaims" | "requests.storage"),
        _ if scope == "PriorityClass" || FLAG_SCOPES.contains(&scope) => {
            resource == "pods" || COMPUTE.contains(&resource)
        }
        _ => true,
    }
}

/// Errors show the whole of `scopes` or of `scopeSelector`, and only the first few scopes are held against each resource.
fn validate_scopes<'a>(
    spec: ResourceQuotaSpec<'a>,
    scopes: impl Iterator<Item = Str<'a>> + Clone,
    selector: Option<ScopeSelector<'a>>,
    report: &mut Report,
) {
    const MAX_SCOPES: usize = 128;
    let at = selector.map_or(spec.scopes().place(), |selector| selector.match_expressions().place());
    let shown = selector.map_or(spec.scopes().as_value(), View::as_value);
    let mut known = 0;
    for scope in scopes.clone() {
        if !FLAG_SCOPES.contains(&scope.get()) && !matches!(scope.get(), "PriorityClass" | "VolumeAttributesClass") {
            match selector.is_some() {
                true => report.invalid(scope.reported_at(at.child("scopeName")), "unsupported scope"),
                false => report.invalid_value(at, shown, "unsupported scope"),
            }
        } else if known < MAX_SCOPES {
            known += 1;
            let standard = spec.hard().keys().filter(|name| resources::is_standard_for_quota(name));
            for _ in standard.filter(|name| !can_limit(&scope, name)) {
                report.invalid_value(at, shown, "unsupported scope applied to resource");
            }
        }
    }
    for _ in OPPOSITE_SCOPES.iter().filter(|pair| pair.iter().all(|name| scopes.clone().any(|scope| scope == *name))) {
        report.invalid_value(at, spec.scopes().as_value(), "conflicting scopes");
    }
}

fn validate_operator(expression: ScopedResourceSelectorRequirement<'_>, report: &mut Report) {
    let (operator, values) = (expression.operator(), expression.values());
    if FLAG_SCOPES.contains(&expression.scope_name().get()) && operator != "Exists" {
        let detail = "must be 'Exists' when scope is any of ResourceQuotaScopeTerminating, ResourceQuotaScopeNotTerminating, \
            ResourceQuotaScopeBestEffort, ResourceQuotaScopeNotBestEffort or ResourceQuotaScopeCrossNamespacePodAffinity";
        report.invalid(operator, detail);
    }
    match (operator.get(), values.is_empty()) {
        ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
        ("In" | "NotIn", true) => {
            report.required(values, "must be at least one value when `operator` is 'In' or 'NotIn' for scope selector");
        }
        ("Exists" | "DoesNotExist", false) => {
            report.invalid(values, "must be no value when `operator` is 'Exist' or 'DoesNotExist' for scope selector");
        }
        _ => report.invalid(operator, "not a valid selector operator"),
    }
}

struct Status;

impl Facet for Status {
    type Kind = ResourceQuota<'static>;

    fn validate(quota: ResourceQuota<'_>, old: ResourceQuota<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(quota.metadata(), old.metadata(), report);
        report.check([quota.status().hard(), quota.status().used()], validate_amounts);
    }
}
