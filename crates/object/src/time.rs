//! Times and durations in the forms that the API uses. Nothing here reads a clock.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;

use crate::{Quoted, Text, Value};

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const MICROS: i64 = 1_000_000;
/// Go's zero time, 0001-01-01, which the API treats as unset.
const ZERO_SECONDS: i64 = -62_135_596_800;
/// The years 0 to 9999, which are all that RFC 3339 can print.
const SECONDS: std::ops::RangeInclusive<i64> = -62_167_219_200..=253_402_300_799;

/// An instant between the years 0 and 9999, to the microsecond. Displays in whole seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time {
    micros: i64,
}

impl Time {
    /// The instant at a Unix time, if it is in range.
    pub fn from_unix(seconds: i64, micros: u32) -> Option<Self> {
        (SECONDS.contains(&seconds) && micros < 1_000_000)
            .then(|| Self { micros: seconds * MICROS + i64::from(micros) })
    }

    /// Seconds since 1970.
    pub fn unix_seconds(self) -> i64 {
        self.micros.div_euclid(MICROS)
    }

    /// Microseconds into the second.
    pub fn subsecond_micros(self) -> u32 {
        self.micros.rem_euclid(MICROS) as u32
    }

    /// The instant some seconds later, or the nearest that is in range.
    pub fn plus_seconds(self, seconds: i64) -> Self {
        let seconds = self.unix_seconds().saturating_add(seconds).clamp(*SECONDS.start(), *SECONDS.end());
        Self { micros: seconds * MICROS + i64::from(self.subsecond_micros()) }
    }

    /// Whole seconds from `earlier` to this instant.
    pub fn seconds_since(self, earlier: Self) -> i64 {
        (self.micros - earlier.micros) / MICROS
    }

    pub(crate) fn is_unset(self) -> bool {
        self.micros == ZERO_SECONDS * MICROS
    }

    /// Parses RFC 3339, with any fraction. The error is Go's.
    pub fn parse(text: &str) -> Result<Self, String> {
        parse_layout(text, false)
    }

    /// Parses RFC 3339 with exactly six decimals, as a MicroTime must have.
    pub fn parse_micro(text: &str) -> Result<Self, String> {
        parse_layout(text, true)
    }

    /// RFC 3339 in UTC, in whole seconds.
    pub fn to_text(self) -> Text {
        self.print(false)
    }

    /// RFC 3339 in UTC, with six decimals.
    pub fn to_micro_text(self) -> Text {
        self.print(true)
    }

    pub(crate) fn print(self, micro: bool) -> Text {
        let t = EPOCH.saturating_add(SignedDuration::from_secs(self.unix_seconds()));
        let mut text = *b"0000-00-00T00:00:00.000000Z";
        let parts = [t.month(), t.day(), t.hour(), t.minute(), t.second()].map(|part| part as u32);
        let numbers = [t.year() as u32].into_iter().chain(parts).chain([self.subsecond_micros()]);
        for (mut number, mut at) in numbers.zip([4, 7, 10, 13, 16, 19, 26]) {
            while number > 0 {
                at -= 1;
                (text[at], number) = (b'0' + (number % 10) as u8, number / 10);
            }
        }
        let end = if micro { 26 } else { 19 };
        text[end] = b'Z';
        str::from_utf8(&text[..=end]).unwrap_or_default().into()
    }
}

impl From<std::time::SystemTime> for Time {
    fn from(time: std::time::SystemTime) -> Self {
        let since = time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        Self { micros: since.subsec_micros().into() }.plus_seconds(since.as_secs().try_into().unwrap_or(i64::MAX))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text())
    }
}

/// With six decimals, which a field of whole seconds drops when it is set.
impl From<Time> for Value {
    fn from(time: Time) -> Self {
        time.to_micro_text().into()
    }
}

fn leading_number(text: &str, width: usize) -> Option<(i32, &str)> {
    let (digits, rest) = text.split_at_checked(width)?;
    let number =
        digits.bytes().try_fold(0, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + i32::from(byte - b'0')));
    Some((number?, rest))
}

