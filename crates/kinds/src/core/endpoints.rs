//! Endpoints, which EndpointSlice replaces.

use keelson_api::Profile;
use keelson_api::core::v1::{EndpointAddress, EndpointSubset, Endpoints, EndpointsMut};

use crate::prelude::*;
use crate::table::first_few;

const MANAGED_BY: &str = "endpoints.kubernetes.io/managed-by";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<AllEndpoints>("endpoints")
        .short_name("ep")
        .stored_under("services/endpoints")
        .created_by_update()
        .build()
}

struct AllEndpoints;

impl Strategy for AllEndpoints {
    type Kind = Endpoints<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("Endpoints", "The addresses that are ready."), Column::AGE];

    fn default(mut endpoints: EndpointsMut<'_>, _: &Profile) {
        for mut subset in endpoints.subsets() {
            subset.ports().into_iter().for_each(|mut port| port.protocol().default_to("TCP"));
        }
    }

    fn validate(endpoints: Endpoints<'_>, old: Option<Endpoints<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(endpoints.metadata(), old.map(Endpoints::metadata), names::dns_subdomain, report);
        report.check(endpoints.subsets(), validate_subset);
    }

    fn warn(endpoints: Endpoints<'_>, _: Option<Endpoints<'_>>, _: &Context<'_>, report: &mut Report) {
        if endpoints.metadata().labels().lookup(MANAGED_BY) != Some("endpoint-controller") {
            report.check(endpoints.subsets().iter().flat_map(addresses).map(EndpointAddress::ip), rules::warn_ip);
        }
    }

    fn row(endpoints: Endpoints<'_>, now: Time) -> Row {
        let shown = if endpoints.subsets().is_empty() { "<none>".into() } else { print_ready(endpoints) };
        row![endpoints.metadata().name(), shown, age(endpoints.metadata(), now)]
    }
}

/// Each ready address with each port. Only the first few pairs are spelt out, since there may be very many.
fn print_ready(endpoints: Endpoints<'_>) -> String {
    let subsets = endpoints.subsets().iter();
    let count: usize = subsets.clone().map(|subset| subset.addresses().len() * subset.ports().len().max(1)).sum();
    let pairs = subsets.flat_map(|subset| {
        let ports = (0..subset.ports().len().max(1)).map(move |index| subset.ports().get(index));
        ports.flat_map(move |port| {
            subset.addresses().iter().map(move |address| match (address.ip(), port) {
                (ip, None) => ip.to_string(),
                (ip, Some(port)) if ip.contains(':') => format!("[{ip}]:{}", port.port()),
                (ip, Some(port)) => format!("{ip}:{}", port.port()),
            })
        })
    });
    let shown = first_few(pairs.take(3), "");
    if count > 3 { format!("{shown} + {} more...", count - 3) } else { shown }
}

fn addresses(subset: EndpointSubset<'_>) -> impl Iterator<Item = EndpointAddress<'_>> {
    subset.addresses().iter().chain(subset.not_ready_addresses())
}

fn validate_subset(subset: EndpointSubset<'_>, report: &mut Report) {
    if addresses(subset).next().is_none() {
        report.required(subset, "must specify `addresses` or `notReadyAddresses`");
    }
    for address in addresses(subset) {
        rules::legacy_ip(address.ip(), report);
        rules::optional_name(address.hostname(), names::dns_label, report);
        report.check(address.node_name(), |name, report| report.spelling(name, names::dns_subdomain));
        rules::endpoint_ip(address.ip(), report);
    }
    for port in subset.ports() {
        if subset.ports().len() > 1 {
            report.require(port.name());
        }
        rules::optional_name(port.name(), names::dns_label, report);
        rules::port_number(port.port(), report);
        rules::required_choice(port.protocol(), rules::PROTOCOLS, report);
        report.check(port.app_protocol(), |protocol, report| report.spelling(protocol, names::qualified_name));
    }
}
