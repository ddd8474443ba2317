//! The spec of a definition. Errors have the paths of the reference's internal form, in which a part that all versions
//! have alike stands once, directly under `spec`.

use std::collections::HashSet;

use keelson_api::apiextensions::v1::{
    CustomResourceConversion, CustomResourceDefinition, CustomResourceDefinitionSpec, CustomResourceDefinitionVersion,
};
use keelson_kinds::admissionregistration::client_config;
use keelson_object::view::{Blob, Located, Place, Report, Seq, Str, View};
use keelson_object::{FieldError, FieldErrorKind, Value, names as spelling};

use super::status::is_established;
use super::{names, schema, version};

type Versions<'a> = Seq<'a, CustomResourceDefinitionVersion<'a>>;

const REVIEW_VERSIONS: [&str; 2] = ["v1", "v1beta1"];

pub fn validate(
    spec: CustomResourceDefinitionSpec<'_>,
    old: Option<CustomResourceDefinition<'_>>,
    minor: u8,
    report: &mut Report,
) {
    let group = spec.group();
    if report.require(group)
        && report.passes(|report| report.spelling(group, |group| names::joined("", spelling::dns_subdomain(group))))
        && !group.contains('.')
    {
        report.invalid(group, "should be a domain with at least one dot");
    }
    keelson_kinds::rules::required_choice(spec.scope(), &["Cluster", "Namespaced"], report);
    schema::validate_all(spec, old.map(|old| old.spec()), minor, report);
    validate_versions(spec, report);
    for name in [spec.names().plural(), spec.names().singular(), spec.names().kind(), spec.names().list_kind()] {
        report.require(name);
    }
    names::validate(spec.names(), report);
    for (_, subresources) in parts(spec, "subresources", |version| version.subresources()) {
        report.check(subresources.or_zero().scale(), version::validate_scale);
    }
    for (_, columns) in parts(spec, "additionalPrinterColumns", |version| version.additional_printer_columns()) {
        report.check(columns, version::validate_column);
    }
    validate_selectable(spec, report);
    let conversion = spec.conversion().or_zero();
    if conversion.strategy() != "None" && spec.preserve_unknown_fields().get() {
        report.invalid(conversion.strategy(), "must be None if spec.preserveUnknownFields is true");
    }
    validate_conversion(conversion, old, report);
    if let Some(old) = old {
        // These decide where objects are stored, and as what.
        if is_established(old) {
            report.immutable(spec.scope(), old.spec().scope());
            report.immutable(spec.names().kind(), old.spec().names().kind());
        }
        report.immutable(group, old.spec().group());
        report.immutable(spec.names().plural(), old.spec().names().plural());
    }
}

fn are_alike<'a, V: View<'a>>(versions: Versions<'a>, part: impl Fn(CustomResourceDefinitionVersion<'a>) -> V) -> bool {
    versions.iter().zip(versions.iter().skip(1)).all(|(one, next)| part(one).same(part(next)))
}

