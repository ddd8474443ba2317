//! ConfigMap.

use keelson_api::core::v1::ConfigMap;
use keelson_object::view::{Bool, Node, Opt};

use crate::prelude::*;

/// The most that the values of a ConfigMap or a Secret may add up to.
pub(super) const MAX_DATA_BYTES: usize = 1 << 20;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ConfigMaps>("configmaps").short_name("cm").build()
}

struct ConfigMaps;

impl Strategy for ConfigMaps {
    type Kind = ConfigMap<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("Data", "The number of keys."), Column::AGE];

    fn validate(map: ConfigMap<'_>, old: Option<ConfigMap<'_>>, _: &Context<'_>, report: &mut Report) {
        if let Some(old) = old {
            metadata::validate_update_strictly(map.metadata(), old.metadata(), report);
            let contents =
                [(map.data().cast(), old.data().cast()), (map.binary_data().cast(), old.binary_data().cast())];
            validate_sealed(map.immutable(), old.immutable(), contents, report);
        }
        metadata::validate_strictly(map.metadata(), names::dns_subdomain, report);
        let mut size = 0;
        for (key, value) in map.data().iter() {
            report.spelling_at(value, key, names::config_map_key);
            if map.binary_data().contains_key(key) {
                report.invalid_value(value, key, "duplicate of key present in binaryData");
            }
            size += value.len();
        }
        for (key, value) in map.binary_data().iter() {
            report.spelling_at(value, key, names::config_map_key);
            size += value.size();
        }
        if size > MAX_DATA_BYTES {
            report.too_long(map.place().key(""), MAX_DATA_BYTES);
        }
    }

    fn row(map: ConfigMap<'_>, now: Time) -> Row {
        row![map.metadata().name(), map.data().len() + map.binary_data().len(), age(map.metadata(), now)]
    }
}

/// Once `immutable` is set, neither it nor the contents can change.
pub(super) fn validate_sealed<'a, 'b>(
    immutable: Opt<'_, Bool<'_>>,
    was_immutable: Opt<'_, Bool<'_>>,
    contents: impl IntoIterator<Item = (Node<'a>, Node<'b>)>,
    report: &mut Report,
) {
    const SEALED: &str = "field is immutable when `immutable` is set";
    if was_immutable.is_true() {
        if !immutable.is_true() {
            report.forbidden(immutable, SEALED);
        }
        contents.into_iter().filter(|(new, old)| !new.same(*old)).for_each(|(new, _)| report.forbidden(new, SEALED));
    }
}
