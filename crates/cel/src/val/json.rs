//! Between JSON and values.

use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::{DecodeError, Engine};
use keelson_object::{MAX_DEPTH, Value};

use super::{Fault, List, Map, Outcome, Timestamp, Val};
use crate::eval::Work;
use crate::shape::Reading;
use crate::{Shape, Type, formats};

/// The reference validates `format: byte` with the standard alphabet, but decodes it with the one for URLs.
const BYTE_FORMAT: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::URL_SAFE, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// Times and durations are parsed anew at every visit, for no cost.
const MAX_TIME_BYTES: usize = 256;

impl Val {
    /// Reads the top of a value; what is inside is read when it is visited.
    pub fn read(value: &Value, shape: Option<&Shape>) -> Outcome {
        let shape = shape.filter(|shape| shape.0.reading != Reading::AsItIs);
        Ok(match (value, shape.map(Shape::ty)) {
            (Value::Null, _) if shape.is_none_or(|shape| shape.0.nullable) => Self::Null,
            (Value::Bool(flag), None | Some(Type::Bool)) => Self::Bool(*flag),
            (Value::Int(number), None | Some(Type::Int | Type::Dyn)) => Self::Int(*number),
            (Value::Int(number), Some(Type::Double)) => Self::Double(*number as f64),
            (Value::Float(number), None | Some(Type::Double)) => Self::Double(*number),
            (Value::Str(text), None | Some(Type::String | Type::Dyn)) => Self::Str(text.clone()),
            (Value::List(items), None | Some(Type::List(_))) => Self::List(List::Json(items.clone(), shape.cloned())),
            (Value::Map(map), None | Some(Type::Map(_) | Type::Object(_))) => {
                Self::Map(Map::Json(map.clone(), shape.cloned()))
            }
            (Value::Str(text), Some(ty @ (Type::Bytes | Type::Duration | Type::Timestamp))) => {
                return formatted(text, ty, shape.is_some_and(|shape| shape.0.reading == Reading::Date));
            }
            (_, ty) => return Err(misfit(value, ty.unwrap_or(&Type::Dyn))),
        })
    }

    pub fn to_json(&self, work: &Work) -> Result<Value, Fault> {
        let json = self.convert(work)?;
        if json.nests_deeper_than(MAX_DEPTH) {
            return Err("the result nests too deeply".into());
        }
        Ok(json)
    }

    fn convert(&self, work: &Work) -> Result<Value, Fault> {
        work.allocate(24 + self.bytes().len())?;
        Ok(match self {
            Self::Null | Self::Optional(None) => Value::Null,
            Self::Bool(flag) => Value::Bool(*flag),
            Self::Int(number) => Value::Int(*number),
            Self::Uint(number) => i64::try_from(*number).map_or(Value::Float(*number as f64), Value::Int),
            Self::Double(number) if number.is_finite() => Value::Float(*number),
            Self::Str(text) => text.into(),
            Self::Bytes(bytes) => base64::prelude::BASE64_STANDARD.encode(bytes).into(),
            Self::Optional(Some(inner)) => inner.convert(work)?,
            Self::List(List::Json(items, _)) => weighed(items.clone().into(), work)?,
            Self::Map(Map::Json(map, _)) => weighed(map.clone().into(), work)?,
            Self::List(list) => list.iter().map(|item| item?.convert(work)).collect::<Result<_, _>>()?,
            Self::Map(map) => {
                let entry = |(key, value): (Val, Outcome)| {
                    work.allocate(key.bytes().len())?;
                    Ok((key.to_string(), value?.convert(work)?))
                };
                Value::Map(map.iter().map(entry).collect::<Result<_, Fault>>()?)
            }
            _ => self.to_string().into(),
        })
    }
}

/// Charges for a shared value as if it were copied, since whoever gets it may print it.
fn weighed(value: Value, work: &Work) -> Result<Value, Fault> {
    let mut pending = vec![&value];
    while let Some(next) = pending.pop() {
        work.spend(1 + next.as_str().map_or(0, str::len) / 2)?;
        pending.extend(next.items());
        for (key, value) in next.as_map().into_iter().flatten() {
            work.allocate(key.len())?;
            pending.push(value);
        }
    }
    Ok(value)
}

fn formatted(text: &str, ty: &Type, is_date: bool) -> Outcome {
    let short = Some(text).filter(|text| text.len() <= MAX_TIME_BYTES);
    let (value, name) = match ty {
        Type::Bytes => {
            return BYTE_FORMAT.decode(text).map(|bytes| Val::Bytes(bytes.into())).map_err(|error| {
                let at = if let DecodeError::InvalidByte(at, _) = error { at } else { text.len() / 4 * 4 };
                format!("Invalid byte formatted string {text}: illegal base64 data at input byte {at}").into()
            });
        }
        Type::Duration => (short.and_then(formats::duration).map(Val::Duration), "duration"),
        _ if is_date => (short.and_then(Timestamp::parse_date).map(Val::Timestamp), "date formatted string"),
        _ => (short.and_then(Timestamp::parse_lenient).map(Val::Timestamp), "date-time formatted string"),
    };
    value.ok_or_else(|| format!("Invalid {name} {text}: unable to parse it").into())
}

#[cold]
fn misfit(value: &Value, ty: &Type) -> Fault {
    if value.is_null() {
        return "invalid data, got null for schema with nullable=false".into();
    }
    let found = value.go_type_name();
    let expected = match ty {
        Type::Dyn => "XIntOrString value to be either a string or integer".into(),
        Type::List(_) => "an array for the provided schema with type=array".into(),
        Type::Map(_) | Type::Object(_) => "a map for the provided schema with type=object".into(),
        Type::Double => format!("float, got {found}"),
        Type::Int | Type::Bool => format!("{ty}, got {found}"),
        _ => format!("string, got {found}"),
    };
    format!("invalid data, expected {expected}").into()
}
