//! VolumeAttachment.

use keelson_api::storage::v1::{VolumeAttachment, VolumeAttachmentMut, VolumeAttachmentSource, VolumeAttachmentStatus};
use keelson_api::{Gate, Profile};

use crate::Ownership;
use crate::core::persistent_volume::{default_inline_spec, validate_inline_spec};
use crate::prelude::*;

const MAX_METADATA_BYTES: usize = 256 << 10;
const MAX_MESSAGE_BYTES: usize = 1024;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Attachments>("volumeattachments")
        .update_needs_version()
        .returns_deleted()
        .facet::<Status>()
        .build()
}

struct Attachments;

impl Strategy for Attachments {
    type Kind = VolumeAttachment<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::new("Attacher", "string", "name", "The driver that attaches the volume.", 0),
        Column::text("PV", "The volume."),
        Column::text("Node", "The node that it is attached to."),
        Column::boolean("Attached", "Whether it is attached."),
        Column::AGE,
    ];

    fn default(mut attachment: VolumeAttachmentMut<'_>, _: &Profile) {
        if let Some(spec) = attachment.spec().source().inline_volume_spec().some() {
            default_inline_spec(spec);
        }
    }

    fn validate(
        attachment: VolumeAttachment<'_>,
        old: Option<VolumeAttachment<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        rules::twice_on_update(old, report, |report| validate_attachment(attachment, report));
        let spec = attachment.spec();
        match old {
            Some(old) => report.immutable(spec, old.spec()),
            None => {
                rules::driver_name(spec.attacher(), report);
                report.check(spec.source().persistent_volume_name(), |name, report| {
                    report.spelling(name, names::dns_subdomain)
                });
            }
        }
    }

    fn row(attachment: VolumeAttachment<'_>, now: Time) -> Row {
        let spec = attachment.spec();
        row![
            attachment.metadata().name(),
            spec.attacher(),
            spec.source().persistent_volume_name().or_zero(),
            spec.node_name(),
            attachment.status().attached().get(),
            age(attachment.metadata(), now),
        ]
    }
}

fn validate_attachment(attachment: VolumeAttachment<'_>, report: &mut Report) {
    metadata::validate_strictly(attachment.metadata(), names::dns_subdomain, report);
    let spec = attachment.spec();
    report.require(spec.attacher());
    validate_source(spec.source(), report);
    report.spelling(spec.node_name(), names::dns_subdomain);
    validate_status(attachment.status(), report);
}

fn validate_source(source: VolumeAttachmentSource<'_>, report: &mut Report) {
    const ONE: &str = "must specify exactly one of inlineVolumeSpec and persistentVolumeName";
    match (source.inline_volume_spec().some(), source.persistent_volume_name().some()) {
        (None, None) => report.required(source, ONE),
        (Some(_), Some(_)) => report.forbidden(source, ONE),
        (Some(spec), None) => validate_inline_spec(spec, report),
        (None, Some(name)) => _ = rules::require_because(name, "must specify non empty persistentVolumeName", report),
    }
}

fn validate_status(status: VolumeAttachmentStatus<'_>, report: &mut Report) {
    if status.attachment_metadata().iter().map(|(key, value)| key.len() + value.len()).sum::<usize>()
        > MAX_METADATA_BYTES
    {
        report.too_long(status.attachment_metadata(), MAX_METADATA_BYTES);
    }
    for error in [status.attach_error(), status.detach_error()].into_iter().flatten() {
        // The reference states the wrong limit.
        if error.message().len() > MAX_MESSAGE_BYTES {
            report.too_long(error.message(), MAX_METADATA_BYTES);
        }
    }
}

struct Status;

impl Facet for Status {
    type Kind = VolumeAttachment<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn prepare(mut attachment: VolumeAttachmentMut<'_>, old: VolumeAttachment<'_>, cx: &Context<'_>) {
        metadata::keep_for_status(attachment.metadata(), old.metadata());
        let had_code = [old.status().attach_error(), old.status().detach_error()]
            .iter()
            .any(|error| error.or_zero().error_code().is_set());
        if !cx.profile.has(Gate::MutableCSINodeAllocatableCount) && !had_code {
            let mut status = attachment.status();
            status.attach_error().some().into_iter().for_each(|mut error| error.error_code().clear());
            status.detach_error().some().into_iter().for_each(|mut error| error.error_code().clear());
        }
    }

    fn validate(attachment: VolumeAttachment<'_>, old: VolumeAttachment<'_>, cx: &Context<'_>, report: &mut Report) {
        Attachments::validate(attachment, Some(old), cx, report);
    }
}
