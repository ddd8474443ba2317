//! HorizontalPodAutoscaler v1, which has fields only for CPU utilization and carries the rest as JSON in annotations.

use keelson_api::autoscaling::v1::{HORIZONTAL_POD_AUTOSCALER, HorizontalPodAutoscaler, HorizontalPodAutoscalerMut};
use keelson_api::autoscaling::v2 as stored;
use keelson_api::{Object, Profile};
use keelson_object::schema::{StructType, Type};
use keelson_object::view::set_member;
use keelson_object::{Map, conform, json, value};

use super::{annotation, metrics, table, v2};
use crate::Conversion;
use crate::prelude::*;

const METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";
const BEHAVIOR: &str = "autoscaling.alpha.kubernetes.io/behavior";
const CURRENT_METRICS: &str = "autoscaling.alpha.kubernetes.io/current-metrics";
const CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";
/// They exist only in v1.
pub(super) const ANNOTATIONS: [&str; 4] = [METRICS, BEHAVIOR, CURRENT_METRICS, CONDITIONS];

pub(super) fn resource() -> Resource {
    let conversion = Conversion { to_stored: |object| to_stored(object), from_stored: |object| from_stored(object) };
    Resource::namespaced::<Autoscalers>("horizontalpodautoscalers").version_of(v2::resource(), conversion).build()
}

struct Autoscalers;

impl Strategy for Autoscalers {
    type Kind = HorizontalPodAutoscaler<'static>;

    const COLUMNS: &[Column] = table::COLUMNS;
    const STAND_INS: &[&str] = &ANNOTATIONS;

    /// The defaults are those of the stored version, and the way there and back also tidies the annotations.
    fn default(mut scaler: HorizontalPodAutoscalerMut<'_>, _: &Profile) {
        let mut stored = to_stored(scaler.view().as_value());
        v2::default(stored.edit());
        let defaulted = from_stored(&stored);
        for part in ["metadata", "spec", "status"] {
            set_member(scaler.value_mut(), part, Some(defaulted.at(part)));
        }
    }

    /// The rules of the stored version apply.
    fn validate(
        _: HorizontalPodAutoscaler<'_>,
        _: Option<HorizontalPodAutoscaler<'_>>,
        _: &Context<'_>,
        _: &mut Report,
    ) {
    }

    fn row(scaler: HorizontalPodAutoscaler<'_>, now: Time) -> Row {
        table::row(to_stored(scaler.as_value()).view(), now)
    }
}

/// The fields that have the same name in both versions.
fn shared_fields(ty: &'static StructType, source: &Value) -> Object {
    let mut object = Object::empty(ty);
    for part in ["metadata", "spec", "status"] {
        set_member(object.edit::<HorizontalPodAutoscalerMut<'_>>().value_mut(), part, Some(source.at(part)));
    }
    object
}

fn to_stored(source: &Value) -> Object {
    let old = HorizontalPodAutoscaler::of(source);
    // An annotation that cannot be read is dropped.
    let carried = |key: &str, ty: Type, read: fn(&Value) -> Option<Value>| {
        let document = json::parse(old.metadata().annotations().lookup(key)?.as_bytes()).ok()?;
        conform(ty, &read(&document)?).ok().map(|conformed| conformed.object)
    };
    static SPECS: Type = Type::List(&Type::Struct(&stored::METRIC_SPEC));
    static STATUSES: Type = Type::List(&Type::Struct(&stored::METRIC_STATUS));
    static CONDITION_LIST: Type = Type::List(&Type::Struct(&stored::HORIZONTAL_POD_AUTOSCALER_CONDITION));
    let mut object = shared_fields(&stored::HORIZONTAL_POD_AUTOSCALER, source);
    let mut scaler: stored::HorizontalPodAutoscalerMut<'_> = object.edit();

    let mut spec = scaler.spec();
    spec.metrics().set_value(carried(METRICS, SPECS, annotation::read_specs));
    if let Some(percent) = old.spec().target_cpu_utilization_percentage().get() {
        spec.metrics().push(metrics::cpu_utilization(percent));
    }
    let behavior =
        carried(BEHAVIOR, Type::Struct(&stored::HORIZONTAL_POD_AUTOSCALER_BEHAVIOR), annotation::read_behavior);
    spec.behavior().set_value(behavior.filter(|behavior| !behavior.as_map().is_none_or(Map::is_empty)));

    let cpu = old.status().current_cpu_utilization_percentage().get().map(|percent| {
        Value::from(vec![
            value!({"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": percent}}}),
        ])
    });
    // An annotation that only repeats the field would add an average value of zero to it.
    let repeats = cpu.as_ref().is_some_and(|cpu| {
        old.metadata().annotations().lookup(CURRENT_METRICS) == Some(&annotation::write_statuses(cpu.items()))
    });
    let listed = carried(CURRENT_METRICS, STATUSES, annotation::read_statuses).filter(|_| !repeats);
    let mut status = scaler.status();
    status.current_metrics().set_value(listed.or(cpu));
    status.conditions().set_value(carried(CONDITIONS, CONDITION_LIST, |document| Some(document.clone())));
    v2::normalize(&mut scaler);
    object
}

