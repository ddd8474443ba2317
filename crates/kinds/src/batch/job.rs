//! Job.

use keelson_api::Profile;
use keelson_api::batch::v1::{Job, JobMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Jobs>("jobs")
        .category("all")
        .generation()
        .selectable("status.successful", |job| job.status().succeeded().into())
        .with(|resource| resource.default_propagation = Some(crate::Propagation::Orphan))
        .facet::<Status>()
        .build()
}

struct Jobs;

impl Strategy for Jobs {
    type Kind = Job<'static>;

    fn default(mut job: JobMut<'_>, profile: &Profile) {
        let labels = job.view().spec().template().metadata().labels().as_value().clone();
        if !job.metadata().labels().is_set() {
            job.metadata().labels().set_value(labels);
        }
        let mut spec = job.spec();
        if !spec.parallelism().is_set() {
            spec.completions().default_to(1);
            spec.parallelism().set(1);
        }
        let retries = if spec.backoff_limit_per_index().is_set() { i32::MAX } else { 6 };
        spec.backoff_limit().default_to(retries);
        spec.completion_mode().default_to("NonIndexed");
        spec.suspend().default_to(false);
        spec.manual_selector().default_to(false);
        let replacement = if spec.pod_failure_policy().is_set() { "Failed" } else { "TerminatingOrFailed" };
        spec.pod_replacement_policy().default_to(replacement);
        pod::defaults::template(spec.template(), profile);
    }

    fn validate(object: Job<'_>, _: Option<Job<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = Job<'static>;

    fn validate(object: Job<'_>, old: Job<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
