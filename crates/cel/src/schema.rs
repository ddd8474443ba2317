//! Derives shapes from structural OpenAPI schemas.

use std::collections::HashSet;
use std::sync::Arc;

use keelson_object::{Map, Text, Value, value};

use crate::escape::escape;
use crate::shape::{Layout, Reading};
use crate::types::{Name, Naming};
use crate::{Object, Shape, Type};

/// What fits between the brackets or quotes of the largest request.
const MAX_CONTENT_BYTES: u64 = 3 * 1024 * 1024 - 2;
const MAX_BYTES_PER_CHAR: u64 = 4;

impl Shape {
    /// The shape of what a structural schema allows; none if expressions cannot see it, for want of a type.
    ///
    /// Object types are named after `name`. A *resource*, at the root or embedded, always shows `apiVersion`, `kind`,
    /// `metadata.name` and `metadata.generateName`. Use [`Shape::property`] and [`Shape::element`] for inner schemas.
    pub fn from_schema(name: &str, schema: &Value, is_resource: bool) -> Option<Self> {
        derive(&Name::new(None, name), schema, is_resource)
    }
}

fn is_set(schema: &Value, keyword: &str) -> bool {
    schema.at(keyword).as_bool() == Some(true)
}

fn limit(schema: &Value, keyword: &str) -> Option<u64> {
    schema.at(keyword).as_int().map(|limit| limit.max(0).unsigned_abs())
}

fn typed(schema: &Value, ty: Type, min_json_bytes: u64, max_size: u64) -> Layout {
    Layout { min_json_bytes, max_size, reading: Reading::Typed, nullable: is_set(schema, "nullable"), ..Layout::of(ty) }
}

fn derive(name: &Arc<Name>, schema: &Value, is_resource: bool) -> Option<Shape> {
    let inner = |step, keyword| derive(&Name::new(Some(name), step), schema.at(keyword), false);
    Some(match schema.at("type").as_str() {
        Some("array") => list(schema, inner("@idx", "items")?),
        Some("object") if schema.at("additionalProperties").as_map().is_some() => {
            map(schema, inner("@elem", "additionalProperties")?)
        }
        Some("object") => object(name, schema, is_resource || is_set(schema, "x-kubernetes-embedded-resource")),
        _ => scalar(schema)?,
    })
}

fn scalar(schema: &Value) -> Option<Shape> {
    let typed = |ty, min_json_bytes, max_size| typed(schema, ty, min_json_bytes, max_size);
    let max_length = limit(schema, "maxLength");
    let max_bytes = max_length.map(|length| length.saturating_mul(MAX_BYTES_PER_CHAR));
    let layout = match (schema.at("type").as_str().unwrap_or_default(), schema.at("format").as_str()) {
        _ if is_set(schema, "x-kubernetes-int-or-string") => {
            Layout { reading: Reading::IntOrString, ..typed(Type::Dyn, 1, max_bytes.unwrap_or(MAX_CONTENT_BYTES)) }
        }
        ("boolean", _) => typed(Type::Bool, 4, 0),
        ("integer", _) => typed(Type::Int, 1, 0),
        ("number", _) => typed(Type::Double, 1, 0),
        ("string", Some("byte")) => typed(Type::Bytes, 2, max_length.unwrap_or(MAX_CONTENT_BYTES)),
        ("string", Some("duration")) => typed(Type::Duration, 3, 32),
        ("string", Some("date")) => Layout { reading: Reading::Date, ..typed(Type::Timestamp, 12, 12) },
        ("string", Some("date-time")) => typed(Type::Timestamp, 21, 32),
        ("string", _) => {
            let choices = schema.at("enum").items().iter().map(|choice| choice.as_str().map_or(0, str::len) as u64);
            typed(Type::String, 2, max_bytes.or(choices.max()).unwrap_or(MAX_CONTENT_BYTES))
        }
        _ => return None,
    };
    Some(layout.into())
}

fn list(schema: &Value, item: Shape) -> Shape {
    let keys = schema.at("x-kubernetes-list-map-keys").items().iter().filter_map(Value::as_str);
    let reading = match schema.at("x-kubernetes-list-type").as_str() {
        Some("set") => Reading::Set,
        Some("map") => Reading::Keyed(keys.map(Text::from).collect()),
        _ => Reading::Typed,
    };
    let max_size = limit(schema, "maxItems").unwrap_or(MAX_CONTENT_BYTES / (item.min_json_bytes() + 1));
    let list = typed(schema, Type::list(item.ty().clone()), 2, max_size);
    Layout { reading, element: Some(item), ..list }.into()
}

fn map(schema: &Value, value: Shape) -> Shape {
    let max_size = limit(schema, "maxProperties").unwrap_or(MAX_CONTENT_BYTES / (value.min_json_bytes() + 6));
    let map = typed(schema, Type::map(Type::String, value.ty().clone()), 2, max_size);
    // The reference takes every key to be empty when it estimates.
    Layout { key: Some(Type::String.into()), element: Some(value), ..map }.into()
}

fn object(name: &Arc<Name>, schema: &Value, is_resource: bool) -> Shape {
    let properties = match is_resource {
        true => with_resource_fields(schema.at("properties")),
        false => schema.at("properties").as_map().cloned().unwrap_or_default(),
    };
    let required: HashSet<_> = schema.at("required").items().iter().filter_map(Value::as_str).collect();
    let (mut fields, mut min_json_bytes) = (Vec::new(), 2);
    for (key, property) in &properties {
        let Some(shape) = derive(&Name::new(Some(name), &escape(key)), property, false) else { continue };
        if required.contains(key.as_str()) && property.at("default").is_null() {
            min_json_bytes += key.len() as u64 + shape.min_json_bytes() + 4;
        }
        fields.push((key.clone(), shape));
    }
    typed(schema, Type::Object(Object::new(name.clone(), fields, Naming::Escaped)), min_json_bytes, 0).into()
}

/// The reference keeps a schema's own declarations of these fields only if it has all of them.
fn with_resource_fields(properties: &Value) -> Map {
    let metadata = properties.at("metadata").at("properties");
    let declared =
        [properties.at("apiVersion"), properties.at("kind"), metadata.at("name"), metadata.at("generateName")];
    let mut properties = properties.as_map().cloned().unwrap_or_default();
    if !declared.iter().all(|field| field.at("type").as_str() == Some("string")) {
        let string = &value!({"type": "string"});
        properties
            .insert("metadata", value!({"type": "object", "properties": {"name": string, "generateName": string}}));
        properties.insert("apiVersion", string);
        properties.insert("kind", string);
    }
    properties
}
