//! ReplicaSet.

use keelson_api::Gate;
use keelson_api::Profile;
use keelson_api::apps::v1::{ReplicaSet, ReplicaSetMut, ReplicaSetSpec};

use crate::core::pod;
use crate::gated::{self, Gated};
use crate::prelude::*;
use crate::workload;

pub(super) const GATED_STATUS: Gated =
    &[(Gate::DeploymentReplicaSetTerminatingReplicas, &["status.terminatingReplicas"])];

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ReplicaSets>("replicasets")
        .short_name("rs")
        .category("all")
        .generation()
        .scale()
        .facet::<Status>()
        .build()
}

struct ReplicaSets;

impl Strategy for ReplicaSets {
    type Kind = ReplicaSet<'static>;

    const COLUMNS: &[Column] = workload::REPLICA_COLUMNS;

    fn default(mut set: ReplicaSetMut<'_>, profile: &Profile) {
        let mut spec = set.spec();
        spec.replicas().default_to(1);
        pod::defaults::template(spec.template(), profile);
    }

    fn prepare(mut set: ReplicaSetMut<'_>, old: Option<ReplicaSet<'_>>, cx: &Context<'_>) {
        workload::prepare(set.spec().template(), old.map(|old| old.spec().template()), cx);
    }

    fn validate(set: ReplicaSet<'_>, old: Option<ReplicaSet<'_>>, cx: &Context<'_>, report: &mut Report) {
        match old {
            None => metadata::validate_strictly(set.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(set.metadata(), old.metadata(), report),
        }
        validate_spec(set.spec(), old.map(ReplicaSet::spec), cx, report);
        if let Some(old) = old {
            report.immutable(set.spec().selector(), old.spec().selector());
        }
    }

    fn warn(set: ReplicaSet<'_>, old: Option<ReplicaSet<'_>>, _: &Context<'_>, report: &mut Report) {
        workload::warn(set.metadata(), old.map(ReplicaSet::metadata), set.spec().template(), report);
    }

    fn row(set: ReplicaSet<'_>, now: Time) -> Row {
        let (meta, spec, status) = (set.metadata(), set.spec(), set.status());
        row![
            meta.name(),
            spec.replicas().or_zero(),
            status.replicas(),
            status.ready_replicas(),
            age(meta, now),
            workload::container_names(spec.template()),
            workload::images(spec.template()),
            rules::print_selector(spec.selector().or_zero())
        ]
    }
}

/// The spec of a ReplicaSet, which is also the core of a Deployment's.
pub(super) fn validate_spec(
    spec: ReplicaSetSpec<'_>,
    old: Option<ReplicaSetSpec<'_>>,
    cx: &Context<'_>,
    report: &mut Report,
) {
    report.check([spec.replicas().or_zero(), spec.min_ready_seconds()], rules::non_negative);
    report.require(spec.selector());
    workload::narrow_selector(spec.selector(), old.map(ReplicaSetSpec::selector), "deployment", report);
    if !workload::selects_template(spec.selector(), spec.template(), report) {
        return report.invalid(spec.selector(), "invalid label selector");
    }
    pod::spec::template(spec.template(), old.map(ReplicaSetSpec::template), cx, report);
    workload::runs_forever(spec.template().spec(), "ReplicaSet", report);
}

struct Status;

impl Facet for Status {
    type Kind = ReplicaSet<'static>;

    fn prepare(mut set: ReplicaSetMut<'_>, old: ReplicaSet<'_>, cx: &Context<'_>) {
        gated::drop_hidden(&mut set, Some(old), GATED_STATUS, cx);
    }

    fn validate(set: ReplicaSet<'_>, old: ReplicaSet<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(set.metadata(), old.metadata(), report);
        workload::replica_status(set.status(), report);
    }
}
