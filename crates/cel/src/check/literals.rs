//! The rules for literals, which apply once the types are right.

use super::mismatch;
use crate::Type;
use crate::issues::Issues;
use crate::library::interpolate;
use crate::regex::Regex;
use crate::tree::{Call, Expr, Op};
use crate::val::{Timestamp, Val};

/// Lists and maps hold one type, except in the arguments of `format`.
pub(super) fn validate(expr: &Expr, minor: u32, may_mix: bool, issues: &mut Issues) {
    let may_mix = may_mix || matches!(&expr.op, Op::Call(call) if call.name == "format");
    for arg in &expr.args {
        validate(arg, minor, may_mix, issues);
    }
    match &expr.op {
        Op::List(optional) if !may_mix => uniform(expr.args.iter().zip(optional.iter().copied()), 1, issues),
        Op::Map(optional) if !may_mix => {
            uniform(expr.args.iter().step_by(2).map(|key| (key, false)), usize::MAX, issues);
            uniform(expr.args.iter().skip(1).step_by(2).zip(optional.iter().copied()), usize::MAX, issues);
        }
        Op::Call(call) if minor >= 29 => arguments(call, expr, issues),
        _ => {}
    }
}

fn uniform<'a>(items: impl Iterator<Item = (&'a Expr, bool)>, max_reported: usize, issues: &mut Issues) {
    let mut types = items.map(|(item, is_optional)| match &item.ty {
        Type::Optional(inner) if is_optional => (item.at, &**inner),
        ty => (item.at, ty),
    });
    let Some((_, first)) = types.next() else { return };
    for (at, ty) in types.filter(|(_, ty)| *ty != first).take(max_reported) {
        issues.report(at, mismatch(first, ty));
    }
}

fn arguments(call: &Call, expr: &Expr, issues: &mut Issues) {
    if let ("format", [template, list @ Expr { op: Op::List(_), .. }]) = (call.name.as_str(), &expr.args[..])
        && let Some(template) = template.literal().and_then(Val::as_str)
        && let Err((at, message)) = interpolate::check(template, &list.args)
    {
        issues.report(at.unwrap_or(expr.at), message);
    }
    let Some(first) = expr.args.get(usize::from(call.has_receiver)) else { return };
    let is_valid = match (call.name.as_str(), first.literal()) {
        ("duration", Some(Val::Str(text))) => keelson_object::time::parse_duration(text).is_ok(),
        ("timestamp", Some(Val::Str(text))) => Timestamp::parse(text).is_ok(),
        ("timestamp", Some(Val::Int(seconds))) => Timestamp::from_seconds(*seconds).is_ok(),
        // For `matches(text, pattern)` too the reference looks at the first argument.
        ("matches", Some(Val::Str(pattern))) => Regex::check(pattern).is_ok(),
        _ => true,
    };
    if !is_valid {
        issues.report(first.at, format!("invalid {} argument", call.name));
    }
}
