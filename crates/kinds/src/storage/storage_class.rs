//! StorageClass.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use keelson_api::Profile;
use keelson_api::core::v1::TopologySelectorTerm;
use keelson_api::storage::v1::{StorageClass, StorageClassMut};
use keelson_object::view::Dict;

use crate::prelude::*;

const MAX_REPEATS: usize = 128;
const MAX_PARAMETERS: usize = 512;
const MAX_PARAMETER_BYTES: usize = 256 << 10;
const DEFAULT_CLASS_ANNOTATIONS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Classes>("storageclasses").short_name("sc").returns_deleted().build()
}

struct Classes;

impl Strategy for Classes {
    type Kind = StorageClass<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Provisioner", "The driver that makes its volumes."),
        Column::text("ReclaimPolicy", "What becomes of a volume when its claim is deleted."),
        Column::text("VolumeBindingMode", "When a volume is made."),
        Column::text("AllowVolumeExpansion", "Whether its volumes can grow."),
        Column::AGE,
    ];

    fn default(mut class: StorageClassMut<'_>, _: &Profile) {
        class.reclaim_policy().default_to("Delete");
        class.volume_binding_mode().default_to("Immediate");
    }

    fn validate(class: StorageClass<'_>, old: Option<StorageClass<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(class.metadata(), old.map(StorageClass::metadata), names::dns_subdomain, report);
        if report.require(class.provisioner()) {
            report.spelling_at(class.provisioner(), &class.provisioner().to_lowercase(), names::qualified_name);
        }
        validate_parameters(class.parameters(), report);
        if !class.reclaim_policy().or_zero().is_empty() {
            report.one_of(class.reclaim_policy().or_zero(), &["Delete", "Retain"]);
        }
        report.one_of(class.volume_binding_mode().or_zero(), &["Immediate", "WaitForFirstConsumer"]);
        // A term is reported once for each earlier twin. An empty one starts with as many twins as there are terms.
        let mut twins = HashMap::from([(BTreeMap::new(), class.allowed_topologies().len())]);
        for term in class.allowed_topologies() {
            let count = twins.entry(validate_topology(term, report)).or_default();
            (0..MAX_REPEATS.min(*count)).for_each(|_| report.duplicate_value(term.match_label_expressions(), ""));
            *count += 1;
        }
        if let Some(old) = old {
            rules::fixed(class.parameters(), old.parameters(), "updates to parameters are forbidden.", report);
            rules::fixed(class.provisioner(), old.provisioner(), "updates to provisioner are forbidden.", report);
            rules::fixed(
                class.reclaim_policy(),
                old.reclaim_policy(),
                "updates to reclaimPolicy are forbidden.",
                report,
            );
            report.immutable(class.volume_binding_mode(), old.volume_binding_mode());
        }
    }

    fn warn(class: StorageClass<'_>, _: Option<StorageClass<'_>>, _: &Context<'_>, report: &mut Report) {
        for key in
            class.allowed_topologies().iter().flat_map(|term| term.match_label_expressions()).map(|one| one.key())
        {
            if let Some(advice) = rules::node_label_advice(&key) {
                report.warn(key, advice);
            }
        }
    }

    fn row(class: StorageClass<'_>, now: Time) -> Row {
        let meta = class.metadata();
        let is_default = DEFAULT_CLASS_ANNOTATIONS.iter().any(|key| meta.annotations().lookup(key) == Some("true"));
        row![
            format!("{}{}", meta.name(), if is_default { " (default)" } else { "" }),
            class.provisioner(),
            class.reclaim_policy().or_zero(),
            class.volume_binding_mode().or_zero(),
            class.allow_volume_expansion().is_true(),
            age(meta, now),
        ]
    }
}

/// What a class passes to its driver.
pub(super) fn validate_parameters(parameters: Dict<'_, Str<'_>>, report: &mut Report) {
    if parameters.len() > MAX_PARAMETERS {
        return report.too_long(parameters, MAX_PARAMETERS);
    }
    if parameters.contains_key("") {
        report.invalid_value(parameters, "", "field can not be empty.");
    }

    if parameters.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_PARAMETER_BYTES {
        report.too_long(parameters, MAX_PARAMETER_BYTES);
    }
}

/// Returns the values that the term allows for each label.
fn validate_topology<'a>(term: TopologySelectorTerm<'a>, report: &mut Report) -> BTreeMap<&'a str, BTreeSet<&'a str>> {
    let mut allowed = BTreeMap::new();
    for expression in term.match_label_expressions() {
        report.require(expression.values());
        let mut values = BTreeSet::new();
        expression
            .values()
            .iter()
            .filter(|value| !values.insert(value.get()))
            .for_each(|value| report.duplicate(value));
        report.spelling(expression.key(), names::qualified_name);
        if allowed.insert(expression.key().get(), values).is_some() {
            report.duplicate(expression.key());
        }
    }
    allowed
}
