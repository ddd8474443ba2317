//! ReplicationController.

use keelson_api::Profile;
use keelson_api::core::v1::{ReplicationController, ReplicationControllerMut, ReplicationControllerSpec};

use crate::core::pod;
use crate::prelude::*;
use crate::{Propagation, workload};

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ReplicationControllers>("replicationcontrollers")
        .short_name("rc")
        .category("all")
        .generation()
        .stored_under("controllers")
        .selectable("status.replicas", |controller| controller.status().replicas().into())
        .scale()
        .with(|resource| resource.default_propagation = Some(Propagation::Orphan))
        .facet::<Status>()
        .build()
}

struct ReplicationControllers;

impl Strategy for ReplicationControllers {
    type Kind = ReplicationController<'static>;

    const COLUMNS: &[Column] = workload::REPLICA_COLUMNS;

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

    fn prepare(mut controller: ReplicationControllerMut<'_>, old: Option<ReplicationController<'_>>, cx: &Context<'_>) {
        if let Some(template) = controller.spec().template().some() {
            workload::prepare(template, old.and_then(|old| old.spec().template().some()), cx);
        }
    }

    fn validate(
        controller: ReplicationController<'_>,
        old: Option<ReplicationController<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(controller.metadata(), names::dns_subdomain, report);
        validate_spec(controller.spec(), old.map(ReplicationController::spec), cx, report);
        if let Some(old) = old {
            metadata::validate_update_strictly(controller.metadata(), old.metadata(), report);
            // The reference reports each fault of an updated spec twice.
            validate_spec(controller.spec(), Some(old.spec()), cx, report);
        }
    }

    fn warn(
        controller: ReplicationController<'_>,
        old: Option<ReplicationController<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        // On update the reference warns about the template that is being replaced.
        let template = old.unwrap_or(controller).spec().template().or_zero();
        workload::warn(controller.metadata(), old.map(ReplicationController::metadata), template, report);
    }

    fn row(controller: ReplicationController<'_>, now: Time) -> Row {
        let (meta, spec, status) = (controller.metadata(), controller.spec(), controller.status());
        let template = spec.template().or_zero();
        row![
            meta.name(),
            spec.replicas().or_zero(),
            status.replicas(),
            status.ready_replicas(),
            age(meta, now),
            workload::container_names(template),
            workload::images(template),
            rules::print_labels(spec.selector())
        ]
    }
}

fn validate_spec(
    spec: ReplicationControllerSpec<'_>,
    old: Option<ReplicationControllerSpec<'_>>,
    cx: &Context<'_>,
    report: &mut Report,
) {
    report.check([spec.min_ready_seconds(), spec.replicas().or_zero()], rules::non_negative);
    report.require(spec.selector());
    let Some(template) = spec.template().some() else { return report.required(spec.template(), "") };
    if spec.selector().iter().any(|(key, value)| template.metadata().labels().lookup(key) != Some(value.get())) {
        workload::unselected_template(template, report);
    }
    pod::spec::template(template, old.and_then(|old| old.template().some()), cx, report);
    workload::runs_forever(template.spec(), "ReplicationController", report);
}

struct Status;

impl Facet for Status {
    type Kind = ReplicationController<'static>;

    fn validate(
        controller: ReplicationController<'_>,
        old: ReplicationController<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update_strictly(controller.metadata(), old.metadata(), report);
        workload::replica_status(controller.status().cast(), report);
    }
}
