//! Conversions between types.

use super::{Args, Table};
use crate::Type;
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Timestamp, Val};

pub(super) const FUNCTIONS: Table = &[
    ("dyn(A) dyn", Unit, same),
    ("type(A) type(A)", Unit, |args| Ok(Val::Type(args.values[0].type_name()))),
    ("bool(bool) bool", Unit, same),
    ("bool(string) bool", Unit, to_bool),
    ("bytes(bytes) bytes", Unit, same),
    ("bytes(string) bytes", ToBytes, |args| Ok(Val::Bytes(args.values[0].bytes().into()))),
    ("double(NUMBER) double", Unit, to_double),
    ("double(string) double", Unit, to_double),
    ("duration(duration) duration", Unit, same),
    ("duration(string) duration", Unit, to_duration),
    ("int(NUMBER) int", Unit, to_int),
    ("int(duration) int", Unit, to_int),
    ("int(string) int", Unit, to_int),
    ("int(timestamp) int", Unit, to_int),
    ("string(string) string", Unit, same),
    ("string(NUMBER) string", Unit, to_string),
    ("string(SCALAR) string", Unit, to_string),
    ("string(bytes) string", FromBytes, |args| args.string(utf8(&args.values[0])?)),
    ("timestamp(timestamp) timestamp", Unit, same),
    ("timestamp(int) timestamp", Unit, |args| Timestamp::from_seconds(args.int(0).unwrap_or(0)).map(Val::Timestamp)),
    ("timestamp(string) timestamp", Unit, |args| Timestamp::parse(parsed(args)?).map(Val::Timestamp)),
    ("uint(NUMBER) uint", Unit, to_uint),
    ("uint(string) uint", Unit, to_uint),
];

fn same(args: &Args<'_>) -> Outcome {
    Ok(args.values[0].clone())
}

/// The string to parse. Its price is 1 however long it is, so the work is counted here.
fn parsed<'a>(args: &Args<'a>) -> Result<&'a str, Fault> {
    args.work.spend(args.text(0).len() / 4).map(|()| args.text(0))
}

fn malformed(ty: &Type) -> Fault {
    format!("type conversion error from 'string' to '{}'", ty.runtime_name()).into()
}

pub(super) fn utf8(bytes: &Val) -> Result<&str, Fault> {
    Ok(str::from_utf8(bytes.bytes()).map_err(|_| "invalid UTF-8 in bytes, cannot convert to string")?)
}

pub(super) fn to_string(args: &Args<'_>) -> Outcome {
    Ok(args.values[0].to_string().into())
}

fn to_bool(args: &Args<'_>) -> Outcome {
    match args.text(0) {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true.into()),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false.into()),
        _ => Err(malformed(&Type::Bool)),
    }
}

fn to_double(args: &Args<'_>) -> Outcome {
    let text = parsed(args)?;
    // Digits that overflow are an error, but the word for infinity is not.
    let from_text = || text.parse().ok().filter(|number: &f64| number.is_finite() || !text.contains(char::is_numeric));
    args.values[0].as_double().or_else(from_text).map(Val::Double).ok_or_else(|| malformed(&Type::Double))
}

fn to_duration(args: &Args<'_>) -> Outcome {
    keelson_object::time::parse_duration(parsed(args)?).map(Val::Duration).map_err(|_| malformed(&Type::Duration))
}

fn to_int(args: &Args<'_>) -> Outcome {
    let number = match &args.values[0] {
        Val::Int(number) | Val::Duration(number) => Some(*number),
        Val::Uint(number) => (*number).try_into().ok(),
        Val::Double(number) => (number.abs() < i64::MAX as f64).then_some(*number as i64),
        Val::Timestamp(time) => Some(time.seconds),
        _ => Some(parsed(args)?.parse().map_err(|_| malformed(&Type::Int))?),
    };
    Ok(Val::Int(number.ok_or("integer overflow")?))
}

fn to_uint(args: &Args<'_>) -> Outcome {
    let number = match &args.values[0] {
        Val::Int(number) => (*number).try_into().ok(),
        Val::Uint(number) => Some(*number),
        Val::Double(number) => (0.0..u64::MAX as f64).contains(number).then_some(*number as u64),
        _ => Some(
            parsed(args)?
                .parse()
                .ok()
                .filter(|_| !args.text(0).starts_with('+'))
                .ok_or_else(|| malformed(&Type::Uint))?,
        ),
    };
    Ok(Val::Uint(number.ok_or("unsigned integer overflow")?))
}
