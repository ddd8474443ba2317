//! CronJob.

use keelson_api::Profile;
use keelson_api::batch::v1::{CronJob, CronJobMut, CronJobSpec, JobSpec};

use super::{job_spec, schedule};
use crate::prelude::*;
use crate::table::since;
use crate::workload;

/// The name of each job is this name and eleven more characters, and must fit a label.
const MAX_NAME_BYTES: usize = 52;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<CronJobs>("cronjobs").short_name("cj").category("all").generation().facet::<Status>().build()
}

struct CronJobs;

impl Strategy for CronJobs {
    type Kind = CronJob<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Schedule", "When it starts jobs."),
        Column::text("Timezone", "The time zone of the schedule."),
        Column::boolean("Suspend", "Whether it is held back from starting jobs."),
        Column::integer("Active", "The number of its jobs that are running."),
        Column::text("Last Schedule", "The time since it last started a job."),
        Column::AGE,
        workload::CONTAINERS,
        workload::IMAGES,
        workload::SELECTOR,
    ];

    fn default(mut cron: CronJobMut<'_>, profile: &Profile) {
        let mut spec = cron.spec();
        spec.concurrency_policy().default_to("Allow");
        spec.suspend().default_to(false);
        spec.successful_jobs_history_limit().default_to(3);
        spec.failed_jobs_history_limit().default_to(1);
        job_spec::default(spec.job_template().spec(), profile);
    }

    fn prepare(mut cron: CronJobMut<'_>, old: Option<CronJob<'_>>, cx: &Context<'_>) {
        workload::prepare(cron.spec().job_template().spec().template(), old.map(|old| job(old).template()), cx);
    }

    fn validate(cron: CronJob<'_>, old: Option<CronJob<'_>>, cx: &Context<'_>, report: &mut Report) {
        let (meta, spec) = (cron.metadata(), cron.spec());
        match old {
            None => metadata::validate_strictly(meta, names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(meta, old.metadata(), report),
        }
        if old.is_none() && meta.name().len() > MAX_NAME_BYTES {
            report.invalid(meta.name(), format_args!("must be no more than {MAX_NAME_BYTES} characters"));
        }
        validate_times(spec, old.map(CronJob::spec), report);
        report.one_of(spec.concurrency_policy(), &["Allow", "Forbid", "Replace"]);
        let counts =
            [spec.starting_deadline_seconds(), spec.successful_jobs_history_limit(), spec.failed_jobs_history_limit()];
        report.check(counts.into_iter().flatten(), rules::non_negative);
        job_spec::validate(job(cron), old.map(job), cx, report);
        if job(cron).selector().is_set() {
            report.invalid(job(cron).selector(), "`selector` will be auto-generated");
        }
        if job(cron).manual_selector().is_true() {
            report.not_supported(job(cron).manual_selector(), &["nil", "false"]);
        }
    }

    fn warn(cron: CronJob<'_>, old: Option<CronJob<'_>>, _: &Context<'_>, report: &mut Report) {
        job_spec::warn(cron.metadata(), old.map(CronJob::metadata), job(cron), report);
        if names_zone(cron.spec()) {
            report.warn_plainly("cannot use TZ or CRON_TZ in spec.schedule, use timeZone instead, see https://kubernetes.io/docs/concepts/workloads/controllers/cron-jobs/ for more details");
        }
    }

    fn row(cron: CronJob<'_>, now: Time) -> Row {
        let (spec, status, template) = (cron.spec(), cron.status(), job(cron).template());
        row![
            cron.metadata().name(),
            spec.schedule(),
            spec.time_zone().get().unwrap_or("<none>"),
            if spec.suspend().is_true() { "True" } else { "False" },
            status.active().len(),
            status.last_schedule_time().some().map_or("<none>".into(), |time| since(time, now)),
            age(cron.metadata(), now),
            workload::container_names(template),
            workload::images(template),
            rules::print_selector(job(cron).selector().or_zero())
        ]
    }
}

fn job(cron: CronJob<'_>) -> JobSpec<'_> {
    cron.spec().job_template().spec()
}

fn names_zone(spec: CronJobSpec<'_>) -> bool {
    spec.schedule().contains("TZ")
}

/// A zone in the schedule may only be kept, and a zone that was accepted once is not looked up again.
fn validate_times(spec: CronJobSpec<'_>, old: Option<CronJobSpec<'_>>, report: &mut Report) {
    let (text, zone) = (spec.schedule(), spec.time_zone());
    if report.require(text)
        && let Err(fault) = schedule::check(&text)
    {
        report.invalid(text, fault);
    }
    if names_zone(spec) && !old.is_some_and(names_zone) {
        report.invalid(text, "cannot use TZ or CRON_TZ in schedule, use timeZone field instead");
    } else if names_zone(spec) && zone.is_set() {
        report.invalid(text, "cannot use both timeZone field and TZ or CRON_TZ in schedule");
    }
    match zone.get().filter(|_| old.is_none_or(|old| !zone.same(old.time_zone()))) {
        Some("") => report.invalid(zone, "timeZone must be nil or non-empty string"),
        Some(name) => {
            if name.eq_ignore_ascii_case("Local") {
                report.invalid(
                    zone,
                    "timeZone must be an explicit time zone as defined in https://www.iana.org/time-zones",
                );
            }
            if let Err(fault) = schedule::check_zone(name) {
                report.invalid(zone, fault);
            }
        }
        None => {}
    }
}

struct Status;

impl Facet for Status {
    type Kind = CronJob<'static>;

    /// Nothing in the status is checked.
    fn validate(_: CronJob<'_>, _: CronJob<'_>, _: &Context<'_>, _: &mut Report) {}
}
