//! A client need not send back what the server allocated: applying the same manifest twice changes nothing.

use std::collections::{HashMap, HashSet};

use keelson_api::Object;
use keelson_api::core::v1::{Service, ServiceMut, ServiceSpec, ServiceSpecMut};
use keelson_kinds::core::service::{needs_cluster_ip, needs_health_check_node_port};
use keelson_object::Text;
use keelson_object::view::View;

use super::node_ports::draws_node_ports;

pub(super) fn carry_over(service: &mut Object, old: Option<&Object>) {
    let mut service: ServiceMut<'_> = service.edit();
    let mut spec = service.spec();
    let old = old.map(|old| old.view::<Service<'_>>().spec());
    if let Some(old) = old {
        keep_allocations(&mut spec, old);
    }
    // A client that knows only `clusterIP` changes that alone, and the list follows.
    let address = Text::from(spec.view().cluster_ip());
    let follows = old.map_or(spec.view().cluster_ips().is_empty(), |old| {
        old.cluster_ip() != address.as_str() && old.cluster_ips().same(spec.view().cluster_ips())
    });
    if follows {
        spec.cluster_ips().set_value(Vec::from_iter((!address.is_empty()).then_some(address)));
    }
}

fn keep_allocations(spec: &mut ServiceSpecMut<'_>, old: ServiceSpec<'_>) {
    let both_have_addresses = needs_cluster_ip(old) && needs_cluster_ip(spec.view());
    if both_have_addresses {
        spec.cluster_ip().default_to(old.cluster_ip());
    }
    if both_have_addresses || old.cluster_ip() == spec.view().cluster_ip() {
        spec.cluster_ips().default_items(old.cluster_ips());
    }
    if draws_node_ports(old) && draws_node_ports(spec.view()) {
        let stated: HashSet<_> = spec.view().ports().iter().map(|port| port.node_port().get()).collect();
        let by_name: HashMap<_, _> =
            old.ports().iter().map(|port| (port.name().get(), port.node_port().get())).collect();
        for mut port in spec.ports() {
            if let Some(&earlier) = by_name.get(port.view().name().get()).filter(|earlier| !stated.contains(earlier)) {
                port.node_port().default_to(earlier);
            }
        }
    }
    if needs_health_check_node_port(old) && needs_health_check_node_port(spec.view()) {
        spec.health_check_node_port().default_to(old.health_check_node_port().get());
    }
}
