//! Job.

use keelson_api::Gate;
use keelson_api::Profile;
use keelson_api::batch::v1::{Job, JobMut, JobSpec, PodFailurePolicyRule};
use keelson_api::core::v1::{PodTemplateSpec, PodTemplateSpecMut};
use keelson_api::meta::v1::ObjectMeta;
use keelson_object::Map;
use keelson_object::view::Node;

use super::job_spec;
use super::job_status::{Status, holds};
use crate::prelude::*;
use crate::table::human_duration;
use crate::{Propagation, gated, workload};

const UID_LABEL: &str = "batch.kubernetes.io/controller-uid";
const ORPHAN_WARNING: &str = "child pods are preserved by default when jobs are deleted; set propagationPolicy=Background \
    to remove them or set propagationPolicy=Orphan to suppress this warning";

const GATED: gated::Gated = &[
    (Gate::JobBackoffLimitPerIndex, &["spec.backoffLimitPerIndex|maxFailedIndexes"]),
    (Gate::JobManagedBy, &["spec.managedBy"]),
    (Gate::JobPodReplacementPolicy, &["spec.podReplacementPolicy"]),
    (Gate::JobSuccessPolicy, &["spec.successPolicy"]),
];

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Jobs>("jobs")
        .category("all")
        .generation()
        .selectable("status.successful", |job| job.status().succeeded().into())
        .with(|resource| {
            resource.default_propagation = Some(Propagation::Orphan);
            resource.orphan_warning = Some(ORPHAN_WARNING);
        })
        .facet::<Status>()
        .build()
}

struct Jobs;

impl Strategy for Jobs {
    type Kind = Job<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Status", "How far the job has come."),
        Column::text("Completions", "How many of the wanted pods have succeeded."),
        Column::text("Duration", "How long it ran, or has been running."),
        Column::AGE,
        workload::CONTAINERS,
        workload::IMAGES,
        workload::SELECTOR,
    ];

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
        if profile.has(Gate::JobPodReplacementPolicy) {
            spec.pod_replacement_policy().default_to(replacement);
        }
        job_spec::default(spec, profile);
    }

    fn prepare(mut job: JobMut<'_>, old: Option<Job<'_>>, cx: &Context<'_>) {
        if old.is_none() && !job.view().spec().manual_selector().is_true() {
            generate_selector(&mut job);
        }
        gated::drop_hidden(&mut job, old, GATED, cx);
        if old.is_none()
            && !cx.profile.has(Gate::JobBackoffLimitPerIndex)
            && let Some(mut policy) = job.spec().pod_failure_policy().some()
        {
            policy.rules().retain(|rule| PodFailurePolicyRule::of(rule).action() != "FailIndex");
        }
        workload::prepare(job.spec().template(), old.map(|old| old.spec().template()), cx);
    }

    fn validate(job: Job<'_>, old: Option<Job<'_>>, cx: &Context<'_>, report: &mut Report) {
        let (meta, spec) = (job.metadata(), job.spec());
        metadata::validate_strictly(meta, names::dns_subdomain, report);
        validate_generated_selector(job, old, report);
        validate_spec(spec, old.map(Job::spec), cx, report);
        if let Some(count @ 1..) = spec.completions().get().filter(|_| job_spec::is_indexed(spec)) {
            let last_host = format!("{}-{}", meta.name(), count - 1);
            if !names::dns_label(&last_host).is_empty() {
                report.invalid(
                    meta.name(),
                    format_args!("will not able to create pod with invalid DNS label: {last_host}"),
                );
            }
        }
        if let Some(old) = old {
            metadata::validate_update_strictly(meta, old.metadata(), report);
            // The reference reports each fault of an updated spec twice.
            validate_spec(spec, Some(old.spec()), cx, report);
            validate_changes(spec, old, report);
        }
    }

    fn warn(job: Job<'_>, old: Option<Job<'_>>, _: &Context<'_>, report: &mut Report) {
        job_spec::warn(job.metadata(), old.map(Job::metadata), job.spec(), report);
    }

    fn row(job: Job<'_>, now: Time) -> Row {
        let (spec, status) = (job.spec(), job.status());
        let states = [
            ("Complete", holds(job, "Complete")),
            ("Failed", holds(job, "Failed")),
            ("Terminating", job.metadata().deletion_timestamp().is_set()),
            ("Suspended", holds(job, "Suspended")),
            ("FailureTarget", holds(job, "FailureTarget")),
            ("SuccessCriteriaMet", holds(job, "SuccessCriteriaMet")),
        ];
        let wanted = match (spec.completions().get(), spec.parallelism().or_zero().get()) {
            (Some(count), _) => count.to_string(),
            (None, parallel @ 2..) => format!("1 of {parallel}"),
            (None, _) => "1".into(),
        };
        let end = status.completion_time().get().unwrap_or(now);
        row![
            job.metadata().name(),
            states.iter().find(|state| state.1).map_or("Running", |state| state.0),
            format!("{}/{wanted}", status.succeeded()),
            status.start_time().get().map(|start| human_duration(end.seconds_since(start))).unwrap_or_default(),
            age(job.metadata(), now),
            workload::container_names(spec.template()),
            workload::images(spec.template()),
            rules::print_selector(spec.selector().or_zero())
        ]
    }
}

