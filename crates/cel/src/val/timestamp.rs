//! Instants from the year 1 to 9999, to the nanosecond.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, Time};

use super::Fault;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_300_799;
const NANOS_PER_SECOND: i128 = 1_000_000_000;
/// The calendar repeats after 400 years, weekdays included.
const CYCLE_SECONDS: i64 = 146_097 * 86_400;

#[derive(Clone, Copy)]
pub(crate) struct Timestamp {
    pub seconds: i64,
    subsecond_nanos: i32,
    /// The zone that it was written in, which it keeps when printed.
    offset_seconds: i32,
}

fn number(digits: &str) -> Option<i16> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()))
}

fn two_digits(digits: &str) -> Option<i8> {
    number(digits).filter(|_| digits.len() == 2).map(|number| number as i8)
}

fn date(text: &str) -> Option<Date> {
    let (year, rest) = text.split_once('-').filter(|(year, _)| year.len() == 4)?;
    let (month, day) = rest.split_once('-')?;
    Date::new(number(year)?, two_digits(month)?, two_digits(day)?).ok()
}

fn time(text: &str) -> Option<Time> {
    let (clock, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
    let (hour, rest) = clock.split_once(':').filter(|(hour, _)| hour.len() <= 2)?;
    let (minute, second) = rest.split_once(':')?;
    if fraction.is_empty() || !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    Time::new(number(hour)? as i8, two_digits(minute)?, two_digits(second)?, format!("{fraction:0<9.9}").parse().ok()?)
        .ok()
}

fn offset_seconds(zone: &str) -> Option<i32> {
    if zone == "Z" {
        return Some(0);
    }
    let (hours, minutes) = zone.strip_prefix(['+', '-'])?.split_once(':')?;
    let (hours, minutes) = (two_digits(hours).filter(|hours| *hours <= 24)?, two_digits(minutes).filter(|m| *m <= 60)?);
    Some((i32::from(hours) * 60 + i32::from(minutes)) * if zone.starts_with('-') { -60 } else { 60 })
}

impl Timestamp {
    /// The start of the year 1.
    pub const ZERO: Self = Self { seconds: *SECONDS.start(), subsecond_nanos: 0, offset_seconds: 0 };

    fn at(local: DateTime, offset_seconds: i32) -> Self {
        let seconds = local.date().at(local.hour(), local.minute(), local.second(), 0).duration_since(EPOCH).as_secs();
        Self {
            seconds: seconds - i64::from(offset_seconds),
            subsecond_nanos: local.subsec_nanosecond(),
            offset_seconds,
        }
    }

    fn in_range(self) -> Result<Self, Fault> {
        if SECONDS.contains(&self.seconds) { Ok(self) } else { Err("timestamp overflow".into()) }
    }

    pub fn from_seconds(seconds: i64) -> Result<Self, Fault> {
        Self { seconds, subsecond_nanos: 0, offset_seconds: 0 }.in_range()
    }

    fn rfc_3339(text: &str, default_zone: &str) -> Option<Self> {
        let (day, rest) = text.split_once('T')?;
        let (clock, zone) = rest.find(['Z', '+', '-']).map_or((rest, default_zone), |at| rest.split_at(at));
        Some(Self::at(date(day)?.to_datetime(time(clock)?), offset_seconds(zone)?))
    }

    /// As `timestamp()` reads it.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        Self::rfc_3339(text, "").ok_or("type conversion error from 'string' to 'google.protobuf.Timestamp'")?.in_range()
    }

    /// As `format: date-time` is read: the zone may be left out, and nothing at all is the epoch.
    pub fn parse_lenient(text: &str) -> Option<Self> {
        if text.is_empty() { Some(Self::at(EPOCH, 0)) } else { Self::rfc_3339(text, "Z") }
    }

    pub fn parse_date(text: &str) -> Option<Self> {
        date(text).map(|date| Self::at(date.into(), 0))
    }

    pub fn nanos(self) -> i128 {
        i128::from(self.seconds) * NANOS_PER_SECOND + i128::from(self.subsecond_nanos)
    }

    pub fn plus(self, nanos: i128) -> Result<Self, Fault> {
        let sum = self.nanos() + nanos;
        let (seconds, rest) = (sum.div_euclid(NANOS_PER_SECOND), sum.rem_euclid(NANOS_PER_SECOND));
        Self { seconds: seconds as i64, subsecond_nanos: rest as i32, ..self }.in_range()
    }

    /// The year and the reading of a clock at an offset. The year is apart because it can pass what a date holds.
    pub fn local(self, offset_seconds: i64) -> (i64, DateTime) {
        let seconds = self.seconds + offset_seconds;
        let clock = EPOCH.saturating_add(SignedDuration::new(seconds.rem_euclid(CYCLE_SECONDS), self.subsecond_nanos));
        (i64::from(clock.year()) + 400 * seconds.div_euclid(CYCLE_SECONDS), clock)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, clock) = self.local(self.offset_seconds.into());
        write!(f, "{year:04}-{:02}-{:02}T{}", clock.month(), clock.day(), clock.time())?;
        match self.offset_seconds / 60 {
            0 => f.write_str("Z"),
            minutes => {
                write!(f, "{}{:02}:{:02}", if minutes < 0 { '-' } else { '+' }, minutes.abs() / 60, minutes.abs() % 60)
            }
        }
    }
}
