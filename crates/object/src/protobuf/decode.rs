//! Reads protobuf into an object.

use std::ops::Range;

use super::wire::{Payload, Reader, WireError, bytes_or_empty, first_fields, varint_or_zero};
use crate::schema::{Field, StructType, Type, Wire};
use crate::time::Time;
use crate::{MAX_DEPTH, Map, Quantity, Text, Value, base64, conform, json};

/// Who wrote the bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Anyone: embedded JSON is checked, and quantities are made canonical.
    Foreign,
    /// This process, from an object.
    Own,
}

/// Decodes a message, with no envelope, into an object of type `ty`. Unknown fields are dropped.
pub fn decode(ty: &'static StructType, message: &[u8], origin: Origin) -> Result<Value, WireError> {
    Decoder { origin, depth: 0, found: Vec::with_capacity(64) }.structure(ty, message)
}

/// Decodes a value of our own whose type wraps a list or a schema.
pub(super) fn wrapper(ty: Type, payload: Payload<'_>) -> Result<Value, WireError> {
    Decoder { origin: Origin::Own, depth: 0, found: Vec::new() }.single(ty, payload)
}

struct Decoder<'a> {
    origin: Origin,
    depth: usize,
    /// A stack of the fields seen in the structs that are being read, with their positions.
    found: Vec<(u8, Payload<'a>)>,
}

/// Pushes the known fields of a message, those of embedded structs included, with their positions in the struct.
fn scan<'a>(wires: &[Wire], message: &'a [u8], found: &mut Vec<(u8, Payload<'a>)>) -> Result<(), WireError> {
    let (mut reader, mut next) = (Reader::new(message), 0);
    while let Some((number, payload)) = reader.field()? {
        // Fields nearly always come in order, so the search starts from the last one.
        let matches =
            |wire: &Wire| matches!(*wire, Wire::Field(own, _) | Wire::Inline(own, _) if u64::from(own) == number);
        let ahead = wires[next..].iter().position(matches).map(|ahead| next + ahead);
        let Some(at) = ahead.or_else(|| wires.iter().position(matches)) else { continue };
        next = at;
        match wires[at] {
            Wire::Field(_, position) => found.push((position, payload)),
            Wire::Inline(_, inner) => scan(inner, payload.bytes()?, found)?,
        }
    }
    Ok(())
}

fn text(bytes: &[u8]) -> Text {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Text::new)
}

#[inline]
fn is_unset(field: &Field, payload: Payload<'_>) -> bool {
    !field.pointer
        && matches!(
            (field.ty, payload),
            (Type::String, Payload::Bytes([])) | (Type::Bool | Type::Int32 | Type::Int64, Payload::Varint(0))
        )
}

fn typed_claims(mut claims: Value) -> Value {
    for claim in claims.as_list_mut().into_iter().flatten() {
        crate::view::set_member(claim, "apiVersion", Some(&"v1".into()));
        crate::view::set_member(claim, "kind", Some(&"PersistentVolumeClaim".into()));
    }
    claims
}

impl<'a> Decoder<'a> {
    fn structure(&mut self, ty: &'static StructType, message: &'a [u8]) -> Result<Value, WireError> {
        // A struct may sit in a list or a map, so each counts as two levels.
        self.depth += 2;
        if self.depth > MAX_DEPTH {
            return Err(WireError::new("proto: exceeded max depth"));
        }
        let start = self.found.len();
        scan(ty.wire, message, &mut self.found)?;
        // For each field, from its first value to its last. Others may lie between, if a stranger wrote the message.
        let mut spans = [[0_u32; 2]; StructType::MAX_FIELDS];
        let mut stated = 0_u64;
        for (distance, &(position, payload)) in (0..).zip(&self.found[start..]) {
            let (span, bit) = (&mut spans[usize::from(position)], 1 << position);
            *span = [if span[1] == 0 { distance } else { span[0] }, distance + 1];
            // Half of what Go writes is the zeros of fields that are unset.
            stated = if is_unset(&ty.fields[usize::from(position)], payload) { stated & !bit } else { stated | bit };
        }
        let mut fields = Vec::with_capacity(stated.count_ones() as usize);
        for (position, field) in (0..).zip(ty.fields) {
            let held = if stated & 1 << position == 0 {
                field.when_unset()
            } else {
                let [first, end] = spans[usize::from(position)].map(|distance| start + distance as usize);
                field.hold(self.field(field, position, first..end)?)
            };
            if let Some(value) = held {
                fields.push((position, value));
            }
        }
        self.found.truncate(start);
        self.depth -= 2;
        Ok(Map::from_fields(ty, fields).into())
    }

