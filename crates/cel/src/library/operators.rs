//! The operators, and `size`.

use std::cmp::Ordering;

use super::{Args, Table, is_syntax};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Val};

pub(super) const FUNCTIONS: Table = &[
    ("_?_:_(bool, A, A) A", Unit, is_syntax),
    ("_[_](list(A), int) A", Unit, is_syntax),
    ("_[_](map(A, B), A) B", Unit, is_syntax),
    ("cel.@mapInsert(map(A, B), map(A, B)) map(A, B)", Unit, is_syntax),
    ("!_(bool) bool", Unit, |args| Ok(matches!(args.values[0], Val::Bool(false)).into())),
    ("_==_(A, A) bool", Equal, |args| Ok(args.values[0].equals(&args.values[1], args.work)?.into())),
    ("_!=_(A, A) bool", Compare, |args| Ok((!args.values[0].equals(&args.values[1], args.work)?).into())),
    ("_<_(SCALAR, SCALAR) bool", Unit, |args| compare(args, Ordering::is_lt)),
    ("_<_(NUMBER, OTHER) bool", Unit, |args| compare(args, Ordering::is_lt)),
    ("_<_(TEXT, TEXT) bool", Compare, |args| compare(args, Ordering::is_lt)),
    ("_<=_(SCALAR, SCALAR) bool", Unit, |args| compare(args, Ordering::is_le)),
    ("_<=_(NUMBER, OTHER) bool", Unit, |args| compare(args, Ordering::is_le)),
    ("_<=_(TEXT, TEXT) bool", Compare, |args| compare(args, Ordering::is_le)),
    ("_>_(SCALAR, SCALAR) bool", Unit, |args| compare(args, Ordering::is_gt)),
    ("_>_(NUMBER, OTHER) bool", Unit, |args| compare(args, Ordering::is_gt)),
    ("_>_(TEXT, TEXT) bool", Compare, |args| compare(args, Ordering::is_gt)),
    ("_>=_(SCALAR, SCALAR) bool", Unit, |args| compare(args, Ordering::is_ge)),
    ("_>=_(NUMBER, OTHER) bool", Unit, |args| compare(args, Ordering::is_ge)),
    ("_>=_(TEXT, TEXT) bool", Compare, |args| compare(args, Ordering::is_ge)),
    ("_+_(TEXT, TEXT) TEXT", Concatenate, concatenate),
    ("_+_(NUMBER, NUMBER) NUMBER", Unit, |args| arithmetic(args, i128::checked_add, |a, b| a + b)),
    ("_+_(list(A), list(A)) list(A)", Append, |args| args.list(0)?.concatenate(args.list(1)?, args.work)),
    ("_-_(NUMBER, NUMBER) NUMBER", Unit, |args| arithmetic(args, i128::checked_sub, |a, b| a - b)),
    ("_*_(NUMBER, NUMBER) NUMBER", Unit, |args| arithmetic(args, i128::checked_mul, |a, b| a * b)),
    ("_/_(NUMBER, NUMBER) NUMBER", Unit, divide),
    ("_%_(int, int) int", Unit, remainder),
    ("_%_(uint, uint) uint", Unit, remainder),
    ("-_(double) double", Unit, |args| Ok(Val::Double(-args.values[0].as_double().unwrap_or_default()))),
    ("-_(int) int", Unit, |args| Ok(args.int(0).and_then(i64::checked_neg).ok_or("integer overflow")?.into())),
    ("@in(A, list(A)) bool", Membership, |args| Ok(args.list(1)?.contains(&args.values[0], args.work)?.into())),
    ("@in(A, map(A, B)) bool", Unit, has_key),
    ("size(TEXT) int", Unit, size),
    ("size(list(A)) int", Unit, size),
    ("size(map(A, B)) int", Unit, size),
    ("size(self TEXT) int", Unit, size),
    ("size(self list(A)) int", Unit, size),
    ("size(self map(A, B)) int", Unit, size),
];

fn compare(args: &Args<'_>, holds: fn(Ordering) -> bool) -> Outcome {
    Ok(holds(args.values[0].order(&args.values[1])?).into())
}

fn concatenate(args: &Args<'_>) -> Outcome {
    let parts = [args.values[0].bytes(), args.values[1].bytes()];
    args.work.allocate(parts[0].len() + parts[1].len())?;
    Ok(match args.values[0] {
        Val::Bytes(_) => Val::Bytes(parts.concat().into()),
        _ => [args.text(0), args.text(1)].concat().into(),
    })
}

fn arithmetic(args: &Args<'_>, whole: fn(i128, i128) -> Option<i128>, real: fn(f64, f64) -> f64) -> Outcome {
    combine(&args.values[0], &args.values[1], whole, real)
}

/// Computes with two numbers or durations of one type, and checks that the result fits it.
pub(super) fn combine(a: &Val, b: &Val, whole: fn(i128, i128) -> Option<i128>, real: fn(f64, f64) -> f64) -> Outcome {
    let signed = |a: i64, b: i64| whole(a.into(), b.into()).and_then(|n| n.try_into().ok()).ok_or("integer overflow");
    Ok(match (a, b) {
        (Val::Int(a), Val::Int(b)) => Val::Int(signed(*a, *b)?),
        (Val::Duration(a), Val::Duration(b)) => Val::Duration(signed(*a, *b)?),
        (Val::Uint(a), Val::Uint(b)) => {
            let result = whole((*a).into(), (*b).into()).and_then(|n| n.try_into().ok());
            Val::Uint(result.ok_or("unsigned integer overflow")?)
        }
        (Val::Double(a), Val::Double(b)) => Val::Double(real(*a, *b)),
        _ => return Err(Fault::no_overload()),
    })
}

fn divide(args: &Args<'_>) -> Outcome {
    match args.values[1] {
        Val::Int(0) | Val::Uint(0) => Err("division by zero".into()),
        _ => arithmetic(args, i128::checked_div, |a, b| a / b),
    }
}

fn remainder(args: &Args<'_>) -> Outcome {
    match args.values {
        [_, Val::Int(0) | Val::Uint(0)] => Err("modulus by zero".into()),
        [Val::Int(i64::MIN), Val::Int(-1)] => Err("integer overflow".into()),
        _ => arithmetic(args, i128::checked_rem, |a, b| a % b),
    }
}

fn has_key(args: &Args<'_>) -> Outcome {
    let [key, Val::Map(map)] = args.values else { return Err(Fault::no_overload()) };
    Ok(map.get(key).transpose()?.is_some().into())
}

fn size(args: &Args<'_>) -> Outcome {
    Ok(Val::Int(args.values[0].size() as i64))
}
