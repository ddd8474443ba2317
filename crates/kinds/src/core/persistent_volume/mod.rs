//! PersistentVolume. Its spec is also part of VolumeAttachments.

mod sources;

use keelson_api::core::v1::{
    NodeSelectorTerm, PersistentVolume, PersistentVolumeMut, PersistentVolumeSpec, PersistentVolumeSpecMut,
    VolumeNodeAffinityMut,
};
use keelson_api::{Gate, Profile};

use super::persistent_volume_claim::{
    CLASS_ANNOTATION, VOLUME_MODES, print_access_modes, validate_access_modes, validate_size, warn_class_annotation,
};
use super::pod;
use crate::gated::{self, Gated};
use crate::prelude::*;

const MOUNT_OPTIONS_ANNOTATION: &str = "volume.beta.kubernetes.io/mount-options";

const GATED: Gated = &[
    (Gate::PersistentVolumeLastPhaseTransitionTime, &["status.lastPhaseTransitionTime"]),
    (Gate::VolumeAttributesClass, &["spec.volumeAttributesClassName"]),
];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Volumes>("persistentvolumes").short_name("pv").returns_deleted().facet::<Status>().build()
}

struct Volumes;

impl Strategy for Volumes {
    type Kind = PersistentVolume<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Capacity", "The size of the volume."),
        Column::text("Access Modes", "The ways in which it can be mounted."),
        Column::text("Reclaim Policy", "What becomes of it when its claim is deleted."),
        Column::text("Status", "Its phase."),
        Column::text("Claim", "The claim that it is bound to."),
        Column::text("StorageClass", "Its class of storage."),
        Column::text("VolumeAttributesClass", "Its class of attributes."),
        Column::text("Reason", "Why it is in its phase."),
        Column::AGE,
        Column::text("VolumeMode", "Block or Filesystem.").wide(),
    ];

    fn default(mut volume: PersistentVolumeMut<'_>, _: &Profile) {
        volume.status().phase().default_to("Pending");
        volume.spec().persistent_volume_reclaim_policy().default_to("Retain");
        volume.spec().volume_mode().default_to("Filesystem");
        default_inline_spec(volume.spec());
    }

    fn prepare(mut volume: PersistentVolumeMut<'_>, old: Option<PersistentVolume<'_>>, cx: &Context<'_>) {
        if old.is_none() {
            volume.status().phase().set("Pending");
            volume.status().last_phase_transition_time().set(cx.now);
        }
        gated::drop_hidden(&mut volume, old, GATED, cx);
    }

    fn validate(volume: PersistentVolume<'_>, old: Option<PersistentVolume<'_>>, _: &Context<'_>, report: &mut Report) {
        rules::twice_on_update(old, report, |report| {
            metadata::validate_strictly(volume.metadata(), names::dns_subdomain, report);
            validate_spec(volume.spec(), &volume.metadata().name(), report);
        });
        let annotations = volume.metadata().annotations();
        if annotations.contains_key(MOUNT_OPTIONS_ANNOTATION) && !sources::takes_mount_options(volume.spec()) {
            let at = annotations.place().child(MOUNT_OPTIONS_ANNOTATION);
            report.forbidden(at, "may not specify mount options for this volume type");
        }
        report.check(old, |old, report| validate_update(volume.spec(), old.spec(), report));
    }

    fn warn(volume: PersistentVolume<'_>, _: Option<PersistentVolume<'_>>, _: &Context<'_>, report: &mut Report) {
        let (spec, annotations) = (volume.spec(), volume.metadata().annotations());
        warn_class_annotation(annotations.get(CLASS_ANNOTATION), report);
        if let Some(options) = annotations.get(MOUNT_OPTIONS_ANNOTATION) {
            report.warn(options, "deprecated since v1.31; use \"mountOptions\" attribute instead");
        }
        if spec.persistent_volume_reclaim_policy() == "Recycle" {
            let advice = "Instead, the recommended approach is to use dynamic provisioning.";
            let policy = spec.persistent_volume_reclaim_policy();
            report.warn(policy, format_args!("The Recycle reclaim policy is deprecated. {advice}"));
        }
        let terms = spec.node_affinity().or_zero().required().or_zero().node_selector_terms();
        report.check(
            terms.iter().flat_map(NodeSelectorTerm::match_expressions).map(|one| one.key()),
            rules::warn_node_label,
        );
        sources::warn(spec, report);
    }

    fn row(volume: PersistentVolume<'_>, now: Time) -> Row {
        let (meta, spec, status) = (volume.metadata(), volume.spec(), volume.status());
        row![
            meta.name(),
            spec.capacity().at("storage").get().to_string(),
            print_access_modes(spec.access_modes()),
            spec.persistent_volume_reclaim_policy(),
            if meta.deletion_timestamp().is_set() { "Terminating" } else { status.phase().get() },
            spec.claim_ref().some().map(|claim| format!("{}/{}", claim.namespace(), claim.name())).unwrap_or_default(),
            meta.annotations().get(CLASS_ANNOTATION).unwrap_or(spec.storage_class_name()),
            spec.volume_attributes_class_name().get().unwrap_or("<unset>"),
            status.reason(),
            age(meta, now),
            spec.volume_mode().get().unwrap_or("<unset>"),
        ]
    }
}

/// The defaults that a spec gets wherever it is.
pub(crate) fn default_inline_spec(mut spec: PersistentVolumeSpecMut<'_>) {
    rules::round_to_milli(&mut spec, &["capacity"]);
    pod::sources::default_shared(&mut spec);
}

