//! CustomResourceDefinition. It is deleted in stages: marked as terminating, emptied of its objects, and then removed.

mod defaults;
mod expressions;
mod gates;
mod keywords;
pub(crate) mod names;
pub(crate) mod outline;
mod schema;
mod spec;
pub mod status;
pub(crate) mod structural;
mod version;

use std::collections::{HashMap, HashSet};

use keelson_api::Profile;
use keelson_api::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionMut};
use keelson_kinds::rules::metadata;
use keelson_kinds::{Context, Deletion, Facet, Ownership, Resource, Strategy};
use keelson_object::time::Time;
use keelson_object::view::{Report, View};
use keelson_object::{MAX_DEPTH, Text, names as spelling};
use status::{APPROVAL_ANNOTATION, Approval, Condition};

/// Held until the objects of a deleted definition are gone.
pub const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";

/// In levels of JSON. Protobuf counts each schema twice, and what is stored must be readable again.
const MAX_SCHEMA_DEPTH: usize = MAX_DEPTH / 2 - 20;

/// The resource `customresourcedefinitions`.
pub fn resource() -> Resource {
    Resource::cluster_wide::<Definitions>("customresourcedefinitions")
        .short_name("crd")
        .short_name("crds")
        .category("api-extensions")
        .stored_under("apiextensions.k8s.io/customresourcedefinitions")
        .generation()
        .update_needs_version()
        .facet::<Status>()
        .with(|resource| resource.deletion = Deletion::Staged)
        .build()
}

struct Definitions;

impl Strategy for Definitions {
    type Kind = CustomResourceDefinition<'static>;

    fn default(mut definition: CustomResourceDefinitionMut<'_>, _: &Profile) {
        let kind = Text::from(definition.view().spec().names().kind());
        if !kind.is_empty() {
            definition.spec().names().singular().default_to(kind.to_lowercase());
            definition.spec().names().list_kind().default_to(format!("{kind}List"));
        }
        if !definition.view().spec().conversion().is_set() {
            definition.spec().conversion().ensure().strategy().set("None");
        }
        let webhook = definition.view().spec().conversion().or_zero().webhook().or_zero();
        if webhook.client_config().or_zero().service().is_set() {
            let mut spec = definition.spec();
            let mut conversion = spec.conversion().ensure();
            conversion.webhook().ensure().client_config().ensure().service().ensure().port().default_to(443);
        } else if webhook.is_zero() {
            definition.spec().conversion().ensure().webhook().clear();
        }
        if definition.view().status().stored_versions().is_empty() {
            note_stored_version(&mut definition);
        }
    }

    fn prepare(
        mut definition: CustomResourceDefinitionMut<'_>,
        old: Option<CustomResourceDefinition<'_>>,
        cx: &Context<'_>,
    ) {
        gates::drop_hidden(&mut definition, old, cx.profile);
        note_stored_version(&mut definition);
    }

    fn validate(
        definition: CustomResourceDefinition<'_>,
        old: Option<CustomResourceDefinition<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        let versions = definition.spec().versions();
        if versions.as_value().nests_deeper_than(MAX_SCHEMA_DEPTH) {
            return report.forbidden(versions, format_args!("may not nest deeper than {MAX_SCHEMA_DEPTH} levels"));
        }
        match old {
            None => validate_name(definition, report),
            Some(old) => metadata::validate_update(definition.metadata(), old.metadata(), report),
        }
        spec::validate(definition.spec(), old, cx.profile.minor(), report);
        names::validate(definition.status().accepted_names(), report);
        validate_stored_versions(definition, report);
        validate_approval(definition, old, report);
        let keeps_unknown = definition.spec().preserve_unknown_fields();
        if keeps_unknown.get() && old.is_none_or(|old| !old.spec().preserve_unknown_fields().get()) {
            report.invalid(
                keeps_unknown,
                "cannot set to true, set x-kubernetes-preserve-unknown-fields to true in spec.versions[*].schema instead",
            );
        }
    }

    fn warn(
        definition: CustomResourceDefinition<'_>,
        old: Option<CustomResourceDefinition<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        schema::warn_of_formats(definition.spec(), old.map(|old| old.spec()), cx.profile.minor(), report);
    }

