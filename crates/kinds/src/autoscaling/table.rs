//! An autoscaler in `kubectl get`.

use keelson_api::autoscaling::v2::{
    HorizontalPodAutoscaler, MetricSpec, MetricStatus, ResourceMetricSource, ResourceMetricStatus,
};

use crate::prelude::*;
use crate::table::or_none;

const METRICS_SHOWN: usize = 2;

pub(super) const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::text("Reference", "What it scales."),
    Column::text("Targets", "The present and the wanted value of its metrics."),
    Column::text("MinPods", "The fewest replicas that it scales to."),
    Column::text("MaxPods", "The most replicas that it scales to."),
    Column::text("Replicas", "The number of replicas that it last saw."),
    Column::AGE,
];

pub(super) fn row(scaler: HorizontalPodAutoscaler<'_>, now: Time) -> Row {
    let (spec, status, target) = (scaler.spec(), scaler.status(), scaler.spec().scale_target_ref());
    let shown = spec.metrics().iter().take(METRICS_SHOWN).enumerate();
    let mut targets =
        shown.map(|(index, one)| metric(one, status.current_metrics().get(index))).collect::<Vec<_>>().join(", ");
    if spec.metrics().len() > METRICS_SHOWN {
        targets = format!("{targets} + {} more...", spec.metrics().len() - METRICS_SHOWN);
    }
    row![
        scaler.metadata().name(),
        format!("{}/{}", target.kind(), target.name()),
        or_none(targets),
        spec.min_replicas().or_zero().to_string(),
        spec.max_replicas(),
        status.current_replicas(),
        age(scaler.metadata(), now),
    ]
}

/// `current/target`. Every source has its values under the same names as a resource's.
fn metric(spec: MetricSpec<'_>, status: Option<MetricStatus<'_>>) -> String {
    let field = match spec.type_().get() {
        "External" => "external",
        "Pods" => "pods",
        "Object" => "object",
        "Resource" => "resource",
        "ContainerResource" => "containerResource",
        _ => return "<unknown type>".into(),
    };
    let source = ResourceMetricSource::of(spec.as_value().at(field));
    let current = status.map(|status| ResourceMetricStatus::of(status.as_value().at(field)).current());
    let (target, of_resource) = (source.target(), !source.name().is_empty());
    let (current, wanted) = match target.average_value().get() {
        Some(wanted) => {
            (current.and_then(|one| one.average_value().get()).map(|one| one.to_string()), wanted.to_string())
        }
        None if of_resource => {
            let percent = |number: Option<i64>| number.map(|number| format!("{number}%"));
            (
                percent(current.and_then(|one| one.average_utilization().get())),
                percent(target.average_utilization().get()).unwrap_or("<auto>".into()),
            )
        }
        None => (
            current.and_then(|one| one.value().get()).map(|one| one.to_string()),
            target.value().or_zero().get().to_string(),
        ),
    };
    let values = format!("{}/{wanted}", current.as_deref().unwrap_or("<unknown>"));
    match field {
        _ if of_resource => format!("{}: {values}", source.name()),
        "external" | "object" if target.average_value().is_set() => format!("{values} (avg)"),
        _ => values,
    }
}
