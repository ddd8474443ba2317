//! What each keyword of a schema may say, and where it may stand.

use std::collections::HashSet;

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_cel::Shape;
use keelson_object::Value;
use keelson_object::view::{Located, Place, Report, View};

use super::expressions::{self, Expressions, Site};
use super::schema::junctors;
use super::structural::require_type;
use crate::schema::{RESOURCE_FIELDS, inner, rules};

const TYPES: &[&str] = &["array", "boolean", "integer", "number", "object", "string"];

/// Checks a whole schema. Its CEL is compiled only if `expressions` is given.
pub fn validate(root: JSONSchemaProps<'_>, expressions: Option<&mut Expressions<'_>>, report: &mut Report) {
    let mut walk = Walk { expressions, report, faults: 0 };
    walk.schema(root, Position { is_root: true, compiles: true, occurrences: Some(1), ..Position::default() });
    if let Some(expressions) = walk.expressions {
        expressions.check_total(root.place(), walk.report);
    }
}

struct Walk<'w, 'e> {
    expressions: Option<&'w mut Expressions<'e>>,
    report: &'w mut Report,
    /// The schemas that have errors in anything but their CEL. No CEL is compiled above one.
    faults: usize,
}

/// What a schema inherits from those around it.
#[derive(Clone, Copy, Default)]
struct Position<'a, 's> {
    is_root: bool,
    compiles: bool,
    is_in_metadata: bool,
    /// Where it is, if it is where there may be no default.
    bars_defaults: Option<&'static str>,
    /// The outermost list whose items cannot be matched with their old selves.
    unkeyed_list: Option<Place<'a>>,
    /// How many values of it one object can hold, if that is bounded.
    occurrences: Option<u64>,
    shape: Option<&'s Shape>,
}

impl Walk<'_, '_> {
    fn schema<'a>(&mut self, schema: JSONSchemaProps<'a>, position: Position<'a, '_>) {
        let faults = self.faults;
        let compiles = position.compiles && self.expressions.is_some();
        let shape = compiles.then(|| rules::shape(schema, position.is_root, position.shape)).flatten();
        self.faults += usize::from(!self.report.passes(|report| basics(schema, position, report)));
        self.parts(schema, Position { shape: shape.as_ref(), ..position });
        self.faults += usize::from(!self.report.passes(|report| {
            topology(schema, report);
            expressions::validate_texts(schema, report);
        }));
        if let Some(expressions) = self.expressions.as_mut().filter(|_| compiles && self.faults == faults) {
            let Position { occurrences, unkeyed_list, .. } = position;
            expressions.compile(schema, Site { shape: shape.as_ref(), occurrences, unkeyed_list }, self.report);
        }
    }

    fn parts<'a>(&mut self, schema: JSONSchemaProps<'a>, own: Position<'a, '_>) {
        let most = match schema.type_().get() {
            "array" => schema.max_items().get(),
            "object" if schema.additional_properties().is_set() => schema.max_properties().get(),
            _ => Some(1),
        };
        let occurrences =
            own.occurrences.zip(most).map(|(outer, most)| outer.saturating_mul(most.max(0).unsigned_abs()));
        let element = Position { is_root: false, occurrences, shape: own.shape.and_then(Shape::element), ..own };
        if let Some(values) = inner(schema.additional_properties()) {
            let barred = own.is_in_metadata.then_some("inside additionalProperties applying to object metadata");
            self.schema(values, Position { bars_defaults: barred.or(own.bars_defaults), ..element });
        }
        let is_resource = own.is_root || schema.x_kubernetes_embedded_resource().get();
        for (name, property) in schema.properties().iter() {
            let mut position = Position { shape: own.shape.and_then(|shape| shape.property(name)), ..element };
            if !matches!(schema.x_kubernetes_map_type().get(), None | Some("atomic" | "granular")) {
                position.unkeyed_list = own.unkeyed_list.or(Some(schema.place()));
            }
            if let Some(at) = RESOURCE_FIELDS.iter().position(|field| is_resource && *field == name) {
                let barred = ["in top-level apiVersion", "in top-level kind", "in top-level metadata"][at];
                position.is_in_metadata = true;
                position.bars_defaults = own.is_root.then_some(barred).or(own.bars_defaults);
            }
            self.schema(property, position);
        }
        let aside = Position { compiles: false, ..element };
        let definitions = schema.definitions().iter().map(|(_, definition)| definition);
        junctors(schema).chain(definitions).for_each(|nested| self.schema(nested, aside));
        let is_keyed = schema.x_kubernetes_list_type().get() == Some("map");
        let unkeyed_list = own.unkeyed_list.or((!is_keyed).then(|| schema.place()));
        inner(schema.items()).into_iter().for_each(|items| self.schema(items, Position { unkeyed_list, ..element }));
    }
}

