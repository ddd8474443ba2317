//! Rules that several kinds share. Each takes a view and a report, so it fits [`Report::check`].

mod address;
mod conditions;
mod difference;
pub mod metadata;
mod node_labels;
pub(crate) mod pem;
mod selector;

use std::fmt::Display;
use std::ops::RangeInclusive;

pub use address::{
    Cidr, canonical_cidr, canonical_ip, endpoint_ip, interface_address, legacy_cidr, legacy_ip, parse_ip, warn_cidr,
    warn_ip,
};
pub use conditions::conditions;
pub use difference::difference;
use keelson_object::view::{Amount, Dict, Editor, Int, Report, Seq, Str, View};
use keelson_object::{Map, Value, names};
pub use node_labels::{current_node_label, node_label_advice, warn_node_label};
pub use pem::{RequestSubject, holds_certificate, request_subject};
pub use selector::{
    Leniency, label_selector, label_selector_with, labels_as_selector, print_labels, print_selector, selector_operator,
    selector_requirement, to_selector,
};

/// The protocols of a port.
pub const PROTOCOLS: &[&str] = &["SCTP", "TCP", "UDP"];

/// A count or a length of time.
pub fn non_negative(number: Int<'_>, report: &mut Report) {
    if number < 0 {
        report.invalid(number, "must be greater than or equal to 0");
    }
}

/// A number in a range, with the message for one outside it.
pub fn within(number: Int<'_>, range: RangeInclusive<i64>, detail: impl Display, report: &mut Report) {
    if !range.contains(&number.get()) {
        report.invalid(number, detail);
    }
}

/// The number of a port.
pub fn port_number(port: Int<'_>, report: &mut Report) {
    within(port, 1..=65535, "must be between 1 and 65535, inclusive", report);
}

/// Tells whether a view is set, and reports it as required, with a reason, if it is not.
pub fn require_because<'a>(view: impl View<'a>, detail: impl Display, report: &mut Report) -> bool {
    if view.is_zero() {
        report.required(view, detail);
    }
    !view.is_zero()
}

/// A name that must be given and must follow a rule.
pub fn required_name(name: Str<'_>, rule: metadata::NameRule, report: &mut Report) {
    if report.require(name) {
        report.spelling(name, rule);
    }
}

/// A name that may be empty and otherwise must follow a rule.
pub fn optional_name(name: Str<'_>, rule: metadata::NameRule, report: &mut Report) {
    if !name.is_empty() {
        report.spelling(name, rule);
    }
}

/// A choice that must be made.
pub fn required_choice(choice: Str<'_>, supported: &[&str], report: &mut Report) {
    if report.require(choice) {
        report.one_of(choice, supported);
    }
}

/// A string of at most `limit` bytes.
pub fn max_bytes(text: Str<'_>, limit: usize, report: &mut Report) {
    if text.len() > limit {
        report.too_long(text, limit);
    }
}

/// The name of a CSI or device driver.
pub fn driver_name(name: Str<'_>, report: &mut Report) {
    report.require(name);
    max_bytes(name, 63, report);
    report.spelling(name, |name| names::dns_subdomain(&name.to_lowercase()));
}

/// Rounds the quantities in some of a struct's resource lists up to whole thousandths.
pub fn round_to_milli<'a>(owner: &mut impl Editor<'a>, lists: &[&str]) {
    for name in lists {
        let list = Dict::<Amount<'_>>::of(owner.value_mut().at(name));
        if list.iter().any(|(_, amount)| amount.get().round_up(-3) != amount.get()) {
            let rounded: Map = list.iter().map(|(key, amount)| (key, amount.get().round_up(-3))).collect();
            keelson_object::view::set_member(owner.value_mut(), name, Some(&Value::from(rounded)));
        }
    }
}

/// Tells whether a list has at most `limit` items, and reports it if it has more.
pub fn max_items<'a, V: View<'a>>(list: Seq<'a, V>, limit: usize, report: &mut Report) -> bool {
    if list.len() > limit {
        report.too_many(list, list.len(), limit);
    }
    list.len() <= limit
}

/// A domain of at least two or three labels. One of two labels may end in a dot.
pub fn domain_name(name: Str<'_>, min_labels: usize, report: &mut Report) {
    if !report.require(name) {
        return;
    }
    let text = name.strip_suffix('.').filter(|_| min_labels == 2).unwrap_or(&name);
    let faults = names::dns_subdomain(text);
    if !faults.is_empty() {
        report.invalid_value(name, text, faults.join(","));
    } else if text.split('.').count() < min_labels {
        let count = if min_labels == 2 { "two" } else { "three" };
        report.invalid_value(
            name,
            text,
            format_args!("should be a domain with at least {count} segments separated by dots"),
        );
    } else if let Some(label) = text.split('.').find(|label| min_labels == 2 && !names::dns_label(label).is_empty()) {
        report.spelling_at(name, label, names::dns_label);
    }
}

/// A domain, a slash and a path, such as `acme.io/foo`.
pub fn domain_prefixed_path(text: Str<'_>, report: &mut Report) {
    if !report.require(text) {
        return;
    }
    let Some((domain, path)) = text.split_once('/').filter(|(domain, path)| !domain.is_empty() && !path.is_empty())
    else {
        return report.invalid(text, "must be a domain-prefixed path (such as \"acme.io/foo\")");
    };
    report.spelling_at(text, domain, names::dns_subdomain);
    if !path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-._~%!$&'()*+,;=:".contains(&byte)) {
        let pattern = r"[A-Za-z0-9/\-._~%!$&'()*+,;=:]+";
        report.invalid_value(text, path, format_args!("Invalid path (regex used for validation is '{pattern}')"));
    }
}

/// A field that an update is forbidden to change.
pub fn fixed<'a, 'b>(new: impl View<'a>, old: impl View<'b>, detail: &str, report: &mut Report) {
    if !new.same(old) {
        report.forbidden(new, detail);
    }
}

/// The port of a Service that the server calls.
pub fn service_port(port: Int<'_>, report: &mut Report) {
    within(port, 1..=65535, "port is not valid: must be between 1 and 65535, inclusive", report);
}

/// Runs checks once on create and twice on update, for the kinds whose faults the reference then reports twice.
pub fn twice_on_update<V>(old: Option<V>, report: &mut Report, checks: impl Fn(&mut Report)) {
    checks(report);
    if old.is_some() {
        checks(report);
    }
}

/// The type of an expression, as the message for a wrong one names it.
pub fn cel_type_name(ty: &keelson_cel::Type) -> String {
    if *ty == keelson_cel::Type::Null { "null_type".into() } else { ty.to_string() }
}
