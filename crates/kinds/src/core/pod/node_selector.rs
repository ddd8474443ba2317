//! Selecting nodes by their labels and fields, and tolerating their taints.

use keelson_api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, Toleration};

use crate::prelude::*;

/// The effects that a taint can have.
pub const TAINT_EFFECTS: &[&str] = &["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// A NodeSelector. With `any_value`, the values of its expressions need not be label values.
pub fn selector(selector: NodeSelector<'_>, any_value: bool, report: &mut Report) {
    let terms = selector.node_selector_terms();
    if terms.is_empty() {
        report.required(terms, "must have at least one node selector term");
    }
    terms.iter().for_each(|one| term(one, any_value, report));
}

/// A NodeSelectorTerm. With `any_value`, the values of its expressions need not be label values.
pub fn term(term: NodeSelectorTerm<'_>, any_value: bool, report: &mut Report) {
    term.match_expressions().iter().for_each(|one| label_requirement(one, any_value, report));
    report.check(term.match_fields(), field_requirement);
}

fn label_requirement(requirement: NodeSelectorRequirement<'_>, any_value: bool, report: &mut Report) {
    let values = requirement.values();
    match (requirement.operator().get(), values.len()) {
        ("In" | "NotIn", 1..) | ("Exists" | "DoesNotExist", 0) | ("Gt" | "Lt", 1) => {}
        ("In" | "NotIn", _) => report.required(values, "must be specified when `operator` is 'In' or 'NotIn'"),
        ("Exists" | "DoesNotExist", _) => {
            report.forbidden(values, "may not be specified when `operator` is 'Exists' or 'DoesNotExist'");
        }
        ("Gt" | "Lt", _) => report.required(values, "must be specified single value when `operator` is 'Lt' or 'Gt'"),
        _ => report.invalid(requirement.operator(), "not a valid selector operator"),
    }
    report.spelling(requirement.key(), names::qualified_name);
    if !any_value {
        values.iter().for_each(|value| report.spelling(value, names::label_value));
    }
}

fn field_requirement(requirement: NodeSelectorRequirement<'_>, report: &mut Report) {
    let values = requirement.values();
    if !matches!(requirement.operator().get(), "In" | "NotIn") {
        report.invalid(requirement.operator(), "not a valid selector operator");
    } else if values.len() != 1 {
        report.required(values, "must be only one value when `operator` is 'In' or 'NotIn' for node field selector");
    }
    if requirement.key() == "metadata.name" {
        values.iter().for_each(|value| report.spelling(value, names::dns_subdomain));
    } else {
        report.invalid(requirement.key(), "not a valid field selector key");
    }
}

/// A Toleration. Faults of its value are reported at its operator.
pub fn toleration(toleration: Toleration<'_>, report: &mut Report) {
    let (operator, effect, value) = (toleration.operator(), toleration.effect(), toleration.value());
    if !toleration.key().is_empty() {
        report.spelling(toleration.key(), names::qualified_name);
    } else if operator != "Exists" {
        report.invalid(
            operator,
            "operator must be Exists when `key` is empty, which means \"match all values and all keys\"",
        );
    }
    if toleration.toleration_seconds().is_set() && effect != "NoExecute" {
        report.invalid(effect, "effect must be 'NoExecute' when `tolerationSeconds` is set");
    }
    match operator.get() {
        "" | "Equal" => {
            let faults = names::label_value(&value);
            if !faults.is_empty() {
                report.invalid(value.reported_at(operator), faults.join(";"));
            }
        }
        "Exists" if value.is_empty() => {}
        "Exists" => report.invalid(value.reported_at(operator), "value must be empty when `operator` is 'Exists'"),
        _ => report.not_supported(operator, &["Equal", "Exists"]),
    }
    if !effect.is_empty() {
        report.one_of(effect, TAINT_EFFECTS);
    }
}
