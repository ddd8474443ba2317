//! A schema is *structural* if it states the type of every part outside of `anyOf`, `allOf`, `oneOf` and `not`, and
//! those only narrow the values. Pruning and defaults depend on that.

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_cel::regex::Regex;
use keelson_object::view::{Located, Report, View};

use super::schema::{junctors, visit_all};
use crate::schema::inner;
use crate::schema::publish::is_int_or_string;

/// The keywords that say what a value is, with the word for their absence.
const STRUCTURE: [(&str, &str); 13] = [
    ("additionalProperties", "undefined"),
    ("default", "undefined"),
    ("description", "empty"),
    ("nullable", "false"),
    ("title", "empty"),
    ("type", "empty"),
    ("x-kubernetes-embedded-resource", "false"),
    ("x-kubernetes-int-or-string", "false"),
    ("x-kubernetes-list-map-keys", "empty"),
    ("x-kubernetes-list-type", "undefined"),
    ("x-kubernetes-map-type", "undefined"),
    ("x-kubernetes-preserve-unknown-fields", "false"),
    ("x-kubernetes-validations", "empty"),
];

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Root,
    Item,
    Field,
}

pub fn is_structural(root: JSONSchemaProps<'_>) -> bool {
    unsupported(root).is_none() && Report::default().passes(|report| validate(root, report))
}

/// Why the question does not even arise: the schema uses a part of JSON Schema that Kubernetes lacks.
pub fn unsupported(root: JSONSchemaProps<'_>) -> Option<String> {
    let mut found = None;
    visit_all(JSONSchemaProps::of(root.as_value()), &mut |schema| {
        for (keyword, value) in schema.as_node().members() {
            let why = match (keyword, value.as_value()) {
                ("$ref", _) if value.is_zero() => continue,
                ("$schema", _) => "OpenAPIV3Schema 'schema' is not supported".into(),
                ("id" | "$ref" | "patternProperties" | "dependencies" | "additionalItems" | "definitions", _) => {
                    format!("OpenAPIV3Schema '{keyword}' is not supported")
                }
                ("items", items) if !items.items().is_empty() => {
                    "OpenAPIV3Schema 'items' must be a schema, but is an array".into()
                }
                ("x-kubernetes-preserve-unknown-fields", _) if value.is_zero() => {
                    format!("'{keyword}' must be true or undefined")
                }
                _ => continue,
            };
            found.get_or_insert(why);
        }
    });
    found
}

pub fn validate(root: JSONSchemaProps<'_>, report: &mut Report) {
    let mut found = Report::default();
    part(root, Level::Root, &mut found);
    junctors(root).for_each(|constraint| is_declared(constraint, Some(root), root, &mut found));
    let mut errors = found.into_parts().0;
    errors.sort_by_cached_key(ToString::to_string);
    errors.into_iter().for_each(|error| report.push(|| error));
}

fn part(schema: JSONSchemaProps<'_>, level: Level, report: &mut Report) {
    let (ty, items) = (schema.type_(), inner(schema.items()));
    if ty == "array" && items.is_none() {
        report.required(schema.items(), "must be specified");
    }
    report.check(items, |items, report| part(items, Level::Item, report));
    let fields = schema.properties().iter().map(|(_, property)| property).chain(inner(schema.additional_properties()));
    report.check(fields, |field, report| part(field, Level::Field, report));
    constraints(schema, true, report);

    let (is_embedded, keeps_unknown) =
        (schema.x_kubernetes_embedded_resource(), schema.x_kubernetes_preserve_unknown_fields().or_zero());
    let is_either = schema.x_kubernetes_int_or_string().get();
    for flag in [keeps_unknown, is_embedded].into_iter().filter(|flag| is_either && flag.get()) {
        report.invalid(flag, "must be false if x-kubernetes-int-or-string is true");
    }
    if is_embedded.get() {
        embedded(schema, report);
    } else if ty.is_empty() && !is_either && !keeps_unknown.get() {
        let place = ["at the root", "for specified array items", "for specified object fields"][level as usize];
        report.required(ty, format_args!("must not be empty {place}"));
    }
    if level == Level::Root || is_embedded.get() {
        for (name, wanted) in [("kind", "string"), ("apiVersion", "string"), ("metadata", "object")] {
            if let Some(field) = schema.properties().get(name).filter(|field| field.type_() != wanted) {
                report.invalid(field.type_(), format_args!("must be {wanted}"));
            }
        }
    }
    if level == Level::Root {
        root(schema, report);
    }
}

