//! PersistentVolumeClaim. Its spec is also part of Pods and StatefulSets.

use keelson_api::core::v1::{
    PersistentVolumeClaim, PersistentVolumeClaimMut, PersistentVolumeClaimSpec, PersistentVolumeClaimSpecMut,
    TypedObjectReference,
};
use keelson_api::{Gate, Profile};
use keelson_object::view::{Amount, Seq};

use crate::gated::{self, Gated};
use crate::prelude::*;

const GATED: Gated = &[
    (Gate::RecoverVolumeExpansionFailure, &["status.allocatedResources"]),
    (Gate::RecoverVolumeExpansionFailure, &["status.allocatedResourceStatuses"]),
    (Gate::VolumeAttributesClass, &["spec.volumeAttributesClassName"]),
    (Gate::VolumeAttributesClass, &["status.currentVolumeAttributesClassName"]),
    (Gate::VolumeAttributesClass, &["status.modifyVolumeStatus"]),
];

/// Each access mode with its abbreviation, in the order in which tables show them.
const ACCESS_MODES: [(&str, &str); 4] =
    [("ReadWriteOnce", "RWO"), ("ReadOnlyMany", "ROX"), ("ReadWriteMany", "RWX"), ("ReadWriteOncePod", "RWOP")];
pub(super) const VOLUME_MODES: &[&str] = &["Block", "Filesystem"];
/// What `storageClassName` was before it was a field.
pub(super) const CLASS_ANNOTATION: &str = "volume.beta.kubernetes.io/storage-class";
const RESIZE_STATES: &[&str] = &[
    "ControllerResizeInProgress",
    "ControllerResizeInfeasible",
    "NodeResizeInProgress",
    "NodeResizeInfeasible",
    "NodeResizePending",
];

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Claims>("persistentvolumeclaims")
        .short_name("pvc")
        .returns_deleted()
        .facet::<Status>()
        .build()
}

struct Claims;

impl Strategy for Claims {
    type Kind = PersistentVolumeClaim<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Status", "The phase of the claim."),
        Column::text("Volume", "The volume that it is bound to."),
        Column::text("Capacity", "The size of that volume."),
        Column::text("Access Modes", "The ways in which that volume can be mounted."),
        Column::text("StorageClass", "The class of storage that it asks for."),
        Column::text("VolumeAttributesClass", "The class of attributes that it asks for."),
        Column::AGE,
        Column::text("VolumeMode", "Block or Filesystem.").wide(),
    ];

    fn default(mut claim: PersistentVolumeClaimMut<'_>, _: &Profile) {
        default_spec(claim.spec());
        let mut status = claim.status();
        status.phase().default_to("Pending");
        rules::round_to_milli(&mut status, &["capacity", "allocatedResources"]);
    }

    fn prepare(mut claim: PersistentVolumeClaimMut<'_>, old: Option<PersistentVolumeClaim<'_>>, cx: &Context<'_>) {
        if old.is_none() {
            claim.status().phase().set("Pending");
        }
        gated::drop_hidden(&mut claim, old, GATED, cx);
        prepare_data_sources(claim.spec(), old.map(PersistentVolumeClaim::spec), cx.profile);
    }

    fn validate(
        claim: PersistentVolumeClaim<'_>,
        old: Option<PersistentVolumeClaim<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        rules::twice_on_update(old, report, |report| {
            metadata::validate_strictly(claim.metadata(), names::dns_subdomain, report);
            validate_spec_with(claim.spec(), old.is_some_and(|old| names_source_group(old.spec())), report);
        });
        if let Some(old) = old {
            metadata::validate_update_strictly(claim.metadata(), old.metadata(), report);
            validate_update(claim, old, cx.profile, report);
        }
    }

    fn warn(
        claim: PersistentVolumeClaim<'_>,
        _: Option<PersistentVolumeClaim<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        warn_class_annotation(claim.metadata().annotations().get(CLASS_ANNOTATION), report);
        warn_spec(claim.spec(), report);
    }

    fn row(claim: PersistentVolumeClaim<'_>, now: Time) -> Row {
        let (meta, spec, status) = (claim.metadata(), claim.spec(), claim.status());
        let bound = !spec.volume_name().is_empty();
        row![
            meta.name(),
            if meta.deletion_timestamp().is_set() { "Terminating" } else { status.phase().get() },
            spec.volume_name(),
            if bound { status.capacity().at("storage").get().to_string() } else { String::new() },
            if bound { print_access_modes(status.access_modes()) } else { String::new() },
            meta.annotations().get(CLASS_ANNOTATION).unwrap_or(spec.storage_class_name().or_zero()),
            spec.volume_attributes_class_name().get().unwrap_or("<unset>"),
            age(meta, now),
            spec.volume_mode().get().unwrap_or("<unset>"),
        ]
    }
}