/// The labels that mark a job's pods as its own. The first two are from before labels had prefixes.
fn own_labels(meta: ObjectMeta<'_>) -> [(&'static str, Str<'_>); 4] {
    [
        ("controller-uid", meta.uid()),
        ("job-name", meta.name()),
        (UID_LABEL, meta.uid()),
        ("batch.kubernetes.io/job-name", meta.name()),
    ]
}

fn generate_selector(job: &mut JobMut<'_>) {
    let (meta, labels) = (job.view().metadata(), job.view().spec().template().metadata().labels());
    // A job that took its labels from the template takes these too; one that states the same labels does not.
    let shares_labels = match (meta.labels().as_value(), labels.as_value()) {
        (Value::Map(own), Value::Map(template)) => own.is_same(template),
        _ => false,
    };
    let missing = own_labels(meta).into_iter().filter(|(key, _)| !labels.contains_key(key));
    let missing: Vec<_> = missing.map(|(key, value)| (key, Value::from(value))).collect();
    let uid = Value::from(meta.uid());
    if shares_labels {
        job.metadata().labels().extend(missing.clone());
    }
    let mut spec = job.spec();
    spec.template().metadata().labels().extend(missing);
    if !spec.view().selector().or_zero().match_labels().contains_key(UID_LABEL) {
        spec.selector().ensure().match_labels().insert(UID_LABEL, uid);
    }
}

/// Unless its selector is manual, a job selects its own pods and no others.
fn validate_generated_selector(job: Job<'_>, old: Option<Job<'_>>, report: &mut Report) {
    let (spec, own) = (job.spec(), own_labels(job.metadata()));
    if spec.manual_selector().is_true() || !spec.selector().is_set() {
        return;
    }
    let has_all =
        |old: Job<'_>| own[2..].iter().all(|(key, _)| old.spec().template().metadata().labels().contains_key(key));
    let expected = if old.is_none_or(has_all) { &own[..] } else { &own[..2] };
    let labels = spec.template().metadata().labels();
    for (key, value) in expected {
        match labels.get(key) {
            None => report.required(labels.at(key), format_args!("must be '{value}'")),
            Some(label) if label != *value => {
                report.invalid(labels.reported_at(label), format_args!("must be '{value}'"))
            }
            Some(_) => {}
        }
    }
    let expected = Value::from(expected.iter().copied().collect::<Map>());
    if workload::selects(spec.selector(), View::of(&expected)) == Some(false) {
        report.invalid(spec.selector(), "`selector` not auto-generated");
    }
}

fn validate_spec(spec: JobSpec<'_>, old: Option<JobSpec<'_>>, cx: &Context<'_>, report: &mut Report) {
    job_spec::validate(spec, old, cx, report);
    report.require(spec.selector());
    workload::selector(spec.selector(), old.map(JobSpec::selector), report);
    workload::selects_template(spec.selector(), spec.template(), report);
}

fn validate_changes(spec: JobSpec<'_>, old: Job<'_>, report: &mut Report) {
    let (before, completions) = (old.spec(), spec.completions());
    if !job_spec::is_indexed(spec) {
        report.immutable(completions, before.completions());
    } else if completions.is_set() && !completions.same(before.completions()) && !completions.same(spec.parallelism()) {
        report.invalid(completions, "can only be modified in tandem with spec.parallelism");
    }
    report.immutable(spec.selector(), before.selector());
    let is_queued = before.suspend().is_true() && !old.status().start_time().is_set();
    let [now, was] = [spec, before].map(|spec| frozen_part(spec.template(), is_queued));
    if !Node::of(&now).same(Node::of(&was)) {
        report.invalid(spec.template(), "field is immutable");
    }
    report.immutable(spec.completion_mode(), before.completion_mode());
    report.immutable(spec.pod_failure_policy(), before.pod_failure_policy());
    report.immutable(spec.backoff_limit_per_index(), before.backoff_limit_per_index());
    report.immutable(spec.managed_by(), before.managed_by());
    report.immutable(spec.success_policy(), before.success_policy());
}

/// Until a suspended job first starts, a queue may still decide where its pods go.
fn frozen_part(template: PodTemplateSpec<'_>, is_queued: bool) -> Value {
    let mut part = template.as_value().clone();
    if is_queued {
        let mut template = PodTemplateSpecMut::edit(&mut part);
        template.metadata().labels().clear();
        template.metadata().annotations().clear();
        let mut spec = template.spec();
        spec.affinity().ensure().node_affinity().clear();
        spec.node_selector().clear();
        spec.tolerations().clear();
        spec.scheduling_gates().clear();
    }
    part
}