fn root(schema: JSONSchemaProps<'_>, report: &mut Report) {
    if schema.additional_properties().is_set() {
        report.forbidden(schema.additional_properties(), "must not be used at the root");
    }
    if !schema.type_().is_empty() && schema.type_() != "object" {
        report.invalid(schema.type_(), "must be object at the root");
    }
    let metadata = schema.properties().at("metadata");
    let is_harmless = |keyword| matches!(keyword, "type" | "default" | "properties" | "example" | "externalDocs");
    if !metadata.as_node().members().all(|(keyword, _)| is_harmless(keyword))
        || !metadata.properties().keys().all(|name| matches!(name, "name" | "generateName"))
    {
        report.forbidden(
            metadata,
            "must not specify anything other than name and generateName, but metadata is implicitly specified",
        );
    }
}

fn embedded(schema: JSONSchemaProps<'_>, report: &mut Report) {
    require_type(schema, "object", "x-kubernetes-embedded-resource is true", report);
    if schema.additional_properties().is_set() {
        report.forbidden(schema.additional_properties(), "must not be used if x-kubernetes-embedded-resource is set");
    }
    if !schema.x_kubernetes_preserve_unknown_fields().is_true() && schema.properties().is_empty() {
        report.required(
            schema.properties(),
            "must not be empty if x-kubernetes-embedded-resource is true without x-kubernetes-preserve-unknown-fields",
        );
    }
}

/// Tells whether a schema has the type that something in it calls for.
pub(super) fn require_type(schema: JSONSchemaProps<'_>, wanted: &str, because: &str, report: &mut Report) -> bool {
    match schema.type_() {
        ty if ty == wanted => return true,
        ty if ty.is_empty() => report.required(ty, format_args!("must be {wanted} if {because}")),
        ty => report.invalid(ty, format_args!("must be {wanted} if {because}")),
    }
    false
}

/// The junctors and the pattern of a schema. The one place where a junctor may name types is the spelling of
/// int-or-string: in `anyOf`, or in that of the first `allOf`.
fn constraints(schema: JSONSchemaProps<'_>, is_outermost: bool, report: &mut Report) {
    let spells_either = |schema: JSONSchemaProps<'_>| is_outermost && is_int_or_string(schema.any_of().as_value());
    if !spells_either(schema) {
        report.check(schema.any_of(), constraint);
    }
    for (index, all) in schema.all_of().iter().enumerate() {
        if index == 0 && spells_either(all) {
            let mut rest = all.as_value().clone();
            keelson_object::view::set_member(&mut rest, "anyOf", None);
            constraint(JSONSchemaProps::of(&rest).reported_at(all), report);
        } else {
            constraint(all, report);
        }
    }
    report.check(schema.one_of().iter().chain(schema.not()), constraint);
    if let Some(Err(why)) = Some(schema.pattern().get()).filter(|pattern| !pattern.is_empty()).map(Regex::check) {
        report.invalid(schema.pattern(), format_args!("must be a valid regular expression, but isn't: {why}"));
    }
}

fn constraint(schema: JSONSchemaProps<'_>, report: &mut Report) {
    constraints(schema, false, report);
    report
        .check(inner(schema.items()).into_iter().chain(schema.properties().iter().map(|(_, field)| field)), constraint);
    for (keyword, value) in schema.as_node().members() {
        if let Some((_, absent)) = STRUCTURE.iter().find(|(name, _)| *name == keyword) {
            report.forbidden(value, format_args!("must be {absent} to be structural"));
        }
    }
    if let Some(metadata) = schema.properties().get("metadata") {
        report.forbidden(metadata, "must not be specified in a nested context");
    }
}

/// What a junctor of the root speaks of is declared outside it too. The reference asks this of no other junctor.
fn is_declared<'a>(
    constraint: JSONSchemaProps<'a>,
    declared: Option<JSONSchemaProps<'a>>,
    at: impl Located<'a>,
    report: &mut Report,
) {
    let Some(declared) = declared else {
        return report.required(at, format_args!("because it is defined in {}", constraint.place()));
    };
    junctors(constraint).for_each(|constraint| is_declared(constraint, Some(declared), declared, report));
    if let Some(items) = inner(constraint.items()) {
        is_declared(items, inner(declared.items()), declared.items(), report);
    }
    for (name, property) in constraint.properties().iter() {
        is_declared(property, declared.properties().get(name), declared.properties().at(name), report);
    }
}