/// The defaults of a claim's spec.
pub fn default_spec(mut spec: PersistentVolumeClaimSpecMut<'_>) {
    spec.volume_mode().default_to("Filesystem");
    rules::round_to_milli(&mut spec.resources(), &["limits", "requests"]);
}

/// `dataSource` silently drops what it does not know, and the two source fields mirror each other.
fn prepare_data_sources(
    mut spec: PersistentVolumeClaimSpecMut<'_>,
    old: Option<PersistentVolumeClaimSpec<'_>>,
    profile: &Profile,
) {
    let names_namespace =
        |spec: PersistentVolumeClaimSpec<'_>| !spec.data_source_ref().or_zero().namespace().or_zero().is_empty();
    let had_reference = old.is_some_and(|old| old.data_source_ref().is_set());
    if names_namespace(spec.view()) && !profile.has(Gate::CrossNamespaceVolumeDataSource) && !had_reference {
        spec.data_source_ref().clear();
    }
    let source = spec.view().data_source().or_zero();
    let known = matches!(
        (source.api_group().or_zero().get(), source.kind().get()),
        ("", "PersistentVolumeClaim") | ("snapshot.storage.k8s.io", "VolumeSnapshot")
    );
    if !known && !spec.view().data_source_ref().is_set() && !old.is_some_and(|old| old.data_source().is_set()) {
        spec.data_source().clear();
    }
    let (source, reference) =
        (spec.view().data_source().as_value().clone(), spec.view().data_source_ref().as_value().clone());
    if reference.is_null() {
        spec.data_source_ref().set_value(source);
    } else if source.is_null() && !names_namespace(spec.view()) {
        spec.data_source().set_value(reference);
    }
}

/// The spec of a claim.
pub fn validate_spec(spec: PersistentVolumeClaimSpec<'_>, report: &mut Report) {
    validate_spec_with(spec, false, report);
}

fn names_source_group(spec: PersistentVolumeClaimSpec<'_>) -> bool {
    spec.data_source().or_zero().api_group().is_set() || spec.data_source_ref().or_zero().api_group().is_set()
}

/// With `any_group`, the API group of a data source is not checked: it once was not, and cannot be changed.
fn validate_spec_with(spec: PersistentVolumeClaimSpec<'_>, any_group: bool, report: &mut Report) {
    rules::require_because(spec.access_modes(), "at least 1 access mode is required", report);
    report.check(spec.selector(), rules::label_selector);
    validate_access_modes(spec.access_modes(), report);
    let at = spec.resources().place().key("storage");
    match spec.resources().requests().get("storage") {
        None => report.required(at, ""),
        Some(size) if size.get().sign() <= 0 => report.invalid(size.reported_at(at), "must be greater than zero"),
        Some(_) => {}
    }
    for class in [spec.storage_class_name(), spec.volume_attributes_class_name()] {
        rules::optional_name(class.or_zero(), names::dns_subdomain, report);
    }
    report.check(spec.volume_mode(), |mode, report| _ = report.one_of(mode, VOLUME_MODES));
    for source in [spec.data_source().cast(), spec.data_source_ref()].into_iter().flatten() {
        validate_data_source(source, report);
        if !any_group {
            rules::optional_name(source.api_group().or_zero(), names::dns_subdomain, report);
        }
    }
    if let (Some(source), Some(reference)) = (spec.data_source().some(), spec.data_source_ref().some()) {
        if !reference.namespace().or_zero().is_empty() {
            report.invalid(source.reported_at(spec), "may not be specified when dataSourceRef.namespace is specified");
        } else if (source.api_group().get(), source.kind(), source.name())
            != (reference.api_group().get(), reference.kind(), reference.name())
        {
            report.invalid(source.reported_at(spec), "must match dataSourceRef");
        }
    }
}

