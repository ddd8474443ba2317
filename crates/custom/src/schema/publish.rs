//! A schema as OpenAPI publishes it.

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_kinds::Dialect;
use keelson_object::view::View;
use keelson_object::{Map, Value, value};

use super::inner;

/// The alternatives by which plain OpenAPI says `x-kubernetes-int-or-string`.
pub fn is_int_or_string(any_of: &Value) -> bool {
    let is_only = |schema: &Value, ty: &str| {
        let mut keywords = schema.as_map().into_iter().flat_map(Map::keys);
        schema.at("type").as_str() == Some(ty) && keywords.all(|keyword| keyword == "type" || is_aside(keyword))
    };
    matches!(any_of.items(), [first, second] if is_only(first, "integer") && is_only(second, "string"))
}

/// Whether a keyword is accepted and then ignored.
fn is_aside(keyword: &str) -> bool {
    matches!(keyword, "example" | "externalDocs")
}

fn int_or_string() -> Value {
    value!([{"type": "integer"}, {"type": "string"}])
}

/// The schema in a dialect. What v2 cannot say is left out, so that no client refuses an object that is valid.
pub fn published(schema: JSONSchemaProps<'_>, dialect: Dialect) -> Map {
    let keywords = schema.as_value().as_map().into_iter().flatten();
    let mut out: Map =
        keywords.filter(|(keyword, _)| !is_aside(keyword)).map(|(keyword, value)| (keyword.clone(), value)).collect();
    if !schema.properties().is_empty() {
        let properties = schema.properties().iter().map(|(name, property)| (name, published(property, dialect)));
        out.insert("properties", properties.collect::<Map>());
    }
    for (keyword, nested) in [("items", schema.items()), ("additionalProperties", schema.additional_properties())] {
        inner(nested).into_iter().for_each(|nested| out.insert(keyword, published(nested, dialect)));
    }
    match dialect {
        Dialect::V2 => simplify(schema, &mut out),
        Dialect::V3 if schema.x_kubernetes_int_or_string().get() => spell_out_int_or_string(schema, &mut out),
        Dialect::V3 => {}
    }
    out
}

fn spell_out_int_or_string(schema: JSONSchemaProps<'_>, out: &mut Map) {
    let mut places = std::iter::once(schema).chain(schema.all_of().get(0));
    if places.any(|schema| is_int_or_string(schema.any_of().as_value())) {
        return;
    }
    if schema.any_of().is_empty() {
        return out.insert("anyOf", int_or_string());
    }
    let others = schema.all_of().as_value().items().iter().cloned();
    out.insert("allOf", std::iter::once(value!({"anyOf": (int_or_string())})).chain(others).collect::<Value>());
}

fn simplify(schema: JSONSchemaProps<'_>, out: &mut Map) {
    let keeps_unknown = schema.x_kubernetes_preserve_unknown_fields().is_true();
    let is_opaque = keeps_unknown || schema.nullable().get();
    let is_untyped = schema.nullable().get() || (keeps_unknown && matches!(schema.type_().get(), "object" | "array"));
    let is_nullable = |name: &str| match schema.properties().as_value().at(name) {
        Value::Null => inner(schema.additional_properties()).is_some_and(|values| values.nullable().get()),
        property => JSONSchemaProps::of(property).nullable().get(),
    };
    out.insert("required", schema.required().values().filter(|name| !is_nullable(name)).collect::<Value>());
    out.retain(|keyword, value| match keyword.as_str() {
        "allOf" | "anyOf" | "oneOf" | "not" | "nullable" | "default" => false,
        "items" | "properties" => !is_opaque,
        "type" => !is_untyped,
        "required" => !value.items().is_empty(),
        _ => true,
    });
}
