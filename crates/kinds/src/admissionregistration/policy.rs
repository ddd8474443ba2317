//! ValidatingAdmissionPolicy.

use std::collections::HashSet;

use keelson_api::Profile;
use keelson_api::admissionregistration::v1::{
    ParamKind, ValidatingAdmissionPolicy as Policy, ValidatingAdmissionPolicyMut as PolicyMut, Validation,
};

use super::expressions;
use super::matching::{FAILURE_POLICIES, default_resources, validate_resources};
use crate::Ownership;
use crate::prelude::*;

const MAX_AUDIT_ANNOTATIONS: usize = 20;

pub(super) struct Policies;

impl Strategy for Policies {
    type Kind = Policy<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::integer("Validations", "The number of validations."),
        Column::text("ParamKind", "The kind of its parameters."),
        Column::AGE,
    ];

    fn default(mut policy: PolicyMut<'_>, _: &Profile) {
        policy.spec().failure_policy().default_to("Fail");
        policy.spec().match_constraints().some().into_iter().for_each(default_resources);
    }

    fn validate(policy: Policy<'_>, old: Option<Policy<'_>>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate(policy.metadata(), names::dns_subdomain, report);
        let spec = policy.spec();
        report.one_of(spec.failure_policy().or_zero(), FAILURE_POLICIES);
        report.check(spec.param_kind(), validate_parameter_kind);
        if report.require(spec.match_constraints()) {
            validate_resources(spec.match_constraints().or_zero(), report);
            report.require(spec.match_constraints().or_zero().resource_rules());
        }
        if spec.validations().is_empty() && spec.audit_annotations().is_empty() {
            for at in [spec.validations().place(), spec.audit_annotations().place()] {
                report.required(at, "validations or auditAnnotations must contain at least one item");
            }
        }
        report.check(spec.validations(), validate_outcome);
        validate_audit_keys(policy, report);
        expressions::policy(spec, old.map(Policy::spec), cx.profile, report);
    }

    fn row(policy: Policy<'_>, now: Time) -> Row {
        let parameters =
            policy.spec().param_kind().some().map(|kind| format!("{}/{}", kind.api_version(), kind.kind()));
        let meta = policy.metadata();
        row![meta.name(), policy.spec().validations().len(), parameters.unwrap_or("<unset>".into()), age(meta, now)]
    }
}

fn validate_parameter_kind(parameters: ParamKind<'_>, report: &mut Report) {
    let joined = |at: Str<'_>, text: &str, faults: Vec<String>, prefix: &str, report: &mut Report| {
        if !faults.is_empty() {
            report.invalid_value(at, text, format_args!("{prefix}{}", faults.join(",")));
        }
    };
    let (api_version, kind) = (parameters.api_version(), parameters.kind());
    if report.require(api_version) {
        match keelson_api::split_api_version(&api_version) {
            (_, version) if version.contains('/') => {
                report.invalid(api_version, format_args!("unexpected GroupVersion string: {api_version}"));
            }
            (group, version) => {
                if !group.is_empty() {
                    joined(api_version, group, names::dns_subdomain(group), "", report);
                }
                match version {
                    "" => report.invalid(api_version, "version must be specified"),
                    _ => joined(api_version, version, names::dns_1035_label(version), "", report),
                }
            }
        }
    }
    if report.require(kind) {
        let prefix = "may have mixed case, but should otherwise match: ";
        joined(kind, &kind, names::dns_1035_label(&kind.to_lowercase()), prefix, report);
    }
}

/// What a client is told when a validation fails.
fn validate_outcome(validation: Validation<'_>, report: &mut Report) {
    let message = validation.message();
    if !message.is_empty() && message.trim().is_empty() {
        report.invalid(message, "must be non-empty if specified");
    } else if message.trim().contains(['\n', '\r']) {
        report.invalid(message, "must not contain line breaks");
    }
    report.check(validation.reason(), |reason, report| {
        _ = report.one_of(reason, &["Forbidden", "Invalid", "RequestEntityTooLarge"])
    });
}

/// In the audit log, a key follows the name of its policy.
fn validate_audit_keys(policy: Policy<'_>, report: &mut Report) {
    let (name, annotations) = (policy.metadata().name(), policy.spec().audit_annotations());
    if annotations.len() > MAX_AUDIT_ANNOTATIONS {
        report.invalid(annotations, format_args!("must not have more than {MAX_AUDIT_ANNOTATIONS} auditAnnotations"));
    }
    let mut seen = HashSet::new();
    for key in annotations.iter().map(|annotation| annotation.key()) {
        match name.is_empty() {
            true => report.invalid(key, "requires metadata.name be non-empty"),
            false => report.spelling_at(key, &format!("{name}/{key}"), names::qualified_name),
        }
        report.unique(&mut seen, key.get(), key);
    }
}

pub(super) struct Status;

impl Facet for Status {
    type Kind = Policy<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn prepare(mut policy: PolicyMut<'_>, old: Policy<'_>, _: &Context<'_>) {
        metadata::keep_for_status(policy.metadata(), old.metadata());
    }

    fn validate(policy: Policy<'_>, _: Policy<'_>, _: &Context<'_>, report: &mut Report) {
        for warning in policy.status().type_checking().or_zero().expression_warnings() {
            report.require(warning.warning());
            if warning.field_ref().trim().is_empty() {
                report.required(warning.field_ref(), "");
            }
        }
        rules::conditions(policy.status().conditions(), report);
    }
}
