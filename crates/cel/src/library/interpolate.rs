//! `format` and `strings.quote`.

use std::fmt::Write;

use super::convert::utf8;
use super::{Args, Table};
use crate::Type;
use crate::cost::Price::*;
use crate::eval::Work;
use crate::tree::{Expr, Op};
use crate::val::{Fault, Outcome, Val, quoted};

pub(super) const FUNCTIONS: Table =
    &[("format(self string, list(dyn)) string", Scan, format), ("strings.quote(string) string", Quote, quote)];

const DEFAULT_PRECISION: usize = 6;
/// No double has more decimal places.
const MAX_PRECISION: usize = 1100;

enum Piece<'a> {
    Text(&'a str),
    Clause { argument: usize, verb: char, precision: usize },
}

/// The pieces of a template that has this many arguments. Nothing is to be read after an error.
fn pieces(mut rest: &str, arguments: usize) -> impl Iterator<Item = Result<Piece<'_>, String>> {
    let mut next_argument = 0..;
    std::iter::from_fn(move || {
        let (text, after) = match rest.find('%') {
            _ if rest.is_empty() => return None,
            Some(0) if rest.starts_with("%%") => ("%", &rest[2..]),
            Some(0) => {
                let clause = clause(&rest[1..], next_argument.next()?, arguments);
                rest = clause.as_ref().map_or("", |clause| clause.1);
                return Some(clause.map(|clause| clause.0));
            }
            end => rest.split_at(end.unwrap_or(rest.len())),
        };
        rest = after;
        Some(Ok(Piece::Text(text)))
    })
}

fn clause(text: &str, argument: usize, arguments: usize) -> Result<(Piece<'_>, &str), String> {
    if text.is_empty() {
        return Err("unexpected end of string".into());
    } else if argument >= arguments {
        return Err(format!("index {argument} out of range"));
    }
    let malformed = |why: String| format!("could not parse formatting clause: {why}");
    let imprecise = |why: &str| malformed(format!("error while parsing precision: {why}"));
    let (precision, rest) = match text.strip_prefix('.') {
        None => (DEFAULT_PRECISION, text),
        Some(text) => {
            let end = text.find(|c: char| !c.is_ascii_digit());
            let (digits, rest) =
                text.split_at(end.ok_or_else(|| imprecise("could not find end of precision specifier"))?);
            let why = if digits.is_empty() { "invalid syntax" } else { "value out of range" };
            let why = format!("error while converting precision to integer: strconv.Atoi: parsing \"{digits}\": {why}");
            (digits.parse().ok().filter(|precision| *precision <= MAX_PRECISION).ok_or_else(|| imprecise(&why))?, rest)
        }
    };
    match rest.chars().next().unwrap_or_default() {
        verb if "sdfebxXo".contains(verb) => Ok((Piece::Clause { argument, verb, precision }, &rest[1..])),
        other => Err(malformed(format!("unrecognized formatting clause \"{other}\""))),
    }
}

fn takes(verb: char, ty: &Type) -> bool {
    match (verb, ty) {
        ('s', _) => !matches!(ty, Type::Object(_) | Type::Opaque(_) | Type::Optional(_)),
        ('f' | 'e', _) => matches!(ty, Type::Double | Type::String),
        (_, Type::Int | Type::Uint) | ('b', Type::Bool) | ('x' | 'X', Type::String | Type::Bytes) => true,
        _ => false,
    }
}

fn refusal(verb: char, type_name: &str) -> String {
    let rule = match verb {
        'd' => "decimal clause can only be used on integers",
        'f' => "fixed-point clause can only be used on doubles",
        'e' => "scientific clause can only be used on doubles",
        'b' => "only integers and bools can be formatted as binary",
        'x' | 'X' => "only integers, byte buffers, and strings can be formatted as hex",
        'o' => "octal clause can only be used on integers",
        _ => {
            "string clause can only be used on strings, bools, bytes, ints, doubles, maps, lists, types, durations, \
              and timestamps"
        }
    };
    format!("error during formatting: {rule}, was given {type_name}")
}

/// Checks a literal template against a literal list. An error may point at an argument.
pub(crate) fn check(template: &str, arguments: &[Expr]) -> Result<(), (Option<usize>, String)> {
    fn misfit(verb: char, argument: &Expr) -> Option<&Expr> {
        match argument.op {
            _ if argument.ty != Type::Dyn && !takes(verb, &argument.ty) => Some(argument),
            Op::List(_) | Op::Map(_) => argument.args.iter().find_map(|part| misfit(verb, part)),
            _ => None,
        }
    }
    let mut used = 0;
    for piece in pieces(template, arguments.len()) {
        if let Piece::Clause { argument, verb, .. } = piece.map_err(|why| (None, why))? {
            used += 1;
            if let Some(misfit) = misfit(verb, &arguments[argument]) {
                return Err((Some(misfit.at), refusal(verb, &misfit.ty.runtime_name())));
            }
        }
    }
    match arguments.len() {
        given if given > used => {
            Err((None, format!("too many arguments supplied to string.format (expected {used}, got {given})")))
        }
        _ => Ok(()),
    }
}

