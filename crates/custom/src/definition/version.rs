//! The parts of a version besides its schema.

use std::collections::HashSet;

use keelson_api::apiextensions::v1::{
    CustomResourceColumnDefinition, CustomResourceSubresourceScale, JSONSchemaProps, SelectableField,
};
use keelson_object::Quoted;
use keelson_object::view::{Located, Report, Seq, Str, View};

use crate::field_path;

const MAX_WARNING_BYTES: usize = 256;
const MAX_SELECTABLE_FIELDS: usize = 8;
const COLUMN_TYPES: [&str; 5] = ["boolean", "date", "integer", "number", "string"];
const COLUMN_FORMATS: [&str; 8] = ["byte", "date", "date-time", "double", "float", "int32", "int64", "password"];

pub fn validate_warning(text: Str<'_>, is_deprecated: bool, report: &mut Report) {
    if !is_deprecated {
        return report.invalid(text, "can only be set for deprecated versions");
    }
    if text.len() > MAX_WARNING_BYTES {
        report.invalid(text, format_args!("must be <= {MAX_WARNING_BYTES} characters long"));
    }
    if text.is_empty() {
        report.invalid(text, "must not be an empty string");
    }
    if let Some(at) = text.find(|c| !Quoted::is_printable(c)) {
        report.invalid(
            text,
            format_args!("must only contain printable UTF-8 characters; non-printable character found at index {at}"),
        );
    }
}

/// Tells whether a path is given and starts as one should.
fn simple_path(path: Str<'_>, report: &mut Report) -> bool {
    if report.require(path) && !path.starts_with('.') {
        report.invalid(path, "must be a simple json path starting with .");
    }
    path.starts_with('.')
}

pub fn validate_scale(scale: CustomResourceSubresourceScale<'_>, report: &mut Report) {
    for (path, part) in [(scale.spec_replicas_path(), ".spec"), (scale.status_replicas_path(), ".status")] {
        if simple_path(path, report) && !path.strip_prefix(part).is_some_and(|rest| rest.starts_with('.')) {
            report.invalid(path, format_args!("should be a json path under {part}"));
        }
    }
    let path = scale.label_selector_path().or_zero();
    if !path.is_empty() && simple_path(path, report) && !path.starts_with(".spec.") && !path.starts_with(".status.") {
        report.invalid(path, "should be a json path under either .spec or .status");
    }
}

pub fn validate_column(column: CustomResourceColumnDefinition<'_>, report: &mut Report) {
    let one_of = |choices: &[&str]| format!("must be one of {}", choices.join(","));
    report.require(column.name());
    if column.type_().is_empty() {
        report.required(column.type_(), one_of(&COLUMN_TYPES));
    } else if !COLUMN_TYPES.contains(&column.type_().get()) {
        report.invalid(column.type_(), one_of(&COLUMN_TYPES));
    }
    if !column.format().is_empty() && !COLUMN_FORMATS.contains(&column.format().get()) {
        report.invalid(column.format(), one_of(&COLUMN_FORMATS));
    }
    simple_path(column.json_path().reported_at(column.place().child("JSONPath")), report);
}

pub fn validate_selectable<'a>(fields: Seq<'a, SelectableField<'a>>, schema: JSONSchemaProps<'a>, report: &mut Report) {
    let mut seen = HashSet::new();
    for path in fields.iter().map(|field| field.json_path()) {
        if !report.require(path) {
            continue;
        }
        match field_path::resolve(schema, &path, false) {
            Err(why) => report.invalid(path, format_args!("is an invalid path: {why}")),
            Ok((spelled, target)) => {
                if path.split('.').nth(1) == Some("metadata") {
                    report.invalid(path, "must not point to fields in metadata");
                }
                if !matches!(target.type_().get(), "string" | "boolean" | "integer") {
                    report.invalid(
                        path,
                        "must point to a field of type string, boolean or integer. Enum string fields and strings with \
                         formats are allowed.",
                    );
                }
                report.unique(&mut seen, spelled, path);
            }
        }
    }
    if seen.len() > MAX_SELECTABLE_FIELDS {
        report.too_many(fields, seen.len(), MAX_SELECTABLE_FIELDS);
    }
}
