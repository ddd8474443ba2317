//! The spec of a Job, as far as it is the same in a CronJob's template.

use keelson_api::Profile;
use keelson_api::batch::v1::{JobSpec, JobSpecMut};
use keelson_api::meta::v1::ObjectMeta;
use keelson_object::view::{Int, Opt};

use super::job_policies;
use crate::core::pod;
use crate::prelude::*;
use crate::workload;

/// The lists of indexes in a status must fit the store, which these two limits see to.
const MANY_INDEXES: i64 = 100_000;
const FEW_INDEXES: i64 = 10_000;
const MAX_MANAGER_BYTES: usize = 63;
pub(super) const NEEDS_INDEXES: &str = "requires indexed completion mode";

pub(super) fn is_indexed(spec: JobSpec<'_>) -> bool {
    spec.completion_mode().get() == Some("Indexed")
}

pub(super) fn default(mut spec: JobSpecMut<'_>, profile: &Profile) {
    if let Some(mut policy) = spec.pod_failure_policy().some() {
        for mut rule in policy.rules() {
            rule.on_pod_conditions().into_iter().for_each(|mut pattern| pattern.status().default_to("True"));
        }
    }
    pod::defaults::template(spec.template(), profile);
}

pub(super) fn validate(spec: JobSpec<'_>, old: Option<JobSpec<'_>>, cx: &Context<'_>, report: &mut Report) {
    let (per_index, max_failed) = (spec.backoff_limit_per_index(), spec.max_failed_indexes());
    let counts = [
        spec.parallelism(),
        spec.completions(),
        spec.active_deadline_seconds(),
        spec.backoff_limit(),
        spec.ttl_seconds_after_finished(),
        per_index,
        max_failed,
    ];
    report.check(counts.into_iter().flatten(), rules::non_negative);
    if max_failed.is_set() && !per_index.is_set() {
        report.required(per_index, "when maxFailedIndexes is specified");
    }
    if let Some(manager) = spec.managed_by().some() {
        rules::domain_prefixed_path(manager, report);
        rules::max_bytes(manager, MAX_MANAGER_BYTES, report);
    }
    report.check(spec.completion_mode(), |mode, report| _ = report.one_of(mode, &["NonIndexed", "Indexed"]));
    if is_indexed(spec) {
        indexed(spec, report);
    } else {
        [per_index, max_failed].into_iter().flatten().for_each(|count| report.invalid(count, NEEDS_INDEXES));
    }
    job_policies::validate(spec, report);
    pod::spec::template(spec.template(), old.map(JobSpec::template), cx, report);
    let restart = spec.template().spec().restart_policy();
    match restart.get() {
        // That is the default, so it was probably left out.
        "Always" => report.required(restart, r#"valid values: "OnFailure", "Never""#),
        "OnFailure" if spec.pod_failure_policy().is_set() => {
            report.invalid(restart, r#"only "Never" is supported when podFailurePolicy is specified"#);
        }
        _ => _ = report.one_of(restart, &["OnFailure", "Never"]),
    }
}

fn indexed<'a>(spec: JobSpec<'a>, report: &mut Report) {
    let (completions, parallelism, max_failed) = (spec.completions(), spec.parallelism(), spec.max_failed_indexes());
    rules::require_because(completions, "when completion mode is Indexed", report);
    let mut at_most = |count: Opt<'a, Int<'a>>, most: i64, detail: &str| {
        if let Some(count) = count.some() {
            rules::within(count, i64::MIN..=most, format_args!("must be less than or equal to {detail}"), report);
        }
    };
    at_most(parallelism, MANY_INDEXES, &format!("{MANY_INDEXES} when completion mode is Indexed"));
    at_most(max_failed, completions.get().unwrap_or(i64::MAX), "completions");
    at_most(max_failed, MANY_INDEXES, &MANY_INDEXES.to_string());
    if completions.or_zero() > MANY_INDEXES && spec.backoff_limit_per_index().is_set() {
        let detail =
            format!("{FEW_INDEXES} when completions are above {MANY_INDEXES} and used with backoff limit per index");
        at_most(parallelism, FEW_INDEXES, &detail);
        at_most(max_failed, FEW_INDEXES, &detail);
        rules::require_because(
            max_failed,
            format_args!("must be specified when completions is above {MANY_INDEXES}"),
            report,
        );
    }
}

pub(super) fn warn(meta: ObjectMeta<'_>, old: Option<ObjectMeta<'_>>, spec: JobSpec<'_>, report: &mut Report) {
    workload::warn(meta, old, spec.template(), report);
    let is_huge = spec.completions().or_zero() > MANY_INDEXES && spec.parallelism().or_zero() > FEW_INDEXES;
    if is_indexed(spec) && is_huge && workload::is_new_generation(meta, old) {
        report.warn(
            spec,
            "In Indexed Jobs with a number of completions higher than 10^5 and a parallelism higher than 10^4, Kubernetes \
             might not be able to track completedIndexes when a big number of indexes fail",
        );
    }
}
