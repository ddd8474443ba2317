//! ResourceQuota: a write must fit the quotas of its namespace, and is charged to them before it is stored.
//!
//! Only charges are made here. The quota controller recounts, which frees what was deleted or never stored.

mod count;
mod demand;
mod ledger;
mod limited;
mod scopes;
mod usage;

use std::collections::HashSet;
use std::sync::Arc;

pub use self::count::QuotaCount;
use parking_lot::Mutex;

use self::demand::Demand;
use self::ledger::Ledger;
use self::limited::Limited;
use self::usage::Meter;
use crate::prelude::*;

struct ResourceQuota {
    ledger: Arc<Ledger>,
    limited: Limited,
    /// The groups and plurals of the resources that have been counted so far.
    counted: Mutex<HashSet<(Text, Text)>>,
}

pub(crate) fn build(Surroundings { registry, options, .. }: &Surroundings) -> Built {
    let ledger = Arc::new(Ledger::new(registry.collection("v1", "resourcequotas")?));
    Ok(Box::new(ResourceQuota { ledger, limited: Limited::read(options)?, counted: Mutex::default() }))
}

impl Plugin for ResourceQuota {
    fn handles(&self, review: &Review<'_>) -> bool {
        Meter::for_write(review).is_some()
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let (Some(meter), Some(object)) = (Meter::for_write(&review), object) else { return Ok(()) };
            let resource = review.collection.resource();
            if meter == Meter::Count && self.counted.lock().insert((resource.group.clone(), resource.plural.clone())) {
                tracing::info!("quota admission added evaluator for: {}", resource.name());
            }
            let namespace = if resource.namespaced { review.call.namespace.clone() } else { review.name.into() };
            let quotas = consult::objects(&self.ledger.quotas, &namespace).await?;
            if quotas.is_empty() && self.limited.is_empty() {
                return Ok(());
            }
            let Some(demand) = Demand::new(meter, &review, object) else { return Ok(()) };
            // What the cache can settle does not wait in line.
            let refusal = |why| forbidden(&review, Some(object), why);
            let charges = demand.charges(&quotas).map_err(refusal)?;
            self.limited.check(&review, &demand, &quotas)?;
            if charges.is_empty() || review.call.dry_run {
                return Ok(());
            }
            self.ledger.charge(&namespace, demand).await?.map_err(refusal)
        })
    }
}
