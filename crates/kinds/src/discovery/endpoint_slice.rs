//! EndpointSlice.

use std::collections::HashSet;

use keelson_api::discovery::v1::{Endpoint, EndpointHints, EndpointPort, EndpointSlice, EndpointSliceMut};
use keelson_api::{Gate, Profile};
use keelson_object::view::Seq;

use crate::prelude::*;
use crate::table::first_few;

const MAX_ENDPOINTS: usize = 1000;
const MAX_ADDRESSES: usize = 100;
const MAX_PORTS: usize = 20_000;
const MAX_HINTS: usize = 8;
const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
const MANAGED_BY: &str = "endpointslice.kubernetes.io/managed-by";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Slices>("endpointslices").generation().build()
}

struct Slices;

impl Strategy for Slices {
    type Kind = EndpointSlice<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("AddressType", "IPv4, IPv6 or FQDN."),
        Column::text("Ports", "The ports of each endpoint."),
        Column::text("Endpoints", "The addresses in the slice."),
        Column::AGE,
    ];

    fn default(mut slice: EndpointSliceMut<'_>, _: &Profile) {
        for mut port in slice.ports() {
            port.name().default_to("");
            port.protocol().default_to("TCP");
        }
    }

    fn prepare(mut slice: EndpointSliceMut<'_>, old: Option<EndpointSlice<'_>>, cx: &Context<'_>) {
        if old.is_some_and(|old| old.endpoints().same(slice.view().endpoints())) {
            return;
        }
        // A change counts even if all of it is dropped below.
        if let Some(old) = old {
            metadata::next_generation(slice.metadata(), old.metadata());
        }
        let old_endpoints = || old.into_iter().flat_map(EndpointSlice::endpoints);
        let old_nodes: HashSet<_> = old_endpoints().filter_map(node_in_topology).collect();
        let keeps_node_hints = cx.profile.has(Gate::PreferSameTrafficDistribution)
            || old_endpoints().any(|endpoint| !endpoint.hints().or_zero().for_nodes().is_empty());
        for mut endpoint in slice.endpoints() {
            // `deprecatedTopology` cannot be written, but the node that it named is not lost.
            if let Some(node) = node_in_topology(endpoint.view()).and_then(|node| old_nodes.get(node)) {
                endpoint.node_name().default_to(*node);
            }
            endpoint.deprecated_topology().clear();
            if let Some(mut hints) = endpoint.hints().some().filter(|_| !keeps_node_hints) {
                hints.for_nodes().clear();
            }
        }
    }

    fn starts_generation(slice: EndpointSlice<'_>, old: EndpointSlice<'_>) -> bool {
        !slice.metadata().labels().same(old.metadata().labels())
    }

    fn validate(slice: EndpointSlice<'_>, old: Option<EndpointSlice<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(slice.metadata(), names::dns_subdomain, report);
        rules::required_choice(slice.address_type(), &["FQDN", "IPv4", "IPv6"], report);
        if let Some(old) = old {
            report.immutable(slice.address_type(), old.address_type());
        }
        validate_ports(slice.ports(), report);
        if !old.is_some_and(|old| old.endpoints().same(slice.endpoints()))
            && rules::max_items(slice.endpoints(), MAX_ENDPOINTS, report)
        {
            report.check(slice.endpoints(), |endpoint, report| {
                validate_endpoint(endpoint, &slice.address_type(), report)
            });
        }
    }

    fn warn(slice: EndpointSlice<'_>, old: Option<EndpointSlice<'_>>, _: &Context<'_>, report: &mut Report) {
        if slice.address_type() == "FQDN" && old.is_none() {
            report.warn(slice.place().child("spec").child("addressType"), "FQDN endpoints are deprecated");
        }
        let manager = slice.metadata().labels().at(MANAGED_BY).get();
        if !matches!(manager, "endpointslice-controller.k8s.io" | "endpointslicemirroring-controller.k8s.io") {
            report.check(slice.endpoints().iter().flat_map(Endpoint::addresses), rules::warn_ip);
        }
    }

    fn row(slice: EndpointSlice<'_>, now: Time) -> Row {
        let ports = slice.ports().iter().map(|port| match port.port().get() {
            Some(number) => number.to_string(),
            None => port.name().get().unwrap_or("*").to_owned(),
        });
        row![
            slice.metadata().name(),
            slice.address_type(),
            first_few(ports, "<unset>"),
            first_few(slice.endpoints().iter().flat_map(Endpoint::addresses), "<unset>"),
            age(slice.metadata(), now),
        ]
    }
}

fn node_in_topology(endpoint: Endpoint<'_>) -> Option<&str> {
    endpoint.deprecated_topology().lookup(HOSTNAME_LABEL).filter(|name| names::dns_subdomain(name).is_empty())
}

fn validate_endpoint(endpoint: Endpoint<'_>, address_type: &str, report: &mut Report) {
    rules::require_because(endpoint.addresses(), "must contain at least 1 address", report);
    rules::max_items(endpoint.addresses(), MAX_ADDRESSES, report);
    for address in endpoint.addresses() {
        match (address_type, rules::parse_ip(&address)) {
            ("FQDN", _) => rules::domain_name(address, 2, report),
            ("IPv6", _) if !rules::canonical_ip(&address).is_empty() => report.spelling(address, rules::canonical_ip),
            ("IPv4", None) => rules::legacy_ip(address, report),
            ("IPv4" | "IPv6", Some(ip)) => {
                if ip.is_ipv4() != (address_type == "IPv4") {
                    report.invalid(
                        address.reported_at(endpoint.addresses()),
                        format_args!("must be an {address_type} address"),
                    );
                }
                rules::endpoint_ip(address, report);
            }
            _ => {}
        }
    }
    report.check(endpoint.node_name(), |name, report| report.spelling(name, names::dns_subdomain));
    report.check(endpoint.hostname(), |name, report| report.spelling(name, names::dns_label));
    report.check(endpoint.hints(), validate_hints);
}

fn validate_hints(hints: EndpointHints<'_>, report: &mut Report) {
    let (zones, nodes) = (hints.for_zones(), hints.for_nodes());
    if !rules::max_items(zones, MAX_HINTS, report) {
        return;
    }
    let mut seen = HashSet::new();
    for zone in zones {
        report.unique(&mut seen, zone.name().get(), zone.name());
        report.spelling(zone.name(), names::label_value);
    }
    if rules::max_items(nodes, MAX_HINTS, report) {
        seen.clear();
        for node in nodes {
            report.unique(&mut seen, node.name().get(), node.name());
            report.spelling(node.name(), names::dns_subdomain);
        }
    }
}

fn validate_ports<'a>(ports: Seq<'a, EndpointPort<'a>>, report: &mut Report) {
    if !rules::max_items(ports, MAX_PORTS, report) {
        return;
    }
    let mut seen = HashSet::new();
    for port in ports {
        let name = port.name().or_zero();
        rules::optional_name(name, names::dns_label, report);
        report.unique(&mut seen, name.get(), name);
        report.one_of(port.protocol().or_zero(), rules::PROTOCOLS);
        report.check(port.app_protocol(), |protocol, report| report.spelling(protocol, names::qualified_name));
    }
}