fn validate_data_source(source: TypedObjectReference<'_>, report: &mut Report) {
    report.require(source.name());
    report.require(source.kind());
    if source.api_group().or_zero().is_empty() && source.kind() != "PersistentVolumeClaim" {
        report.invalid(
            source.kind().reported_at(source),
            "must be 'PersistentVolumeClaim' when referencing the default apiGroup",
        );
    }
    rules::optional_name(source.namespace().or_zero(), names::dns_label, report);
}

/// The access modes of a claim or a volume. Errors name the list.
pub(super) fn validate_access_modes(modes: Seq<'_, Str<'_>>, report: &mut Report) {
    let mut shared = false;
    for mode in modes {
        let supported = ["ReadOnlyMany", "ReadWriteMany", "ReadWriteOnce", "ReadWriteOncePod"];
        shared |= report.one_of(mode.reported_at(modes), &supported) && mode != "ReadWriteOncePod";
    }
    if shared && modes.contains("ReadWriteOncePod") {
        report.forbidden(modes, "may not use ReadWriteOncePod with other access modes");
    }
}

pub(super) fn print_access_modes(modes: Seq<'_, Str<'_>>) -> String {
    let present: Vec<_> = ACCESS_MODES.iter().filter(|mode| modes.contains(mode.0)).map(|mode| mode.1).collect();
    present.join(",")
}

/// The warnings for the spec of a claim.
pub fn warn_spec(spec: PersistentVolumeClaimSpec<'_>, report: &mut Report) {
    for sizes in [spec.resources().requests(), spec.resources().limits()] {
        report.check(sizes.get("storage"), warn_fractional_bytes);
    }
}

pub(super) fn warn_fractional_bytes(size: Amount<'_>, report: &mut Report) {
    if size.get().milli_value() % 1000 != 0 {
        report.warn(size, format_args!("fractional byte value \"{}\" is invalid, must be an integer", size.get()));
    }
}

pub(super) fn warn_class_annotation(annotation: Option<Str<'_>>, report: &mut Report) {
    if let Some(annotation) = annotation {
        report.warn(annotation, "deprecated since v1.8; use \"storageClassName\" attribute instead");
    }
}

