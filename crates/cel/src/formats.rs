//! The string formats of OpenAPI schemas, with the reference's idea of each.

use std::net::Ipv6Addr;
use std::sync::LazyLock;

use keelson_object::names;

use crate::library::url;
use crate::regex::Regex;
use crate::val::Timestamp;

/// Whether a text matches a built-in pattern, which is compiled on first use.
macro_rules! matches_pattern {
    ($text:expr, $pattern:expr) => {{
        static REGEX: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&$pattern).ok());
        REGEX.as_ref().is_some_and(|regex| regex.is_match($text))
    }};
}

/// The check for a `format` in Kubernetes 1.`minor`; none if that format is not checked. Dashes in the name are ignored.
pub fn checker(format: &str, minor: u32) -> Option<fn(&str) -> bool> {
    Some(match format.replace('-', "").as_str() {
        "bsonobjectid" => |text| text.len() == 24 && is_hex(text),
        "byte" => is_base64,
        "cidr" => is_cidr,
        "creditcard" => is_credit_card,
        "date" => |text| Timestamp::parse_date(text).is_some(),
        "datetime" => is_date_time,
        "duration" => |text| duration(text).is_some(),
        "email" => is_email,
        "hexcolor" => |text| matches_pattern!(text, "^#?([[:xdigit:]]{3}){1,2}$"),
        "hostname" => is_hostname,
        "ipv4" => |text| text.contains('.') && address_bits(text).is_some(),
        "ipv6" => |text| text.parse::<Ipv6Addr>().is_ok(),
        "isbn" => |text| is_isbn(text, 10) || is_isbn(text, 13),
        "isbn10" => |text| is_isbn(text, 10),
        "isbn13" => |text| is_isbn(text, 13),
        "k8slongname" if minor >= 34 => |text| names::dns_subdomain(text).is_empty(),
        "k8sshortname" if minor >= 34 => |text| names::dns_label(text).is_empty(),
        "mac" => is_mac,
        "password" => |_| true,
        "rgbcolor" => is_rgb_color,
        "ssn" => |text| matches_pattern!(text, r"^\d{3}[- ]\d\d[- ]\d{4}$"),
        "uri" => |text| url::check(text).is_ok(),
        "uuid" => |text| uuid_marks(text).is_some(),
        "uuid3" => |text| matches!(uuid_marks(text), Some((3, _))),
        "uuid4" => |text| matches!(uuid_marks(text), Some((4, 8..=11))),
        "uuid5" => |text| matches!(uuid_marks(text), Some((5, 8..=11))),
        _ => return None,
    })
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The digits for the version and the variant.
fn uuid_marks(mut text: &str) -> Option<(u32, u32)> {
    let mut firsts = [0; 5];
    for (index, length) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        let group;
        (group, text) = text.strip_prefix('-').filter(|_| index > 0).unwrap_or(text).split_at_checked(length)?;
        firsts[index] = group.chars().next()?.to_digit(16).filter(|_| is_hex(group))?;
    }
    text.is_empty().then_some((firsts[2], firsts[3]))
}

fn is_base64(text: &str) -> bool {
    let digits = text.trim_end_matches('=');
    let is_padded = !text.is_empty() && text.len().is_multiple_of(4) && text.len() - digits.len() <= 2;
    is_padded && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// A decimal number, which may have leading zeros.
fn small_number(text: &str) -> Option<u8> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}

/// The width of an address, whose numbers may have leading zeros.
fn address_bits(text: &str) -> Option<u8> {
    let is_ipv4 = |text: &str| text.split('.').count() == 4 && text.split('.').all(|part| small_number(part).is_some());
    match text.rsplit_once(':') {
        None => is_ipv4(text).then_some(32),
        Some((start, end)) => {
            let groups = start.split(':').chain([if is_ipv4(end) { "0:0" } else { end }]);
            let unpadded: Vec<_> = groups
                .map(|group| u16::from_str_radix(group, 16).ok().filter(|_| is_hex(group)).map_or(group, |_| "0"))
                .collect();
            unpadded.join(":").parse::<Ipv6Addr>().ok().map(|_| 128)
        }
    }
}

fn is_cidr(text: &str) -> bool {
    let bits = text.split_once('/').and_then(|(address, length)| small_number(length).zip(address_bits(address)));
    bits.is_some_and(|(length, width)| length <= width)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, digits)| {
        let mut groups = text.split(separator);
        matches!(groups.clone().count() * digits, 12 | 16 | 40)
            && groups.all(|group| group.len() == digits && is_hex(group))
    })
}

