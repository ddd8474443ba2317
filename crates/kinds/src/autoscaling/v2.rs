//! HorizontalPodAutoscaler.

use keelson_api::Profile;
use keelson_api::autoscaling::v2::{HorizontalPodAutoscaler, HorizontalPodAutoscalerMut};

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

    fn default(mut scaler: HorizontalPodAutoscalerMut<'_>, _: &Profile) {
        scaler.spec().min_replicas().default_to(1);
    }

    fn validate(
        object: HorizontalPodAutoscaler<'_>,
        _: Option<HorizontalPodAutoscaler<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_strictly(object.metadata(), names::dns_subdomain, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = HorizontalPodAutoscaler<'static>;

    fn validate(
        object: HorizontalPodAutoscaler<'_>,
        old: HorizontalPodAutoscaler<'_>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        metadata::validate_update(object.metadata(), old.metadata(), report);
    }
}
