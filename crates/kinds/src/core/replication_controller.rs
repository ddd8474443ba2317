//! ReplicationController.

use keelson_api::Profile;
use keelson_api::core::v1::{ReplicationController, ReplicationControllerMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ReplicationControllers>("replicationcontrollers")
        .short_name("rc")
        .category("all")
        .generation()
        .stored_under("controllers")
        .selectable("status.replicas", |controller| controller.status().replicas().into())
        .scale()
        .with(|resource| resource.default_propagation = Some(crate::Propagation::Orphan))
        .facet::<Status>()
        .build()
}

struct ReplicationControllers;

impl Strategy for ReplicationControllers {
    type Kind = ReplicationController<'static>;

    fn default(mut controller: ReplicationControllerMut<'_>, profile: &Profile) {
        let labels = controller.view().spec().template().or_zero().metadata().labels().as_value().clone();
        if !controller.metadata().labels().is_set() {
            controller.metadata().labels().set_value(labels.clone());
        }
        let mut spec = controller.spec();
        if !spec.selector().is_set() {
            spec.selector().set_value(labels);
        }
        spec.replicas().default_to(1);
        if let Some(template) = spec.template().some() {
            pod::defaults::template(template, profile);
        }
    }

    fn validate(
        object: ReplicationController<'_>,
        _: Option<ReplicationController<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = ReplicationController<'static>;

    fn validate(
        object: ReplicationController<'_>,
        old: ReplicationController<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
