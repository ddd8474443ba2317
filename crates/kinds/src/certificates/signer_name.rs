//! The name of a signer, such as `example.com/signer-name`.

use keelson_object::Quoted;

use crate::prelude::*;

const MAX_DOMAIN_BYTES: usize = 253;
/// A domain, and a path that can hold a namespace and a name.
const MAX_BYTES: usize = MAX_DOMAIN_BYTES + 1 + 63 + 1 + 253;

pub(super) fn validate(name: Str<'_>, report: &mut Report) {
    if !report.require(name) {
        return;
    }
    let Some((domain, path)) = name.split_once('/').filter(|(_, path)| !path.contains('/')) else {
        return report.invalid(name, "must be a fully qualified domain and path of the form 'example.com/signer-name'");
    };
    if domain.len() > MAX_DOMAIN_BYTES {
        report.too_long(name, MAX_DOMAIN_BYTES);
    }
    validate_labels(name, domain, names::dns_label, report);
    if !domain.contains('.') {
        report.invalid_value(name, domain, "should be a domain with at least two segments separated by dots");
    }
    validate_labels(name, path, names::dns_subdomain, report);
    rules::max_bytes(name, MAX_BYTES, report);
}

/// Only the first bad label is reported.
fn validate_labels(name: Str<'_>, part: &str, rule: metadata::NameRule, report: &mut Report) {
    if let Some(label) = part.split('.').find(|label| !rule(label).is_empty()) {
        for fault in rule(label) {
            report.invalid_value(name, part, format_args!("validating label {}: {fault}", Quoted(label)));
        }
    }
}
