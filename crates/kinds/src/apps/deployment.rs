//! Deployment.

use keelson_api::Profile;
use keelson_api::apps::v1::{Deployment, DeploymentMut, DeploymentStrategy};

use super::replica_set;
use crate::core::pod;
use crate::prelude::*;
use crate::{Ownership, gated, workload};

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Deployments>("deployments")
        .short_name("deploy")
        .category("all")
        .generation()
        .scale()
        .facet::<Status>()
        .build()
}

struct Deployments;

impl Strategy for Deployments {
    type Kind = Deployment<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Ready", "How many of the wanted pods are ready."),
        Column::text("Up-to-date", "The number of pods that have the present template."),
        Column::text("Available", "The number of pods that have been ready for long enough."),
        Column::AGE,
        workload::CONTAINERS,
        workload::IMAGES,
        workload::SELECTOR,
    ];

    fn default(mut deployment: DeploymentMut<'_>, profile: &Profile) {
        let mut spec = deployment.spec();
        spec.replicas().default_to(1);
        spec.revision_history_limit().default_to(10);
        spec.progress_deadline_seconds().default_to(600);
        let mut strategy = spec.strategy();
        strategy.type_().default_to("RollingUpdate");
        if strategy.view().type_() == "RollingUpdate" {
            let mut rolling = strategy.rolling_update().ensure();
            rolling.max_unavailable().default_to("25%");
            rolling.max_surge().default_to("25%");
        }
        pod::defaults::template(spec.template(), profile);
    }

    fn prepare(mut deployment: DeploymentMut<'_>, old: Option<Deployment<'_>>, cx: &Context<'_>) {
        workload::prepare(deployment.spec().template(), old.map(|old| old.spec().template()), cx);
    }

    /// The controller copies annotations to the ReplicaSets.
    fn starts_generation(deployment: Deployment<'_>, old: Deployment<'_>) -> bool {
        !deployment.metadata().annotations().same(old.metadata().annotations())
    }

    fn validate(deployment: Deployment<'_>, old: Option<Deployment<'_>>, cx: &Context<'_>, report: &mut Report) {
        let spec = deployment.spec();
        match old {
            None => metadata::validate_strictly(deployment.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(deployment.metadata(), old.metadata(), report),
        }
        replica_set::validate_spec(spec.cast(), old.map(|old| old.spec().cast()), cx, report);
        validate_strategy(spec.strategy(), report);
        let deadline = spec.progress_deadline_seconds().or_zero();
        report.check([spec.revision_history_limit().or_zero(), deadline], rules::non_negative);
        if deadline <= spec.min_ready_seconds().get() {
            report.invalid(deadline, "must be greater than minReadySeconds");
        }
        if let Some(old) = old {
            report.immutable(spec.selector(), old.spec().selector());
        }
    }

    fn warn(deployment: Deployment<'_>, old: Option<Deployment<'_>>, _: &Context<'_>, report: &mut Report) {
        workload::warn(deployment.metadata(), old.map(Deployment::metadata), deployment.spec().template(), report);
    }

    fn row(deployment: Deployment<'_>, now: Time) -> Row {
        let (meta, spec, status) = (deployment.metadata(), deployment.spec(), deployment.status());
        row![
            meta.name(),
            format!("{}/{}", status.ready_replicas(), spec.replicas().or_zero()),
            status.updated_replicas(),
            status.available_replicas(),
            age(meta, now),
            workload::container_names(spec.template()),
            workload::images(spec.template()),
            rules::print_selector(spec.selector().or_zero())
        ]
    }
}

fn validate_strategy(strategy: DeploymentStrategy<'_>, report: &mut Report) {
    let rolling = strategy.rolling_update();
    match strategy.type_().get() {
        "Recreate" if rolling.is_set() => {
            report.forbidden(rolling, "may not be specified when strategy `type` is 'Recreate'")
        }
        "Recreate" => {}
        "RollingUpdate" => {
            let (unavailable, surge) =
                (rolling.or_zero().max_unavailable().or_zero(), rolling.or_zero().max_surge().or_zero());
            workload::share(unavailable, report);
            workload::count_or_percent(surge, report);
            if workload::is_none(unavailable) && workload::is_none(surge) {
                report.invalid(unavailable, "may not be 0 when `maxSurge` is 0");
            }
        }
        _ => report.not_supported(strategy, &["Recreate", "RollingUpdate"]),
    }
}

struct Status;

impl Facet for Status {
    type Kind = Deployment<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["spec", "metadata.labels"]);

    fn prepare(mut deployment: DeploymentMut<'_>, old: Deployment<'_>, cx: &Context<'_>) {
        deployment.metadata().labels().copy_from(old.metadata().labels());
        gated::drop_hidden(&mut deployment, Some(old), replica_set::GATED_STATUS, cx);
    }

    fn validate(deployment: Deployment<'_>, old: Deployment<'_>, _: &Context<'_>, report: &mut Report) {
        let status = deployment.status();
        let (ready, available) = (status.ready_replicas(), status.available_replicas());
        metadata::validate_update_strictly(deployment.metadata(), old.metadata(), report);
        workload::parts_of_replicas(status.replicas(), [status.updated_replicas(), ready, available], report);
        workload::at_most(available, ready, "readyReplicas", report);
        let counts =
            [status.observed_generation(), status.unavailable_replicas(), status.terminating_replicas().or_zero()];
        report.check(counts, rules::non_negative);
        workload::collision_count(status.collision_count(), old.status().collision_count(), report);
    }
}
