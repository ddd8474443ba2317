//! Arithmetic on timestamps and durations, and their parts.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::operators::combine;
use super::{Args, Table};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Timestamp, Val, quoted};

pub(super) const FUNCTIONS: Table = &[
    ("_+_(duration, duration) duration", Unit, add),
    ("_+_(duration, timestamp) timestamp", Unit, add),
    ("_+_(timestamp, duration) timestamp", Unit, add),
    ("_-_(duration, duration) duration", Unit, subtract),
    ("_-_(timestamp, duration) timestamp", Unit, subtract),
    ("_-_(timestamp, timestamp) duration", Unit, subtract),
    ("getFullYear(self timestamp, string?) int", Unit, |args| Ok(local(args)?.0.into())),
    ("getMonth(self timestamp, string?) int", Unit, |args| part(args, |time| (time.month() - 1).into())),
    ("getDayOfYear(self timestamp, string?) int", Unit, |args| part(args, |time| time.day_of_year() - 1)),
    ("getDayOfMonth(self timestamp, string?) int", Unit, |args| part(args, |time| (time.day() - 1).into())),
    ("getDate(self timestamp, string?) int", Unit, |args| part(args, |time| time.day().into())),
    ("getDayOfWeek(self timestamp, string?) int", Unit, |args| part(args, day_of_week)),
    ("getHours(self timestamp, string?) int", Unit, |args| part(args, |time| time.hour().into())),
    ("getMinutes(self timestamp, string?) int", Unit, |args| part(args, |time| time.minute().into())),
    ("getSeconds(self timestamp, string?) int", Unit, |args| part(args, |time| time.second().into())),
    ("getMilliseconds(self timestamp, string?) int", Unit, |args| part(args, DateTime::millisecond)),
    ("getHours(self duration) int", Unit, |args| whole(args, 3_600_000_000_000)),
    ("getMinutes(self duration) int", Unit, |args| whole(args, 60_000_000_000)),
    ("getSeconds(self duration) int", Unit, |args| whole(args, 1_000_000_000)),
    ("getMilliseconds(self duration) int", Unit, |args| whole(args, 1_000_000)),
];

fn add(args: &Args<'_>) -> Outcome {
    match args.values {
        [Val::Timestamp(time), Val::Duration(nanos)] | [Val::Duration(nanos), Val::Timestamp(time)] => {
            time.plus((*nanos).into()).map(Val::Timestamp)
        }
        values => combine(&values[0], &values[1], i128::checked_add, |a, b| a + b),
    }
}

fn subtract(args: &Args<'_>) -> Outcome {
    match args.values {
        [Val::Timestamp(time), Val::Duration(nanos)] => time.plus(-i128::from(*nanos)).map(Val::Timestamp),
        [Val::Timestamp(a), Val::Timestamp(b)] => {
            Ok(Val::Duration((a.nanos() - b.nanos()).try_into().map_err(|_| "integer overflow")?))
        }
        values => combine(&values[0], &values[1], i128::checked_sub, |a, b| a - b),
    }
}

fn whole(args: &Args<'_>, unit_nanos: i64) -> Outcome {
    if let Val::Duration(nanos) = args.values[0] { Ok(Val::Int(nanos / unit_nanos)) } else { Err(Fault::no_overload()) }
}

fn day_of_week(time: DateTime) -> i16 {
    time.weekday().to_sunday_zero_offset().into()
}

fn part(args: &Args<'_>, pick: fn(DateTime) -> i16) -> Outcome {
    Ok(Val::Int(pick(local(args)?.1).into()))
}

fn local(args: &Args<'_>) -> Result<(i64, DateTime), Fault> {
    let Val::Timestamp(time) = args.values[0] else { return Err(Fault::no_overload()) };
    Ok(time.local(offset_seconds(args.text(1), time)?))
}

/// The zone is a name from the time zone database, or hours and minutes. The server's own zone counts as UTC.
fn offset_seconds(zone: &str, time: Timestamp) -> Result<i64, Fault> {
    if let Some((hours, minutes)) = zone.split_once(':') {
        let number = |text: &str| {
            text.parse::<i32>()
                .map(i64::from)
                .map_err(|_| format!("strconv.Atoi: parsing {}: invalid syntax", quoted(text)))
        };
        return Ok((number(hours)? * 60 + number(minutes)? * if zone.starts_with('-') { -1 } else { 1 }) * 60);
    }
    if matches!(zone, "" | "UTC" | "Local") {
        return Ok(0);
    }
    let rules = TimeZone::get(zone).ok().filter(|rules| rules.iana_name() == Some(zone));
    let instant = jiff::Timestamp::from_second(time.seconds).unwrap_or(jiff::Timestamp::MAX);
    Ok(rules.ok_or_else(|| format!("unknown time zone {zone}"))?.to_offset(instant).seconds().into())
}
