//! The names of pools and attributes, and the configuration that is passed to drivers.

use keelson_api::resource::v1::{DeviceConfiguration, OpaqueDeviceConfiguration};
use keelson_object::json;
use keelson_object::view::Place;

use crate::prelude::*;

const MAX_POOL_BYTES: usize = 253;
const MAX_IDENTIFIER_BYTES: usize = 32;
const MAX_DATA_BYTES: usize = 10 << 10;

/// Subdomains with slashes between them.
pub(super) fn pool(name: Str<'_>, report: &mut Report) {
    if report.require(name) {
        rules::max_bytes(name, MAX_POOL_BYTES, report);
        name.split('/').for_each(|part| report.spelling_at(name, part, names::dns_subdomain));
    }
}

/// An identifier, with or without a domain in front.
pub(super) fn attribute(name: &str, at: Place<'_>, report: &mut Report) {
    let identifier = |name: &str, report: &mut Report| {
        if name.len() > MAX_IDENTIFIER_BYTES {
            report.too_long(at, MAX_IDENTIFIER_BYTES);
        }
        report.spelling_at(at, name, names::c_identifier);
    };
    match name.split_once('/') {
        None if name.is_empty() => report.required(at, "name required"),
        None => identifier(name, report),
        // The reference has no rule for a name with several slashes.
        Some((_, rest)) if rest.contains('/') => {}
        Some((domain, rest)) => {
            match domain {
                "" => report.required(at, "the domain must not be empty"),
                _ => rules::driver_name(Str::of(&domain.into()).reported_at(at), report),
            }
            match rest {
                "" => report.required(at, "the name must not be empty"),
                _ => identifier(rest, report),
            }
        }
    }
}

pub(super) fn configuration(configuration: DeviceConfiguration<'_>, report: &mut Report) {
    report.require(configuration.opaque());
    report.check(configuration.opaque(), |opaque: OpaqueDeviceConfiguration<'_>, report| {
        rules::driver_name(opaque.driver(), report);
        driver_data(opaque.parameters(), report);
    });
}

/// A JSON object that only a driver understands.
pub(super) fn driver_data(data: keelson_object::view::Node<'_>, report: &mut Report) {
    match data.as_value() {
        Value::Null => report.required(data, ""),
        value if json::to_message(value).len() > MAX_DATA_BYTES => report.too_long(data, MAX_DATA_BYTES),
        Value::Map(_) => {}
        _ => report.invalid_value(data, "<value omitted>", "must be a valid JSON object"),
    }
}