fn validate_spec(spec: PersistentVolumeSpec<'_>, name: &str, report: &mut Report) {
    validate_anywhere(spec, name, report);
    let capacity = spec.capacity();
    report.require(capacity);
    if !capacity.keys().eq(["storage"]) {
        report.not_supported(capacity, &["storage"]);
    }
    for (_, size) in capacity.iter().filter(|(_, size)| size.get().sign() <= 0) {
        validate_size(size, report);
        report.invalid(size, "must be greater than zero");
    }
    report.one_of(spec.persistent_volume_reclaim_policy(), &["Delete", "Recycle", "Retain"]);
    if let Some(required) = spec.node_affinity().some().map(|affinity| affinity.required())
        && rules::require_because(required, "must specify required node constraints", report)
    {
        pod::node_selector::selector(required.or_zero(), false, report);
    }
    rules::optional_name(spec.storage_class_name(), names::dns_subdomain, report);
    report.one_of(spec.volume_mode().or_zero(), VOLUME_MODES);
    if let Some(class) = spec.volume_attributes_class_name().some() {
        rules::require_because(class, "an empty string is disallowed", report);
        rules::optional_name(class, names::dns_subdomain, report);
        rules::require_because(spec.csi(), "has to be specified when using volumeAttributesClassName", report);
    }
}

/// The spec of a volume that exists only in a pod, translated to CSI.
pub(crate) fn validate_inline_spec(spec: PersistentVolumeSpec<'_>, report: &mut Report) {
    const CONTEXT: &str = "in the context of inline volumes";
    let unwanted = [
        spec.claim_ref().as_node(),
        spec.capacity().as_node(),
        spec.node_affinity().as_node(),
        spec.storage_class_name().as_node(),
    ];
    for field in unwanted.into_iter().filter(|field| !field.as_value().is_null()) {
        report.forbidden(field, format_args!("may not be specified {CONTEXT}"));
    }
    rules::require_because(spec.csi(), format_args!("has to be specified {CONTEXT}"), report);
    if !matches!(spec.persistent_volume_reclaim_policy().get(), "" | "Retain") {
        report.forbidden(spec.persistent_volume_reclaim_policy(), format_args!("may only be Retain {CONTEXT}"));
    }
    if spec.volume_mode().get().is_some_and(|mode| mode != "Filesystem") {
        report
            .forbidden(spec.volume_mode(), format_args!("may not specify volumeMode other than Filesystem {CONTEXT}"));
    }
    validate_anywhere(spec, "", report);
}

fn validate_anywhere(spec: PersistentVolumeSpec<'_>, name: &str, report: &mut Report) {
    report.require(spec.access_modes());
    validate_access_modes(spec.access_modes(), report);
    sources::validate(spec, name, report);
    let path = spec.host_path().or_zero().path();
    if path.starts_with('/')
        && path.split('/').all(|step| matches!(step, "" | "."))
        && spec.persistent_volume_reclaim_policy() == "Recycle"
    {
        report.forbidden(spec.persistent_volume_reclaim_policy(), "may not be 'recycle' for a hostPath mount of '/'");
    }
}

fn validate_update(spec: PersistentVolumeSpec<'_>, old: PersistentVolumeSpec<'_>, report: &mut Report) {
    sources::validate_update(spec, old, report);
    let root = spec.place().root();
    report.immutable(spec.volume_mode().reported_at(root.child("volumeMode")), old.volume_mode());
    if old.node_affinity().is_set() && !is_same_affinity(spec, old) {
        report.invalid(
            spec.node_affinity().reported_at(root.child("nodeAffinity")),
            "field is immutable, except for updating from beta label to GA",
        );
    }
    if old.volume_attributes_class_name().is_set() && !spec.volume_attributes_class_name().is_set() {
        report.forbidden(spec.volume_attributes_class_name(), "update from non-nil value to nil is forbidden");
    }
}

/// A deprecated label may be replaced by its successor.
fn is_same_affinity(spec: PersistentVolumeSpec<'_>, old: PersistentVolumeSpec<'_>) -> bool {
    let mut allowed = old.node_affinity().as_value().clone();
    let mut edit = VolumeNodeAffinityMut::edit(&mut allowed);
    let terms = spec.node_affinity().or_zero().required().or_zero().node_selector_terms();
    if let Some(mut required) = edit.required().some() {
        for (mut before, term) in required.node_selector_terms().into_iter().zip(terms) {
            for (mut before, expression) in before.match_expressions().into_iter().zip(term.match_expressions()) {
                if expression.key() == rules::current_node_label(&before.view().key()) {
                    before.key().copy_from(expression.key());
                }
            }
        }
    }
    spec.node_affinity().same(edit.view())
}

struct Status;

impl Facet for Status {
    type Kind = PersistentVolume<'static>;

    /// The time of a change of phase is noted, unless the client states one of its own.
    fn prepare(mut volume: PersistentVolumeMut<'_>, old: PersistentVolume<'_>, cx: &Context<'_>) {
        let (mut status, noted) = (volume.status(), old.status().last_phase_transition_time());
        let stated = status.view().last_phase_transition_time();
        if status.view().phase() != old.status().phase() && (!stated.is_set() || stated.same(noted)) {
            status.last_phase_transition_time().set(cx.now);
        } else if !stated.is_set() {
            status.last_phase_transition_time().copy_from(noted);
        }
        gated::drop_hidden(&mut volume, Some(old), GATED, cx);
    }

    fn validate(volume: PersistentVolume<'_>, old: PersistentVolume<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(volume.metadata(), old.metadata(), report);
    }
}
