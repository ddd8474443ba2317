//! CSIStorageCapacity: how much of a class of storage some nodes can still be given.

use keelson_api::storage::v1::CSIStorageCapacity;

use crate::core::pod::resources;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Capacities>("csistoragecapacities").update_needs_version().build()
}

struct Capacities;

impl Strategy for Capacities {
    type Kind = CSIStorageCapacity<'static>;

    fn validate(
        capacity: CSIStorageCapacity<'_>,
        old: Option<CSIStorageCapacity<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_always(
            capacity.metadata(),
            old.map(CSIStorageCapacity::metadata),
            names::dns_subdomain,
            report,
        );
        report.check(capacity.node_topology(), rules::label_selector);
        report.spelling(capacity.storage_class_name(), names::dns_subdomain);
        report.check(capacity.capacity(), resources::non_negative);
        if let Some(old) = old {
            report.immutable(capacity.node_topology(), old.node_topology());
            report.immutable(capacity.storage_class_name(), old.storage_class_name());
        }
    }

    fn warn(capacity: CSIStorageCapacity<'_>, _: Option<CSIStorageCapacity<'_>>, _: &Context<'_>, report: &mut Report) {
        let topology = capacity.node_topology().or_zero();
        report.check(topology.match_expressions().iter().map(|expression| expression.key()), rules::warn_node_label);
        for key in topology.match_labels().keys() {
            if let Some(advice) = rules::node_label_advice(key) {
                report.warn(topology.match_labels().place().child(key), advice);
            }
        }
    }
}