fn format(args: &Args<'_>) -> Outcome {
    let (arguments, mut out) = (args.list(1)?, String::new());
    for piece in pieces(args.text(0), arguments.len()) {
        let text = match piece? {
            Piece::Text(text) => text.into(),
            Piece::Clause { argument, verb, precision } => {
                render(verb, precision, &arguments.get(argument)?, args.work)?
            }
        };
        args.work.allocate(text.len())?;
        out.push_str(&text);
    }
    Ok(out.into())
}

fn render(verb: char, precision: usize, value: &Val, work: &Work) -> Result<String, Fault> {
    let refused = || refusal(verb, &value.type_name()).into();
    let whole = |sign: &str, size: u64| match verb {
        'b' => format!("{sign}{size:b}"),
        'o' => format!("{sign}{size:o}"),
        'x' => format!("{sign}{size:x}"),
        'X' => format!("{sign}{size:X}"),
        _ => format!("{sign}{size}"),
    };
    Ok(match (verb, value) {
        _ if matches!(value, Val::Optional(_)) || !takes(verb, &value.ty()) => return Err(refused()),
        ('s', Val::List(_) | Val::Map(_)) => as_source(value, work)?,
        ('s', Val::Bytes(_)) => utf8(value)?.into(),
        ('s', _) => value.to_string(),
        (_, Val::Int(number)) => whole(if *number < 0 { "-" } else { "" }, number.unsigned_abs()),
        (_, Val::Uint(number)) => whole("", *number),
        (_, Val::Bool(flag)) => whole("", (*flag).into()),
        (_, Val::Double(number)) => real(verb, precision, *number),
        ('f' | 'e', _) => match value.as_str() {
            Some(word @ ("NaN" | "Infinity" | "-Infinity")) => real(verb, precision, word.parse().unwrap_or(f64::NAN)),
            _ => return Err(refused()),
        },
        _ => value.bytes().iter().fold(String::new(), |mut hex, byte| {
            let _ = if verb == 'x' { write!(hex, "{byte:02x}") } else { write!(hex, "{byte:02X}") };
            hex
        }),
    })
}

/// The reference prints doubles for American readers, and takes the precision of `%e` for a width.
fn real(verb: char, precision: usize, number: f64) -> String {
    let (sign, size) = (if number < 0.0 { "-" } else { "" }, number.abs());
    let text = if !number.is_finite() {
        if number.is_nan() { "NaN".into() } else { format!("{sign}∞") }
    } else if verb == 'f' {
        let mut digits = format!("{size:.precision$}");
        let point = digits.find('.').unwrap_or(digits.len());
        (1..point).rev().filter(|at| (point - at).is_multiple_of(3)).for_each(|at| digits.insert(at, ','));
        format!("{sign}{digits}")
    } else {
        let scientific = format!("{size:.6e}");
        let (digits, power) = scientific.split_once('e').unwrap_or_default();
        let (minus, power) = power.strip_prefix('-').map_or(("", power), |power| ("⁻", power));
        let raised = format!("{power:0>2}")
            .bytes()
            .filter_map(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth((digit - b'0').into()))
            .collect::<String>();
        format!("{sign}{digits}×10{minus}{raised}")
    };
    if verb == 'e' { format!("{text:>precision$}") } else { text }
}

/// A value inside a list or a map.
fn as_source(value: &Val, work: &Work) -> Result<String, Fault> {
    let text = match value {
        Val::Str(text) => quoted(text),
        Val::Bytes(_) => format!("b{}", quoted(utf8(value)?)),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(_) => format!("\"{value}\""),
        Val::Duration(_) | Val::Timestamp(_) => format!("{}(\"{value}\")", value.ty()),
        Val::List(list) => {
            let items: Result<Vec<_>, _> = list.iter().map(|item| as_source(&item?, work)).collect();
            format!("[{}]", items?.join(", "))
        }
        Val::Map(map) => {
            let mut entries = Vec::new();
            for (key, value) in map.iter() {
                entries.push([as_source(&key, work)?, as_source(&value?, work)?]);
            }
            entries.sort();
            format!("{{{}}}", entries.iter().map(|entry| entry.join(":")).collect::<Vec<_>>().join(", "))
        }
        Val::Null | Val::Bool(_) | Val::Int(_) | Val::Uint(_) | Val::Type(_) => value.to_string(),
        _ => return Err(format!("error during formatting: no formatting function for {}", value.type_name()).into()),
    };
    work.allocate(text.len() + size_of::<String>()).map(|()| text)
}

fn quote(args: &Args<'_>) -> Outcome {
    let mut out = String::from('"');
    for c in args.text(0).chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\x07'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[c as usize - 7])]),
            _ => out.push(c),
        }
    }
    args.string(&(out + "\""))
}
