//! VolumeAttributesClass.

use keelson_api::storage::v1::VolumeAttributesClass;

use super::storage_class::validate_parameters;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("volumeattributesclasses").short_name("vac").returns_deleted().build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = VolumeAttributesClass<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("DriverName", "The driver that applies it."), Column::AGE];

    fn validate(
        class: VolumeAttributesClass<'_>,
        old: Option<VolumeAttributesClass<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        report.check(old, |old, report| metadata::validate_update_strictly(class.metadata(), old.metadata(), report));
        rules::twice_on_update(old, report, |report| {
            metadata::validate_strictly(class.metadata(), names::dns_subdomain, report);
            if report.require(class.driver_name()) {
                report.spelling_at(class.driver_name(), &class.driver_name().to_lowercase(), names::qualified_name);
            }
            rules::require_because(class.parameters(), "must contain at least one key/value pair", report);
            validate_parameters(class.parameters(), report);
        });
        if let Some(old) = old {
            rules::fixed(class.driver_name(), old.driver_name(), "updates to driverName are forbidden.", report);
            rules::fixed(class.parameters(), old.parameters(), "updates to parameters are forbidden.", report);
        }
    }

    fn row(class: VolumeAttributesClass<'_>, now: Time) -> Row {
        row![class.metadata().name(), class.driver_name(), age(class.metadata(), now)]
    }
}
