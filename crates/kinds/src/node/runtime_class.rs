//! RuntimeClass.

use std::collections::HashSet;

use keelson_api::node::v1::{Overhead, RuntimeClass, Scheduling};

use crate::core::pod::{node_selector, resources};
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("runtimeclasses").created_by_update().update_needs_version().build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = RuntimeClass<'static>;

    const COLUMNS: &[Column] =
        &[Column::NAME, Column::text("Handler", "The runtime's name for the class."), Column::AGE];

    fn validate(class: RuntimeClass<'_>, old: Option<RuntimeClass<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate(class.metadata(), names::dns_subdomain, report);
        report.spelling(class.handler(), names::dns_label);
        report.check(class.overhead(), validate_overhead);
        report.check(class.scheduling(), validate_scheduling);
        if let Some(old) = old {
            metadata::validate_update(class.metadata(), old.metadata(), report);
            report.immutable(class.handler(), old.handler());
        }
    }

    fn warn(class: RuntimeClass<'_>, _: Option<RuntimeClass<'_>>, _: &Context<'_>, report: &mut Report) {
        let selector = class.scheduling().or_zero().node_selector();
        selector.keys().filter_map(rules::node_label_advice).for_each(|advice| report.warn(selector, advice));
    }

    fn row(class: RuntimeClass<'_>, now: Time) -> Row {
        row![class.metadata().name(), class.handler(), age(class.metadata(), now)]
    }
}

/// It is checked, and reported, as if it were a container's limits.
fn validate_overhead(overhead: Overhead<'_>, report: &mut Report) {
    let amounts = overhead.pod_fixed().reported_at(overhead.place().child("limits"));
    for (name, amount) in amounts.iter() {
        resources::container_name(name, amount, report);
        resources::quantity(name, amount, report);
    }
    if amounts.keys().any(resources::is_huge_pages) && !amounts.contains_key("cpu") && !amounts.contains_key("memory") {
        report.forbidden(overhead, "HugePages require cpu or memory");
    }
}

fn validate_scheduling(scheduling: Scheduling<'_>, report: &mut Report) {
    metadata::labels(scheduling.node_selector(), report);
    let tolerations = scheduling.tolerations();
    report.check(tolerations.reported_at(tolerations.place().child("tolerations")), node_selector::toleration);
    let mut seen = HashSet::new();
    for toleration in scheduling.tolerations() {
        let identity = [toleration.key(), toleration.operator(), toleration.value(), toleration.effect()].map(Str::get);
        report.unique(&mut seen, identity, toleration);
    }
}
