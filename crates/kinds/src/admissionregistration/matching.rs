//! Which requests a webhook or a policy applies to.

use std::collections::HashSet;

use keelson_api::admissionregistration::v1::{MatchResources, MatchResourcesMut, RuleWithOperations};
use keelson_object::view::Seq;

use crate::prelude::*;

pub(super) const MATCH_POLICIES: &[&str] = &["Equivalent", "Exact"];
pub(super) const FAILURE_POLICIES: &[&str] = &["Fail", "Ignore"];

pub(super) fn default_resources(mut resources: MatchResourcesMut<'_>) {
    resources.match_policy().default_to("Equivalent");
    resources.namespace_selector().ensure();
    resources.object_selector().ensure();
    resources.resource_rules().into_iter().for_each(|mut rule| rule.scope().default_to("*"));
    resources.exclude_resource_rules().into_iter().for_each(|mut rule| rule.scope().default_to("*"));
}

pub(super) fn validate_resources(resources: MatchResources<'_>, report: &mut Report) {
    report.one_of(resources.match_policy().or_zero(), MATCH_POLICIES);
    rules::label_selector(resources.namespace_selector().or_zero(), report);
    rules::label_selector(resources.object_selector().or_zero(), report);
    for rule in resources.resource_rules().iter().chain(resources.exclude_resource_rules()) {
        let mut seen = HashSet::new();
        for name in rule.resource_names() {
            report.spelling(name, names::path_segment);
            report.unique(&mut seen, name.get(), name);
        }
        validate_rule(rule.cast(), report);
    }
}

pub(super) fn validate_rule(rule: RuleWithOperations<'_>, report: &mut Report) {
    for (list, items) in
        [(rule.operations(), "operations"), (rule.api_groups(), "API groups"), (rule.api_versions(), "API versions")]
    {
        if report.require(list) && list.len() > 1 && list.contains("*") {
            report.invalid(list, format_args!("if '*' is present, must not specify other {items}"));
        }
    }
    rule.operations()
        .iter()
        .for_each(|operation| _ = report.one_of(operation, &["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]));
    rule.api_versions().iter().for_each(|version| _ = report.require(version));
    validate_resource_names(rule.resources(), report);
    report.one_of(rule.scope().or_zero(), &["*", "Cluster", "Namespaced"]);
}

/// No resource may follow a wildcard that covers it.
fn validate_resource_names(resources: Seq<'_, Str<'_>>, report: &mut Report) {
    report.require(resources);
    let (mut whole_resources, mut whole_subresources) = (HashSet::new(), HashSet::new());
    for name in resources {
        report.require(name);
        let Some((resource, subresource)) = name.get().split_once('/') else { continue };
        if whole_resources.contains(resource) {
            report.invalid(name, format_args!("if '{resource}/*' is present, must not specify {name}"));
        }
        if whole_subresources.contains(subresource) {
            report.invalid(name, format_args!("if '*/{subresource}' is present, must not specify {name}"));
        }
        whole_resources.extend((subresource == "*").then_some(resource));
        whole_subresources.extend((resource == "*").then_some(subresource));
    }
    if resources.len() > 1 && resources.contains("*/*") {
        report.invalid(resources, "if '*/*' is present, must not specify other resources");
    }
    // The reference looks only at the last plain resource.
    let last_plain = resources.values().filter(|name| !name.is_empty() && !name.contains('/')).last();
    if resources.contains("*") && last_plain != Some("*") {
        report.invalid(resources, "if '*' is present, must not specify other resources without subresources");
    }
}
