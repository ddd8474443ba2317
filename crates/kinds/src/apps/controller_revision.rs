//! ControllerRevision: a snapshot in the history of a DaemonSet or a StatefulSet.

use keelson_api::apps::v1::ControllerRevision;
use keelson_object::Qualified;

use crate::prelude::*;
use crate::table::or_none;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ControllerRevisions>("controllerrevisions").build()
}

struct ControllerRevisions;

impl Strategy for ControllerRevisions {
    type Kind = ControllerRevision<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Controller", "The object whose state it records."),
        Column::text("Revision", "Its place in that object's history."),
        Column::AGE,
    ];

    fn validate(
        revision: ControllerRevision<'_>,
        old: Option<ControllerRevision<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(revision.metadata(), names::dns_subdomain, report);
        rules::non_negative(revision.revision(), report);
        let data = revision.data();
        match (old, data.as_value()) {
            (Some(old), _) => {
                metadata::validate_update_strictly(revision.metadata(), old.metadata(), report);
                report.immutable(data, old.data());
            }
            (None, Value::Map(_)) => {}
            (None, Value::Null) => report.required(data, "data is mandatory"),
            (None, _) => report.required(data, "data must be a valid JSON object"),
        }
    }

    fn row(revision: ControllerRevision<'_>, now: Time) -> Row {
        let meta = revision.metadata();
        let controller = meta.owner_references().iter().find(|owner| owner.controller().is_true()).map(|owner| {
            let (group, _) = keelson_api::split_api_version(owner.api_version().get());
            format!("{}/{}", Qualified { group, name: &owner.kind() }.to_string().to_lowercase(), owner.name())
        });
        row![meta.name(), or_none(controller.unwrap_or_default()), revision.revision(), age(meta, now)]
    }
}
