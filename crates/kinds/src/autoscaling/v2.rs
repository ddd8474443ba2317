//! HorizontalPodAutoscaler in the version that is stored.

use keelson_api::Gate;
use keelson_api::Profile;
use keelson_api::autoscaling::v2::{
    CrossVersionObjectReference, HPAScalingRules, HorizontalPodAutoscaler, HorizontalPodAutoscalerMut,
};
use keelson_object::value;

use super::{metrics, table, v1};
use crate::gated;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<HorizontalPodAutoscalers>("horizontalpodautoscalers")
        .short_name("hpa")
        .category("all")
        .facet::<Status>()
        .build()
}

struct HorizontalPodAutoscalers;

impl Strategy for HorizontalPodAutoscalers {
    type Kind = HorizontalPodAutoscaler<'static>;

    const COLUMNS: &[Column] = table::COLUMNS;

    fn default(scaler: HorizontalPodAutoscalerMut<'_>, _: &Profile) {
        default(scaler);
    }

    fn prepare(mut scaler: HorizontalPodAutoscalerMut<'_>, old: Option<HorizontalPodAutoscaler<'_>>, cx: &Context<'_>) {
        gated::drop_hidden(
            &mut scaler,
            old,
            &[(Gate::HPAConfigurableTolerance, &["spec.behavior.scaleUp|scaleDown.tolerance"])],
            cx,
        );
    }

    fn validate(
        scaler: HorizontalPodAutoscaler<'_>,
        old: Option<HorizontalPodAutoscaler<'_>>,
        cx: &Context<'_>,
        report: &mut Report,
    ) {
        let spec = scaler.spec();
        match old {
            None => metadata::validate_strictly(scaler.metadata(), names::dns_subdomain, report),
            Some(old) => metadata::validate_update_strictly(scaler.metadata(), old.metadata(), report),
        }
        let (least, most) = (spec.min_replicas().or_zero(), spec.max_replicas());
        let to_zero =
            cx.profile.has(Gate::HPAScaleToZero) || old.is_some_and(|old| old.spec().min_replicas().get() == Some(0));
        let floor = i64::from(!to_zero);
        rules::within(least, floor..=i64::MAX, format_args!("must be greater than or equal to {floor}"), report);
        rules::within(most, 1..=i64::MAX, "must be greater than 0", report);
        rules::within(most, least.get()..=i64::MAX, "must be greater than or equal to `minReplicas`", report);
        validate_target(spec.scale_target_ref(), old.map(|old| old.spec().scale_target_ref()), report);
        report.check(spec.metrics(), metrics::validate);
        if least == 0 && !spec.metrics().iter().any(|metric| matches!(metric.type_().get(), "Object" | "External")) {
            report.forbidden(
                spec.metrics(),
                "must specify at least one Object or External metric to support scaling to zero replicas",
            );
        }
        let behavior = spec.behavior().or_zero();
        report.check([behavior.scale_up(), behavior.scale_down()].into_iter().flatten(), validate_scaling);
    }

    fn row(scaler: HorizontalPodAutoscaler<'_>, now: Time) -> Row {
        table::row(scaler, now)
    }
}

/// The part of the defaults that a conversion applies too. More would hide from apply which fields were removed.
pub(super) fn normalize(scaler: &mut HorizontalPodAutoscalerMut<'_>) {
    v1::ANNOTATIONS.iter().for_each(|key| scaler.metadata().annotations().remove(key));
    scaler.spec().metrics().default_items([metrics::cpu_utilization(80)]);
}

pub(super) fn default(mut scaler: HorizontalPodAutoscalerMut<'_>) {
    normalize(&mut scaler);
    let mut spec = scaler.spec();
    spec.min_replicas().default_to(1);
    let Some(mut behavior) = spec.behavior().some() else { return };
    let policy = |unit: &str, value: i64| value!({"type": unit, "value": value, "periodSeconds": 15});
    let mut up = behavior.scale_up().ensure();
    up.stabilization_window_seconds().default_to(0);
    up.select_policy().default_to("Max");
    up.policies().default_items([policy("Pods", 4), policy("Percent", 100)]);
    let mut down = behavior.scale_down().ensure();
    down.select_policy().default_to("Max");
    down.policies().default_items([policy("Percent", 100)]);
}

/// Of the core group's kinds, only ReplicationController can be scaled.
fn validate_target(
    target: CrossVersionObjectReference<'_>,
    old: Option<CrossVersionObjectReference<'_>>,
    report: &mut Report,
) {
    let version = target.api_version();
    let is_kept = old.is_some_and(|old| old.api_version() == version && old.kind() == target.kind());
    metrics::reference(target, report);
    if !is_kept
        && report.passes(|report| metrics::api_version(version, report))
        && keelson_api::split_api_version(&version).0.is_empty()
        && target.kind() != "ReplicationController"
    {
        report.invalid(version, "apiVersion must specify API group");
    }
}

fn validate_scaling(scaling: HPAScalingRules<'_>, report: &mut Report) {
    let window = scaling.stabilization_window_seconds().or_zero();
    rules::within(window, 0..=i64::MAX, "must be greater than or equal to zero", report);
    rules::within(window, i64::MIN..=3600, "must be less than or equal to 3600", report);
    report.check(scaling.select_policy(), |policy, report| _ = report.one_of(policy, &["Disabled", "Max", "Min"]));
    for policy in scaling.policies() {
        report.one_of(policy.type_(), &["Percent", "Pods"]);
        for count in [policy.value(), policy.period_seconds()] {
            rules::within(count, 1..=i64::MAX, "must be greater than zero", report);
        }
        rules::within(policy.period_seconds(), i64::MIN..=1800, "must be less than or equal to 1800", report);
    }
    report.check(scaling.tolerance(), crate::core::pod::resources::non_negative);
}

struct Status;

impl Facet for Status {
    type Kind = HorizontalPodAutoscaler<'static>;

    fn validate(
        scaler: HorizontalPodAutoscaler<'_>,
        old: HorizontalPodAutoscaler<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update_strictly(scaler.metadata(), old.metadata(), report);
        report.check([scaler.status().current_replicas(), scaler.status().desired_replicas()], rules::non_negative);
    }
}
