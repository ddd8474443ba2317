//! Writes an object as protobuf.

use super::wire::{put_bytes, put_message, put_number, put_varint};
use crate::schema::{StructType, Type, Wire};
use crate::time::Time;
use crate::value::NULL;
use crate::{Value, base64, json};

/// Appends the message for an object of type `ty`, with no envelope.
pub fn encode(out: &mut Vec<u8>, ty: &'static StructType, object: &Value) {
    let mut values = [&NULL; StructType::MAX_FIELDS];
    match object.as_map().map(|map| (map, map.fields())) {
        Some((_, Some((own, fields)))) if own == ty => {
            fields.iter().for_each(|(at, value)| values[usize::from(*at)] = value)
        }
        Some((map, _)) => map
            .iter()
            .for_each(|(key, value)| ty.position(key).into_iter().for_each(|at| values[usize::from(at)] = value)),
        None => {}
    }
    put_fields(out, ty, ty.wire, &values);
}

fn put_fields(out: &mut Vec<u8>, ty: &'static StructType, wires: &[Wire], values: &[&Value]) {
    for wire in wires {
        match *wire {
            Wire::Inline(number, inner) => put_message(out, number, |out| put_fields(out, ty, inner, values)),
            Wire::Field(number, at) => {
                let (field, value) = (&ty.fields[usize::from(at)], values[usize::from(at)]);
                // A field that cannot be nil in Go is written even when it is zero.
                if !(value.is_null() && (field.pointer || field.ty == Type::Bytes)) {
                    put_value(out, number, field.ty, value);
                }
            }
        }
    }
}

fn put_value(out: &mut Vec<u8>, number: u8, ty: Type, value: &Value) {
    let text = value.as_str().unwrap_or_default();
    match ty {
        Type::String => put_bytes(out, number, text.as_bytes()),
        Type::Bool => put_number(out, number, value.as_bool().unwrap_or_default().into()),
        Type::Int32 | Type::Int64 => put_number(out, number, value.as_int().unwrap_or_default() as u64),
        Type::Float => {
            put_varint(out, u64::from(number) << 3 | 1);
            out.extend_from_slice(&value.as_float().unwrap_or_default().to_le_bytes());
        }
        Type::Bytes => put_bytes(out, number, &base64::decode(text).unwrap_or_default()),
        Type::List(item) => value.items().iter().for_each(|value| put_value(out, number, *item, value)),
        Type::Map(item) => {
            for (key, value) in value.as_map().into_iter().flatten() {
                put_message(out, number, |out| {
                    put_bytes(out, 1, key.as_bytes());
                    put_value(out, 2, *item, value);
                });
            }
        }
        _ => put_message(out, number, |out| put_wrapped(out, ty, value)),
    }
}

/// The fields of a type that is a message on the wire.
fn put_wrapped(out: &mut Vec<u8>, ty: Type, value: &Value) {
    let text = value.as_str().unwrap_or_default();
    let put_each =
        |out: &mut Vec<u8>, number, item| value.items().iter().for_each(|value| put_value(out, number, item, value));
    match (ty, value) {
        (Type::Struct(ty), _) => encode(out, ty, value),
        (Type::Quantity, _) => put_bytes(out, 1, value.as_str().unwrap_or("0").as_bytes()),
        (Type::IntOrString, _) => {
            put_number(out, 1, value.as_str().is_some().into());
            put_number(out, 2, value.as_int().unwrap_or_default() as u64);
            put_bytes(out, 3, text.as_bytes());
        }
        (Type::SchemaOrBool(ty), _) => {
            put_number(out, 1, value.as_bool().unwrap_or(true).into());
            if value.as_map().is_some() {
                put_value(out, 2, Type::Struct(ty), value);
            }
        }
        (_, Value::Null) => {}
        (Type::Time | Type::MicroTime, _) => {
            let time = Time::parse(text).unwrap_or_default();
            put_number(out, 1, time.unix_seconds() as u64);
            put_number(out, 2, u64::from(time.subsecond_micros()) * 1000);
        }
        (Type::StringList, _) => put_each(out, 1, Type::String),
        (Type::SchemaOrList(ty) | Type::SchemaOrStrings(ty), Value::Map(_)) => {
            put_value(out, 1, Type::Struct(ty), value)
        }
        (Type::SchemaOrList(ty), _) => put_each(out, 2, Type::Struct(ty)),
        (Type::SchemaOrStrings(_), _) => put_each(out, 2, Type::String),
        _ => put_message(out, 1, |out| json::write(out, value)),
    }
}
