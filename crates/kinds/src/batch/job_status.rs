//! The status of a Job. Controllers other than Kubernetes' own write it, so its story has to add up.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::batch::v1::{Job, JobStatus};

use super::indexes;
use super::job_policies::contradiction;
use super::job_spec::is_indexed;
use crate::prelude::*;

const COMPLETE: &str = "Complete";
const FAILED: &str = "Failed";
const WILL_COMPLETE: &str = "SuccessCriteriaMet";
const WILL_FAIL: &str = "FailureTarget";

/// Whether a job has a condition that is true.
pub(super) fn holds(job: Job<'_>, condition: &str) -> bool {
    job.status().conditions().iter().any(|one| one.type_() == condition && one.status() == "True")
}

fn is_finished(job: Job<'_>) -> bool {
    holds(job, COMPLETE) || holds(job, FAILED)
}

pub(super) struct Status;

impl Facet for Status {
    type Kind = Job<'static>;

    fn validate(job: Job<'_>, old: Job<'_>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(job.metadata(), old.metadata(), report);
        counts(job.status(), report);
        success_criteria(job, old, report);
        if cx.profile.has(Gate::JobManagedBy) {
            // Older controllers broke these rules, so each applies only when what it is about changes.
            conditions(job, old, report);
            times(job, old, report);
            pods(job, old, report);
            index_sets(job, old.status(), report);
        }
    }
}

fn counts(status: JobStatus<'_>, report: &mut Report) {
    let counts = [
        status.active(),
        status.succeeded(),
        status.failed(),
        status.ready().or_zero(),
        status.terminating().or_zero(),
    ];
    report.check(counts, rules::non_negative);
    let (uncounted, mut seen) = (status.uncounted_terminated_pods().or_zero(), HashSet::new());
    for uid in uncounted.succeeded().iter().chain(uncounted.failed()) {
        if uid.is_empty() {
            report.invalid(uid, "must not be empty");
        } else {
            report.unique(&mut seen, uid.get(), uid);
        }
    }
}

fn success_criteria(job: Job<'_>, old: Job<'_>, report: &mut Report) {
    let (met, was_met) = (holds(job, WILL_COMPLETE), holds(old, WILL_COMPLETE));
    let faults = [
        (met && holds(job, FAILED), "cannot set SuccessCriteriaMet=True and Failed=true conditions"),
        (met && holds(job, WILL_FAIL), "cannot set SuccessCriteriaMet=True and FailureTarget=true conditions"),
        (
            !met && holds(job, COMPLETE) && job.spec().success_policy().is_set(),
            "cannot set Complete=True for Job with SuccessPolicy unless SuccessCriteriaMet=true",
        ),
        (!met && was_met, "cannot disable the SuccessCriteriaMet=True condition"),
        (
            met && !was_met && holds(old, COMPLETE),
            "cannot set SuccessCriteriaMet=True for Job already has Complete=true conditions",
        ),
    ];
    faults.iter().filter(|fault| fault.0).for_each(|fault| contradiction(job.status().conditions(), fault.1, report));
}

fn conditions(job: Job<'_>, old: Job<'_>, report: &mut Report) {
    let at = job.status().conditions();
    let changed = |names: [&str; 2]| names.iter().any(|name| holds(job, name) != holds(old, name));
    for other in [FAILED, WILL_FAIL] {
        if holds(job, COMPLETE) && holds(job, other) && changed([COMPLETE, other]) {
            contradiction(at, &format!("cannot set Complete=True and {other}=true conditions"), report);
        }
    }
    for (end, omen) in [(FAILED, WILL_FAIL), (COMPLETE, WILL_COMPLETE)] {
        if holds(job, end) && !holds(job, omen) && changed([end, omen]) {
            contradiction(at, &format!("cannot set {end}=True condition without the {omen}=true condition"), report);
        }
    }
    for lasting in [FAILED, COMPLETE, WILL_FAIL].into_iter().filter(|name| holds(old, name) && !holds(job, name)) {
        contradiction(at, &format!("cannot disable the terminal {lasting}=True condition"), report);
    }
}

