//! Turns a document into an object: what Go would hold after decoding it, and print again.

use std::cmp::Ordering;
use std::fmt::Write;

use crate::map::key_order;
use crate::schema::{Field, StructType, Type};
use crate::time::Time;
use crate::{Map, Quantity, Value, base64};

/// No more unknown fields than this are reported for one document.
const MAX_REPORTED: usize = 100;

/// A value does not fit its field. The message is Go's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct ConformError(pub String);

/// An object, and what was dropped from the document to make it.
#[derive(Debug)]
pub struct Conformed {
    /// The object.
    pub object: Value,
    /// The paths of fields that the type does not have.
    pub unknown: Vec<String>,
}

/// Conforms a document to a type. Structs of the right type within it are taken as they are.
pub fn conform(ty: Type, document: &Value) -> Result<Conformed, ConformError> {
    let mut walk = Walk { path: Vec::new(), unknown: Vec::new() };
    let object = walk.item(ty, document)?;
    Ok(Conformed { object, unknown: walk.unknown })
}

enum Step<'a> {
    Field(&'static StructType, &'static Field),
    Key(&'a str),
    Index(usize),
}

struct Walk<'a> {
    path: Vec<Step<'a>>,
    unknown: Vec<String>,
}

impl<'a> Walk<'a> {
    /// An item of a collection, where null means zero.
    fn item(&mut self, ty: Type, value: &'a Value) -> Result<Value, ConformError> {
        if value.is_null() { Ok(ty.zero()) } else { self.value(ty, value) }
    }

    fn value(&mut self, ty: Type, value: &'a Value) -> Result<Value, ConformError> {
        match (ty, value) {
            (_, Value::Null)
            | (Type::String | Type::IntOrString, Value::Str(_))
            | (Type::Bool | Type::SchemaOrBool(_), Value::Bool(_))
            | (Type::Int64 | Type::Float, Value::Int(_))
            | (Type::RawExtension | Type::FieldsV1 | Type::Json, _) => Ok(value.clone()),
            (Type::Int32 | Type::IntOrString, Value::Int(number)) if i32::try_from(*number).is_ok() => {
                Ok(value.clone())
            }
            (Type::Float, Value::Float(number)) => Ok(float(*number)),
            (Type::Struct(ty), Value::Map(map)) => self.structure(ty, map),
            (Type::SchemaOrBool(ty) | Type::SchemaOrList(ty) | Type::SchemaOrStrings(ty), Value::Map(map)) => {
                self.quietly(|walk| walk.structure(ty, map))
            }
            (Type::List(item), Value::List(items)) => self.list(*item, items),
            (Type::SchemaOrList(item), Value::List(items)) => self.quietly(|walk| walk.list(Type::Struct(item), items)),
            (Type::StringList | Type::SchemaOrStrings(_), Value::List(items)) => self.list(Type::String, items),
            // Go ignores a scalar here.
            (Type::SchemaOrList(_) | Type::SchemaOrStrings(_), _) => Ok(Value::Null),
            (Type::Map(item), Value::Map(map)) => self.map(*item, map),
            _ => match spelled(ty, value) {
                Some(result) => result.map_err(ConformError),
                None => Err(self.mismatch(ty, value)),
            },
        }
    }

    /// Go reports no unknown fields inside a type that has a decoder of its own.
    fn quietly<T>(&mut self, run: impl FnOnce(&mut Self) -> T) -> T {
        let reported = self.unknown.len();
        let outcome = run(self);
        self.unknown.truncate(reported);
        outcome
    }

    fn list(&mut self, item: Type, items: &'a [Value]) -> Result<Value, ConformError> {
        let mut conformed = Vec::with_capacity(items.len());
        for (index, value) in items.iter().enumerate() {
            self.path.push(Step::Index(index));
            conformed.push(self.item(item, value)?);
            self.path.pop();
        }
        Ok(conformed.into())
    }

    fn map(&mut self, item: Type, map: &'a Map) -> Result<Value, ConformError> {
        if item == Type::String && map.struct_type().is_none() && map.iter().all(|(_, value)| value.as_str().is_some())
        {
            return Ok(map.clone().into());
        }
        let mut conformed = Vec::with_capacity(map.len());
        for (key, value) in map {
            self.path.push(Step::Key(key));
            conformed.push((key.clone(), self.item(item, value)?));
            self.path.pop();
        }
        Ok(Map::from_entries(conformed).into())
    }

