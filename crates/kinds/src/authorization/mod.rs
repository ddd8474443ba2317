//! The `authorization.k8s.io` group. Its kinds are questions, which the server answers and does not store.

use keelson_api::Gate;
use keelson_api::authorization::v1::{
    FieldSelectorAttributes, LocalSubjectAccessReview, LocalSubjectAccessReviewMut, ResourceAttributes,
    SelfSubjectAccessReview, SelfSubjectAccessReviewMut, SelfSubjectRulesReview, SubjectAccessReview,
    SubjectAccessReviewMut,
};

use crate::Verb;
use crate::gated::{self, Gated};
use crate::prelude::*;
use crate::rules::Leniency;

const GATED: Gated = &[(Gate::AuthorizeWithSelectors, &["spec.resourceAttributes.fieldSelector|labelSelector"])];

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        Resource::namespaced::<LocalReviews>("localsubjectaccessreviews").computed(&[Verb::Create]).build(),
        Resource::cluster_wide::<SelfReviews>("selfsubjectaccessreviews").computed(&[Verb::Create]).build(),
        Resource::cluster_wide::<RulesReviews>("selfsubjectrulesreviews").computed(&[Verb::Create]).build(),
        Resource::cluster_wide::<Reviews>("subjectaccessreviews").computed(&[Verb::Create]).build(),
    ]
}

struct Reviews;

impl Strategy for Reviews {
    type Kind = SubjectAccessReview<'static>;
    const IS_NAMELESS: bool = true;

    fn prepare(mut review: SubjectAccessReviewMut<'_>, old: Option<SubjectAccessReview<'_>>, cx: &Context<'_>) {
        gated::drop_hidden(&mut review, old, GATED, cx);
    }

    fn validate(
        review: SubjectAccessReview<'_>,
        _: Option<SubjectAccessReview<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        validate_question(review, false, report);
        validate_subject(review, report);
    }
}

struct SelfReviews;

impl Strategy for SelfReviews {
    type Kind = SelfSubjectAccessReview<'static>;
    const IS_NAMELESS: bool = true;

    fn prepare(mut review: SelfSubjectAccessReviewMut<'_>, old: Option<SelfSubjectAccessReview<'_>>, cx: &Context<'_>) {
        gated::drop_hidden(&mut review, old, GATED, cx);
    }

    fn validate(
        review: SelfSubjectAccessReview<'_>,
        _: Option<SelfSubjectAccessReview<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        validate_question(review.cast(), false, report);
    }
}

struct LocalReviews;

impl Strategy for LocalReviews {
    type Kind = LocalSubjectAccessReview<'static>;
    const IS_NAMELESS: bool = true;

    fn prepare(
        mut review: LocalSubjectAccessReviewMut<'_>,
        old: Option<LocalSubjectAccessReview<'_>>,
        cx: &Context<'_>,
    ) {
        gated::drop_hidden(&mut review, old, GATED, cx);
    }

    fn validate(
        review: LocalSubjectAccessReview<'_>,
        _: Option<LocalSubjectAccessReview<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        validate_question(review.cast(), true, report);
        validate_subject(review.cast(), report);
        let spec = review.spec();
        if let Some(resource) = spec.resource_attributes().some()
            && resource.namespace() != review.metadata().namespace()
        {
            report.invalid(resource.namespace(), "must match metadata.namespace");
        }
        if spec.non_resource_attributes().is_set() {
            report.invalid(spec.non_resource_attributes(), "disallowed on this kind of request");
        }
    }
}

struct RulesReviews;

impl Strategy for RulesReviews {
    type Kind = SelfSubjectRulesReview<'static>;

    /// A missing namespace is a bad request and not an invalid object, so the action refuses it.
    fn validate(_: SelfSubjectRulesReview<'_>, _: Option<SelfSubjectRulesReview<'_>>, _: &Context<'_>, _: &mut Report) {
    }
}

fn validate_subject(review: SubjectAccessReview<'_>, report: &mut Report) {
    if review.spec().user().is_empty() && review.spec().groups().is_empty() {
        report.invalid(review.spec().user(), "at least one of user or group must be specified");
    }
}

fn validate_question(review: SubjectAccessReview<'_>, namespaced: bool, report: &mut Report) {
    let (resource, other) = (review.spec().resource_attributes(), review.spec().non_resource_attributes());
    match (resource.is_set(), other.is_set()) {
        (true, true) => report.invalid(other, "cannot be specified in combination with resourceAttributes"),
        (false, false) => {
            report.invalid(resource, "exactly one of nonResourceAttributes or resourceAttributes must be specified")
        }
        _ => {}
    }
    report.check(resource, validate_selectors);
    let mut stated = review.metadata().as_node().members().filter(|(_, value)| !value.is_zero()).map(|(name, _)| name);
    if stated.any(|name| name != "managedFields" && !(namespaced && name == "namespace")) {
        report.invalid(
            review.metadata(),
            if namespaced { "must be empty except for namespace" } else { "must be empty" },
        );
    }
}

/// An unknown operator is accepted, since a newer client may know more of them.
fn validate_selectors(resource: ResourceAttributes<'_>, report: &mut Report) {
    let lenient = Leniency { any_operator: true, any_value: false };
    if let Some(selector) = resource.field_selector().some() {
        validate_one_form(selector, report);
        for requirement in selector.requirements() {
            if requirement.key().is_empty() {
                report.required(requirement.key(), "must be specified");
            }
            rules::selector_operator(requirement.cast(), lenient, report);
        }
    }
    if let Some(selector) = resource.label_selector().some() {
        validate_one_form(selector.cast(), report);
        selector
            .requirements()
            .iter()
            .for_each(|requirement| rules::selector_requirement(requirement, lenient, report));
    }
}

fn validate_one_form(selector: FieldSelectorAttributes<'_>, report: &mut Report) {
    let requirements = selector.requirements();
    match (selector.raw_selector().is_empty(), requirements.is_empty()) {
        (false, false) => report.invalid(selector.raw_selector(), "may not specified at the same time as requirements"),
        (true, true) => {
            let detail = format!("when {} is specified, requirements or rawSelector is required", selector.place());
            report.required(requirements, detail);
        }
        _ => {}
    }
}