fn times(job: Job<'_>, old: Job<'_>, report: &mut Report) {
    let (spec, start, end) = (job.spec(), job.status().start_time(), job.status().completion_time());
    let (old_start, old_end) = (old.status().start_time(), old.status().completion_time());
    let (start_moved, end_moved) = (!start.same(old_start), !end.same(old_end));
    if end_moved || holds(job, COMPLETE) != holds(old, COMPLETE) {
        match (holds(job, COMPLETE), end.is_set()) {
            (false, true) => report.invalid(end, "cannot set completionTime when there is no Complete=True condition"),
            (true, false) => report.required(end, "completionTime is required for Complete jobs"),
            _ => {}
        }
    }
    if (start_moved || end_moved) && end.is_set() && end.get() < start.get() {
        report.invalid(end, "must be equal to or after `startTime`");
    }
    let never_starts = spec.suspend().is_true() && spec.completions().get() == Some(0);
    if is_finished(job) && !start.is_set() && (start_moved || !is_finished(old)) && !never_starts {
        report.required(start, "startTime is required for finished job");
    }
    if end_moved && old_end.is_set() && end.is_set() {
        report.invalid(end, "field is immutable");
    }
    if start_moved && old_start.is_set() && !spec.suspend().is_true() {
        report.required(start, "startTime cannot be removed for unsuspended job");
    }
}

fn pods(job: Job<'_>, old: Job<'_>, report: &mut Report) {
    let (spec, status, before) = (job.spec(), job.status(), old.status());
    if is_finished(job) {
        let left_over = [
            (status.active().as_node(), before.active().as_node(), status.active() > 0, "active>0 is invalid"),
            (
                status.terminating().cast(),
                before.terminating().cast(),
                status.terminating().or_zero() > 0,
                "terminating>0 is invalid",
            ),
            (
                status.uncounted_terminated_pods().cast(),
                before.uncounted_terminated_pods().cast(),
                !status.uncounted_terminated_pods().or_zero().is_zero(),
                "must be empty",
            ),
        ];
        for (now, was, any, fault) in left_over {
            if any && !(is_finished(old) && now.same(was)) {
                report.invalid(now, format_args!("{fault} for finished job"));
            }
        }
    }
    let recounted = !status.ready().same(before.ready()) || !status.active().same(before.active());
    if recounted && status.ready().get() > Some(status.active().get()) {
        report.invalid(status.ready(), "cannot set more ready pods than active");
    }
    if status.failed() < before.failed().get() {
        report.invalid(status.failed(), "cannot decrease the failed counter");
    }
    // An elastic job that shrinks forgets the indexes that it no longer has.
    let is_elastic = is_indexed(spec) && spec.completions().same(spec.parallelism());
    if status.succeeded() < before.succeeded().get() && !is_elastic {
        report.invalid(status.succeeded(), "cannot decrease the succeeded counter");
    }
}

fn index_sets(job: Job<'_>, before: JobStatus<'_>, report: &mut Report) {
    let (spec, completed, failed) = (job.spec(), job.status().completed_indexes(), job.status().failed_indexes());
    let (completed_changed, failed_changed) =
        (completed != before.completed_indexes(), !failed.same(before.failed_indexes()));
    let per_index = spec.backoff_limit_per_index().is_set();
    if completed_changed && !completed.is_empty() && !is_indexed(spec) {
        report.invalid(completed, "cannot set non-empty completedIndexes when non-indexed completion mode");
    }
    if failed_changed && failed.is_set() && !per_index {
        report.invalid(failed, "cannot set non-null failedIndexes when backoffLimitPerIndex is null");
    }
    let Some(completions) = spec.completions().get() else { return };
    if completed_changed {
        indexes::validate(completed, "completedIndexes", completions, report);
    }
    if failed_changed && per_index {
        indexes::validate(failed.or_zero(), "failedIndexes", completions, report);
    }
    let [good, bad] = [completed, failed.or_zero()].map(|text| indexes::parse(&text, completions).unwrap_or_default());
    if let Some(index) = indexes::first_shared(&good, &bad).filter(|_| completed_changed || failed_changed) {
        report.invalid(failed, format_args!("failedIndexes and completedIndexes overlap at index: {index}"));
    }
}
