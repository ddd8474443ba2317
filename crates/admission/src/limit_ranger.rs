//! LimitRanger: containers get their namespace's default resources, and pods and claims stay within its bounds.

use std::collections::BTreeMap;

use keelson_api::core::v1::{ContainerMut, LimitRange, LimitRangeItem, PersistentVolumeClaim, Pod, PodMut, PodSpec};
use keelson_kinds::core::pod::resources::is_pod_level;
use keelson_kinds::core::pod::totals::{self, Side, Totals};
use keelson_object::Quantity;
use keelson_object::view::{Amount, Dict};

use crate::prelude::*;

/// More faults than this are not worth a longer message.
const MAX_FAULTS: usize = 100;

struct LimitRanger {
    ranges: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(LimitRanger { ranges: surroundings.registry.collection("v1", "limitranges")? }))
}

impl Plugin for LimitRanger {
    fn handles(&self, review: &Review<'_>) -> bool {
        // What is on its way out must be able to lose its finalizers.
        (creates(review, "pods")
            || writes(review, "persistentvolumeclaims")
            || (review.call.subresource == "resize" && is_about(review, "pods")))
            && review.old.is_none_or(|old| !old.meta().deletion_timestamp().is_set())
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object.filter(|_| is_about(&review, "pods")) else { return Ok(()) };
            for range in consult::objects(&self.ranges, &review.call.namespace).await? {
                fill_in(pod.edit(), range.view());
            }
            Ok(())
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(object) = object else { return Ok(()) };
            for range in consult::objects(&self.ranges, &review.call.namespace).await? {
                let mut faults = Vec::new();
                for item in range.view::<LimitRange<'_>>().spec().limits() {
                    match is_about(&review, "pods") {
                        true => check_pod(object.view::<Pod<'_>>().spec(), item, &mut faults),
                        false => check_claim(object.view(), item, &mut faults),
                    }
                }
                if !faults.is_empty() {
                    return Err(forbidden(&review, Some(object), Status::aggregate(faults)));
                }
            }
            Ok(())
        })
    }
}

fn fill_in(mut pod: PodMut<'_>, range: LimitRange<'_>) {
    let items = || range.spec().limits().iter().filter(|item| item.type_() == "Container");
    let requests: BTreeMap<_, _> = items().flat_map(|item| item.default_request().iter()).collect();
    let limits: BTreeMap<_, _> = items().flat_map(|item| item.default().iter()).collect();
    let mut notes = Vec::new();
    let mut fill = |role: &str, mut container: ContainerMut<'_>| {
        for (side, word, defaults) in [(Side::Requests, "request", &requests), (Side::Limits, "limit", &limits)] {
            let own = side.of(container.view().resources());
            let names: Vec<_> = defaults.keys().copied().filter(|name| !own.contains_key(name)).collect();
            if names.is_empty() {
                continue;
            }
            notes.push(format!("{} {word} for {role} {}", names.join(", "), container.view().name()));
            let mut resources = container.resources();
            let slot = if side == Side::Requests { resources.requests() } else { resources.limits() };
            slot.extend(names.iter().map(|name| (*name, defaults[name].as_value())));
        }
    };
    pod.spec().containers().into_iter().for_each(|container| fill("container", container));
    pod.spec().init_containers().into_iter().for_each(|container| fill("init container", container));
    if !notes.is_empty() {
        let note = format!("LimitRanger plugin set: {}", notes.join("; "));
        pod.metadata().annotations().insert("kubernetes.io/limit-ranger", note);
    }
}

fn amounts(stated: Dict<'_, Amount<'_>>) -> Totals {
    stated.iter().map(|(name, amount)| (name.into(), amount.get())).collect()
}

fn check_pod(spec: PodSpec<'_>, item: LimitRangeItem<'_>, faults: &mut Vec<String>) {
    if item.type_() == "Container" {
        for resources in spec.containers().iter().chain(spec.init_containers()).map(|container| container.resources()) {
            if faults.len() < MAX_FAULTS {
                check(item, &amounts(resources.requests()), &amounts(resources.limits()), faults);
            }
        }
    } else if item.type_() == "Pod" {
        // The runtime's overhead does not count.
        let [requests, limits] = [Side::Requests, Side::Limits].map(|side| {
            let own = amounts(side.of(spec.resources().or_zero())).into_iter().filter(|(name, _)| is_pod_level(name));
            totals::of_containers(spec, side).into_iter().chain(own).collect()
        });
        check(item, &requests, &limits, faults);
    }
}

/// A claim's limits are not for its user to set, so only its requests are judged.
fn check_claim(claim: PersistentVolumeClaim<'_>, item: LimitRangeItem<'_>, faults: &mut Vec<String>) {
    if item.type_() != "PersistentVolumeClaim" {
        return;
    }
    let requests = amounts(claim.spec().resources().requests());
    for (word, bounds) in [("minimum", item.min()), ("maximum", item.max())] {
        for (name, bound) in bounds.iter() {
            faults.extend(check_bound(
                item,
                word,
                name,
                bound.get(),
                [("request", &requests), ("limit", &Totals::new())],
            ));
        }
    }
}

fn check(item: LimitRangeItem<'_>, requests: &Totals, limits: &Totals, faults: &mut Vec<String>) {
    let (request, limit) = (("request", requests), ("limit", limits));
    faults.extend(
        item.min().iter().filter_map(|(name, min)| check_bound(item, "minimum", name, min.get(), [request, limit])),
    );
    faults.extend(
        item.max().iter().filter_map(|(name, max)| check_bound(item, "maximum", name, max.get(), [limit, request])),
    );
    for (name, most) in item.max_limit_request_ratio().iter().map(|(name, most)| (name, most.get())) {
        let stated =
            |totals: &Totals| totals.get(name).filter(|amount| !amount.is_zero()).map(|amount| amount.round_up(-3));
        let fault = match (stated(requests), stated(limits)) {
            (None, _) => "no request is specified or request is 0".to_owned(),
            (_, None) => "no limit is specified or limit is 0".to_owned(),
            (Some(request), Some(limit)) => {
                let thousandths = |amount: Quantity| (amount.as_float() * 1000.0).round();
                let ratio = thousandths(limit) / thousandths(request);
                if ratio * 1000.0 <= thousandths(most) {
                    continue;
                }
                format!("provided ratio is {ratio:.6}")
            }
        };
        faults.push(format!("{name} max limit to request ratio per {} is {most}, but {fault}", item.type_()));
    }
}

/// Both sides must keep the bound, and the first of them must be stated.
fn check_bound(
    item: LimitRangeItem<'_>,
    word: &str,
    name: &str,
    bound: Quantity,
    sides: [(&str, &Totals); 2],
) -> Option<String> {
    let rule = || format!("{word} {name} usage per {} is {bound}", item.type_());
    if !sides[0].1.contains_key(name) {
        return Some(format!("{}.  No {} is specified", rule(), sides[0].0));
    }
    sides.iter().find_map(|(side, totals)| {
        let amount = totals.get(name)?;
        let (own, bound) = (amount.round_up(-3), bound.round_up(-3));
        (if word == "minimum" { own < bound } else { own > bound })
            .then(|| format!("{}, but {side} is {amount}", rule()))
    })
}
