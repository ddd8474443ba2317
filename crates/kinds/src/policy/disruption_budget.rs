//! PodDisruptionBudget.

use keelson_api::policy::v1::PodDisruptionBudget;

use crate::prelude::*;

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

    fn validate(
        object: PodDisruptionBudget<'_>,
        _: Option<PodDisruptionBudget<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = PodDisruptionBudget<'static>;

    fn validate(object: PodDisruptionBudget<'_>, old: PodDisruptionBudget<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
