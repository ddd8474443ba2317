//! What a change of type takes away. A client that changes the type alone need not know what the server filled in.

use std::collections::HashSet;

use keelson_api::core::v1::{ServiceSpec, ServiceSpecMut};
use keelson_object::view::{View, set_member};

use super::{
    is_load_balancer, is_reached_from_outside, needs_cluster_ip, needs_health_check_node_port, needs_node_ports,
};
use crate::prelude::Editor;

type Applies = fn(ServiceSpec<'_>) -> bool;

/// Fields that go together, and the Services that have them.
const DEPENDENT_FIELDS: &[(&[&str], Applies)] = &[
    (&["clusterIP", "clusterIPs"], needs_cluster_ip),
    (&["ipFamilies"], needs_cluster_ip),
    (&["ipFamilyPolicy"], needs_cluster_ip),
    (&["internalTrafficPolicy"], needs_cluster_ip),
    (&["healthCheckNodePort"], needs_health_check_node_port),
    (&["allocateLoadBalancerNodePorts"], is_load_balancer),
    (&["loadBalancerClass"], is_load_balancer),
    (&["externalTrafficPolicy"], is_reached_from_outside),
];

/// Clears each field that no longer applies, unless the update also changes it: then validation refuses it.
pub(super) fn clear_leftovers(mut spec: ServiceSpecMut<'_>, old: ServiceSpec<'_>) {
    for (fields, applies) in DEPENDENT_FIELDS {
        let unchanged = fields.iter().all(|field| spec.view().as_value().at(field) == old.as_value().at(field));
        if applies(old) && !applies(spec.view()) && unchanged {
            fields.iter().for_each(|field| set_member(spec.value_mut(), field, None));
        }
    }
    if needs_node_ports(old) && !needs_node_ports(spec.view()) && node_ports(spec.view()).is_subset(&node_ports(old)) {
        spec.ports().into_iter().for_each(|mut port| port.node_port().clear());
    }
}

fn node_ports(spec: ServiceSpec<'_>) -> HashSet<i64> {
    spec.ports().iter().map(|port| port.node_port().get()).filter(|port| *port != 0).collect()
}