    fn structure(&mut self, ty: &'static StructType, map: &'a Map) -> Result<Value, ConformError> {
        if map.struct_type() == Some(ty) {
            return Ok(map.clone().into());
        }
        let mut fields = Vec::with_capacity(map.len() + 1);
        let mut entries = map.iter().peekable();
        for (index, field) in (0..).zip(ty.fields) {
            let stated = loop {
                match entries.peek().map(|&(key, value)| (key_order(key, &field.name), key, value)) {
                    Some((Ordering::Less, key, _)) => self.note_unknown(key),
                    Some((Ordering::Equal, _, value)) => break entries.next().map(|_| value),
                    _ => break None,
                }
                entries.next();
            };
            let held = match stated {
                None => field.when_unset(),
                Some(value) => {
                    self.path.push(Step::Field(ty, field));
                    let value = self.value(field.ty, value)?;
                    self.path.pop();
                    field.hold(value)
                }
            };
            fields.extend(held.map(|value| (index, value)));
        }
        entries.for_each(|(key, _)| self.note_unknown(key));
        Ok(Map::from_fields(ty, fields).into())
    }

    #[cold]
    fn note_unknown(&mut self, key: &str) {
        if self.unknown.len() < MAX_REPORTED {
            let mut path = String::new();
            for step in self.path.iter().chain([&Step::Key(key)]) {
                let _ = match step {
                    Step::Field(_, field) => write!(path, ".{}", field.name),
                    Step::Key(key) => write!(path, ".{key}"),
                    Step::Index(index) => write!(path, "[{index}]"),
                };
            }
            self.unknown.push(path.strip_prefix('.').unwrap_or(&path).to_owned());
        }
    }

    #[cold]
    fn mismatch(&self, ty: Type, value: &Value) -> ConformError {
        if matches!(ty, Type::SchemaOrBool(_)) {
            return ConformError("boolean or JSON schema expected".into());
        }
        let wants_number = matches!(ty, Type::Int32 | Type::Int64 | Type::IntOrString);
        let found = match value {
            Value::Int(number) if wants_number => format!("number {number}"),
            Value::Float(number) if wants_number && number.abs() < 1e16 => format!("number {number:?}"),
            Value::Float(number) if wants_number => format!("number {number:.0}"),
            _ => value.type_name().to_owned(),
        };
        let fields: Vec<_> = self
            .path
            .iter()
            .filter_map(|step| if let Step::Field(ty, field) = step { Some((ty, field)) } else { None })
            .collect();
        let Some((owner, field)) = fields.last() else {
            return ConformError(format!("json: cannot unmarshal {found} into Go value of type {}", go_type(ty, "")));
        };
        let names =
            fields.iter().flat_map(|(_, field)| [field.embedded_in, &field.name]).filter(|name| !name.is_empty());
        let declared = match self.path.last() {
            Some(Step::Field(..)) => field.go_type,
            _ => field.go_type.split_once(']').map_or("", |(_, item)| item),
        };
        ConformError(format!(
            "json: cannot unmarshal {found} into Go struct field {}.{} of type {}",
            owner.short_name(),
            names.collect::<Vec<_>>().join("."),
            go_type(ty, declared)
        ))
    }
}

/// The type that Go's error names: what a type with a decoder of its own decodes into, or the declared one.
fn go_type(ty: Type, declared: &str) -> String {
    match ty {
        Type::Time | Type::MicroTime => "string".into(),
        Type::IntOrString => "int32".into(),
        Type::Bytes => "[]uint8".into(),
        Type::Struct(ty) => {
            let mut parts = ty.name.rsplit('.');
            let name = parts.next().unwrap_or_default();
            format!("{}.{name}", parts.next().unwrap_or_default())
        }
        _ if declared.is_empty() => "string".into(),
        _ => declared.into(),
    }
}

/// A whole float prints without a fraction, and so reads back as an integer.
pub(crate) fn float(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 9e18 { Value::Int(number as i64) } else { number.into() }
}

/// The canonical spelling of a value whose type is held as a string; `None` if it is of the wrong JSON type.
fn spelled(ty: Type, value: &Value) -> Option<Result<Value, String>> {
    let quantity =
        |text: &str| Quantity::canonical_text(text.trim()).map(Value::Str).map_err(|error| error.to_string());
    let instant = |time: Time| if time.is_unset() { Value::Null } else { time.print(ty == Type::MicroTime).into() };
    Some(match (ty, value) {
        (Type::Quantity, Value::Str(text)) => quantity(text),
        (Type::Quantity, _) => quantity(&value.to_string()),
        (Type::Time, Value::Str(text)) => Time::parse(text).map(instant),
        (Type::MicroTime, Value::Str(text)) => Time::parse_micro(text).map(instant),
        (Type::Bytes, Value::Str(text)) => base64::decode(text).map(|bytes| base64::encode(bytes).into()),
        (Type::Bytes, Value::List(items)) => {
            let bytes: Option<Vec<u8>> = items.iter().map(|item| item.as_int()?.try_into().ok()).collect();
            Ok(base64::encode(bytes?).into())
        }
        _ => return None,
    })
}
