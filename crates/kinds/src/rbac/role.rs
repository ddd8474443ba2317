//! Role and ClusterRole.

use keelson_api::rbac::v1::{AggregationRule, ClusterRole, PolicyRule, Role};

use super::validate_with_metadata;
use crate::prelude::*;

pub(super) struct Roles;

impl Strategy for Roles {
    type Kind = Role<'static>;

    fn validate(role: Role<'_>, old: Option<Role<'_>>, _: &Context<'_>, report: &mut Report) {
        validate_with_metadata(role.metadata(), old.map(Role::metadata), report, |report| {
            for rule in role.rules() {
                if !rule.non_resource_urls().is_empty() {
                    report.invalid(rule.non_resource_urls(), "namespaced rules cannot apply to non-resource URLs");
                }
                validate_rule(rule, report);
            }
        });
    }
}

pub(super) struct ClusterRoles;

impl Strategy for ClusterRoles {
    type Kind = ClusterRole<'static>;

    fn validate(role: ClusterRole<'_>, old: Option<ClusterRole<'_>>, _: &Context<'_>, report: &mut Report) {
        validate_with_metadata(role.metadata(), old.map(ClusterRole::metadata), report, |report| {
            report.check(role.rules(), validate_rule);
            report.check(role.aggregation_rule(), validate_aggregation);
        });
    }
}

/// A rule is about resources or about other URLs.
fn validate_rule(rule: PolicyRule<'_>, report: &mut Report) {
    rules::require_because(rule.verbs(), "verbs must contain at least one value", report);
    if rule.non_resource_urls().is_empty() {
        rules::require_because(rule.api_groups(), "resource rules must supply at least one api group", report);
        rules::require_because(rule.resources(), "resource rules must supply at least one resource", report);
    } else if [rule.api_groups(), rule.resources(), rule.resource_names()].iter().any(|list| !list.is_empty()) {
        report.invalid(rule.non_resource_urls(), "rules cannot apply to both regular resources and non-resource URLs");
    }
}

fn validate_aggregation(rule: AggregationRule<'_>, report: &mut Report) {
    let selectors = rule.cluster_role_selectors();
    rules::require_because(
        selectors,
        "at least one clusterRoleSelector required if aggregationRule is non-nil",
        report,
    );
    for selector in selectors {
        rules::label_selector(selector, report);
        if rules::to_selector(selector).is_err() {
            report.invalid_value(selector, Value::Null, "invalid label selector.");
        }
    }
}
