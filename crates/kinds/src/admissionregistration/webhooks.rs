//! MutatingWebhookConfiguration and ValidatingWebhookConfiguration. Only the first has `reinvocationPolicy`.

use std::collections::HashSet;

use keelson_api::Profile;
use keelson_api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, MutatingWebhookConfigurationMut, ValidatingWebhookConfiguration,
    ValidatingWebhookConfigurationMut,
};
use keelson_object::view::Seq;

use super::expressions::{self, Compiler};
use super::matching::{FAILURE_POLICIES, MATCH_POLICIES, validate_rule};
use super::{client_config, environment};
use crate::prelude::*;

const COLUMNS: &[Column] = &[Column::NAME, Column::integer("Webhooks", "The number of webhooks."), Column::AGE];
const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];
const SIDE_EFFECTS: &[&str] = &["None", "NoneOnDryRun"];

pub(super) struct Mutating;

impl Strategy for Mutating {
    type Kind = MutatingWebhookConfiguration<'static>;

    const COLUMNS: &[Column] = COLUMNS;

    fn default(mut configuration: MutatingWebhookConfigurationMut<'_>, profile: &Profile) {
        <Validating as Strategy>::default(Editor::edit(configuration.value_mut()), profile);
        configuration.webhooks().into_iter().for_each(|mut webhook| webhook.reinvocation_policy().default_to("Never"));
    }

    fn validate(
        configuration: MutatingWebhookConfiguration<'_>,
        old: Option<MutatingWebhookConfiguration<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate(configuration.metadata(), names::dns_subdomain, report);
        let before = || old.into_iter().flat_map(MutatingWebhookConfiguration::webhooks);
        // What an older version of the API accepted may stay.
        let mut seen = HashSet::new();
        let had_twins = !before().all(|webhook| seen.insert(webhook.name().get()));
        let had_side_effects = before().any(|webhook| !SIDE_EFFECTS.contains(&webhook.side_effects().or_zero().get()));
        let stored = before().flat_map(MutatingWebhook::match_conditions).map(|one| one.expression());
        let compiler = Compiler::new(cx.profile, stored, |minor| environment::for_conditions(minor, false));
        let mut seen = HashSet::new();
        for webhook in configuration.webhooks() {
            validate_webhook(webhook, had_side_effects, report);
            expressions::match_conditions(webhook.match_conditions(), &compiler, report);
            if !had_twins && !webhook.name().is_empty() {
                report.unique(&mut seen, webhook.name().get(), webhook.name());
            }
        }
    }

    fn row(configuration: MutatingWebhookConfiguration<'_>, now: Time) -> Row {
        row![configuration.metadata().name(), configuration.webhooks().len(), age(configuration.metadata(), now)]
    }
}

pub(super) struct Validating;

impl Strategy for Validating {
    type Kind = ValidatingWebhookConfiguration<'static>;

    const COLUMNS: &[Column] = COLUMNS;

    fn default(mut configuration: ValidatingWebhookConfigurationMut<'_>, _: &Profile) {
        for mut webhook in configuration.webhooks() {
            webhook.failure_policy().default_to("Fail");
            webhook.match_policy().default_to("Equivalent");
            webhook.namespace_selector().ensure();
            webhook.object_selector().ensure();
            webhook.timeout_seconds().default_to(10);
            webhook.rules().into_iter().for_each(|mut rule| rule.scope().default_to("*"));
            if let Some(mut service) = webhook.client_config().service().some() {
                service.port().default_to(443);
            }
        }
    }

    fn validate(
        configuration: ValidatingWebhookConfiguration<'_>,
        old: Option<ValidatingWebhookConfiguration<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        Mutating::validate(configuration.cast(), old.map(View::cast), cx, report);
    }

    fn row(configuration: ValidatingWebhookConfiguration<'_>, now: Time) -> Row {
        Mutating::row(configuration.cast(), now)
    }
}

fn validate_webhook(webhook: MutatingWebhook<'_>, may_have_side_effects: bool, report: &mut Report) {
    rules::domain_name(webhook.name(), 3, report);
    report.check(webhook.rules(), validate_rule);
    report.one_of(webhook.failure_policy().or_zero(), FAILURE_POLICIES);
    report.one_of(webhook.match_policy().or_zero(), MATCH_POLICIES);
    let effects = if may_have_side_effects { &["None", "NoneOnDryRun", "Some", "Unknown"] } else { SIDE_EFFECTS };
    if rules::require_because(
        webhook.side_effects(),
        format_args!("must specify one of {}", effects.join(", ")),
        report,
    ) {
        report.one_of(webhook.side_effects().or_zero(), effects);
    }
    rules::within(
        webhook.timeout_seconds().or_zero(),
        1..=30,
        "the timeout value must be between 1 and 30 seconds",
        report,
    );
    report
        .check([webhook.namespace_selector(), webhook.object_selector()].into_iter().flatten(), rules::label_selector);
    report.check(webhook.reinvocation_policy(), |policy, report| _ = report.one_of(policy, &["IfNeeded", "Never"]));
    client_config::validate(webhook.client_config(), report);
    validate_review_versions(webhook.admission_review_versions(), report);
}

fn validate_review_versions(versions: Seq<'_, Str<'_>>, report: &mut Report) {
    let known = REVIEW_VERSIONS.join(", ");
    if !rules::require_because(versions, format_args!("must specify one of {known}"), report) {
        return;
    }
    let mut seen = HashSet::new();
    for version in versions {
        match seen.insert(version.get()) {
            true => report.spelling(version, names::dns_1035_label),
            false => report.invalid(version, "duplicate version"),
        }
    }
    if !REVIEW_VERSIONS.iter().any(|version| seen.contains(version)) {
        report.invalid(versions, format_args!("must include at least one of {known}"));
    }
}
