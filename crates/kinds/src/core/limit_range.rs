//! LimitRange.

use std::collections::{BTreeSet, HashSet};

use keelson_api::Profile;
use keelson_api::core::v1::{LimitRange, LimitRangeItem, LimitRangeItemMut, LimitRangeMut};
use keelson_object::view::{Amount, Dict, set_member};
use keelson_object::{Map, Quantity};

use super::pod::resources;
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Ranges>("limitranges").short_name("limits").created_by_update().build()
}

struct Ranges;

impl Strategy for Ranges {
    type Kind = LimitRange<'static>;

    fn default(mut range: LimitRangeMut<'_>, _: &Profile) {
        for mut limit in range.spec().limits() {
            if limit.view().type_() == "Container" {
                fill(&mut limit, "default", "max");
                fill(&mut limit, "defaultRequest", "default");
                fill(&mut limit, "defaultRequest", "min");
            }
            rules::round_to_milli(&mut limit, &["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"]);
        }
    }

    /// A range without a name is named by a UUID.
    fn prepare(mut range: LimitRangeMut<'_>, _: Option<LimitRange<'_>>, _: &Context<'_>) {
        let uid = keelson_object::Text::from(range.view().metadata().uid());
        range.metadata().name().default_to(uid);
    }

    fn validate(range: LimitRange<'_>, _: Option<LimitRange<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(range.metadata(), names::dns_subdomain, report);
        let mut types = HashSet::new();
        for limit in range.spec().limits() {
            validate_type(limit.type_(), report);
            report.unique(&mut types, limit.type_().get(), limit.type_());
            validate_limit(limit, report);
        }
    }
}

/// Gives one list the entries of another that it lacks.
fn fill(limit: &mut LimitRangeItemMut<'_>, list: &str, from: &str) {
    let limit = limit.value_mut();
    let entries = [from, list].into_iter().filter_map(|name| limit.at(name).as_map()).flatten();
    let merged: Map = entries.map(|(name, amount)| (name.clone(), amount.clone())).collect();
    set_member(limit, list, Some(&merged.into()));
}

fn validate_type(kind: Str<'_>, report: &mut Report) {
    if report.passes(|report| report.spelling(kind, names::qualified_name))
        && !kind.contains('/')
        && !matches!(kind.get(), "Pod" | "Container" | "PersistentVolumeClaim")
    {
        report.invalid(kind, "must be a standard limit type or fully qualified");
    }
}

fn validate_limit(limit: LimitRangeItem<'_>, report: &mut Report) {
    let kind = limit.type_().get();
    let mut lists = vec![limit.max(), limit.min(), limit.max_limit_request_ratio()];
    for defaults in [limit.default(), limit.default_request()] {
        if kind != "Pod" {
            lists.push(defaults);
        } else if !defaults.is_empty() {
            report.forbidden(defaults, "may not be specified when `type` is 'Pod'");
        }
    }
    for (name, amount) in lists.iter().flat_map(|list| list.iter()) {
        match kind {
            "Pod" | "Container" => resources::container_name(name, amount, report),
            _ => resources::name(name, amount, report),
        }
    }
    if kind == "PersistentVolumeClaim" && !limit.min().contains_key("storage") && !limit.max().contains_key("storage") {
        let detail = "either minimum or maximum storage value is required, but neither was provided";
        report.required(limit.place().child("limits"), detail);
    }
    for name in lists.iter().flat_map(|list| list.keys()).collect::<BTreeSet<_>>() {
        validate_order(limit, name, report);
        validate_ratio(limit, name, report);
    }
}

/// The minimum, the default request, the default and the maximum must rise in that order.
fn validate_order<'a>(limit: LimitRangeItem<'a>, name: &'a str, report: &mut Report) {
    let default_in = |list: Dict<'a, Amount<'a>>| list.get(name).filter(|_| limit.type_() != "Pod");
    let (min, max) = (limit.min().get(name), limit.max().get(name));
    let (default, request) = (default_in(limit.default()), default_in(limit.default_request()));
    let pairs = [
        (min, "min", max, "max", min),
        (min, "min", request, "default request", request),
        (request, "default request", max, "max", request),
        (request, "default request", default, "default limit", request),
        (min, "min", default, "default", default.and(min).map(|min| min.reported_at(limit.default().at(name)))),
        (default, "default", max, "max", default.and(max).map(|max| max.reported_at(limit.default().at(name)))),
    ];
    for (lower, lower_name, upper, upper_name, blamed) in pairs {
        if let (Some(lower), Some(upper), Some(blamed)) = (lower, upper, blamed)
            && lower.get() > upper.get()
        {
            let (lower, upper) = (written(lower), written(upper));
            report
                .invalid(blamed, format_args!("{lower_name} value {lower} is greater than {upper_name} value {upper}"));
        }
    }
    if let (Some(default), Some(request)) = (default, request)
        && !resources::can_overcommit(name)
        && default.get() != request.get()
    {
        let detail = format!(
            "default value {} must equal to defaultRequest value {} in {name}",
            written(default),
            written(request)
        );
        report.invalid(request, detail);
    }
}

fn validate_ratio<'a>(limit: LimitRangeItem<'a>, name: &'a str, report: &mut Report) {
    let Some(ratio) = limit.max_limit_request_ratio().get(name) else { return };
    if ratio.get() < Quantity::from(1) {
        report.invalid(ratio, format_args!("ratio {} is less than 1", written(ratio)));
    }
    if let (Some(min), Some(max)) = (limit.min().lookup(name), limit.max().lookup(name)) {
        let widest = max.as_float() / min.as_float();
        if ratio.get().as_float() > widest {
            report.invalid(ratio, format_args!("ratio {} is greater than max/min = {widest:.6}", written(ratio)));
        }
    }
}

/// A quantity as it is stored, which is not always its shortest form.
fn written(amount: Amount<'_>) -> Str<'_> {
    amount.cast()
}