fn is_hostname(text: &str) -> bool {
    const CHAR: &str = r"[0-9\pS\pL]";
    let single = |text| matches_pattern!(text, format!("^{CHAR}-?{CHAR}*$"));
    let dotted = |text| matches_pattern!(text, format!(r"^({CHAR}((-|{CHAR})*{CHAR})?\.)+\pL\pL+$"));
    text.len() <= 255 && text.split('.').all(|label| label.len() <= 63) && (single(text) || dotted(text))
}

/// One mailbox of RFC 5322, with or without a display name.
fn is_email(text: &str) -> bool {
    const ATOM: &str = r#"[^\x00-\x20\x7f()<>\[\]:;@\\,."]+"#;
    const QUOTED: &str = r#""([^\x00-\x08\x0a-\x1f\x7f"\\]|\\[^\x00-\x08\x0a-\x1f\x7f])+""#;
    matches_pattern!(text, {
        let address = format!(r"({ATOM}(\.{ATOM})*|{QUOTED})@[ \t]*({ATOM}(\.{ATOM})*|\[[0-9a-fA-F:.]+\])");
        format!(r#"^[ \t]*({address}|({ATOM}|{QUOTED}|""|[. \t])*<[ \t]*{address}>)([ \t]|\([^()]*\))*$"#)
    })
}

fn is_rgb_color(text: &str) -> bool {
    let is_level = |level: &str| small_number(level).is_some_and(|number| number.to_string() == level);
    let levels = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    levels.is_some_and(|levels| levels.split(',').count() == 3 && levels.split(',').map(str::trim_ascii).all(is_level))
}

fn is_isbn(text: &str, length: u32) -> bool {
    let (mut sum, mut count) = (0, 0);
    for c in text.chars().filter(|c| *c != '-' && !c.is_ascii_whitespace()) {
        count += 1;
        let digit = if c == 'X' && (count, length) == (10, 10) { Some(10) } else { c.to_digit(10) };
        let Some(digit) = digit.filter(|_| count <= length) else { return false };
        sum += digit * if length == 10 { count } else { 3 - count % 2 * 2 };
    }
    count == length && sum.is_multiple_of(if length == 10 { 11 } else { 10 })
}

fn is_credit_card(text: &str) -> bool {
    const ISSUERS: &str = r"^(4\d{12}(\d{3})?|5[1-5]\d{14}|6(011|5\d\d)\d{12}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}|(2131|1800|35\d{3})\d{11})$";
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let weighed =
        digits.bytes().rev().zip([1, 2].into_iter().cycle()).map(|(digit, weight)| u32::from(digit - b'0') * weight);
    matches_pattern!(&digits, ISSUERS) && weighed.map(|value| value / 10 + value % 10).sum::<u32>().is_multiple_of(10)
}

fn is_date_time(text: &str) -> bool {
    let mut parts = text.split(['T', 't']);
    parts.next().and_then(Timestamp::parse_date).is_some()
        && matches_pattern!(
            parts.next().unwrap_or_default(),
            r"^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?([zZ]|[+-]\d\d:\d\d)$"
        )
}

/// Nanoseconds from Go's syntax, or else from every count with a unit anywhere in the text, as in `1 day, 2 hours`.
pub(crate) fn duration(text: &str) -> Option<i64> {
    const SECOND: i64 = 1_000_000_000;
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1_000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", 60 * SECOND),
        (&["h", "hr"], "hour", 3_600 * SECOND),
        (&["d"], "day", 86_400 * SECOND),
        (&["w", "wk"], "week", 604_800 * SECOND),
    ];
    if let Ok(nanos) = keelson_object::time::parse_duration(text) {
        return Some(nanos);
    }
    let (mut total, mut rest) = (None, text);
    while let Some(start) = rest.find(|c: char| c.is_ascii_digit()) {
        let after_count = rest[start..].trim_start_matches(|c: char| c.is_ascii_digit());
        let (count, unit) = (&rest[start..rest.len() - after_count.len()], after_count.trim_ascii_start());
        rest = unit.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == 'µ');
        let unit = unit[..unit.len() - rest.len()].to_ascii_lowercase();
        if let Some((.., nanos)) =
            UNITS.iter().find(|(short, long, _)| short.contains(&&*unit) || unit.starts_with(long))
        {
            total = Some(count.parse::<i64>().ok()?.wrapping_mul(*nanos).wrapping_add(total.unwrap_or(0)));
        }
    }
    total
}
