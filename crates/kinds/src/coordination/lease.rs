//! Lease.

use keelson_api::Gate;
use keelson_api::coordination::v1::{Lease, LeaseMut, LeaseSpec};

use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Leases>("leases").created_by_update().update_needs_version().build()
}

struct Leases;

impl Strategy for Leases {
    type Kind = Lease<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("Holder", "Who holds the lease."), Column::AGE];

    fn prepare(mut lease: LeaseMut<'_>, old: Option<Lease<'_>>, cx: &Context<'_>) {
        if !cx.profile.has(Gate::CoordinatedLeaderElection) {
            if !old.is_some_and(|old| old.spec().strategy().is_set()) {
                lease.spec().strategy().clear();
            }
            if !old.is_some_and(|old| old.spec().preferred_holder().is_set()) {
                lease.spec().preferred_holder().clear();
            }
        }
    }

    fn validate(lease: Lease<'_>, old: Option<Lease<'_>>, _: &Context<'_>, report: &mut Report) {
        match old {
            None => metadata::validate(lease.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update(lease.metadata(), old.metadata(), report),
        }
        validate_spec(lease.spec(), report);
    }

    fn row(lease: Lease<'_>, now: Time) -> Row {
        row![lease.metadata().name(), lease.spec().holder_identity().or_zero(), age(lease.metadata(), now)]
    }
}

fn validate_spec(spec: LeaseSpec<'_>, report: &mut Report) {
    if spec.lease_duration_seconds().get().is_some_and(|seconds| seconds <= 0) {
        report.invalid(spec.lease_duration_seconds(), "must be greater than 0");
    }
    report.check(spec.lease_transitions(), rules::non_negative);
    match spec.strategy().some() {
        Some(strategy) if strategy.contains('/') => report.spelling(strategy, names::qualified_name),
        Some(strategy) => drop(report.one_of(strategy, &["OldestEmulationVersion"])),
        None => {}
    }
    if !spec.preferred_holder().or_zero().is_empty() && spec.strategy().or_zero().is_empty() {
        report.forbidden(spec.preferred_holder(), "may only be specified if `strategy` is defined");
    }
}
