//! What the kinds that run pods from a template have in common.

use keelson_api::apps::v1::ReplicaSetStatus;
use keelson_api::core::v1::{PodSpec, PodTemplateSpec, PodTemplateSpecMut};
use keelson_api::meta::v1::{LabelSelector, ObjectMeta};
use keelson_object::view::{Dict, Int, IntOrStr, IntOrString, Opt};

use crate::core::pod;
use crate::prelude::*;

pub(crate) const CONTAINERS: Column = Column::text("Containers", "The names of the template's containers.").wide();
pub(crate) const IMAGES: Column = Column::text("Images", "The images of the template's containers.").wide();
pub(crate) const SELECTOR: Column = Column::text("Selector", "The labels of the pods that it manages.").wide();

/// The columns of a ReplicaSet and of a ReplicationController.
pub(crate) const REPLICA_COLUMNS: &[Column] = &[
    Column::NAME,
    Column::integer("Desired", "The number of pods that are wanted."),
    Column::integer("Current", "The number of pods that exist."),
    Column::integer("Ready", "The number of pods that are ready."),
    Column::AGE,
    CONTAINERS,
    IMAGES,
    SELECTOR,
];

type Selector<'a> = Opt<'a, LabelSelector<'a>>;

/// The cell for [`CONTAINERS`].
pub(crate) fn container_names(template: PodTemplateSpec<'_>) -> String {
    template.spec().containers().iter().map(|container| container.name().get()).collect::<Vec<_>>().join(",")
}

/// The cell for [`IMAGES`].
pub(crate) fn images(template: PodTemplateSpec<'_>) -> String {
    template.spec().containers().iter().map(|container| container.image().get()).collect::<Vec<_>>().join(",")
}

/// Drops from a template what feature gates hide.
pub(crate) fn prepare(mut template: PodTemplateSpecMut<'_>, old: Option<PodTemplateSpec<'_>>, cx: &Context<'_>) {
    pod::gates::drop_from_spec(template.spec(), old.map(PodTemplateSpec::spec), cx);
}

/// Whether a write brings a new spec, and so is worth warning about.
pub(crate) fn is_new_generation(meta: ObjectMeta<'_>, old: Option<ObjectMeta<'_>>) -> bool {
    old.is_none_or(|old| old.generation().get() != meta.generation().get())
}

/// The warnings for an object whose pods are named after it.
pub(crate) fn warn(
    meta: ObjectMeta<'_>,
    old: Option<ObjectMeta<'_>>,
    template: PodTemplateSpec<'_>,
    report: &mut Report,
) {
    if old.is_none() {
        pod::warnings::name(meta, "Pod names and hostnames", report);
    }
    if is_new_generation(meta, old) {
        pod::warnings::template(template, report);
    }
}

/// A selector whose values need not be label values if those of the old one were not.
pub(crate) fn selector(selector: Selector<'_>, old: Option<Selector<'_>>, report: &mut Report) {
    let any_value = old.is_some_and(|old| !Report::default().passes(|report| report.check(old, rules::label_selector)));
    let lenient = rules::Leniency { any_value, ..Default::default() };
    report.check(selector, |selector, report| rules::label_selector_with(selector, lenient, report));
}

/// As [`selector`], and it may not select every pod.
pub(crate) fn narrow_selector(own: Selector<'_>, old: Option<Selector<'_>>, kind: &str, report: &mut Report) {
    selector(own, old, report);
    if own.some().is_some_and(View::is_zero) {
        report.invalid(own, format_args!("empty selector is invalid for {kind}"));
    }
}

/// Whether a selector picks a set of labels; `None` if it is malformed. An unset one picks nothing.
pub fn selects(selector: Selector<'_>, labels: Dict<'_, Str<'_>>) -> Option<bool> {
    let Some(selector) = selector.some() else { return Some(false) };
    rules::to_selector(selector).ok().map(|selector| selector.matches(|key| labels.lookup(key)))
}

/// The pods of a template are among those that its owner selects. Tells whether the selector is well-formed.
pub(crate) fn selects_template(selector: Selector<'_>, template: PodTemplateSpec<'_>, report: &mut Report) -> bool {
    let selected = selects(selector, template.metadata().labels());
    if selected == Some(false) {
        unselected_template(template, report);
    }
    selected.is_some()
}

pub(crate) fn unselected_template(template: PodTemplateSpec<'_>, report: &mut Report) {
    report.invalid(template.metadata().labels(), "`selector` does not match template `labels`");
}

/// The pods of a kind that keeps them running never end by themselves.
pub(crate) fn runs_forever(spec: PodSpec<'_>, kind: &str, report: &mut Report) {
    report.one_of(spec.restart_policy(), &["Always"]);
    if spec.active_deadline_seconds().is_set() {
        report.forbidden(
            spec.active_deadline_seconds(),
            format_args!("activeDeadlineSeconds in {kind} is not Supported"),
        );
    }
}

fn percentage(text: &str) -> Option<i64> {
    names::percent(text).is_empty().then(|| text.trim_end_matches('%').parse().unwrap_or(i64::MAX))
}

/// A number of pods, or a percentage of them.
pub(crate) fn count_or_percent(amount: IntOrStr<'_>, report: &mut Report) {
    match amount.get() {
        IntOrString::Int(_) => rules::non_negative(amount.cast(), report),
        IntOrString::Str(_) => report.spelling(amount.cast(), names::percent),
    }
}

/// As [`count_or_percent`], and no more than all of them.
pub(crate) fn share(amount: IntOrStr<'_>, report: &mut Report) {
    count_or_percent(amount, report);
    if matches!(amount.get(), IntOrString::Str(text) if percentage(text) > Some(100)) {
        report.invalid(amount, "must not be greater than 100%");
    }
}

/// Whether a count or a percentage comes to no pods. Text that is no number does.
pub(crate) fn is_none(amount: IntOrStr<'_>) -> bool {
    match amount.get() {
        IntOrString::Int(count) => count == 0,
        IntOrString::Str(text) => percentage(text).or_else(|| text.parse().ok()).unwrap_or_default() == 0,
    }
}

/// Counts of some of the replicas, which are never negative nor more than all of them.
pub(crate) fn parts_of_replicas<'a>(replicas: Int<'a>, parts: impl IntoIterator<Item = Int<'a>>, report: &mut Report) {
    rules::non_negative(replicas, report);
    for part in parts {
        rules::non_negative(part, report);
        at_most(part, replicas, "status.replicas", report);
    }
}

pub(crate) fn at_most(part: Int<'_>, whole: Int<'_>, name: &str, report: &mut Report) {
    if part > whole.get() {
        report.invalid(part, format_args!("cannot be greater than {name}"));
    }
}

/// The status of a ReplicaSet or a ReplicationController.
pub(crate) fn replica_status(status: ReplicaSetStatus<'_>, report: &mut Report) {
    let (ready, available) = (status.ready_replicas(), status.available_replicas());
    parts_of_replicas(status.replicas(), [status.fully_labeled_replicas(), ready, available], report);
    at_most(available, ready, "readyReplicas", report);
    report.check([status.observed_generation(), status.terminating_replicas().or_zero()], rules::non_negative);
}

/// The count of hash collisions only grows.
pub(crate) fn collision_count<'a, 'b>(count: Opt<'a, Int<'a>>, old: Opt<'b, Int<'b>>, report: &mut Report) {
    report.check(count, rules::non_negative);
    if count.get() < old.get() {
        report.invalid(count.or_zero(), "cannot be decremented");
    }
}