    /// The value of the field at a position, whose last payload ends the span.
    #[inline]
    fn field(&mut self, field: &Field, position: u8, span: Range<usize>) -> Result<Value, WireError> {
        match (field.ty, self.found[span.end - 1].1) {
            (Type::String, Payload::Bytes(bytes)) => Ok(Value::Str(text(bytes))),
            (Type::List(item), _) if super::holds_typed_claims(field) => {
                self.list(*item, position, span).map(typed_claims)
            }
            (Type::List(item), _) => self.list(*item, position, span),
            (Type::Map(item), _) => self.map(*item, position, span),
            (single, payload) => self.single(single, payload),
        }
    }

    fn list(&mut self, item: Type, position: u8, span: Range<usize>) -> Result<Value, WireError> {
        let mut items = Vec::with_capacity(self.count(position, &span));
        for at in span {
            match (item, self.found[at].1) {
                _ if self.found[at].0 != position => {}
                (Type::Int32 | Type::Int64, Payload::Bytes(packed)) => {
                    let mut reader = Reader::new(packed);
                    while !reader.rest.is_empty() {
                        items.push(self.single(item, Payload::Varint(reader.varint()?))?);
                    }
                }
                (_, payload) => items.push(self.single(item, payload)?),
            }
        }
        Ok(items.into())
    }

    fn count(&self, position: u8, span: &Range<usize>) -> usize {
        self.found[span.clone()].iter().filter(|found| found.0 == position).count()
    }

    fn map(&mut self, item: Type, position: u8, span: Range<usize>) -> Result<Value, WireError> {
        let mut entries = Vec::with_capacity(self.count(position, &span));
        for at in span {
            if self.found[at].0 != position {
                continue;
            }
            let [key, value] = first_fields(self.found[at].1.bytes()?)?;
            let absent = if matches!(item, Type::Int32 | Type::Int64 | Type::Bool) {
                Payload::Varint(0)
            } else {
                Payload::Bytes(&[])
            };
            entries.push((text(bytes_or_empty(key)?), self.single(item, value.unwrap_or(absent))?));
        }
        Ok(Map::from_entries(entries).into())
    }

    fn single(&mut self, ty: Type, payload: Payload<'a>) -> Result<Value, WireError> {
        match ty {
            Type::Struct(ty) => self.structure(ty, payload.bytes()?),
            Type::StringList => self.repeated(payload.bytes()?, 1, Type::String),
            Type::SchemaOrBool(ty) => match first_fields(payload.bytes()?)? {
                [_, Some(schema)] => self.structure(ty, schema.bytes()?),
                [allows, None] => Ok(Value::Bool(varint_or_zero(allows)? != 0)),
            },
            Type::SchemaOrList(schema) | Type::SchemaOrStrings(schema) => match first_fields(payload.bytes()?)? {
                [_, Some(_)] if ty == Type::SchemaOrList(schema) => {
                    self.repeated(payload.bytes()?, 2, Type::Struct(schema))
                }
                [_, Some(_)] => self.repeated(payload.bytes()?, 2, Type::String),
                [Some(one), None] => self.structure(schema, one.bytes()?),
                [None, None] => Ok(Value::Null),
            },
            _ => scalar(ty, payload, self.origin),
        }
    }

    /// The values of one repeated field of a wrapper message; null if there are none.
    fn repeated(&mut self, message: &'a [u8], wanted: u64, item: Type) -> Result<Value, WireError> {
        let (mut reader, mut items) = (Reader::new(message), Vec::new());
        while let Some((number, payload)) = reader.field()? {
            if number == wanted {
                items.push(self.single(item, payload)?);
            }
        }
        Ok(if items.is_empty() { Value::Null } else { items.into() })
    }
}

