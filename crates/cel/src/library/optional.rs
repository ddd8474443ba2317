//! Values that may be missing.

use super::{Args, Table, is_syntax};
use crate::cost::Price::*;
use crate::val::{Outcome, Timestamp, Val};

pub(super) const FUNCTIONS: Table = &[
    ("_[_](optional(list(A)), int) optional(A)", Unit, is_syntax),
    ("_[_](optional(map(A, B)), A) optional(B)", Unit, is_syntax),
    ("_[?_](list(A), int) optional(A)", Unit, is_syntax),
    ("_[?_](optional(list(A)), int) optional(A)", Unit, is_syntax),
    ("_[?_](map(A, B), A) optional(B)", Unit, is_syntax),
    ("_[?_](optional(map(A, B)), A) optional(B)", Unit, is_syntax),
    ("or(self optional(A), optional(A)) optional(A)", Unit, is_syntax),
    ("orValue(self optional(A), A) A", Unit, is_syntax),
    ("optional.of(A) optional(A)", Unit, |args| Ok(Val::optional(args.values.first().cloned()))),
    ("optional.ofNonZeroValue(A) optional(A)", Unit, of_non_zero),
    ("optional.none() optional(A)", Unit, |_| Ok(Val::Optional(None))),
    ("hasValue(self optional(A)) bool", Unit, |args| Ok(matches!(args.values[0], Val::Optional(Some(_))).into())),
    ("value(self optional(A)) A", Unit, value),
    ("first(self list(A)) optional(A)", Unit, |args| Ok(Val::optional(args.list(0)?.iter().next().transpose()?))),
    ("last(self list(A)) optional(A)", Unit, |args| Ok(Val::optional(args.list(0)?.iter().next_back().transpose()?))),
    ("optional.unwrap(list(optional(A))) list(A)", Unit, present_values),
    ("unwrapOpt(self list(optional(A))) list(A)", Unit, present_values),
];

fn of_non_zero(args: &Args<'_>) -> Outcome {
    let is_zero = match &args.values[0] {
        Val::Null | Val::Bool(false) | Val::Duration(0) => true,
        Val::Timestamp(time) => time.nanos() == Timestamp::ZERO.nanos(),
        sized @ (Val::Str(_) | Val::Bytes(_) | Val::List(_) | Val::Map(_)) => sized.size() == 0,
        other => other.as_double() == Some(0.0),
    };
    Ok(Val::optional(args.values.first().filter(|_| !is_zero).cloned()))
}

fn value(args: &Args<'_>) -> Outcome {
    match &args.values[0] {
        Val::Optional(Some(inner)) => Ok((**inner).clone()),
        _ => Err("optional.none() dereference".into()),
    }
}

fn present_values(args: &Args<'_>) -> Outcome {
    let mut values = Vec::new();
    for item in args.list(0)?.to_vec(args.work)? {
        let Val::Optional(inner) = item else { return Err(format!("value {item} is not optional").into()) };
        values.extend(inner.as_deref().cloned());
    }
    Ok(values.into())
}
