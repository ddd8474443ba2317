//! The schemas of a definition, and the order in which they are checked.

use std::collections::{HashMap, HashSet};

use keelson_api::apiextensions::v1::{CustomResourceDefinitionSpec, JSONSchemaProps};
use keelson_cel::formats;
use keelson_object::Quoted;
use keelson_object::view::{Report, View};

use super::expressions::Expressions;
use super::spec::parts;
use super::{defaults, keywords, structural};
use crate::schema::inner;

/// With the `status` subresource, the root may have only the keywords that still hold when `status` is validated alone.
const ALLOWED_BESIDE_STATUS: [(&str, &str); 22] = [
    ("description", "Description"),
    ("type", "Type"),
    ("format", "Format"),
    ("title", "Title"),
    ("maximum", "Maximum"),
    ("exclusiveMaximum", "ExclusiveMaximum"),
    ("minimum", "Minimum"),
    ("exclusiveMinimum", "ExclusiveMinimum"),
    ("maxLength", "MaxLength"),
    ("minLength", "MinLength"),
    ("pattern", "Pattern"),
    ("maxItems", "MaxItems"),
    ("minItems", "MinItems"),
    ("uniqueItems", "UniqueItems"),
    ("multipleOf", "MultipleOf"),
    ("required", "Required"),
    ("items", "Items"),
    ("properties", "Properties"),
    ("externalDocs", "ExternalDocs"),
    ("example", "Example"),
    ("x-kubernetes-preserve-unknown-fields", "XPreserveUnknownFields"),
    ("x-kubernetes-validations", "XValidations"),
];

fn schemas<'a>(spec: CustomResourceDefinitionSpec<'a>) -> impl Iterator<Item = JSONSchemaProps<'a>> {
    spec.versions().iter().flat_map(|version| version.schema().or_zero().open_api_v3_schema())
}

/// The schemas directly inside one.
pub(super) fn nested<'a>(schema: JSONSchemaProps<'a>) -> impl Iterator<Item = JSONSchemaProps<'a>> {
    let parts = inner(schema.items()).into_iter().chain(inner(schema.additional_properties()));
    parts.chain(schema.properties().iter().map(|(_, property)| property)).chain(junctors(schema))
}

pub(super) fn junctors<'a>(schema: JSONSchemaProps<'a>) -> impl Iterator<Item = JSONSchemaProps<'a>> {
    schema.any_of().iter().chain(schema.all_of()).chain(schema.one_of()).chain(schema.not())
}

/// Visits a schema and all that it holds.
pub(super) fn visit_all<'a>(schema: JSONSchemaProps<'a>, visit: &mut impl FnMut(JSONSchemaProps<'a>)) {
    visit(schema);
    nested(schema).for_each(|schema| visit_all(schema, visit));
}

fn uses(spec: CustomResourceDefinitionSpec<'_>, is_wanted: fn(&str) -> bool) -> bool {
    let mut found = false;
    for root in schemas(spec) {
        visit_all(root, &mut |schema| found |= schema.as_node().members().any(|(keyword, _)| is_wanted(keyword)));
    }
    found
}