/// A value that holds no struct.
pub(super) fn scalar(ty: Type, payload: Payload<'_>, origin: Origin) -> Result<Value, WireError> {
    Ok(match (ty, payload) {
        (Type::String, Payload::Bytes(bytes)) => Value::Str(text(bytes)),
        (Type::Bool, Payload::Varint(number)) => Value::Bool(number != 0),
        (Type::Int32, Payload::Varint(number)) => Value::Int((number as i32).into()),
        (Type::Int64, Payload::Varint(number)) => Value::Int(number as i64),
        (Type::Float, Payload::Fixed64(bits)) => conform::float(f64::from_bits(bits)),
        (Type::Bytes, Payload::Bytes(bytes)) => base64::encode(bytes).into(),
        (Type::Quantity, Payload::Bytes(message)) => match (first_fields(message)?, origin) {
            ([None], _) => ty.zero(),
            ([Some(written)], Origin::Own) => Value::Str(text(written.bytes()?)),
            ([Some(written)], _) => Quantity::canonical_text(&text(written.bytes()?)).map_err(WireError::new)?.into(),
        },
        (Type::Time | Type::MicroTime, Payload::Bytes([])) => Value::Null,
        (Type::Time | Type::MicroTime, Payload::Bytes(message)) => {
            let [seconds, nanos] = first_fields(message)?.map(varint_or_zero);
            let micros = if ty == Type::MicroTime { nanos? as u32 / 1000 } else { 0 };
            let time = Time::from_unix(seconds? as i64, micros).ok_or_else(|| WireError::new("time out of range"))?;
            if time.is_unset() { Value::Null } else { time.print(ty == Type::MicroTime).into() }
        }
        (Type::IntOrString, Payload::Bytes(message)) => {
            let [which, number, string] = first_fields(message)?;
            match varint_or_zero(which)? {
                0 => Value::Int((varint_or_zero(number)? as i32).into()),
                1 => Value::Str(text(bytes_or_empty(string)?)),
                _ => return Err(WireError::new("impossible IntOrString.Type")),
            }
        }
        (Type::RawExtension | Type::FieldsV1 | Type::Json, Payload::Bytes(message)) => {
            let [raw] = first_fields(message)?;
            embedded_json(bytes_or_empty(raw)?, origin)?
        }
        _ => return Err(payload.wrong_type()),
    })
}

/// Whether text is compact JSON of nothing but objects, as managed fields are. That is far quicker than parsing it.
fn is_field_set(mut text: &[u8]) -> bool {
    let mut depth = 0;
    loop {
        // Here a value starts.
        text = match text {
            [b'{', b'"', rest @ ..] if depth + 1 < MAX_DEPTH => {
                depth += 1;
                rest
            }
            [b'{', b'}', rest @ ..] => {
                let closed = rest.iter().take_while(|byte| **byte == b'}').count();
                match &rest[closed..] {
                    [b',', b'"', rest @ ..] if closed < depth => {
                        depth -= closed;
                        rest
                    }
                    rest => return rest.is_empty() && closed == depth,
                }
            }
            _ => return false,
        };
        // Here a key has started.
        loop {
            let plain = json::plain_run(text);
            match &text[plain..] {
                [b'\\', b'"' | b'\\', rest @ ..] => text = rest,
                [b'"', b':', rest @ ..] => break text = rest,
                _ => return false,
            }
        }
    }
}

/// An object stays as its text: controllers compare these bytes, and managed fields are seldom looked at.
fn embedded_json(raw: &[u8], origin: Origin) -> Result<Value, WireError> {
    let parse = || json::parse(raw).map_err(|error| WireError::new(format_args!("embedded JSON: {error}")));
    match str::from_utf8(raw) {
        Ok("") => Ok(Value::Null),
        Ok(text)
            if text.starts_with('{')
                && (origin == Origin::Own || is_field_set(raw) || !text.contains(['\n', '\r']) && parse().is_ok()) =>
        {
            Ok(Map::from_json_text(text).into())
        }
        _ => parse(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_passes_for_a_field_set_is_json() {
        let set = br#"{"f:a":{".":{},"k:{\"n\":\"\\\"}":{"f:b":{}}},"f:c":{}}"#;
        assert!(is_field_set(set) && is_field_set(b"{}"));
        for at in 0..set.len() {
            for change in ["", "{", "}", "}}", ",", "\"", ":", "\\", "\n", "{}"] {
                for kept_from in [at, at + 1, set.len()] {
                    let text = [&set[..at], change.as_bytes(), &set[kept_from..]].concat();
                    assert!(!is_field_set(&text) || json::parse(&text).is_ok(), "{}", text.escape_ascii());
                }
            }
        }
    }
}
