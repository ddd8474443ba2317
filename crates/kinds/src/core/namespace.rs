//! Namespace. It is deleted in stages: marked as terminating, emptied by a controller, and then finalized.

use keelson_api::Profile;
use keelson_api::core::v1::{Namespace, NamespaceMut};

use crate::prelude::*;
use crate::{Deletion, Ownership, Verb};

/// Lets a label selector pick a namespace by name.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Held until the namespace controller has deleted everything inside.
const CONTENTS_FINALIZER: &str = "kubernetes";

pub(super) fn resource() -> Resource {
    use Verb::{Create, Delete, Get, List, Patch, Update, Watch};
    Resource::cluster_wide::<Namespaces>("namespaces")
        .short_name("ns")
        .returns_deleted()
        .selectable("status.phase", |namespace| namespace.status().phase().into())
        .facet_with_verbs::<Finalize>(&[Update])
        .facet::<Status>()
        .with(|resource| {
            resource.verbs = &[Create, Delete, Get, List, Patch, Update, Watch];
            resource.deletion = Deletion::Staged;
            resource.fields.namespace = false;
        })
        .build()
}

struct Namespaces;

impl Strategy for Namespaces {
    type Kind = Namespace<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("Status", "Active or Terminating."), Column::AGE];

    fn default(mut namespace: NamespaceMut<'_>, _: &Profile) {
        label_with_name(&mut namespace);
        namespace.status().phase().default_to("Active");
    }

    fn prepare(mut namespace: NamespaceMut<'_>, old: Option<Namespace<'_>>, _: &Context<'_>) {
        if let Some(old) = old {
            return namespace.spec().finalizers().copy_from(old.spec().finalizers());
        }
        namespace.status().phase().set("Active");
        if !namespace.view().spec().finalizers().contains(CONTENTS_FINALIZER) {
            namespace.spec().finalizers().push(CONTENTS_FINALIZER);
        }
    }

    fn validate(namespace: Namespace<'_>, old: Option<Namespace<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(namespace.metadata(), names::dns_label, report);
        let finalizers = namespace.spec().finalizers();
        report.check(finalizers.iter().map(|name| name.reported_at(finalizers)), validate_finalizer);
        if let Some(old) = old {
            metadata::validate_update_strictly(namespace.metadata(), old.metadata(), report);
        }
    }

    /// A generated name is not known when defaults are set.
    fn canonicalize(mut namespace: NamespaceMut<'_>) {
        label_with_name(&mut namespace);
    }

    fn row(namespace: Namespace<'_>, now: Time) -> Row {
        row![namespace.metadata().name(), namespace.status().phase(), age(namespace.metadata(), now)]
    }

    fn terminate(mut namespace: NamespaceMut<'_>, _: Time) {
        namespace.status().phase().set("Terminating");
    }

    fn is_held(namespace: Namespace<'_>) -> bool {
        !namespace.spec().finalizers().is_empty()
    }
}

fn label_with_name(namespace: &mut NamespaceMut<'_>) {
    let name = Value::from(namespace.view().metadata().name());
    if name != "".into() {
        namespace.metadata().labels().insert(NAME_LABEL, name);
    }
}

fn validate_finalizer(name: Str<'_>, report: &mut Report) {
    report.spelling(name, names::qualified_name);
    metadata::qualified_finalizer(name, report);
}

struct Status;

impl Facet for Status {
    type Kind = Namespace<'static>;

    fn validate(namespace: Namespace<'_>, old: Namespace<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(namespace.metadata(), old.metadata(), report);
        let phase = namespace.status().phase().reported_at(namespace.status().place().child("Phase"));
        match namespace.metadata().deletion_timestamp().is_set() {
            false if phase != "Active" => report.invalid(phase, "may only be 'Active' if `deletionTimestamp` is empty"),
            true if phase != "Terminating" => {
                report.invalid(phase, "may only be 'Terminating' if `deletionTimestamp` is not empty")
            }
            _ => {}
        }
    }
}

struct Finalize;

impl Facet for Finalize {
    type Kind = Namespace<'static>;

    const NAME: &str = "finalize";
    const OWNS: Ownership = Ownership::AllBut(&["status"]);

    fn prepare(mut namespace: NamespaceMut<'_>, old: Namespace<'_>, _: &Context<'_>) {
        namespace.status().copy_from(old.status());
    }

    fn validate(namespace: Namespace<'_>, old: Namespace<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(namespace.metadata(), old.metadata(), report);
        report.check(namespace.spec().finalizers(), validate_finalizer);
    }
}
