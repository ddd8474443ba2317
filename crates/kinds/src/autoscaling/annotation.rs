//! The JSON in which a v1 autoscaler carries metrics and behaviour. Clients compare it as text, so the order matters.

use keelson_api::autoscaling::v2::{HPAScalingRules, HorizontalPodAutoscalerBehavior};
use keelson_object::view::View;
use keelson_object::{Map, Value};

/// A field of a metric source: its name in the annotation, its path in v2, and what is written if it is unset.
type Field = (&'static str, &'static str, Option<&'static str>);
type Sources = [(&'static str, &'static [Field]); 5];

const ZERO: Option<&str> = Some("0");
const OBJECT: Field = ("target", "describedObject", None);
const METRIC: Field = ("metricName", "metric.name", Some(""));
const SELECTOR: Field = ("selector", "metric.selector", None);
const METRIC_SELECTOR: Field = ("metricSelector", "metric.selector", None);
const NAME: Field = ("name", "name", Some(""));
const CONTAINER: Field = ("container", "container", Some(""));
const TARGET_PERCENT: Field = ("targetAverageUtilization", "target.averageUtilization", None);
const TARGET_AVERAGE: Field = ("targetAverageValue", "target.averageValue", None);
const CURRENT_PERCENT: Field = ("currentAverageUtilization", "current.averageUtilization", None);
const CURRENT_AVERAGE: Field = ("currentAverageValue", "current.averageValue", ZERO);
const CURRENT_VALUE: Field = ("currentValue", "current.value", ZERO);

const SPECS: Sources = [
    (
        "object",
        &[
            OBJECT,
            METRIC,
            ("targetValue", "target.value", ZERO),
            SELECTOR,
            ("averageValue", "target.averageValue", None),
        ],
    ),
    ("pods", &[METRIC, ("targetAverageValue", "target.averageValue", ZERO), SELECTOR]),
    ("resource", &[NAME, TARGET_PERCENT, TARGET_AVERAGE]),
    ("containerResource", &[NAME, TARGET_PERCENT, TARGET_AVERAGE, CONTAINER]),
    ("external", &[METRIC, METRIC_SELECTOR, ("targetValue", "target.value", None), TARGET_AVERAGE]),
];

const STATUSES: Sources = [
    ("object", &[OBJECT, METRIC, CURRENT_VALUE, SELECTOR, ("averageValue", "current.averageValue", None)]),
    ("pods", &[METRIC, CURRENT_AVERAGE, SELECTOR]),
    ("resource", &[NAME, CURRENT_PERCENT, CURRENT_AVERAGE]),
    ("containerResource", &[NAME, CURRENT_PERCENT, CURRENT_AVERAGE, CONTAINER]),
    ("external", &[METRIC, METRIC_SELECTOR, CURRENT_VALUE, ("currentAverageValue", "current.averageValue", None)]),
];

fn object<'a>(members: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let members: Vec<_> = members.into_iter().map(|(name, json)| format!("\"{name}\":{json}")).collect();
    format!("{{{}}}", members.join(","))
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

pub(super) fn write_specs(metrics: &[Value]) -> String {
    list(metrics.iter().map(|metric| write_metric(metric, SPECS)))
}

pub(super) fn write_statuses(metrics: &[Value]) -> String {
    list(metrics.iter().map(|metric| write_metric(metric, STATUSES)))
}

fn write_metric(metric: &Value, sources: Sources) -> String {
    let written = sources.into_iter().filter(|(source, _)| !metric.at(source).is_null()).map(|(source, fields)| {
        let members =
            fields.iter().filter_map(|(name, path, zero)| match path.split('.').fold(metric.at(source), Value::at) {
                Value::Null => zero.map(|zero| (*name, Value::from(zero).to_string())),
                value => Some((*name, value.to_string())),
            });
        (source, object(members))
    });
    object([("type", metric.at("type").to_string())].into_iter().chain(written))
}

pub(super) fn write_behavior(behavior: HorizontalPodAutoscalerBehavior<'_>) -> String {
    let rules = |rules: HPAScalingRules<'_>| {
        let policies = rules.policies().iter().map(|policy| {
            let (value, period) = (policy.value().to_string(), policy.period_seconds().to_string());
            object([("Type", Value::from(policy.type_()).to_string()), ("Value", value), ("PeriodSeconds", period)])
        });
        object([
            ("StabilizationWindowSeconds", rules.stabilization_window_seconds().as_value().to_string()),
            ("SelectPolicy", rules.select_policy().as_value().to_string()),
            ("Policies", list(policies)),
            ("Tolerance", rules.tolerance().as_value().to_string()),
        ])
    };
    let both = [("ScaleUp", behavior.scale_up()), ("ScaleDown", behavior.scale_down())];
    object(both.map(|(name, one)| (name, one.some().map_or("null".into(), rules))))
}

/// The annotation has no target types: they follow from which values are set.
pub(super) fn read_specs(document: &Value) -> Option<Value> {
    read_metrics(document, SPECS, |name, source| {
        let has = |field| !source.at("target").at(field).is_null();
        let sort = match name {
            "object" if !has("averageValue") => "Value",
            "external" if has("value") => "Value",
            _ if has("averageUtilization") => "Utilization",
            _ => "AverageValue",
        };
        put(source, "target.type", sort.into());
    })
}

pub(super) fn read_statuses(document: &Value) -> Option<Value> {
    read_metrics(document, STATUSES, |_, _| {})
}

fn read_metrics(document: &Value, sources: Sources, complete: fn(&str, &mut Value)) -> Option<Value> {
    let read = |written: &Value| {
        let mut metric = Value::Null;
        put(&mut metric, "type", written.as_map()?.get("type").cloned().unwrap_or_default());
        for (name, fields) in sources.into_iter().filter(|(name, _)| !written.at(name).is_null()) {
            let (given, mut source) = (written.at(name).as_map()?, Value::Null);
            for (field, path, zero) in fields {
                put(&mut source, path, given.get(field).cloned().unwrap_or_else(|| (*zero).into()));
            }
            complete(name, &mut source);
            put(&mut metric, name, source);
        }
        Some(metric)
    };
    document.as_list()?.iter().map(read).collect()
}

fn put(document: &mut Value, path: &str, value: Value) {
    if document.is_null() {
        *document = Map::new().into();
    }
    match (document.as_map_mut(), path.split_once('.')) {
        (Some(map), Some((first, rest))) => put(map.entry(first), rest, value),
        (Some(map), None) => map.insert(path, value),
        (None, _) => {}
    }
}

/// The names are those of v2, with or without a capital.
pub(super) fn read_behavior(document: &Value) -> Option<Value> {
    fn uncapitalized(value: &Value) -> Value {
        let key = |key: &str| key.get(..1).map_or(key.into(), |first| first.to_ascii_lowercase() + &key[1..]);
        match value {
            Value::Map(map) => {
                map.iter().map(|(name, member)| (key(name), uncapitalized(member))).collect::<Map>().into()
            }
            Value::List(items) => items.iter().map(uncapitalized).collect(),
            other => other.clone(),
        }
    }
    /// Behaviour, direction, policies, policy.
    const DEPTH: usize = 4;
    (!document.nests_deeper_than(DEPTH)).then(|| uncapitalized(document))
}
