//! The metrics that an autoscaler follows.

use keelson_api::autoscaling::v2::{
    ContainerResourceMetricSource, CrossVersionObjectReference, MetricSpec, MetricTarget, ObjectMetricSource,
};
use keelson_object::value;

use crate::core::pod::{self, members_among};
use crate::prelude::*;

const TYPES: &[&str] = &["ContainerResource", "External", "Object", "Pods", "Resource"];
/// The field for each of the types. Of several that are set, the first in this order is checked.
const SOURCES: &[&str] = &["object", "external", "pods", "resource", "containerResource"];

/// The metric that v1 has a field for.
pub(super) fn cpu_utilization(percent: i64) -> Value {
    value!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": percent}}})
}

pub(super) fn validate(metric: MetricSpec<'_>, report: &mut Report) {
    rules::require_because(metric.type_(), "must specify a metric source type", report);
    let known = report.one_of(metric.type_(), TYPES);
    let stated: Vec<_> = members_among(metric.cast(), SOURCES).collect();
    match stated.first() {
        Some((name @ ("resource" | "containerResource"), source)) => {
            of_resource(source.cast(), *name != "resource", report)
        }
        Some((name, source)) => custom(source.cast(), name, report),
        None => {}
    }
    let expected = SOURCES.iter().copied().find(|name| known && name.eq_ignore_ascii_case(&metric.type_()));
    match expected {
        Some(name) if stated.iter().any(|one| one.0 == name) => {}
        Some(name) => {
            report.required(metric.place().child(name), "must populate information for the given metric source")
        }
        // The reference says this twice.
        None => report.not_supported(metric.type_(), TYPES),
    }
    for (_, source) in stated.iter().filter(|(name, _)| stated.len() > 1 && Some(*name) != expected) {
        report.forbidden(*source, "must populate the given metric source only");
    }
}

pub(super) fn reference(reference: CrossVersionObjectReference<'_>, report: &mut Report) {
    for part in [reference.kind(), reference.name()] {
        rules::required_name(part, names::path_segment, report);
    }
}

pub(super) fn api_version(version: Str<'_>, report: &mut Report) {
    if version.matches('/').count() > 1 {
        report.invalid(version, format_args!("unexpected GroupVersion string: {version}"));
    }
}

/// A metric of an object, of the pods or from outside. The last two have the same fields, but for the object.
fn custom(source: ObjectMetricSource<'_>, sort: &str, report: &mut Report) {
    let (name, goal) = (source.metric().name(), source.target());
    if sort == "object" {
        reference(source.described_object(), report);
        api_version(source.described_object().api_version(), report);
    }
    if rules::require_because(name, "must specify a metric name", report) {
        report.spelling(name, names::path_segment);
    }
    target(goal, report);
    let (total, average) = (goal.value(), goal.average_value());
    match (sort, total.is_set(), average.is_set()) {
        ("pods", _, false) => report.required(average, "must specify a positive target averageValue"),
        ("object", false, false) => report.required(average, "must set either a target value or averageValue"),
        ("external", false, false) => {
            report.required(average, "must set either a target value for metric or a per-pod target")
        }
        ("external", true, true) => {
            report.forbidden(total, "may not set both a target value for metric and a per-pod target")
        }
        _ => {}
    }
}

fn of_resource(source: ContainerResourceMetricSource<'_>, of_container: bool, report: &mut Report) {
    let (name, goal) = (source.name(), source.target());
    if rules::require_because(name, "must specify a resource name", report) && of_container {
        pod::resources::container_name(&name, name, report);
    }
    if of_container && rules::require_because(source.container(), "must specify a container", report) {
        report.spelling(source.container(), names::dns_label);
    }
    target(goal, report);
    let (utilization, average) = (goal.average_utilization(), goal.average_value());
    match (utilization.is_set(), average.is_set()) {
        (false, false) => report.required(utilization, "must set either a target raw value or a target utilization"),
        (true, true) => report.forbidden(average, "may not set both a target raw value and a target utilization"),
        _ => {}
    }
}

fn target(target: MetricTarget<'_>, report: &mut Report) {
    rules::require_because(target.type_(), "must specify a metric target type", report);
    if !matches!(target.type_().get(), "Utilization" | "Value" | "AverageValue") {
        report.invalid(target.type_(), "must be either Utilization, Value, or AverageValue");
    }
    for amount in
        [target.value(), target.average_value()].into_iter().flatten().filter(|amount| amount.get().sign() <= 0)
    {
        report.invalid(amount, "must be positive");
    }
    if let Some(percent) = target.average_utilization().some() {
        rules::within(percent, 1..=i64::MAX, "must be greater than 0", report);
    }
}
