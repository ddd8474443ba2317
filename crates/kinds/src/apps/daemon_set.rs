//! DaemonSet.

use keelson_api::Profile;
use keelson_api::apps::v1::{DaemonSet, DaemonSetMut, DaemonSetSpec, RollingUpdateDaemonSet};

use crate::core::pod;
use crate::prelude::*;
use crate::workload;

/// Counts the changes to the template. It was a field in an older version, so it is always there.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<DaemonSets>("daemonsets")
        .short_name("ds")
        .category("all")
        .generation()
        .facet::<Status>()
        .build()
}

struct DaemonSets;

impl Strategy for DaemonSets {
    type Kind = DaemonSet<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::integer("Desired", "The number of nodes that should run the pod."),
        Column::integer("Current", "The number of those that run it."),
        Column::integer("Ready", "The number on which it is ready."),
        Column::integer("Up-to-date", "The number on which it has the present template."),
        Column::integer("Available", "The number on which it has been ready for long enough."),
        Column::text("Node Selector", "The labels that a node must have."),
        Column::AGE,
        workload::CONTAINERS,
        workload::IMAGES,
        workload::SELECTOR,
    ];

    const STAND_INS: &[&str] = &[TEMPLATE_GENERATION];

    fn default(mut set: DaemonSetMut<'_>, profile: &Profile) {
        let count = template_generation(set.view());
        set.metadata().annotations().insert(TEMPLATE_GENERATION, count.to_string());
        let mut spec = set.spec();
        spec.revision_history_limit().default_to(10);
        let mut strategy = spec.update_strategy();
        strategy.type_().default_to("RollingUpdate");
        if strategy.view().type_() == "RollingUpdate" {
            let mut rolling = strategy.rolling_update().ensure();
            rolling.max_unavailable().default_to(1);
            rolling.max_surge().default_to(0);
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn prepare(mut set: DaemonSetMut<'_>, old: Option<DaemonSet<'_>>, cx: &Context<'_>) {
        workload::prepare(set.spec().template(), old.map(|old| old.spec().template()), cx);
        count_templates(set, old);
    }

    fn validate(set: DaemonSet<'_>, old: Option<DaemonSet<'_>>, cx: &Context<'_>, report: &mut Report) {
        match old {
            None => metadata::validate_strictly(set.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(set.metadata(), old.metadata(), report),
        }
        validate_spec(set.spec(), old.map(DaemonSet::spec), cx, report);
        if let Some(old) = old {
            report.immutable(set.spec().selector(), old.spec().selector());
        }
    }

    fn warn(set: DaemonSet<'_>, old: Option<DaemonSet<'_>>, _: &Context<'_>, report: &mut Report) {
        if workload::is_new_generation(set.metadata(), old.map(DaemonSet::metadata)) {
            pod::warnings::template(set.spec().template(), report);
        }
    }

    fn row(set: DaemonSet<'_>, now: Time) -> Row {
        let (template, status) = (set.spec().template(), set.status());
        row![
            set.metadata().name(),
            status.desired_number_scheduled(),
            status.current_number_scheduled(),
            status.number_ready(),
            status.updated_number_scheduled(),
            status.number_available(),
            rules::print_labels(template.spec().node_selector()),
            age(set.metadata(), now),
            workload::container_names(template),
            workload::images(template),
            rules::print_selector(set.spec().selector().or_zero())
        ]
    }
}

fn template_generation(set: DaemonSet<'_>) -> i64 {
    set.metadata().annotations().lookup(TEMPLATE_GENERATION).and_then(|text| text.parse().ok()).unwrap_or_default()
}

fn count_templates(mut set: DaemonSetMut<'_>, old: Option<DaemonSet<'_>>) {
    let count = match old {
        None => template_generation(set.view()).max(1),
        Some(old) => {
            template_generation(old).saturating_add((!set.view().spec().template().same(old.spec().template())).into())
        }
    };
    set.metadata().annotations().insert(TEMPLATE_GENERATION, count.to_string());
}

fn validate_spec(spec: DaemonSetSpec<'_>, old: Option<DaemonSetSpec<'_>>, cx: &Context<'_>, report: &mut Report) {
    workload::narrow_selector(spec.selector(), old.map(DaemonSetSpec::selector), "daemonset", report);
    workload::selects_template(spec.selector(), spec.template(), report);
    pod::spec::template(spec.template(), old.map(DaemonSetSpec::template), cx, report);
    workload::runs_forever(spec.template().spec(), "DaemonSet", report);
    report.check([spec.min_ready_seconds(), spec.revision_history_limit().or_zero()], rules::non_negative);
    let strategy = spec.update_strategy();
    match strategy.type_().get() {
        "OnDelete" => {}
        "RollingUpdate" => validate_rolling_update(strategy.rolling_update().or_zero(), report),
        _ => report.not_supported(strategy, &["RollingUpdate", "OnDelete"]),
    }
}

/// A node's new pod starts either before or after the old one stops.
fn validate_rolling_update(rolling: RollingUpdateDaemonSet<'_>, report: &mut Report) {
    let (unavailable, surge) = (rolling.max_unavailable().or_zero(), rolling.max_surge().or_zero());
    report.check([unavailable, surge], workload::share);
    match [unavailable, surge].map(workload::is_none) {
        [false, false] => report.invalid(surge, "may not be set when maxUnavailable is non-zero"),
        [true, true] => report.required(unavailable, "cannot be 0 when maxSurge is 0"),
        _ => {}
    }
}

struct Status;

impl Facet for Status {
    type Kind = DaemonSet<'static>;

    fn prepare(set: DaemonSetMut<'_>, old: DaemonSet<'_>, _: &Context<'_>) {
        count_templates(set, Some(old));
    }

    fn validate(set: DaemonSet<'_>, old: DaemonSet<'_>, _: &Context<'_>, report: &mut Report) {
        let status = set.status();
        metadata::validate_update_strictly(set.metadata(), old.metadata(), report);
        let counts = [
            status.current_number_scheduled(),
            status.number_misscheduled(),
            status.desired_number_scheduled(),
            status.number_ready(),
            status.observed_generation(),
            status.updated_number_scheduled(),
            status.number_available(),
            status.number_unavailable(),
        ];
        report.check(counts, rules::non_negative);
        workload::collision_count(status.collision_count(), old.status().collision_count(), report);
    }
}
