//! Named string formats, such as `format.dns1123Label()`.

use keelson_object::names;

use super::{Args, Table, url};
use crate::cost::Price::*;
use crate::formats;
use crate::val::{Fault, Outcome, Val};

pub(super) const FUNCTIONS: Table = &[
    ("validate(self format, string) optional(list(string))", Validate, validate),
    ("format.named(string) optional(format)", Unit, |args| Ok(Val::optional(named(args.text(0)).ok()))),
    ("format.dns1123Label() format", Unit, |_| named("dns1123Label")),
    ("format.dns1123Subdomain() format", Unit, |_| named("dns1123Subdomain")),
    ("format.dns1035Label() format", Unit, |_| named("dns1035Label")),
    ("format.qualifiedName() format", Unit, |_| named("qualifiedName")),
    ("format.dns1123LabelPrefix() format", Unit, |_| named("dns1123LabelPrefix")),
    ("format.dns1123SubdomainPrefix() format", Unit, |_| named("dns1123SubdomainPrefix")),
    ("format.dns1035LabelPrefix() format", Unit, |_| named("dns1035LabelPrefix")),
    ("format.labelValue() format", Unit, |_| named("labelValue")),
    ("format.uri() format", Unit, |_| named("uri")),
    ("format.uuid() format", Unit, |_| named("uuid")),
    ("format.byte() format", Unit, |_| named("byte")),
    ("format.date() format", Unit, |_| named("date")),
    ("format.datetime() format", Unit, |_| named("datetime")),
];

pub(crate) struct Format {
    pub name: &'static str,
    /// The length of the pattern that the reference charges for.
    pub pattern_chars: u64,
    faults: fn(&str) -> Vec<String>,
}

const fn format(name: &'static str, pattern_chars: u64, faults: fn(&str) -> Vec<String>) -> Format {
    Format { name, pattern_chars, faults }
}

static FORMATS: &[Format] = &[
    format("dns1123Label", 30, names::dns_label),
    format("dns1123Subdomain", 60, names::dns_subdomain),
    format("dns1035Label", 30, names::dns_1035_label),
    format("qualifiedName", 60, names::qualified_name),
    format("dns1123LabelPrefix", 30, |text| names::dns_label(&completed(text))),
    format("dns1123SubdomainPrefix", 60, |text| names::dns_subdomain(&completed(text))),
    format("dns1035LabelPrefix", 30, |text| names::dns_1035_label(&completed(text))),
    format("labelValue", 40, names::label_value),
    format("uri", 1103, |text| Vec::from_iter(url::check(text).err())),
    format("uuid", 70, |text| openapi("uuid", text, "does not match the UUID format")),
    format("byte", 84, |text| openapi("byte", text, "invalid base64")),
    format("date", 71, |text| openapi("date", text, "invalid date")),
    format("datetime", 71, |text| openapi("datetime", text, "invalid datetime")),
];

/// A prefix may end in a dash. The reference replaces the dash and the character before it.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-') {
        Some(start) if !start.is_empty() => {
            format!("{}a", String::from_utf8_lossy(&start.as_bytes()[..start.len() - 1]))
        }
        _ => prefix.into(),
    }
}

fn openapi(name: &str, text: &str, fault: &str) -> Vec<String> {
    if formats::checker(name, u32::MAX).is_some_and(|is_valid| is_valid(text)) {
        Vec::new()
    } else {
        vec![fault.into()]
    }
}

fn named(name: &str) -> Outcome {
    FORMATS.iter().find(|format| format.name == name).map(Val::Format).ok_or_else(Fault::no_overload)
}

fn validate(args: &Args<'_>) -> Outcome {
    let Val::Format(format) = args.values[0] else { return Err(Fault::no_overload()) };
    let faults: Result<Vec<_>, _> = (format.faults)(args.text(1)).iter().map(|fault| args.string(fault)).collect();
    Ok(Val::optional(Some(faults?).filter(|faults| !faults.is_empty()).map(Val::from)))
}
