//! Counts from nothing what the objects of one resource use of a quota, by the rules that charge them.

use keelson_api::core::v1::ResourceQuota;
use keelson_kinds::Resource;
use keelson_kinds::core::pod::totals::Totals;
use keelson_object::Quantity;
use keelson_registry::Entry;

use super::usage::{Meter, count_names};
use super::{demand, scopes};
use crate::prelude::*;

/// A count that is under way.
pub struct QuotaCount<'a> {
    quota: &'a Object,
    resource: &'a Resource,
    meter: Meter,
    totals: Totals,
}

impl<'a> QuotaCount<'a> {
    /// `None` if the spec of the quota limits nothing that such objects use.
    pub fn new(quota: &'a Object, resource: &'a Resource) -> Option<Self> {
        let meter = Meter::of(resource)?;
        let counts: Vec<_> = count_names(resource).collect();
        let names = quota.view::<ResourceQuota<'_>>().spec().hard().keys();
        let names = names.filter(|name| meter.measures(name) || counts.iter().any(|own| own == name));
        let totals: Totals = names.map(|name| (name.into(), Quantity::default())).collect();
        (!totals.is_empty()).then_some(Self { quota, resource, meter, totals })
    }

    /// Takes in one object.
    pub fn add(&mut self, entry: &Entry) -> Result<(), Status> {
        let object = if self.meter == Meter::Count { Object::blank(None) } else { entry.object()? };
        if scopes::of(self.quota.view()).all(|scope| scope.holds_for(self.meter, &object)) {
            let mut usage = self.meter.usage(self.resource, &object);
            usage.retain(|name, _| self.totals.contains_key(name));
            demand::add(&mut self.totals, usage);
        }
        Ok(())
    }

    /// The figures for `status.used`.
    pub fn totals(self) -> Totals {
        self.totals
    }
}