    fn terminate(mut definition: CustomResourceDefinitionMut<'_>, now: Time) {
        if !definition.view().metadata().finalizers().contains(CLEANUP_FINALIZER) {
            definition.metadata().finalizers().push(CLEANUP_FINALIZER);
        }
        Condition::DELETION_PENDING.set(&mut definition, now);
    }
}

fn note_stored_version(definition: &mut CustomResourceDefinitionMut<'_>) {
    let view = definition.view();
    let stored = view.spec().versions().iter().find(|version| version.storage().get()).map(|version| version.name());
    if let Some(name) = stored.filter(|name| !view.status().stored_versions().contains(name)).map(Text::from) {
        definition.status().stored_versions().push(name);
    }
}

fn validate_name(definition: CustomResourceDefinition<'_>, report: &mut Report) {
    let (meta, spec) = (definition.metadata(), definition.spec());
    metadata::validate(meta, spelling::dns_subdomain, report);
    let required = format!("{}.{}", spec.names().plural(), spec.group());
    for name in [meta.generate_name(), meta.name()] {
        if !name.is_empty() && name != required.as_str() {
            report.invalid(name, "must be spec.names.plural+\".\"+spec.group");
        }
    }
}

fn validate_stored_versions(definition: CustomResourceDefinition<'_>, report: &mut Report) {
    let (stored, versions) = (definition.status().stored_versions(), definition.spec().versions());
    if stored.is_empty() {
        return report.invalid(stored, "must have at least one stored version");
    }
    let mut unmatched: HashMap<_, _> = stored.iter().map(|name| (name.get(), name)).collect();
    for version in versions {
        if unmatched.remove(version.name().get()).is_none() && version.storage().get() {
            report.invalid(stored, format_args!("must have the storage version {}", version.name()));
        }
    }
    let mut seen = HashSet::new();
    for name in stored.values().filter(|name| seen.insert(*name)).filter_map(|name| unmatched.get(name)) {
        report.invalid(
            *name,
            format_args!(
                "missing from spec.versions; {name} was previously a storage version, and must remain in spec.versions \
                 until a storage migration ensures no data remains persisted in {name} and removes {name} from \
                 status.storedVersions"
            ),
        );
    }
}

/// An update may leave the annotation as wanting as it was.
fn validate_approval(
    definition: CustomResourceDefinition<'_>,
    old: Option<CustomResourceDefinition<'_>>,
    report: &mut Report,
) {
    let annotation = definition.metadata().annotations().at(APPROVAL_ANNOTATION);
    match Approval::of(definition) {
        approval if old.is_some_and(|old| Approval::of(old) == approval) => {}
        Some(approval @ Approval::Missing) => report.required(annotation, approval.explain(&annotation).1),
        Some(approval @ Approval::Invalid) => report.invalid(annotation, approval.explain(&annotation).1),
        _ => {}
    }
}

struct Status;

impl Facet for Status {
    type Kind = CustomResourceDefinition<'static>;

    /// Metadata can be changed here, but not owned.
    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn validate(
        definition: CustomResourceDefinition<'_>,
        old: CustomResourceDefinition<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update(definition.metadata(), old.metadata(), report);
        names::validate(definition.status().accepted_names(), report);
    }
}

#[cfg(test)]
mod tests {
    use keelson_api::Object;
    use keelson_api::apiextensions::v1::CUSTOM_RESOURCE_DEFINITION;
    use keelson_object::protobuf::{Origin, encode};
    use keelson_object::value;

    use super::*;

    #[test]
    fn the_deepest_schema_that_is_allowed_can_be_read_back() {
        let read_back = || {
            let schema = (4..MAX_SCHEMA_DEPTH).fold(value!({}), |inner, _| value!({"items": inner}));
            let versions = value!([{"schema": {"openAPIV3Schema": schema}}]);
            assert!(versions.nests_deeper_than(MAX_SCHEMA_DEPTH - 1) && !versions.nests_deeper_than(MAX_SCHEMA_DEPTH));
            let object =
                Object::conform(&CUSTOM_RESOURCE_DEFINITION, &value!({"spec": {"versions": versions}})).unwrap().0;
            let mut message = Vec::new();
            encode(&mut message, &CUSTOM_RESOURCE_DEFINITION, &object);
            assert!(Object::decode(&CUSTOM_RESOURCE_DEFINITION, &message, Origin::Own).unwrap() == object);
        };
        std::thread::Builder::new().stack_size(16 << 20).spawn(read_back).unwrap().join().unwrap();
    }
}
