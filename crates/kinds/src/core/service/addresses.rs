//! The rules for a Service's cluster addresses and their families.

use std::collections::HashSet;

use keelson_api::core::v1::ServiceSpec;
use keelson_object::view::Seq;

use super::{is_headless, needs_cluster_ip};
use crate::prelude::*;

/// `clusterIP`, `clusterIPs`, `ipFamilies` and `ipFamilyPolicy`, each alone and against the others.
pub fn validate_cluster_ips(spec: ServiceSpec<'_>, report: &mut Report) {
    if !needs_cluster_ip(spec) {
        return;
    }
    let (addresses, families) = (spec.cluster_ips(), spec.ip_families());
    match (spec.cluster_ip().get(), addresses.values().next()) {
        ("", None) => {}
        ("", Some(_)) => report.invalid(addresses, "must be empty when `clusterIP` is not specified"),
        (_, None) => report.required(addresses, ""),
        (primary, Some(first)) if primary != first => report.invalid(addresses, "first value must match `clusterIP`"),
        _ => {}
    }
    let mut seen = HashSet::new();
    for family in families {
        report.one_of(family, &["IPv4", "IPv6"]);
        report.unique(&mut seen, family.get(), family);
    }
    if let Some(policy) = spec.ip_family_policy().some() {
        report.one_of(policy, &["PreferDualStack", "RequireDualStack", "SingleStack"]);
    }
    let well_formed = report.passes(|report| {
        for (index, address) in addresses.iter().enumerate() {
            if index > 0 || address != "None" {
                rules::legacy_ip(address, report);
            } else if addresses.len() > 1 {
                report.invalid(addresses, "'None' must be the first and only value");
            }
        }
    });
    if addresses.len() > 2 {
        report.invalid(addresses, "may only hold up to 2 values");
    }
    if !well_formed {
        return;
    }
    let family_of = |address: &str| rules::parse_ip(address).map(|ip| if ip.is_ipv4() { "IPv4" } else { "IPv6" });
    if addresses.len() > 1 && addresses.values().map(family_of).collect::<HashSet<_>>().len() < 2 {
        report.invalid(addresses, "may specify no more than one IP for each IP family");
    }
    for (index, (address, family)) in addresses.iter().zip(families.values()).enumerate() {
        if matches!(family, "IPv4" | "IPv6") && family_of(&address).is_some_and(|own| own != family) {
            report.invalid(address, format_args!("expected an {family} value as indicated by `ipFamilies[{index}]`"));
        }
    }
}

/// An update may add or release the second address and family, and change nothing else about them.
pub(super) fn validate_update(spec: ServiceSpec<'_>, old: ServiceSpec<'_>, report: &mut Report) {
    if !needs_cluster_ip(spec) || !needs_cluster_ip(old) {
        return;
    }
    let single_stack = spec.ip_family_policy().get() == Some("SingleStack");
    let require_single_stack = |released: &str, report: &mut Report| {
        let detail = format!("must be set to 'SingleStack' when releasing the secondary {released}");
        report.invalid(spec.ip_family_policy(), detail);
    };
    if !(is_headless(spec) && is_headless(old)) {
        let (addresses, before) = (spec.cluster_ips(), old.cluster_ips());
        if addresses.is_empty() && !before.is_empty() {
            report.invalid(addresses.reported_at(addresses.place().index(0)), "primary clusterIP can not be unset");
        }
        validate_kept(addresses, before, report);
        if addresses.len() == 1 && before.len() > 1 && !single_stack {
            require_single_stack("clusterIP", report);
        }
    }
    if !is_headless(spec) && !is_headless(old) {
        let (families, before) = (spec.ip_families(), old.ip_families());
        if families.is_empty() && !before.is_empty() {
            report.invalid(families.reported_at(families.place().index(0)), "primary ipFamily can not be unset");
        }
        validate_kept(families, before, report);
        if families.len() == 1 && before.len() > 1 && !single_stack {
            require_single_stack("ipFamily", report);
        }
    }
}

fn validate_kept(items: Seq<'_, Str<'_>>, before: Seq<'_, Str<'_>>, report: &mut Report) {
    for (item, _) in items.iter().zip(before).filter(|(new, old)| new != old) {
        report.invalid(items.reported_at(item), "may not change once set");
    }
}
