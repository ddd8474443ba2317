//! CronJob.

use keelson_api::Profile;
use keelson_api::batch::v1::{CronJob, CronJobMut};

use crate::core::pod;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<CronJobs>("cronjobs").short_name("cj").category("all").generation().facet::<Status>().build()
}

struct CronJobs;

impl Strategy for CronJobs {
    type Kind = CronJob<'static>;

    fn default(mut cron: CronJobMut<'_>, profile: &Profile) {
        let mut spec = cron.spec();
        spec.concurrency_policy().default_to("Allow");
        spec.suspend().default_to(false);
        spec.successful_jobs_history_limit().default_to(3);
        spec.failed_jobs_history_limit().default_to(1);
        pod::defaults::template(spec.job_template().spec().template(), profile);
    }

    fn validate(object: CronJob<'_>, _: Option<CronJob<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = CronJob<'static>;

    fn validate(object: CronJob<'_>, old: CronJob<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
