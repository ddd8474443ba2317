//! ResourceClaim and ResourceClaimTemplate.

use keelson_api::resource::v1::{
    ResourceClaim, ResourceClaimMut, ResourceClaimSpec, ResourceClaimSpecMut, ResourceClaimTemplate,
    ResourceClaimTemplateMut,
};
use keelson_api::{Gate, Profile};

use super::gates::{Gated, drop_disabled};
use super::{claim_status, environment, requests};
use crate::prelude::*;
use crate::table::joined;

/// Paths from `spec.devices`. The reference keeps `tolerations` and `distinctAttribute` whatever their gates say.
const GATED: &[Gated] = &[
    (Gate::DRAAdminAccess, &[&["requests", "exactly", "adminAccess"]]),
    (Gate::DRAPrioritizedList, &[&["requests", "firstAvailable"]]),
    (Gate::DRAConsumableCapacity, &[&["requests", "exactly", "capacity"], &["requests", "firstAvailable", "capacity"]]),
];

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Claims>("resourceclaims").returns_deleted().facet::<claim_status::Status>().build()
}

pub(super) fn template_resource() -> Resource {
    Resource::namespaced::<Templates>("resourceclaimtemplates").returns_deleted().build()
}

fn prepare_spec(mut spec: ResourceClaimSpecMut<'_>, old: Option<ResourceClaimSpec<'_>>, profile: &Profile) {
    drop_disabled(spec.devices().value_mut(), old.map(|old| old.devices().as_value()), GATED, profile);
}

struct Claims;

impl Strategy for Claims {
    type Kind = ResourceClaim<'static>;

    const COLUMNS: &[Column] =
        &[Column::NAME, Column::text("State", "Whether it is allocated and reserved."), Column::AGE];

    fn default(mut claim: ResourceClaimMut<'_>, _: &Profile) {
        requests::default(claim.spec().devices());
        if let Some(mut allocation) = claim.status().allocation().some() {
            for mut result in allocation.devices().results() {
                result.tolerations().into_iter().for_each(|mut toleration| toleration.operator().default_to("Equal"));
            }
        }
    }

    fn prepare(mut claim: ResourceClaimMut<'_>, old: Option<ResourceClaim<'_>>, cx: &Context<'_>) {
        prepare_spec(claim.spec(), old.map(ResourceClaim::spec), cx.profile);
    }

    fn validate(claim: ResourceClaim<'_>, old: Option<ResourceClaim<'_>>, cx: &Context<'_>, report: &mut Report) {
        let cel = environment::for_write(old.is_some(), cx);
        metadata::validate_always(claim.metadata(), old.map(ResourceClaim::metadata), names::dns_subdomain, report);
        requests::validate(claim.spec().devices(), &cel, report);
        if let Some(old) = old {
            report.immutable(claim.spec(), old.spec());
            // The reference checks an updated spec twice.
            requests::validate(claim.spec().devices(), &cel, report);
        }
    }

    fn row(claim: ResourceClaim<'_>, now: Time) -> Row {
        let (deleted, allocated) =
            (claim.metadata().deletion_timestamp().is_set(), claim.status().allocation().is_set());
        let states = [
            ("deleted", deleted),
            ("pending", !deleted && !allocated),
            ("allocated", allocated),
            ("reserved", allocated && !claim.status().reserved_for().is_empty()),
        ];
        row![
            claim.metadata().name(),
            joined(states.iter().filter(|state| state.1).map(|state| state.0)),
            age(claim.metadata(), now)
        ]
    }
}

struct Templates;

impl Strategy for Templates {
    type Kind = ResourceClaimTemplate<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::AGE];

    fn default(mut template: ResourceClaimTemplateMut<'_>, _: &Profile) {
        requests::default(template.spec().spec().devices());
    }

    fn prepare(mut template: ResourceClaimTemplateMut<'_>, old: Option<ResourceClaimTemplate<'_>>, cx: &Context<'_>) {
        prepare_spec(template.spec().spec(), old.map(|old| old.spec().spec()), cx.profile);
    }

    fn validate(
        template: ResourceClaimTemplate<'_>,
        old: Option<ResourceClaimTemplate<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        let cel = environment::for_write(old.is_some(), cx);
        metadata::validate_always(
            template.metadata(),
            old.map(ResourceClaimTemplate::metadata),
            names::dns_subdomain,
            report,
        );
        let spec = template.spec();
        report.check(old, |old, report| report.immutable(spec, old.spec()));
        rules::twice_on_update(old, report, |report| {
            metadata::validate_template(spec.metadata(), report);
            requests::validate(spec.spec().devices(), &cel, report);
        });
    }

    fn row(template: ResourceClaimTemplate<'_>, now: Time) -> Row {
        row![template.metadata().name(), age(template.metadata(), now)]
    }
}
