//! DeviceClass.

use keelson_api::Gate;
use keelson_api::resource::v1::{DeviceClass, DeviceClassMut};

use super::gates::{Gated, drop_disabled};
use super::requests::{MAX_ITEMS, validate_selectors};
use crate::prelude::*;

const GATED: &[Gated] = &[(Gate::DRAExtendedResource, &[&["spec", "extendedResourceName"]])];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("deviceclasses").generation().returns_deleted().build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = DeviceClass<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::AGE];

    fn prepare(mut class: DeviceClassMut<'_>, old: Option<DeviceClass<'_>>, cx: &Context<'_>) {
        drop_disabled(class.value_mut(), old.map(View::as_value), GATED, cx.profile);
    }

    fn validate(class: DeviceClass<'_>, old: Option<DeviceClass<'_>>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate_always(class.metadata(), old.map(DeviceClass::metadata), names::dns_subdomain, report);

        let (spec, cel) = (class.spec(), super::environment::for_write(old.is_some(), cx));
        rules::twice_on_update(old, report, |report| {
            validate_selectors(spec.selectors(), &cel, report);
            rules::max_items(spec.config(), MAX_ITEMS, report);
            report.check(spec.config().iter().map(View::cast), super::names::configuration);
        });
    }

    fn row(class: DeviceClass<'_>, now: Time) -> Row {
        row![class.metadata().name(), age(class.metadata(), now)]
    }
}
