//! PodDisruptionBudget.

use keelson_api::policy::v1::PodDisruptionBudget;

use crate::prelude::*;
use crate::workload;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<PodDisruptionBudgets>("poddisruptionbudgets")
        .short_name("pdb")
        .generation()
        .update_needs_version()
        .facet::<Status>()
        .build()
}

struct PodDisruptionBudgets;

impl Strategy for PodDisruptionBudgets {
    type Kind = PodDisruptionBudget<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Min Available", "How many pods must stay available."),
        Column::text("Max Unavailable", "How many pods may be unavailable."),
        Column::integer("Allowed Disruptions", "How many pods may be evicted now."),
        Column::AGE,
    ];

    fn validate(
        budget: PodDisruptionBudget<'_>,
        old: Option<PodDisruptionBudget<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        let spec = budget.spec();
        if spec.min_available().is_set() && spec.max_unavailable().is_set() {
            report.invalid(spec, "minAvailable and maxUnavailable cannot be both set");
        }
        report.check([spec.min_available(), spec.max_unavailable()].into_iter().flatten(), workload::share);
        workload::selector(spec.selector(), old.map(|old| old.spec().selector()), report);
        if let Some(policy) = spec.unhealthy_pod_eviction_policy().some() {
            report.one_of(policy, &["AlwaysAllow", "IfHealthyBudget"]);
        }
    }

    fn row(budget: PodDisruptionBudget<'_>, now: Time) -> Row {
        let [least, most] = [budget.spec().min_available(), budget.spec().max_unavailable()]
            .map(|bound| bound.get().map_or("N/A".into(), |bound| bound.to_string()));
        row![budget.metadata().name(), least, most, budget.status().disruptions_allowed(), age(budget.metadata(), now)]
    }
}

struct Status;

impl Facet for Status {
    type Kind = PodDisruptionBudget<'static>;

    fn validate(budget: PodDisruptionBudget<'_>, _: PodDisruptionBudget<'_>, _: &Context<'_>, report: &mut Report) {
        let status = budget.status();
        rules::conditions(status.conditions(), report);
        let counts =
            [status.disruptions_allowed(), status.current_healthy(), status.desired_healthy(), status.expected_pods()];
        report.check(counts, rules::non_negative);
    }
}
