//! What a pod asks for as a whole, and its quality of service.

use std::collections::BTreeMap;

use keelson_api::core::v1::{PodSpec, ResourceRequirements};
use keelson_object::view::{Amount, Dict};
use keelson_object::{Quantity, Text};

use super::is_sidecar;
use super::resources::is_pod_level;

/// Quantities by the name of their resource.
pub type Totals = BTreeMap<Text, Quantity>;

/// One half of a ResourceRequirements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    /// What is set aside.
    Requests,
    /// What may be used at most.
    Limits,
}

impl Side {
    /// This half of some requirements.
    pub fn of(self, resources: ResourceRequirements<'_>) -> Dict<'_, Amount<'_>> {
        if self == Self::Requests { resources.requests() } else { resources.limits() }
    }
}

fn add(totals: &mut Totals, name: &str, amount: Quantity) {
    let total = totals.entry(name.into()).or_default();
    *total = *total + amount;
}

/// The most that the containers need at one time: an init container runs beside the sidecars that came before it.
pub fn of_containers(spec: PodSpec<'_>, side: Side) -> Totals {
    let (mut running, mut peak) = (Totals::new(), Totals::new());
    for container in spec.init_containers() {
        for (name, amount) in side.of(container.resources()).iter() {
            let needed = amount.get() + running.get(name).copied().unwrap_or_default();
            if is_sidecar(container) {
                running.insert(name.into(), needed);
            }
            if peak.get(name).is_none_or(|peak| *peak < needed) {
                peak.insert(name.into(), needed);
            }
        }
    }
    for (name, amount) in spec.containers().iter().flat_map(|container| side.of(container.resources()).iter()) {
        add(&mut running, name, amount.get());
    }
    peak.retain(|name, peak| running.get(name).is_none_or(|running| running < peak));
    running.extend(peak);
    running
}

/// What the pod needs: its own figures where it states them, or else its containers', plus the runtime's overhead.
pub fn of_pod(spec: PodSpec<'_>, side: Side) -> Totals {
    let mut totals = of_containers(spec, side);
    let own = side.of(spec.resources().or_zero()).iter().filter(|(name, _)| is_pod_level(name));
    totals.extend(own.map(|(name, amount)| (name.into(), amount.get())));
    for (name, overhead) in spec.overhead().iter() {
        // What has no limit does not get one from its overhead.
        if side == Side::Requests || totals.get(name).is_some_and(|limit| !limit.is_zero()) {
            add(&mut totals, name, overhead.get());
        }
    }
    totals
}

/// `Guaranteed`, `Burstable` or `BestEffort`, by CPU and memory alone.
pub fn qos_class(spec: PodSpec<'_>) -> &'static str {
    let parts: Vec<_> = match spec.resources().some() {
        Some(own) => vec![own],
        None => spec.containers().iter().chain(spec.init_containers()).map(|container| container.resources()).collect(),
    };
    let (mut any, mut guaranteed) = (false, true);
    for name in ["cpu", "memory"] {
        let stated = |side: Side| {
            parts.iter().filter_map(move |part| side.of(*part).lookup(name)).filter(|amount| amount.sign() > 0)
        };
        any |= stated(Side::Requests).chain(stated(Side::Limits)).next().is_some();
        guaranteed &= stated(Side::Limits).count() == parts.len()
            && stated(Side::Requests).sum::<Quantity>() == stated(Side::Limits).sum();
    }
    match (any, guaranteed) {
        (false, _) => "BestEffort",
        (true, true) => "Guaranteed",
        (true, false) => "Burstable",
    }
}
