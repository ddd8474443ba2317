//! Functions on strings. Positions count characters, not bytes.

use std::borrow::Cow;

use super::{Args, Table};
use crate::cost::Price::*;
use crate::regex::Regex;
use crate::val::{Fault, Outcome, Val};

pub(super) const FUNCTIONS: Table = &[
    ("contains(self string, string) bool", Contains, |args| Ok(args.text(0).contains(args.text(1)).into())),
    ("startsWith(self string, string) bool", Affix, |args| Ok(args.text(0).starts_with(args.text(1)).into())),
    ("endsWith(self string, string) bool", Affix, |args| Ok(args.text(0).ends_with(args.text(1)).into())),
    ("charAt(self string, int) string", Unit, char_at),
    ("indexOf(self string, string, int?) int", Traverse, |args| position(args, false)),
    ("lastIndexOf(self string, string, int?) int", Traverse, |args| position(args, true)),
    ("lowerAscii(self string) string", Rewrite, |args| args.string(&args.text(0).to_ascii_lowercase())),
    ("upperAscii(self string) string", Rewrite, |args| args.string(&args.text(0).to_ascii_uppercase())),
    ("replace(self string, string, string, int?) string", Replace, replace),
    ("split(self string, string, int?) list(string)", Split, split),
    ("substring(self string, int, int?) string", Rewrite, substring),
    ("trim(self string) string", Rewrite, |args| args.string(args.text(0).trim())),
    ("join(self list(string), string?) string", Join, join),
    ("jsonpatch.escapeKey(string) string", Rewrite, |args| {
        args.string(&args.text(0).replace('~', "~0").replace('/', "~1"))
    }),
];

pub(super) const PATTERNS: Table = &[
    ("matches(string, string) bool", Unit, matches),
    ("matches(self string, string) bool", Matches, matches),
    ("find(self string, string) string", Find, find),
    ("findAll(self string, string, int?) list(string)", Find, find_all),
];

/// The offset of a position, which may be the end.
fn offset(args: &Args<'_>, position: i64) -> Result<Option<usize>, Fault> {
    let text = args.text(0);
    args.work.spend(text.len().min(position.max(0) as usize) / 4)?;
    Ok(usize::try_from(position)
        .ok()
        .and_then(|nth| text.char_indices().map(|(at, _)| at).chain([text.len()]).nth(nth)))
}

fn out_of_range(position: i64) -> Fault {
    format!("index out of range: {position}").into()
}

fn valid_offset(args: &Args<'_>, position: i64) -> Result<usize, Fault> {
    offset(args, position)?.ok_or_else(|| out_of_range(position))
}

/// A count of which any negative one means "all".
fn limit(count: Option<i64>) -> usize {
    count.and_then(|count| count.try_into().ok()).unwrap_or(usize::MAX)
}

fn char_at(args: &Args<'_>) -> Outcome {
    let rest = &args.text(0)[valid_offset(args, args.int(1).unwrap_or(0))?..];
    Ok(rest[..rest.ceil_char_boundary(1)].into())
}

fn position(args: &Args<'_>, backwards: bool) -> Outcome {
    let (text, wanted) = (args.text(0), args.text(1));
    let from = match args.int(2) {
        None => Some(if backwards { text.len() } else { 0 }),
        Some(position) if wanted.is_empty() => return Ok(position.into()),
        Some(position @ ..0) => return Err(out_of_range(position)),
        Some(position) => offset(args, position)?.filter(|at| *at < text.len()),
    };
    let found = from.and_then(|from| match backwards {
        true => text[..text.floor_char_boundary(from + wanted.len())].rfind(wanted),
        false => text[from..].find(wanted).map(|at| from + at),
    });
    Ok(found.map_or(-1, |at| text[..at].chars().count() as i64).into())
}

fn replace(args: &Args<'_>) -> Outcome {
    let (text, old, new, limit) = (args.text(0), args.text(1), args.text(2), limit(args.int(3)));
    args.work.allocate(text.matches(old).take(limit).count().saturating_mul(new.len()).saturating_add(text.len()))?;
    Ok(text.replacen(old, new, limit).into())
}

fn split(args: &Args<'_>) -> Outcome {
    let (text, separator, limit) = (args.text(0), args.text(1), limit(args.int(2)));
    let parts: Result<Vec<_>, _> = if separator.is_empty() {
        let part = |(nth, (at, c)): (usize, (usize, char))| {
            args.string(if nth + 1 == limit { &text[at..] } else { &text[at..at + c.len_utf8()] })
        };
        text.char_indices().take(limit).enumerate().map(part).collect()
    } else {
        text.splitn(limit, separator).map(|part| args.string(part)).collect()
    };
    parts.map(Val::from)
}

fn substring(args: &Args<'_>) -> Outcome {
    let (text, start) = (args.text(0), args.int(1).unwrap_or(0));
    match args.int(2) {
        Some(end) if start > end => Err(format!("invalid substring range. start: {start}, end: {end}").into()),
        Some(end) => args.string(&text[valid_offset(args, start)?..valid_offset(args, end)?]),
        None => args.string(&text[valid_offset(args, start)?..]),
    }
}

fn join(args: &Args<'_>) -> Outcome {
    let mut joined = String::new();
    for (index, item) in args.list(0)?.iter().enumerate() {
        let item = item?;
        let text = item.as_str().ok_or_else(|| format!("join: invalid input: {item}"))?;
        args.work.allocate(2 + args.text(1).len() + text.len())?;
        joined.extend([if index > 0 { args.text(1) } else { "" }, text]);
    }
    Ok(joined.into())
}

/// The pattern, with the work of compiling it and of one search paid for.
fn pattern<'a>(args: &Args<'a>, error_prefix: &str) -> Result<Cow<'a, Regex>, Fault> {
    let regex = match args.regex {
        Some(regex) => Cow::Borrowed(regex),
        None => {
            let regex = Regex::metered(args.text(1), &mut |units| args.work.spend(units).is_ok());
            args.work.spend(1)?;
            Cow::Owned(regex.map_err(|error| format!("{error_prefix}{error}"))?)
        }
    };
    args.work.spend(args.text(0).len().saturating_mul(regex.steps_per_byte()) / 16)?;
    Ok(regex)
}

fn matches(args: &Args<'_>) -> Outcome {
    Ok(pattern(args, "")?.is_match(args.text(0)).into())
}

fn find(args: &Args<'_>) -> Outcome {
    args.string(&args.text(0)[pattern(args, "Illegal regex: ")?.find_all(args.text(0)).next().unwrap_or_default()])
}

fn find_all(args: &Args<'_>) -> Outcome {
    let (text, regex) = (args.text(0), pattern(args, "Illegal regex: ")?);
    // Each search may look at all that is left.
    let found = regex.find_all(text).take(limit(args.int(2))).map(|range| {
        args.work.spend((text.len() - range.start) / 16)?;
        args.string(&text[range])
    });
    found.collect::<Result<Vec<_>, _>>().map(Val::from)
}
