//! When a Job counts as failed or as succeeded, and when its pods are replaced.

use std::collections::HashSet;

use keelson_api::batch::v1::{
    JobSpec, PodFailurePolicyOnExitCodesRequirement, PodFailurePolicyRule, SuccessPolicyRule,
};
use keelson_object::{FieldError, FieldErrorKind};

use super::indexes;
use super::job_spec::{NEEDS_INDEXES, is_indexed};
use crate::prelude::*;

const MAX_RULES: usize = 20;
const MAX_EXIT_CODES: usize = 255;
const MAX_INDEXES_BYTES: usize = 64 << 10;

pub(super) fn validate(spec: JobSpec<'_>, report: &mut Report) {
    if let Some(policy) = spec.pod_failure_policy().some() {
        let pod = spec.template().spec();
        let containers = pod.containers().iter().chain(pod.init_containers()).map(|one| one.name().get()).collect();
        rules::max_items(policy.rules(), MAX_RULES, report);
        policy.rules().iter().for_each(|rule| failure_rule(rule, spec, &containers, report));
    }
    match spec.success_policy().some() {
        Some(policy) if !is_indexed(spec) => report.invalid(policy, NEEDS_INDEXES),
        Some(policy) => {
            rules::require_because(
                policy.rules(),
                "at least one rules must be specified when the successPolicy is specified",
                report,
            );
            rules::max_items(policy.rules(), MAX_RULES, report);
            policy.rules().iter().for_each(|rule| success_rule(rule, spec.completions().or_zero().get(), report));
        }
        None => {}
    }
    if let Some(policy) = spec.pod_replacement_policy().some() {
        report.one_of(
            policy,
            if spec.pod_failure_policy().is_set() { &["Failed"] } else { &["Failed", "TerminatingOrFailed"] },
        );
    }
}

/// A choice whose absence is reported with the options.
fn choice(choice: Str<'_>, supported: &[&str], report: &mut Report) {
    if choice.is_empty() {
        report.required(choice, format_args!("valid values: [\"{}\"]", supported.join("\" \"")));
    } else {
        report.one_of(choice, supported);
    }
}

/// An error about a whole struct or list that does not show it.
pub(super) fn contradiction<'a>(at: impl Located<'a>, detail: &str, report: &mut Report) {
    report.push(|| FieldError::new(FieldErrorKind::Invalid, at.place(), detail));
}

fn failure_rule(rule: PodFailurePolicyRule<'_>, spec: JobSpec<'_>, containers: &HashSet<&str>, report: &mut Report) {
    choice(rule.action(), &["Count", "FailIndex", "FailJob", "Ignore"], report);
    if rule.action() == "FailIndex" && !spec.backoff_limit_per_index().is_set() {
        report.invalid(rule.action(), "requires the backoffLimitPerIndex to be set");
    }
    report.check(rule.on_exit_codes(), |codes, report| exit_codes(codes, containers, report));
    rules::max_items(rule.on_pod_conditions(), MAX_RULES, report);
    for pattern in rule.on_pod_conditions() {
        report.spelling(pattern.type_(), names::qualified_name);
        choice(pattern.status(), &["False", "True", "Unknown"], report);
    }
    match (rule.on_exit_codes().is_set(), !rule.on_pod_conditions().is_empty()) {
        (true, true) => contradiction(rule, "specifying both OnExitCodes and OnPodConditions is not supported", report),
        (false, false) => contradiction(rule, "specifying one of OnExitCodes and OnPodConditions is required", report),
        _ => {}
    }
}

fn exit_codes(codes: PodFailurePolicyOnExitCodesRequirement<'_>, containers: &HashSet<&str>, report: &mut Report) {
    choice(codes.operator(), &["In", "NotIn"], report);
    if let Some(name) = codes.container_name().some().filter(|name| !containers.contains(name.get())) {
        report.invalid(name, "must be one of the container or initContainer names in the pod template");
    }
    let (values, mut seen) = (codes.values(), HashSet::new());
    if values.is_empty() {
        report.invalid(values, "at least one value is required");
    }
    rules::max_items(values, MAX_EXIT_CODES, report);
    for code in values {
        if code == 0 && codes.operator() == "In" {
            report.invalid(code, "must not be 0 for the In operator");
        }
        report.unique(&mut seen, code.get(), code);
    }
    if !values.values().is_sorted() {
        report.invalid(values, "must be ordered");
    }
}

fn success_rule(rule: SuccessPolicyRule<'_>, completions: i64, report: &mut Report) {
    if !rule.succeeded_count().is_set() && !rule.succeeded_indexes().is_set() {
        report.required(rule, "at least one of succeededCount or succeededIndexes must be specified");
    }
    let listed = rule.succeeded_indexes().some().map(|text| {
        rules::max_bytes(text, MAX_INDEXES_BYTES, report);
        let ranges = indexes::validate(text, "succeededIndexes", completions, report);
        ranges.iter().map(|range| range.end() - range.start() + 1).sum()
    });
    let Some(count) = rule.succeeded_count().some() else { return };
    rules::non_negative(count, report);
    let limits =
        [(Some(completions), "specified completions"), (listed, "indexes in the specified succeededIndexes field")];
    for (limit, what) in limits {
        if let Some(limit) = limit.filter(|limit| count > *limit) {
            report.invalid(count, format_args!("must be less than or equal to {limit} (the number of {what})"));
        }
    }
}
