//! What an unquoted scalar means in the dialect of YAML 1.1 that Go reads.

use crate::{Value, json};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Scalar {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(crate::Text),
}

/// The meaning of unquoted text, unless it is a string.
pub(super) fn resolve(text: &str) -> Option<Scalar> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Scalar::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Scalar::Bool(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Scalar::Bool(false),
        ".nan" | ".NaN" | ".NAN" => Scalar::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Scalar::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Scalar::Float(f64::NEG_INFINITY),
        _ if text.starts_with('.') => float(text)?,
        _ if text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-')) => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))?
        }
        _ => return None,
    })
}

fn integer(text: &str) -> Option<Scalar> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let size = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    let number = if text.starts_with('-') { -i128::from(size) } else { size.into() };
    Some(i64::try_from(number).map_or(Scalar::Float(number as f64), Scalar::Int))
}

fn float(text: &str) -> Option<Scalar> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(Scalar::Float)
}

/// A finite float after its passage through JSON text, where a whole one loses its point.
pub(super) fn through_json(number: f64) -> Value {
    let mut text = Vec::new();
    json::write_float(&mut text, number);
    json::parse(&text).unwrap_or_default()
}

/// Go's shortest `%g`, given the number as Rust prints it with and without an exponent.
pub(super) fn general(scientific: String, decimal: String) -> String {
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => decimal,
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A number of one or two digits below the limit.
fn small(text: &str, limit: i8) -> Option<i8> {
    text.parse().ok().filter(|number| text.len() <= 2 && is_digits(text) && *number < limit)
}

/// Whether other readers take the text for a number in base 60, such as `12:30`.
pub(super) fn is_sexagesimal(text: &str) -> bool {
    let spaced_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    let Some((first, rest)) = text.strip_prefix(['+', '-']).unwrap_or(text).split_once(':') else { return false };
    let (places, fraction) = rest.split_once('.').unwrap_or((rest, ""));
    first.starts_with(|c: char| c.is_ascii_digit())
        && spaced_digits(first)
        && spaced_digits(fraction)
        && places.split(':').all(|place| small(place, 60).is_some())
}

/// Whether the text is a date, a date and a time after a space, or a date and a zoned time after a `T`.
pub(super) fn is_timestamp(text: &str) -> bool {
    let is_date = |text: &str| {
        let (year, rest) = text.split_once('-').filter(|(year, _)| year.len() == 4 && is_digits(year))?;
        let (month, day) = rest.split_once('-')?;
        jiff::civil::Date::new(year.parse().ok()?, small(month, 13)?, small(day, 32)?).ok()
    };
    let is_time = |text: &str| {
        let (clock, fraction) = text.split_once(['.', ',']).unwrap_or((text, "0"));
        let mut parts = clock.split(':');
        [24, 60, 60].into_iter().all(|limit| parts.next().and_then(|part| small(part, limit)).is_some())
            && parts.next().is_none()
            && is_digits(fraction)
    };
    let is_offset = |text: &str| {
        text.len() == 5 && text.split_once(':').is_some_and(|(h, m)| small(h, 25).and(small(m, 61)).is_some())
    };
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    is_date(date).is_some()
        && match time.split_at_checked(1) {
            None => true,
            Some((" ", time)) => is_time(time.trim_start_matches(' ')),
            Some((_, time)) => match time.split_once(['+', '-']) {
                Some((time, offset)) => is_time(time) && is_offset(offset),
                None => time.strip_suffix('Z').is_some_and(is_time),
            },
        }
}