/// A claim can be bound and given a class once. After binding, it can be resized and given other attributes.
fn validate_update(
    claim: PersistentVolumeClaim<'_>,
    old: PersistentVolumeClaim<'_>,
    profile: &Profile,
    report: &mut Report,
) {
    let (spec, old_spec) = (claim.spec(), old.spec());
    let annotation = claim.metadata().annotations().at(CLASS_ANNOTATION);
    let old_annotation = old.metadata().annotations().lookup(CLASS_ANNOTATION);
    let gains_class = !old_spec.storage_class_name().is_set()
        && spec.storage_class_name().get().is_some_and(|class| old_annotation.is_none_or(|old| old == class));
    let moves_annotation = gains_class && old_annotation.is_some() && annotation.as_value().is_null();
    if !moves_annotation && annotation != old_annotation.unwrap_or_default() {
        report.invalid(
            annotation.reported_at(claim.metadata().annotations().place().child(CLASS_ANNOTATION)),
            "field is immutable",
        );
    }

    let mut allowed = old_spec.as_value().clone();
    let mut edit = PersistentVolumeClaimSpecMut::edit(&mut allowed);
    edit.volume_name().default_to(spec.volume_name());
    if gains_class {
        edit.storage_class_name().copy_from(spec.storage_class_name());
    }
    if claim.status().phase() == "Bound" {
        edit.volume_attributes_class_name().copy_from(spec.volume_attributes_class_name());
        if !spec.resources().requests().is_empty() {
            match spec.resources().requests().get("storage") {
                Some(size) => edit.resources().requests().insert("storage", size.as_value()),
                None => edit.resources().requests().remove("storage"),
            }
        }
    }
    // A claim stored before `dataSourceRef` existed gains it on its first update.
    if !old_spec.data_source_ref().is_set() {
        edit.data_source_ref().copy_from(old_spec.data_source());
    }
    if !spec.same(edit.view()) {
        let rule =
            "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims";
        report.forbidden(spec, format_args!("{rule}\n{}", rules::difference(edit.view(), spec)));
    }

    let size = spec.resources().requests().at("storage").get();
    if size < old_spec.resources().requests().at("storage").get() {
        let at = spec.resources().requests().place().child("storage");
        if !profile.has(Gate::RecoverVolumeExpansionFailure) {
            report.forbidden(at, "field can not be less than previous value");
        } else if size <= old.status().capacity().at("storage").get() {
            report.forbidden(at, "field can not be less than status.capacity");
        }
    }
    report.immutable(spec.volume_mode().reported_at(claim.place().child("volumeMode")), old_spec.volume_mode());

    let class = spec.volume_attributes_class_name();
    if !class.same(old_spec.volume_attributes_class_name())
        && old.status().current_volume_attributes_class_name().is_set()
        && class.or_zero().is_empty()
    {
        let cleared = if class.is_set() { "an empty string" } else { "nil" };
        let rule = "is forbidden when status.currentVolumeAttributesClassName is not nil";
        report.forbidden(class, format_args!("update to {cleared} {rule}"));
    }
}

struct Status;

impl Facet for Status {
    type Kind = PersistentVolumeClaim<'static>;

    fn prepare(mut claim: PersistentVolumeClaimMut<'_>, old: PersistentVolumeClaim<'_>, cx: &Context<'_>) {
        gated::drop_hidden(&mut claim, Some(old), GATED, cx);
    }

    fn validate(
        claim: PersistentVolumeClaim<'_>,
        old: PersistentVolumeClaim<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update_strictly(claim.metadata(), old.metadata(), report);
        let status = claim.status();
        report.check(status.capacity().iter().map(|(_, size)| size), validate_size);
        let states = status.allocated_resource_statuses();
        let at = states.place();
        for (name, state) in states.iter() {
            validate_resource_key(name, at, report);
            if !RESIZE_STATES.contains(&state.get()) {
                report.push(|| keelson_object::FieldError::not_supported(at, name, RESIZE_STATES));
            }
        }
        for (name, size) in status.allocated_resources().iter() {
            if report.passes(|report| validate_resource_key(name, status.allocated_resources().place(), report)) {
                validate_size(size, report);
            }
        }
    }
}

pub(super) fn validate_size(size: Amount<'_>, report: &mut Report) {
    if size.get().sign() < 0 {
        report.invalid_value(size, size.get().value(), "must be a valid resource quantity");
    }
}

/// Of Kubernetes' own resources, a claim has only storage.
fn validate_resource_key(name: &str, at: keelson_object::view::Place<'_>, report: &mut Report) {
    let is_native = !name.contains('/') || name.contains("kubernetes.io/");
    if report.passes(|report| report.spelling_at(at, name, names::qualified_name)) && is_native && name != "storage" {
        report.push(|| keelson_object::FieldError::not_supported(at, name, &["storage"]));
    }
}
