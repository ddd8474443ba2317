//! ControllerRevision.

use keelson_api::apps::v1::ControllerRevision;

use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ControllerRevisions>("controllerrevisions").build()
}

struct ControllerRevisions;

impl Strategy for ControllerRevisions {
    type Kind = ControllerRevision<'static>;

    fn validate(
        object: ControllerRevision<'_>,
        _: Option<ControllerRevision<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}
