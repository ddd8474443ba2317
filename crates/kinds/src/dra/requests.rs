//! What a claim asks for: requests, the constraints across them, and configuration.

use std::collections::HashSet;

use keelson_api::resource::v1::{
    DeviceClaim, DeviceClaimMut, DeviceRequest, DeviceSelector, DeviceToleration, ExactDeviceRequest,
    ExactDeviceRequestMut,
};
use keelson_cel::Environment;
use keelson_object::view::Seq;

use crate::prelude::*;

/// The most requests, selectors, constraints, configurations or results in one list.
pub(super) const MAX_ITEMS: usize = 32;
const MAX_ALTERNATIVES: usize = 8;
const MAX_EXPRESSION_BYTES: usize = 10 << 10;

pub(super) fn default(mut claim: DeviceClaimMut<'_>) {
    let default_amount = |request: &mut Value| {
        let mut request = ExactDeviceRequestMut::edit(request);
        request.allocation_mode().default_to("ExactCount");
        if request.view().allocation_mode() == "ExactCount" {
            request.count().default_to(1);
        }
        request.tolerations().into_iter().for_each(|mut toleration| toleration.operator().default_to("Equal"));
    };
    for mut request in claim.requests() {
        request.exactly().some().into_iter().for_each(|mut exact| default_amount(exact.value_mut()));
        request.first_available().into_iter().for_each(|mut alternative| default_amount(alternative.value_mut()));
    }
}

/// The requests of a claim, each with its alternatives, by which other fields refer to them.
pub(super) struct RequestNames<'a>(HashSet<(&'a str, Option<&'a str>)>);

impl<'a> RequestNames<'a> {
    pub fn of(claim: DeviceClaim<'a>) -> Self {
        let names = claim.requests().iter().flat_map(|request| {
            let alternatives = request.first_available().iter().map(|alternative| Some(alternative.name().get()));
            [None].into_iter().chain(alternatives).map(move |alternative| (request.name().get(), alternative))
        });
        Self(names.collect())
    }

    /// `request` or `request/alternative`.
    pub fn validate(&self, name: Str<'_>, report: &mut Report) {
        const DETAIL: &str =
            "must be the name of a request in the claim or the name of a request and a subrequest separated by '/'";
        if name.matches('/').count() > 1 {
            return report.invalid(name, DETAIL);
        }
        name.split('/').for_each(|part| report.spelling_at(name, part, names::dns_label));
        let key =
            name.split_once('/').map_or((name.get(), None), |(request, alternative)| (request, Some(alternative)));
        if !self.0.contains(&key) {
            report.invalid(name, DETAIL);
        }
    }

    pub fn validate_all(&self, names: Seq<'_, Str<'_>>, report: &mut Report) {
        rules::max_items(names, MAX_ITEMS, report);
        let mut seen = HashSet::new();
        for name in names {
            self.validate(name, report);
            report.unique(&mut seen, name.get(), name);
        }
    }
}

pub(super) fn validate(claim: DeviceClaim<'_>, cel: &Environment, report: &mut Report) {
    rules::max_items(claim.requests(), MAX_ITEMS, report);
    let mut seen = HashSet::new();
    for request in claim.requests() {
        validate_request(request, cel, report);
        report.unique(&mut seen, request.name().get(), request.name());
    }
    let requests = RequestNames::of(claim);
    rules::max_items(claim.constraints(), MAX_ITEMS, report);
    for constraint in claim.constraints() {
        requests.validate_all(constraint.requests(), report);
        let Some(attribute) = constraint.match_attribute().some().or(constraint.distinct_attribute().some()) else {
            report.required(constraint.match_attribute(), "");
            continue;
        };
        super::names::attribute(&attribute, attribute.place(), report);
        if !attribute.is_empty() && !attribute.contains('/') {
            report.invalid(attribute, "must include a domain");
        }
    }
    rules::max_items(claim.config(), MAX_ITEMS, report);
    for configuration in claim.config() {
        requests.validate_all(configuration.requests(), report);
        super::names::configuration(configuration.cast(), report);
    }
}

fn validate_request(request: DeviceRequest<'_>, cel: &Environment, report: &mut Report) {
    const ONE: &str = "exactly one of `exactly` or `firstAvailable` is required";
    report.spelling(request.name(), names::dns_label);
    let alternatives = request.first_available();
    match (request.exactly().is_set(), alternatives.is_empty()) {
        (false, true) => report.required(request, ONE),
        (true, false) => report.invalid_value(request, Value::Null, format_args!("{ONE}, but multiple fields are set")),
        _ => {}
    }
    report.check(request.exactly(), |exact, report| validate_exact(exact, cel, report));
    rules::max_items(alternatives, MAX_ALTERNATIVES, report);
    let mut seen = HashSet::new();
    for alternative in alternatives {
        report.spelling(alternative.name(), names::dns_label);
        validate_exact(alternative.cast(), cel, report);
        report.unique(&mut seen, alternative.name().get(), alternative.name());
    }
}

fn validate_toleration(toleration: DeviceToleration<'_>, report: &mut Report) {
    rules::optional_name(toleration.key(), names::qualified_name, report);
    let value = toleration.value();
    match toleration.operator().get() {
        "Equal" => report.spelling(value, names::label_value),
        "Exists" if value.is_empty() => {}
        "Exists" => report.invalid(value, "must be empty for operator `Exists`"),
        _ => report.not_supported(toleration.operator(), &["Equal", "Exists"]),
    }
    if !toleration.effect().is_empty() {
        report.one_of(toleration.effect(), &["NoExecute", "NoSchedule"]);
    }
}

fn validate_exact(request: ExactDeviceRequest<'_>, cel: &Environment, report: &mut Report) {
    rules::required_name(request.device_class_name(), names::dns_subdomain, report);
    validate_selectors(request.selectors(), cel, report);
    report.check(request.tolerations(), validate_toleration);
    let count = request.count();
    match request.allocation_mode().get() {
        "All" => rules::within(count, 0..=0, "must not be specified when allocationMode is 'All'", report),
        "ExactCount" => rules::within(count, 1..=i64::MAX, "must be greater than zero", report),
        _ => report.not_supported(request.allocation_mode(), &["All", "ExactCount"]),
    }
}

pub(super) fn validate_selectors<'a>(selectors: Seq<'a, DeviceSelector<'a>>, cel: &Environment, report: &mut Report) {
    rules::max_items(selectors, MAX_ITEMS, report);
    for selector in selectors {
        let expression = selector.cel().or_zero().expression();
        if !report.require(selector.cel()) {
            continue;
        }
        match expression.len() > MAX_EXPRESSION_BYTES {
            true => report.too_long(expression, MAX_EXPRESSION_BYTES),
            false => super::environment::validate(expression, cel, report),
        }
    }
}
