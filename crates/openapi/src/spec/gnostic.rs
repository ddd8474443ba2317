//! OpenAPI v2 as protobuf, in the messages of gnostic's `openapi.v2`, which is how Go clients ask for it.

use keelson_object::Value;
use keelson_object::protobuf::wire::{put_bytes, put_message, put_number, put_varint};

/// How a JSON value becomes a field.
#[derive(Clone, Copy)]
enum Form {
    /// A string, a boolean or an integer.
    Scalar,
    Double,
    /// Anything, as YAML text in a message.
    Any,
    /// An object whose members are these fields, with the number for its `x-` members.
    Message(&'static [(&'static str, u8, Form)], u8),
    /// A schema, which holds schemas.
    Schema,
    /// A list: the field is repeated.
    Each(&'static Form),
    /// A message that holds the value in one field.
    Wrapped(u8, &'static Form),
    /// A map: the field is repeated, with a name and a value in each.
    Named(&'static Form),
    /// One of several messages, by its `in`.
    Parameter,
    ParameterOrReference,
    SchemaOrBool,
}
use Form::{Any, Double, Each, Message, Named, Scalar, Schema, Wrapped};

const STRINGS: Form = Each(&Scalar);
const SCHEMAS: Form = Wrapped(1, &Named(&Schema));
const PARAMETERS: Form = Each(&Form::ParameterOrReference);

#[rustfmt::skip]
const SCHEMA: Form = Message(&[
    ("$ref", 1, Scalar), ("format", 2, Scalar), ("title", 3, Scalar), ("description", 4, Scalar), ("default", 5, Any),
    ("multipleOf", 6, Double), ("maximum", 7, Double), ("exclusiveMaximum", 8, Scalar), ("minimum", 9, Double),
    ("exclusiveMinimum", 10, Scalar), ("maxLength", 11, Scalar), ("minLength", 12, Scalar), ("pattern", 13, Scalar),
    ("maxItems", 14, Scalar), ("minItems", 15, Scalar), ("uniqueItems", 16, Scalar), ("maxProperties", 17, Scalar),
    ("minProperties", 18, Scalar), ("required", 19, STRINGS), ("enum", 20, Each(&Any)),
    ("additionalProperties", 21, Form::SchemaOrBool), ("type", 22, Wrapped(1, &Scalar)), ("items", 23, Wrapped(1, &Schema)),
    ("allOf", 24, Each(&Schema)), ("properties", 25, SCHEMAS), ("example", 30, Any),
], 31);
#[rustfmt::skip]
const BODY_PARAMETER: Form = Message(&[("name", 2, Scalar), ("in", 3, Scalar), ("required", 4, Scalar), ("schema", 5, Schema)], 6);
#[rustfmt::skip]
const QUERY_PARAMETER: Form = Message(&[
    ("in", 2, Scalar), ("description", 3, Scalar), ("name", 4, Scalar), ("type", 6, Scalar), ("uniqueItems", 20, Scalar),
], 23);
#[rustfmt::skip]
const PATH_PARAMETER: Form = Message(&[
    ("required", 1, Scalar), ("in", 2, Scalar), ("name", 4, Scalar), ("type", 5, Scalar), ("uniqueItems", 19, Scalar),
], 22);
const RESPONSE: Form = Message(&[("description", 1, Scalar), ("schema", 2, Wrapped(1, &Schema))], 5);
#[rustfmt::skip]
const OPERATION: Form = Message(&[
    ("tags", 1, STRINGS), ("operationId", 5, Scalar), ("produces", 6, STRINGS), ("consumes", 7, STRINGS),
    ("parameters", 8, PARAMETERS), ("responses", 9, Wrapped(1, &Named(&Wrapped(1, &RESPONSE)))), ("schemes", 10, STRINGS),
], 13);
#[rustfmt::skip]
const PATH: Form = Message(&[
    ("get", 2, OPERATION), ("put", 3, OPERATION), ("post", 4, OPERATION), ("delete", 5, OPERATION), ("options", 6, OPERATION),
    ("head", 7, OPERATION), ("patch", 8, OPERATION), ("parameters", 9, PARAMETERS),
], 10);
const DOCUMENT: &[(&str, u8, Form)] = &[
    ("swagger", 1, Scalar),
    ("info", 2, Message(&[("title", 1, Scalar), ("version", 2, Scalar)], 7)),
    ("paths", 8, Wrapped(2, &Named(&PATH))),
    ("definitions", 9, SCHEMAS),
    ("parameters", 10, Wrapped(1, &Named(&Form::Parameter))),
];

/// Encodes an OpenAPI v2 document.
pub fn v2_protobuf(document: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    put_members(&mut out, DOCUMENT, 16, document);
    out
}

fn put_members(out: &mut Vec<u8>, fields: &[(&str, u8, Form)], extensions: u8, object: &Value) {
    for (key, value) in object.as_map().into_iter().flatten() {
        match fields.iter().find(|field| field.0 == key) {
            Some(&(_, number, form)) => put(out, number, form, value),
            None if key.starts_with("x-") => put_named(out, extensions, key, Any, value),
            None => {}
        }
    }
}

fn put_named(out: &mut Vec<u8>, number: u8, name: &str, form: Form, value: &Value) {
    put_message(out, number, |out| {
        put_bytes(out, 1, name.as_bytes());
        put(out, 2, form, value);
    });
}

fn put(out: &mut Vec<u8>, number: u8, form: Form, value: &Value) {
    match (form, value) {
        (Scalar, Value::Str(text)) => put_bytes(out, number, text.as_bytes()),
        (Scalar, _) => {
            put_number(out, number, value.as_int().or(value.as_bool().map(i64::from)).unwrap_or_default() as u64)
        }
        (Double, _) => {
            put_varint(out, u64::from(number) << 3 | 1);
            out.extend_from_slice(&value.as_float().unwrap_or_default().to_le_bytes());
        }
        (Any, _) => put_message(out, number, |out| put_bytes(out, 2, &keelson_object::yaml::to_vec(value))),
        (Message(fields, extensions), _) => put_message(out, number, |out| put_members(out, fields, extensions, value)),
        (Schema, _) => put(out, number, SCHEMA, value),
        (Each(item), _) => value.items().iter().for_each(|value| put(out, number, *item, value)),
        (Wrapped(inner, form), _) => put_message(out, number, |out| put(out, inner, *form, value)),
        (Named(form), _) => {
            value.as_map().into_iter().flatten().for_each(|(name, value)| put_named(out, number, name, *form, value))
        }
        (Form::SchemaOrBool, Value::Bool(_)) => put(out, number, Wrapped(2, &Scalar), value),
        (Form::SchemaOrBool, _) => put(out, number, Wrapped(1, &Schema), value),
        (Form::ParameterOrReference, _) => match value.at("$ref") {
            Value::Null => put(out, number, Wrapped(1, &Form::Parameter), value),
            reference => put(out, number, Wrapped(2, &Wrapped(1, &Scalar)), reference),
        },
        (Form::Parameter, _) => match value.at("in").as_str() {
            Some("body") => put(out, number, Wrapped(1, &BODY_PARAMETER), value),
            Some("query") => put(out, number, Wrapped(2, &Wrapped(3, &QUERY_PARAMETER)), value),
            _ => put(out, number, Wrapped(2, &Wrapped(4, &PATH_PARAMETER)), value),
        },
    }
}
