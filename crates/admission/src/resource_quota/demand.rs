//! What one write asks of quotas, and whether they can give it.

use std::collections::BTreeSet;

use keelson_api::core::v1::{Pod, ResourceQuota};
use keelson_kinds::core::pod::totals::{Side, Totals};
use keelson_object::Quantity;

use super::scopes;
use super::usage::Meter;
use crate::prelude::*;

/// What every container must state if a quota limits it: the name in the quota, and where a container states it.
const MANDATORY: [(&str, Side, &str); 6] = [
    ("cpu", Side::Requests, "cpu"),
    ("limits.cpu", Side::Limits, "cpu"),
    ("limits.memory", Side::Limits, "memory"),
    ("memory", Side::Requests, "memory"),
    ("requests.cpu", Side::Requests, "cpu"),
    ("requests.memory", Side::Requests, "memory"),
];

pub(super) struct Demand {
    pub meter: Meter,
    pub object: Object,
    pub usage: Totals,
    /// The object before an update, and what it used.
    old: Option<(Object, Totals)>,
}

pub(super) fn add(totals: &mut Totals, more: Totals) {
    for (name, amount) in more {
        totals.entry(name).and_modify(|total| *total = *total + amount).or_insert(amount);
    }
}

impl Demand {
    /// `None` for an update that is free.
    pub fn new(meter: Meter, review: &Review<'_>, object: &Object) -> Option<Self> {
        review.old.is_none_or(|old| meter.minds(&review.call.subresource, object, old)).then(|| Self {
            meter,
            object: object.clone(),
            usage: meter.usage(review.collection.resource(), object),
            old: review.old.map(|old| (old.clone(), meter.usage(review.collection.resource(), old))),
        })
    }

    fn is_in_scope(&self, quota: ResourceQuota<'_>, object: &Object) -> bool {
        scopes::of(quota).all(|scope| scope.holds_for(self.meter, object))
    }

    /// The names by which a quota limits this object.
    pub fn limited_by<'a>(&self, quota: ResourceQuota<'a>) -> Vec<&'a str> {
        let names =
            quota.status().hard().keys().filter(|name| self.meter.measures(name) || self.usage.contains_key(*name));
        if self.is_in_scope(quota, &self.object) { names.collect() } else { Vec::new() }
    }

    /// What it uses more of. To a quota that did not count the old object, all of it is new.
    pub fn growth(&self, quota: Option<ResourceQuota<'_>>) -> Totals {
        let counted = self.old.as_ref().filter(|(old, _)| quota.is_none_or(|quota| self.is_in_scope(quota, old)));
        let less = |name: &Text, amount: Quantity| {
            counted.and_then(|(_, before)| before.get(name)).map_or(amount, |before| amount - *before)
        };
        self.usage
            .iter()
            .map(|(name, amount)| (name.clone(), less(name, *amount)))
            .filter(|(_, amount)| amount.sign() > 0)
            .collect()
    }

    /// The new `status.used` figures for each quota that is charged, by its index; or why the write does not fit.
    pub fn charges(&self, quotas: &[Object]) -> Result<Vec<(usize, Totals)>, String> {
        let mut applicable = Vec::new();
        for (index, quota) in quotas.iter().map(Object::view::<ResourceQuota<'_>>).enumerate() {
            let (name, limited) = (quota.metadata().name(), self.limited_by(quota));
            if let Some(unstated) = self.unstated(&limited) {
                return Err(format!("failed quota: {name}: must specify {unstated}"));
            }
            if !limited.iter().all(|name| quota.status().used().contains_key(name)) {
                return Err(format!("status unknown for quota: {name}, resources: {}", limited.join(",")));
            }
            applicable.extend((!limited.is_empty()).then_some((index, quota)));
        }
        let mut charges = Vec::new();
        for (index, quota) in applicable {
            let (hard, used) = (quota.status().hard(), quota.status().used());
            let mut requested = self.growth(Some(quota));
            requested.retain(|name, _| hard.contains_key(name));
            let after: Totals = requested
                .iter()
                .map(|(name, amount)| (name.clone(), used.lookup(name).unwrap_or_default() + *amount))
                .collect();
            let exceeded: Vec<_> =
                after.iter().filter(|(name, total)| hard.lookup(name) < Some(**total)).map(|(name, _)| name).collect();
            if !exceeded.is_empty() {
                let show = |amount: &dyn Fn(&str) -> Option<Quantity>| {
                    exceeded
                        .iter()
                        .map(|name| format!("{name}={}", amount(name).unwrap_or_default()))
                        .collect::<Vec<_>>()
                        .join(",")
                };
                return Err(format!(
                    "exceeded quota: {}, requested: {}, used: {}, limited: {}",
                    quota.metadata().name(),
                    show(&|name| requested.get(name).copied()),
                    show(&|name| used.lookup(name)),
                    show(&|name| hard.lookup(name))
                ));
            }
            charges.extend((!after.is_empty()).then_some((index, after)));
        }
        Ok(charges)
    }

    /// The containers that leave out what they must state. A pod with resources of its own speaks for them.
    fn unstated(&self, limited: &[&str]) -> Option<String> {
        let spec = (self.meter == Meter::Pod).then(|| self.object.view::<Pod<'_>>().spec())?;
        if [Side::Requests, Side::Limits].iter().any(|side| !side.of(spec.resources().or_zero()).is_empty()) {
            return None;
        }
        let gaps = MANDATORY.iter().filter(|(name, ..)| limited.contains(name)).filter_map(|(name, side, resource)| {
            let containers = spec.containers().iter().chain(spec.init_containers());
            let silent = containers.filter(|container| !side.of(container.resources()).contains_key(resource));
            let silent: BTreeSet<_> = silent.map(|container| container.name().get()).collect();
            (!silent.is_empty()).then(|| format!("{name} for: {}", Vec::from_iter(silent).join(",")))
        });
        Some(gaps.collect::<Vec<_>>().join("; ")).filter(|gaps| !gaps.is_empty())
    }
}