pub fn validate_all(
    spec: CustomResourceDefinitionSpec<'_>,
    old: Option<CustomResourceDefinitionSpec<'_>>,
    minor: u8,
    report: &mut Report,
) {
    // A definition from before `apiextensions.k8s.io/v1` need not mend what was allowed then.
    let legacy = old.filter(|old| old.preserve_unknown_fields().get() && spec.preserve_unknown_fields().get());
    if legacy.is_none_or(|old| schemas(old).count() == old.versions().len()) {
        for version in spec.versions() {
            report.require(version.schema().or_zero().open_api_v3_schema());
        }
    }
    if spec.preserve_unknown_fields().get() && uses(spec, |keyword| keyword == "default") {
        report.invalid(spec.preserve_unknown_fields(), "must be false in order to use defaults in the schema");
    }
    let must_be_structural = legacy.is_none_or(|old| {
        schemas(old).all(structural::is_structural) || uses(spec, |keyword| keyword.starts_with("x-kubernetes-"))
    });
    let distinct = parts(spec, "validation", |version| version.schema());
    let old_versions = old.into_iter().flat_map(|old| old.versions());
    let earlier: HashMap<_, _> =
        old_versions.map(|version| (version.name().get(), version.schema().or_zero().open_api_v3_schema())).collect();
    let mut expressions = Expressions::new(old.into_iter().flat_map(schemas).collect(), minor);
    for (version, validation) in &distinct {
        let Some(schema) = validation.or_zero().open_api_v3_schema().some() else { continue };
        let mut sharers = spec.versions().iter().filter(|_| distinct.len() == 1).chain([*version]);
        if sharers.any(|version| version.subresources().or_zero().status().is_set()) {
            validate_root_beside_status(schema, report);
        }
        // A schema that is stored has passed, perhaps by the rules of another release.
        let is_stored = earlier.get(version.name().get()).is_some_and(|stored| stored.as_value() == schema.as_value());
        if !is_stored || old.is_some_and(|old| old.preserve_unknown_fields().get() && legacy.is_none()) {
            validate(schema, must_be_structural, &mut expressions, minor, report);
        }
    }
}

fn validate(
    schema: JSONSchemaProps<'_>,
    must_be_structural: bool,
    expressions: &mut Expressions<'_>,
    minor: u8,
    report: &mut Report,
) {
    let mut unsupported = None;
    let is_clean = report.passes(|report| {
        if schema.nullable().get() {
            report.forbidden(schema.nullable(), "nullable cannot be true at the root");
        }
        unsupported = structural::unsupported(schema).filter(|_| must_be_structural);
        let is_sound = must_be_structural
            && unsupported.is_none()
            && report.passes(|report| structural::validate(schema, report))
            && report.passes(|report| defaults::validate(schema, minor, report));
        keywords::validate(schema, is_sound.then_some(expressions), report);
    });
    if let Some(why) = unsupported.filter(|_| is_clean) {
        report.invalid_value(schema, "", why);
    }
}

fn validate_root_beside_status(root: JSONSchemaProps<'_>, report: &mut Report) {
    let is_allowed = |keyword: &str| ALLOWED_BESIDE_STATUS.iter().any(|allowed| allowed.0 == keyword);
    if !root.type_().is_empty() && root.type_() != "object" {
        report.invalid(
            root.type_(),
            "only \"object\" is allowed as the type at the root of the schema if the status subresource is enabled",
        );
    } else if !root.as_node().members().all(|(keyword, _)| is_allowed(keyword)) {
        let allowed = ALLOWED_BESIDE_STATUS.map(|allowed| allowed.1).join(" ");
        report.invalid(
            root,
            format_args!(
                "only [{allowed}] fields are allowed at the root of the schema if the status subresource is enabled"
            ),
        );
    }
}

/// Warns of the formats of strings that nothing checks, unless the definition had them before.
pub fn warn_of_formats(
    spec: CustomResourceDefinitionSpec<'_>,
    old: Option<CustomResourceDefinitionSpec<'_>>,
    minor: u8,
    report: &mut Report,
) {
    let found = unchecked_formats(spec, minor);
    let mut known: HashSet<_> =
        old.filter(|_| !found.is_empty()).into_iter().flat_map(|old| unchecked_formats(old, minor)).collect();
    for format in found.into_iter().filter(|format| known.insert(format)) {
        report.warn_plainly(format_args!("unrecognized format {}", Quoted(format)));
    }
}

fn unchecked_formats(spec: CustomResourceDefinitionSpec<'_>, minor: u8) -> Vec<&str> {
    let mut found = Vec::new();
    for root in schemas(View::of(spec.as_value())) {
        visit_all(root, &mut |schema| {
            let format = schema.format().get();
            if !format.is_empty() && schema.type_() == "string" && formats::checker(format, minor.into()).is_none() {
                found.push(format);
            }
        });
    }
    found
}
