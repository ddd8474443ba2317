//! Sets of a Job's completion indexes, written as `1,3-5`.

use std::ops::RangeInclusive;

use keelson_object::Quoted;
use keelson_object::view::{Report, Str};

type Ranges = Vec<RangeInclusive<i64>>;

/// The ranges of a set, which ascend and stay below `completions`.
pub(super) fn parse(text: &str, completions: i64) -> Result<Ranges, String> {
    let (mut ranges, mut last) = (Ranges::new(), None);
    for fragment in text.split(',').filter(|_| !text.is_empty()) {
        if fragment.matches('-').count() > 1 {
            let rule = "the requirement that an index interval can have at most two parts separated by '-'";
            return Err(format!("the fragment {} violates {rule}", Quoted(fragment)));
        }
        let mut next = |word: &str| {
            let index: i64 =
                word.parse().map_err(|_| format!("cannot convert string to integer for index: {}", Quoted(word)))?;
            match last.replace(index) {
                _ if index >= completions => Err(format!("too large index: {}", Quoted(word))),
                Some(last) if last >= index => Err(format!("non-increasing order, previous: {last}, current: {index}")),
                _ => Ok(index),
            }
        };
        ranges.push(match fragment.split_once('-') {
            Some((first, last)) => next(first)?..=next(last)?,
            None => next(fragment).map(|index| index..=index)?,
        });
    }
    Ok(ranges)
}

/// The ranges of a field, or none if it is reported as malformed.
pub(super) fn validate(text: Str<'_>, field: &str, completions: i64, report: &mut Report) -> Ranges {
    parse(&text, completions).unwrap_or_else(|fault| {
        report.invalid(text, format_args!("error parsing {field}: {fault}"));
        Ranges::new()
    })
}

/// The lowest index that is in both sets.
pub(super) fn first_shared(some: &Ranges, others: &Ranges) -> Option<i64> {
    some.iter().find_map(|range| {
        let other = others.get(others.partition_point(|other| other.end() < range.start()))?;
        (other.start() <= range.end()).then_some(*range.start().max(other.start()))
    })
}