fn parse_layout(text: &str, micro: bool) -> Result<Time, String> {
    let layout = if micro { "2006-01-02T15:04:05.000000Z07:00" } else { "2006-01-02T15:04:05Z07:00" };
    let mismatch = |rest: &str, element: &str| {
        format!("parsing time {} as {layout:?}: cannot parse {} as {element:?}", Quoted(text), Quoted(rest))
    };
    let out_of_range = |part: &str| format!("parsing time {}: {part} out of range", Quoted(text));
    let elements = [
        ("", "2006", "year", 0..=9999),
        ("-", "01", "month", 1..=12),
        ("-", "02", "day", 0..=99),
        ("T", "15", "hour", 0..=23),
        (":", "04", "minute", 0..=59),
        (":", "05", "second", 0..=59),
    ];
    let (mut rest, mut parts) = (text, [0; 6]);
    for (part, (before, element, name, range)) in parts.iter_mut().zip(elements) {
        rest = rest.strip_prefix(before).ok_or_else(|| mismatch(rest, before))?;
        let short_hour = || leading_number(rest, 1).filter(|_| name == "hour");
        (*part, rest) =
            leading_number(rest, element.len()).or_else(short_hour).ok_or_else(|| mismatch(rest, element))?;
        if !range.contains(part) {
            return Err(out_of_range(name));
        }
    }
    let decimals = rest.strip_prefix(['.', ',']).map_or(0, |rest| rest.bytes().take_while(u8::is_ascii_digit).count());
    if micro && decimals < 6 {
        return Err(mismatch(rest, ".000000"));
    }
    let mut micros = 0;
    if decimals > 0 {
        let kept = decimals.min(6);
        micros = leading_number(&rest[1..], kept).map_or(0, |(number, _)| number as u32 * 10_u32.pow(6 - kept as u32));
        rest = &rest[1 + if micro { 6 } else { decimals }..];
    }
    let (offset_seconds, rest) = zone(rest).ok_or_else(|| mismatch(rest, "Z07:00"))?;
    if !rest.is_empty() {
        return Err(format!("parsing time {}: extra text: {}", Quoted(text), Quoted(rest)));
    }
    let [_, month, day, hour, minute, second] = parts.map(|part| part as i8);
    let civil = DateTime::new(parts[0] as i16, month, day, hour, minute, second, 0).map_err(|_| out_of_range("day"))?;
    Time::from_unix(civil.duration_since(EPOCH).as_secs() - offset_seconds, micros).ok_or_else(|| out_of_range("year"))
}

/// A leading `Z` or offset in seconds, and what follows it.
fn zone(text: &str) -> Option<(i64, &str)> {
    if let Some(rest) = text.strip_prefix('Z') {
        return Some((0, rest));
    }
    let (hours, rest) = leading_number(text.strip_prefix(['+', '-'])?, 2)?;
    let (minutes, rest) = leading_number(rest.strip_prefix(':')?, 2)?;
    let sign = if text.starts_with('-') { -60 } else { 60 };
    (hours <= 24 && minutes <= 60).then_some((i64::from(sign * (hours * 60 + minutes)), rest))
}

/// Parses a Go duration such as `1h30m` into nanoseconds. The error is Go's.
pub fn parse_duration(text: &str) -> Result<i64, String> {
    let invalid = || format!("time: invalid duration {}", Quoted(text));
    let is_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut total = 0_i128;
    if rest == "0" {
        return Ok(0);
    }
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_number(c)).unwrap_or(rest.len()));
        let (unit, after) = after.split_at(after.find(is_number).unwrap_or(after.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if whole.len() + fraction.len() == 0 {
            return Err(invalid());
        }
        let nanos: i128 = match unit {
            _ if unit.is_empty() || fraction.contains('.') => {
                return Err(format!("time: missing unit in duration {}", Quoted(text)));
            }
            "ns" => 1,
            "us" | "µs" | "μs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return Err(format!("time: unknown unit {} in duration {}", Quoted(unit), Quoted(text))),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let digits = |digits: &str| format!("0{digits}").parse::<u64>().map(i128::from).map_err(|_| invalid());
        total += digits(whole)? * nanos + digits(fraction)? * nanos / 10_i128.pow(fraction.len() as u32);
        let signed = i64::try_from(if text.starts_with('-') { -total } else { total }).map_err(|_| invalid())?;
        if after.is_empty() {
            return Ok(signed);
        }
        rest = after;
    }
}

/// Prints nanoseconds as Go prints a duration: `1h30m0s`, `1.5ms`.
pub fn format_duration(nanos: i64) -> String {
    let decimal = |number: u64, places: u32| {
        let (unit, width) = (10_u64.pow(places), places as usize);
        format!("{}.{:0width$}", number / unit, number % unit).trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let size = nanos.unsigned_abs();
    let (minutes, seconds) = (size / 60_000_000_000, decimal(size % 60_000_000_000, 9));
    let text = match size {
        1..1_000 => format!("{size}ns"),
        1_000..1_000_000 => format!("{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{seconds}s"),
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    };
    if nanos < 0 { format!("-{text}") } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_held_in_utc() {
        assert_eq!(Time::parse("2020-01-02T03:04:05.999+05:30").unwrap().to_text(), "2020-01-01T21:34:05Z");
        assert_eq!(Time::parse("1969-12-31T23:59:59.5Z").unwrap().to_micro_text(), "1969-12-31T23:59:59.500000Z");
        assert!(Time::parse("0001-01-01T00:00:00Z").unwrap().is_unset());
    }

    #[test]
    fn bad_times_get_the_words_of_go() {
        let error = Time::parse("2020-01-02").unwrap_err();
        assert_eq!(error, r#"parsing time "2020-01-02" as "2006-01-02T15:04:05Z07:00": cannot parse "" as "T""#);
        assert!(Time::parse("2020-02-30T00:00:00Z").unwrap_err().ends_with(": day out of range"));
        assert!(Time::parse_micro("2020-01-02T03:04:05.678Z").unwrap_err().ends_with(r#"".678Z" as ".000000""#));
    }

    #[test]
    fn durations_read_and_print_as_in_go() {
        for (text, printed) in [("0", "0s"), ("90m", "1h30m0s"), ("1.5ms", "1.5ms"), ("-.5m10s", "-40s")] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), printed);
        }
        for text in ["", "5", "soon", "1d", "9999999h"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
