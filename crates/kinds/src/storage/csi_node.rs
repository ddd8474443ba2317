//! CSINode: the CSI drivers on one node.

use std::collections::{HashMap, HashSet};

use keelson_api::storage::v1::{CSINode, CSINodeDriver};

use crate::prelude::*;

const MAX_NODE_ID_BYTES: usize = 256;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Nodes>("csinodes").update_needs_version().returns_deleted().build()
}

struct Nodes;

impl Strategy for Nodes {
    type Kind = CSINode<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::integer("Drivers", "The number of drivers."), Column::AGE];

    fn validate(node: CSINode<'_>, old: Option<CSINode<'_>>, _: &Context<'_>, report: &mut Report) {
        let drivers = node.spec().drivers();
        rules::twice_on_update(old, report, |report| {
            metadata::validate_strictly(node.metadata(), names::dns_subdomain, report);
            let mut seen = HashSet::new();
            for driver in drivers {
                validate_driver(driver, report);
                report.unique(&mut seen, driver.name().get(), driver.name());
            }
        });
        let before: HashMap<_, _> =
            old.iter().flat_map(|old| old.spec().drivers()).map(|driver| (driver.name().get(), driver)).collect();
        for driver in
            drivers.iter().filter(|driver| before.get(driver.name().get()).is_some_and(|old| !old.same(*driver)))
        {
            report.invalid(driver.reported_at(drivers), "field is immutable");
        }
    }

    fn row(node: CSINode<'_>, now: Time) -> Row {
        row![node.metadata().name(), node.spec().drivers().len(), age(node.metadata(), now)]
    }
}

fn validate_driver(driver: CSINodeDriver<'_>, report: &mut Report) {
    rules::driver_name(driver.name(), report);
    report.require(driver.node_id());
    if driver.node_id().len() > MAX_NODE_ID_BYTES {
        report.invalid(driver.node_id(), format_args!("must be {MAX_NODE_ID_BYTES} characters or less"));
    }
    report.check(driver.allocatable().or_zero().count(), rules::non_negative);
    let mut seen = HashSet::new();
    for key in driver.topology_keys().iter().map(|key| key.reported_at(driver)) {
        if key.is_empty() {
            report.required(driver, "");
        }
        report.unique(&mut seen, key.get(), key);
        report.spelling(key, names::qualified_name);
    }
}