/// A part of each version or, if they are all alike, that of the first as if it stood at `spec.{common_name}`.
pub(super) fn parts<'a, V: View<'a>>(
    spec: CustomResourceDefinitionSpec<'a>,
    common_name: &'a str,
    part: fn(CustomResourceDefinitionVersion<'a>) -> V,
) -> Vec<(CustomResourceDefinitionVersion<'a>, V)> {
    match spec.versions().get(0).filter(|_| are_alike(spec.versions(), part)) {
        Some(first) => vec![(first, part(first).reported_at(spec.place().child(common_name)))],
        None => spec.versions().iter().map(|version| (version, part(version))).collect(),
    }
}

/// The reference looks for the schema only beside the fields: under `spec` if they are common, or else in the version.
fn validate_selectable(spec: CustomResourceDefinitionSpec<'_>, report: &mut Report) {
    let fields_are_common = are_alike(spec.versions(), |version| version.selectable_fields());
    let schema_is_common = are_alike(spec.versions(), |version| version.schema());
    for (owner, fields) in parts(spec, "selectableFields", |version| version.selectable_fields()) {
        if fields.is_empty() {
            continue;
        }
        match owner.schema().or_zero().open_api_v3_schema().some() {
            Some(schema) if fields_are_common == schema_is_common => {
                version::validate_selectable(fields, schema, report)
            }
            _ if fields_are_common => {
                report.invalid_value(fields, "", "may only be set when validations.schema is included")
            }
            _ => report.invalid_value(
                fields,
                "",
                "may only be set when `version.schema.openAPIV3Schema` is not included",
            ),
        }
    }
}

fn validate_versions(spec: CustomResourceDefinitionSpec<'_>, report: &mut Report) {
    let versions = spec.versions();
    for version in versions {
        names::label(version.name(), report);
        report.check(version.deprecation_warning(), |text, report| {
            version::validate_warning(text, version.deprecated().get(), report);
        });
    }
    let mut refuse = |detail| {
        let error = FieldError::new(FieldErrorKind::Invalid, versions.place(), detail);
        report.push(|| FieldError { shown: Some(shown(versions)), ..error });
    };
    if versions.iter().map(|version| version.name().get()).collect::<HashSet<_>>().len() < versions.len() {
        refuse("must contain unique version names");
    }
    if versions.iter().filter(|version| version.storage().get()).count() != 1 {
        refuse("must have exactly one version marked as storage version");
    }
    if let Some(first) = versions.get(0).filter(|first| !first.name().is_empty()) {
        names::label(first.name().reported_at(spec.place().child("version")), report);
    }
}

/// The versions as the reference's messages show them, but for the parts in which they differ.
fn shown(versions: Versions<'_>) -> String {
    let one = |version: CustomResourceDefinitionVersion<'_>| {
        format!(
            "{{\"Name\":{},\"Served\":{},\"Storage\":{},\"Deprecated\":{},\"DeprecationWarning\":{},\"Schema\":null,\
             \"Subresources\":null,\"AdditionalPrinterColumns\":null,\"SelectableFields\":null}}",
            Value::from(version.name()),
            version.served().get(),
            version.storage().get(),
            version.deprecated().get(),
            version.deprecation_warning().as_value(),
        )
    };
    format!("[{}]", versions.iter().map(one).collect::<Vec<_>>().join(","))
}

fn validate_conversion(
    conversion: CustomResourceConversion<'_>,
    old: Option<CustomResourceDefinition<'_>>,
    report: &mut Report,
) {
    keelson_kinds::rules::required_choice(conversion.strategy(), &["None", "Webhook"], report);
    let (webhook, at) = (conversion.webhook().or_zero(), conversion.place());
    let config = webhook.client_config().reported_at(at.child("webhookClientConfig"));
    let reviews = webhook.conversion_review_versions().reported_at(at.child("conversionReviewVersions"));
    if conversion.strategy() != "Webhook" {
        let stated: [(bool, Place<'_>); 2] =
            [(config.is_set(), config.place()), (!reviews.is_empty(), reviews.place())];
        for (_, at) in stated.into_iter().filter(|(is_stated, _)| *is_stated) {
            report.forbidden(at, "should not be set when strategy is not set to Webhook");
        }
        return;
    }
    let old_webhook = old.map(|old| old.spec().conversion().or_zero().webhook().or_zero());
    match config.some() {
        None => report.required(config, "required when strategy is set to Webhook"),
        Some(config) => {
            client_config::validate(config.cast(), report);
            // A bundle is often injected later, so only a working one is protected from being spoiled.
            let was_usable = old_webhook.is_some_and(|old| is_usable(old.client_config().or_zero().ca_bundle()));
            if old.is_some_and(is_established) && was_usable && !is_usable(config.ca_bundle()) {
                report.invalid(
                    config.ca_bundle(),
                    "unable to load root certificates: unable to parse bytes as PEM block",
                );
            }
        }
    }
    if report.require(reviews) {
        let knows_one = |versions: Seq<'_, Str<'_>>| REVIEW_VERSIONS.iter().any(|known| versions.contains(known));
        let mut seen = HashSet::new();
        for name in reviews {
            match seen.insert(name.get()) {
                true => report.spelling(name, spelling::dns_1035_label),
                false => report.invalid(name, "duplicate version"),
            }
        }
        let before = old_webhook.map(|old| old.conversion_review_versions());
        if !knows_one(reviews) && before.is_none_or(|before| before.is_empty() || knows_one(before)) {
            report.invalid(reviews, format_args!("must include at least one of {}", REVIEW_VERSIONS.join(", ")));
        }
    }
}

fn is_usable(bundle: Blob<'_>) -> bool {
    bundle.is_zero() || keelson_kinds::rules::holds_certificate(&bundle.get())
}