fn from_stored(source: &Value) -> Object {
    let new = stored::HorizontalPodAutoscaler::of(source);
    let cpu_percent = |metric: &Value, side: &str| {
        let resource = metric.at("resource");
        let is_cpu = metric.at("type").as_str() == Some("Resource") && resource.at("name").as_str() == Some("cpu");
        resource.at(side).at("averageUtilization").as_int().filter(|_| is_cpu)
    };
    let (specs, statuses) =
        (new.spec().metrics().as_value().items(), new.status().current_metrics().as_value().items());
    let cpu = specs.iter().position(|metric| cpu_percent(metric, "target").is_some());
    let others: Vec<_> =
        specs.iter().enumerate().filter(|(index, _)| Some(*index) != cpu).map(|(_, other)| other.clone()).collect();
    let conditions = new.status().conditions();
    let carried = [
        (METRICS, (!others.is_empty()).then(|| annotation::write_specs(&others))),
        (BEHAVIOR, new.spec().behavior().some().map(annotation::write_behavior)),
        (CURRENT_METRICS, (!statuses.is_empty()).then(|| annotation::write_statuses(statuses))),
        (CONDITIONS, (!conditions.is_empty()).then(|| conditions.as_value().to_string())),
    ];
    let mut object = shared_fields(&HORIZONTAL_POD_AUTOSCALER, source);
    let mut scaler: HorizontalPodAutoscalerMut<'_> = object.edit();
    scaler.metadata().annotations().extend(carried.into_iter().filter_map(|(key, text)| Some((key, text?))));
    scaler
        .spec()
        .target_cpu_utilization_percentage()
        .set_value(cpu.and_then(|index| cpu_percent(&specs[index], "target")));
    scaler
        .status()
        .current_cpu_utilization_percentage()
        .set_value(statuses.iter().rev().find_map(|metric| cpu_percent(metric, "current")));
    object
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(ty: &'static StructType, text: &str) -> Object {
        Object::conform(ty, &json::parse(text.as_bytes()).unwrap()).unwrap().0
    }

    #[test]
    fn everything_in_v2_survives_the_way_through_v1() {
        let text = r#"{"metadata": {"name": "web", "annotations": {"note": "kept"}},
            "spec": {"maxReplicas": 9, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
              "metrics": [
                {"type": "Pods", "pods": {"metric": {"name": "qps", "selector": {"matchLabels": {"a": "b"}}}, "target": {"type": "AverageValue", "averageValue": "1k"}}},
                {"type": "Object", "object": {"describedObject": {"kind": "Service", "name": "web"}, "metric": {"name": "hits"}, "target": {"type": "Value", "value": "5"}}},
                {"type": "External", "external": {"metric": {"name": "queue"}, "target": {"type": "AverageValue", "averageValue": "3"}}},
                {"type": "ContainerResource", "containerResource": {"name": "cpu", "container": "app", "target": {"type": "Utilization", "averageUtilization": 50}}},
                {"type": "Resource", "resource": {"name": "memory", "target": {"type": "AverageValue", "averageValue": "1Gi"}}},
                {"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 60}}}],
              "behavior": {"scaleDown": {"selectPolicy": "Disabled", "stabilizationWindowSeconds": 5}}},
            "status": {"desiredReplicas": 3, "conditions": [{"type": "AbleToScale", "status": "True"}],
              "currentMetrics": [{"type": "Resource", "resource": {"name": "cpu", "current": {"averageUtilization": 70, "averageValue": "1"}}}]}}"#;
        let mut original = parsed(&stored::HORIZONTAL_POD_AUTOSCALER, text);
        v2::default(original.edit());
        let old = from_stored(&original);
        let view: HorizontalPodAutoscaler<'_> = old.view();
        assert_eq!(view.spec().target_cpu_utilization_percentage().get(), Some(60));
        assert_eq!(view.status().current_cpu_utilization_percentage().get(), Some(70));
        assert_eq!(to_stored(&old), original);
    }

    #[test]
    fn an_unreadable_annotation_is_dropped_and_cpu_is_the_default() {
        let text = r#"{"metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/metrics": "[1]"}}}"#;
        let again = from_stored(&to_stored(&parsed(&HORIZONTAL_POD_AUTOSCALER, text)));
        assert!(again.meta().annotations().is_empty());
        assert_eq!(
            again.view::<HorizontalPodAutoscaler<'_>>().spec().target_cpu_utilization_percentage().get(),
            Some(80)
        );
    }
}
