//! IPAddress: the record that an address is taken. Its name is the address.

use keelson_api::networking::v1::{IPAddress, ParentReference};

use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Addresses>("ipaddresses").short_name("ip").build()
}

struct Addresses;

impl Strategy for Addresses {
    type Kind = IPAddress<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("ParentRef", "The object that holds the address.")];

    fn validate(address: IPAddress<'_>, old: Option<IPAddress<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(address.metadata(), old.map(IPAddress::metadata), rules::canonical_ip, report);
        let parent = address.spec().parent_ref();
        if report.require(parent) {
            validate_parent(parent.or_zero(), report);
        }
        if let Some(old) = old {
            report.immutable(parent, old.spec().parent_ref());
        }
    }

    fn row(address: IPAddress<'_>, now: Time) -> Row {
        let parent = address.spec().parent_ref().or_zero();
        let resource = keelson_object::Qualified { group: &parent.group(), name: &parent.resource() }.to_string();
        let parts = [&resource.to_lowercase(), parent.namespace().get(), parent.name().get()];
        let holder = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("/");
        // The reference sends an age too, although it has no column.
        row![address.metadata().name(), holder, age(address.metadata(), now)]
    }
}

fn validate_parent(parent: ParentReference<'_>, report: &mut Report) {
    rules::optional_name(parent.group(), names::dns_subdomain, report);
    rules::required_name(parent.resource(), names::path_segment, report);
    rules::required_name(parent.name(), names::path_segment, report);
    rules::optional_name(parent.namespace(), names::path_segment, report);
}
