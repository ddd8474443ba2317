//! The rules for ObjectMeta, labels and annotations.

use std::collections::{BTreeSet, HashSet};

use keelson_api::meta::v1::{ManagedFieldsEntry, ObjectMeta, ObjectMetaMut, OwnerReference};
use keelson_object::view::{Dict, Located, Place, Report, Seq, Str, View};
use keelson_object::{FieldError, Quoted, names};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const MAX_MANAGER_BYTES: usize = 128;
const MAX_SUBRESOURCE_BYTES: usize = 256;

/// The finalizer that keeps an owner until its dependents are released.
pub const ORPHAN_FINALIZER: &str = "orphan";
/// The finalizer that keeps an owner until its dependents are gone.
pub const FOREGROUND_FINALIZER: &str = "foregroundDeletion";

/// A rule of [`keelson_object::names`].
pub type NameRule = fn(&str) -> Vec<String>;

/// The metadata of a new or updated object whose name must follow `name_rule`.
pub fn validate(meta: ObjectMeta<'_>, name_rule: NameRule, report: &mut Report) {
    let prefix = meta.generate_name();
    if !prefix.is_empty() {
        report.spelling(prefix, |prefix| name_rule(&as_whole_name(prefix)));
    }
    if meta.name().is_empty() {
        report.required(meta.name(), "name or generateName is required");
    } else {
        report.spelling(meta.name(), name_rule);
    }
    if !meta.namespace().is_empty() {
        report.spelling(meta.namespace(), names::dns_label);
    }
    super::non_negative(meta.generation(), report);
    validate_mutable(meta, report);
    finalizers(meta.finalizers(), report);
}

/// As [`validate`], and a finalizer of Kubernetes' own is the only kind that may lack a domain.
pub fn validate_strictly(meta: ObjectMeta<'_>, name_rule: NameRule, report: &mut Report) {
    validate(meta, name_rule, report);
    report.check(meta.finalizers(), qualified_finalizer);
}

/// As [`validate_update`], with the rule for finalizers of [`validate_strictly`].
pub fn validate_update_strictly(meta: ObjectMeta<'_>, old: ObjectMeta<'_>, report: &mut Report) {
    validate_update(meta, old, report);
    report.check(meta.finalizers(), qualified_finalizer);
}

/// What an update may not do to metadata.
pub fn validate_update(meta: ObjectMeta<'_>, old: ObjectMeta<'_>, report: &mut Report) {
    if old.deletion_timestamp().is_set() {
        let before: HashSet<_> = old.finalizers().values().collect();
        let added: BTreeSet<_> = meta.finalizers().values().filter(|name| !before.contains(name)).collect();
        if !added.is_empty() {
            let added: Vec<_> = added.into_iter().map(|name| Quoted(name).to_string()).collect();
            let found = format!("found new finalizers []string{{{}}}", added.join(", "));
            report.forbidden(
                meta.finalizers(),
                format!("no new finalizers can be added if the object is being deleted, {found}"),
            );
        }
    }
    if meta.resource_version().is_empty() {
        report.invalid(meta.resource_version(), "must be specified for an update");
    }
    if meta.generation() < old.generation().get() {
        report.invalid(meta.generation(), "must not be decremented");
    }
    report.immutable(meta.name(), old.name());
    report.immutable(meta.namespace(), old.namespace());
    report.immutable(meta.uid(), old.uid());
    report.immutable(meta.creation_timestamp(), old.creation_timestamp());
    report.immutable(meta.deletion_timestamp(), old.deletion_timestamp());
    report.immutable(meta.deletion_grace_period_seconds(), old.deletion_grace_period_seconds());
    validate_mutable(meta, report);
}

/// For the kinds that check all of the metadata on create, and only what changes on update.
pub fn validate_once(meta: ObjectMeta<'_>, old: Option<ObjectMeta<'_>>, name_rule: NameRule, report: &mut Report) {
    match old {
        None => validate_strictly(meta, name_rule, report),
        Some(old) => validate_update_strictly(meta, old, report),
    }
}

/// For the kinds that check all of the metadata on every write, and what changes on update too.
pub fn validate_always(meta: ObjectMeta<'_>, old: Option<ObjectMeta<'_>>, name_rule: NameRule, report: &mut Report) {
    validate_strictly(meta, name_rule, report);
    report.check(old, |old, report| validate_update_strictly(meta, old, report));
}

/// Puts back the metadata that a status update may not change, for the kinds that forbid it.
pub fn keep_for_status(mut meta: ObjectMetaMut<'_>, old: ObjectMeta<'_>) {
    meta.deletion_timestamp().copy_from(old.deletion_timestamp());
    meta.self_link().copy_from(old.self_link());
    meta.labels().copy_from(old.labels());
    meta.annotations().copy_from(old.annotations());
    meta.finalizers().copy_from(old.finalizers());
    meta.owner_references().copy_from(old.owner_references());
}

/// A prefix may end in a dash. The reference replaces it together with the byte before it.
pub(crate) fn as_whole_name(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|rest| !rest.is_empty()) {
        Some(rest) => format!("{}a", String::from_utf8_lossy(&rest.as_bytes()[..rest.len() - 1])),
        None => prefix.to_owned(),
    }
}

