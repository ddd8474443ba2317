//! CSIDriver.

use std::collections::HashSet;

use keelson_api::storage::v1::{CSIDriver, CSIDriverMut, CSIDriverSpec};
use keelson_api::{Gate, Profile};

use crate::authentication::validate_token_lifetime;
use crate::prelude::*;
use crate::table::{joined, or_none};

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Drivers>("csidrivers").update_needs_version().returns_deleted().build()
}

struct Drivers;

impl Strategy for Drivers {
    type Kind = CSIDriver<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::boolean("AttachRequired", "Whether its volumes are attached before they are mounted."),
        Column::boolean("PodInfoOnMount", "Whether it is told which pod mounts a volume."),
        Column::boolean("StorageCapacity", "Whether it reports its capacity to the scheduler."),
        Column::text("TokenRequests", "The audiences of the tokens that it is given."),
        Column::boolean("RequiresRepublish", "Whether its volumes are published again now and then."),
        Column::text("Modes", "Whether its volumes are persistent or ephemeral."),
        Column::AGE,
    ];

    fn default(mut driver: CSIDriverMut<'_>, _: &Profile) {
        let mut spec = driver.spec();
        spec.attach_required().default_to(true);
        spec.pod_info_on_mount().default_to(false);
        spec.storage_capacity().default_to(false);
        spec.fs_group_policy().default_to("ReadWriteOnceWithFSType");
        spec.volume_lifecycle_modes().default_items(["Persistent"]);
        spec.requires_republish().default_to(false);
        spec.se_linux_mount().default_to(false);
    }

    /// A new driver has no generation, but a change to its spec counts one.
    fn prepare(mut driver: CSIDriverMut<'_>, old: Option<CSIDriver<'_>>, cx: &Context<'_>) {
        if !cx.profile.has(Gate::MutableCSINodeAllocatableCount)
            && !old.is_some_and(|old| old.spec().node_allocatable_update_period_seconds().is_set())
        {
            driver.spec().node_allocatable_update_period_seconds().clear();
        }
        if let Some(old) = old.filter(|old| !old.spec().same(driver.view().spec())) {
            metadata::next_generation(driver.metadata(), old.metadata());
        }
    }

    fn validate(driver: CSIDriver<'_>, old: Option<CSIDriver<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_once(driver.metadata(), old.map(CSIDriver::metadata), names::dns_subdomain, report);
        let spec = driver.spec();
        validate_spec(spec, report);
        if let Some(old) = old.map(CSIDriver::spec) {
            report.immutable(
                spec.attach_required().reported_at(spec.place().child("attachedRequired")),
                old.attach_required(),
            );
            report.immutable(spec.volume_lifecycle_modes(), old.volume_lifecycle_modes());
        }
    }

    fn row(driver: CSIDriver<'_>, now: Time) -> Row {
        let (spec, tokens) = (driver.spec(), driver.spec().token_requests());
        row![
            driver.metadata().name(),
            spec.attach_required().is_true(),
            spec.pod_info_on_mount().is_true(),
            spec.storage_capacity().is_true(),
            if tokens.is_empty() { "<unset>".into() } else { joined(tokens.iter().map(|token| token.audience())) },
            spec.requires_republish().is_true(),
            or_none(joined(spec.volume_lifecycle_modes())),
            age(driver.metadata(), now),
        ]
    }
}

fn validate_spec(spec: CSIDriverSpec<'_>, report: &mut Report) {
    report.one_of(spec.fs_group_policy().or_zero(), &["File", "None", "ReadWriteOnceWithFSType"]);
    let mut audiences = HashSet::new();
    for token in spec.token_requests() {
        if report.unique(&mut audiences, token.audience().get(), token.audience()) {
            report.check(token.expiration_seconds(), validate_token_lifetime);
        }
    }
    let modes = spec.volume_lifecycle_modes();
    modes.iter().for_each(|mode| _ = report.one_of(mode.reported_at(modes), &["Persistent", "Ephemeral"]));
}