fn basics(schema: JSONSchemaProps<'_>, position: Position<'_, '_>, report: &mut Report) {
    for (keyword, value) in schema.as_node().members() {
        match keyword {
            "id" | "additionalItems" | "patternProperties" | "definitions" | "dependencies" | "$ref" => {
                report.forbidden(value, format_args!("{keyword} is not supported"));
            }
            "default" => position.bars_defaults.into_iter().for_each(|place| {
                report.forbidden(value, format_args!("must not be set {place}"));
            }),
            "type" => {
                report.one_of(schema.type_(), TYPES);
                if schema.type_() == "null" {
                    report.forbidden(value, "type cannot be set to null, use nullable as an alternative");
                }
            }
            "items" if !value.as_value().items().is_empty() => {
                report.forbidden(value, "items must be a schema object and not an array");
            }
            "uniqueItems" => {
                report.forbidden(
                    value,
                    "uniqueItems cannot be set to true since the runtime complexity becomes quadratic",
                );
            }
            "additionalProperties" if !schema.properties().is_empty() && *value.as_value() != Value::Bool(true) => {
                report.forbidden(value, "additionalProperties and properties are mutual exclusive");
            }
            "x-kubernetes-embedded-resource" if position.is_in_metadata => {
                report.forbidden(value, "must not be used inside of resource meta");
            }
            "x-kubernetes-preserve-unknown-fields" if value.is_zero() => {
                report.invalid(value, "must be true or undefined")
            }
            _ => {}
        }
    }
}

/// The keywords that say how a list or a map is merged.
fn topology(schema: JSONSchemaProps<'_>, report: &mut Report) {
    if let Some(map_type) = schema.x_kubernetes_map_type().some() {
        require_type(schema, "object", "x-kubernetes-map-type is specified", report);
        report.one_of(map_type, &["atomic", "granular"]);
    }
    let (list_type, items) = (schema.x_kubernetes_list_type(), inner(schema.items()));
    if let Some(list_type) = list_type.some() {
        if require_type(schema, "array", "x-kubernetes-list-type is specified", report) && list_type == "set" {
            report.check(items, set_item);
        }
        report.one_of(list_type, &["atomic", "set", "map"]);
    }
    if !schema.x_kubernetes_list_map_keys().is_empty() {
        const RULE: &str = "must be map if x-kubernetes-list-map-keys is non-empty";
        match list_type.get() {
            None => report.required(list_type, RULE),
            Some("map") => {}
            Some(_) => report.invalid(list_type, RULE),
        }
    }
    if list_type.get() == Some("map") {
        keyed_list(schema, report);
    }
    if let (Some(list_type @ ("set" | "map")), Some(items)) =
        (list_type.get(), items.filter(|items| items.nullable().get()))
    {
        report
            .forbidden(items.nullable(), format_args!("cannot be nullable when x-kubernetes-list-type is {list_type}"));
    }
}

fn set_item(item: JSONSchemaProps<'_>, report: &mut Report) {
    const RULE: &str = "must be atomic as item of a list with x-kubernetes-list-type=set";
    let (list_type, map_type) = (item.x_kubernetes_list_type(), item.x_kubernetes_map_type());
    match item.type_().get() {
        "array" if list_type.get().is_some_and(|stated| stated != "atomic") => report.invalid(list_type, RULE),
        "object" if map_type.get() != Some("atomic") => report.invalid_value(map_type, list_type.as_value(), RULE),
        _ => {}
    }
}

fn keyed_list(schema: JSONSchemaProps<'_>, report: &mut Report) {
    const PARENT: &str = "if parent array's x-kubernetes-list-type is map";
    const KEY: &str = "this property is in x-kubernetes-list-map-keys, so it";
    let keys = schema.x_kubernetes_list_map_keys();
    if keys.is_empty() {
        report.required(keys, "must not be empty if x-kubernetes-list-type is map");
    }
    let Some(item) = inner(schema.items()) else {
        return match schema.items().is_set() {
            true => report.invalid(schema.items(), "must only have a single schema if x-kubernetes-list-type is map"),
            false => report.required(schema.items(), "must have a schema if x-kubernetes-list-type is map"),
        };
    };
    let is_object = item.type_() == "object";
    if !is_object {
        report.invalid(item.type_(), format_args!("must be object {PARENT}"));
    }
    let (required, mut seen): (HashSet<_>, _) = (item.required().values().collect(), HashSet::new());
    for name in keys.values() {
        let key = item.properties().get(name);
        if is_object && key.is_none() {
            report.invalid(keys, "entries must all be names of item properties");
        }
        if is_object && !seen.insert(name) {
            report.invalid(keys, "must not contain duplicate entries");
        }
        let Some(key) = key else { continue };
        if is_object && matches!(key.type_().get(), "array" | "object") {
            report.invalid_value(key.type_(), "object", format_args!("must be a scalar type {PARENT}"));
        }
        if !required.contains(name) && !key.default().is_set() {
            report.required(key.default(), format_args!("{KEY} must have a default or be a required property"));
        }
        if key.nullable().get() {
            report.forbidden(key.nullable(), format_args!("{KEY} cannot be nullable"));
        }
    }
}