fn validate_mutable(meta: ObjectMeta<'_>, report: &mut Report) {
    labels(meta.labels(), report);
    annotations(meta.annotations(), report);
    owner_references(meta.owner_references(), report);
    report.check(meta.managed_fields(), managed_fields_entry);
}

/// A set of labels.
pub fn labels(labels: Dict<'_, Str<'_>>, report: &mut Report) {
    for (key, value) in labels.iter() {
        report.spelling_at(labels, key, names::qualified_name);
        report.spelling_at(labels, &value, names::label_value);
    }
}

/// A set of annotations.
pub fn annotations(annotations: Dict<'_, Str<'_>>, report: &mut Report) {
    for key in annotations.keys() {
        report.spelling_at(annotations, key, |key| names::qualified_name(&key.to_lowercase()));
    }
    if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        report.too_long(annotations, MAX_ANNOTATION_BYTES);
    }
}

fn finalizers(finalizers: Seq<'_, Str<'_>>, report: &mut Report) {
    finalizers.values().for_each(|name| report.spelling_at(finalizers, name, names::qualified_name));
    if finalizers.contains(ORPHAN_FINALIZER) && finalizers.contains(FOREGROUND_FINALIZER) {
        report
            .invalid(finalizers, format!("finalizer {ORPHAN_FINALIZER} and {FOREGROUND_FINALIZER} cannot be both set"));
    }
}

/// A finalizer has a domain, unless it is one of Kubernetes' own.
pub fn qualified_finalizer(name: Str<'_>, report: &mut Report) {
    if !name.contains('/') && !["kubernetes", ORPHAN_FINALIZER, FOREGROUND_FINALIZER].contains(&name.get()) {
        report.invalid(name, "name is neither a standard finalizer name nor is it fully qualified");
    }
}

fn owner_references<'a>(owners: Seq<'a, OwnerReference<'a>>, report: &mut Report) {
    let mut controller = None;
    for owner in owners {
        owner_reference(owner, owners.place(), report);
        if owner.controller().is_true() {
            let this = format!("{}/{}", owner.kind(), owner.name());
            match &controller {
                None => controller = Some(this),
                Some(first) => report.invalid(
                    owners,
                    format_args!("Only one reference can have Controller set to true. Found \"true\" in references for {first} and {this}"),
                ),
            }
        }
    }
}

/// Errors name the list, without the index.
fn owner_reference<'a>(owner: OwnerReference<'a>, list: Place<'a>, report: &mut Report) {
    let owner = owner.reported_at(list);
    let (group, version) = keelson_api::split_api_version(owner.api_version().get());
    if version.is_empty() || version.contains('/') {
        report.invalid(owner.api_version(), "version must not be empty");
    }
    for field in [owner.kind(), owner.name(), owner.uid()] {
        if field.is_empty() {
            report.invalid(field, "must not be empty");
        }
    }
    if (group, version) == ("", "v1") && owner.kind() == "Event" {
        report.invalid(owner, "/v1, Kind=Event is disallowed from being an owner");
    }
}

fn managed_fields_entry(entry: ManagedFieldsEntry<'_>, report: &mut Report) {
    if !["Apply", "Update"].contains(&entry.operation().get()) {
        report.invalid(entry.operation(), "must be `Apply` or `Update`");
    }
    if !["", "FieldsV1"].contains(&entry.fields_type().get()) {
        report.invalid(entry.fields_type(), "must be `FieldsV1`");
    }
    field_manager(entry.manager(), report);
    if entry.subresource().len() > MAX_SUBRESOURCE_BYTES {
        report.too_long(entry.subresource(), MAX_SUBRESOURCE_BYTES);
    }
}

/// The name of a field manager.
pub fn field_manager(name: Str<'_>, report: &mut Report) {
    if name.len() > MAX_MANAGER_BYTES {
        report.too_long(name, MAX_MANAGER_BYTES);
    }
    for (at, c) in name.char_indices().filter(|(_, c)| !Quoted::is_printable(*c)) {
        report.push(|| {
            FieldError::invalid(
                name.place(),
                name,
                format_args!("invalid character U+{:04X} (at position {at})", c as u32),
            )
        });
    }
}

/// Puts back all of the metadata but the record of who wrote what.
pub fn keep_all(mut meta: ObjectMetaMut<'_>, old: ObjectMeta<'_>) {
    let managed = meta.view().managed_fields().as_value().clone();
    keelson_object::view::Editor::copy_from(&mut meta, old);
    meta.managed_fields().set_value(managed);
}

/// The metadata of a template for claims, which may have only labels and annotations.
pub fn validate_template(meta: ObjectMeta<'_>, report: &mut Report) {
    annotations(meta.annotations(), report);
    labels(meta.labels(), report);
    for (name, field) in meta.as_node().members() {
        if !matches!(name, "labels" | "annotations") && !field.as_value().is_null() {
            report.forbidden(if name == "uid" { meta.place().child("uID") } else { field.place() }, "cannot be set");
        }
    }
}

/// Starts a new generation, for the kinds that count them in a way of their own.
pub fn next_generation(mut meta: ObjectMetaMut<'_>, old: ObjectMeta<'_>) {
    meta.generation().set(old.generation().get().saturating_add(1));
}
