//! LimitPodHardAntiAffinityTopology: a pod may keep others off its node, but not out of a whole zone.

use keelson_api::core::v1::Pod;

use crate::prelude::*;

const HOSTNAME: &str = "kubernetes.io/hostname";

struct LimitPodHardAntiAffinityTopology;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(LimitPodHardAntiAffinityTopology))
}

impl Plugin for LimitPodHardAntiAffinityTopology {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods")
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        let rules = object.map(|pod| pod.view::<Pod<'_>>().spec().affinity().or_zero().pod_anti_affinity().or_zero());
        let terms = rules.into_iter().flat_map(|rules| rules.required_during_scheduling_ignored_during_execution());
        ready(terms.map(|term| term.topology_key()).find(|key| *key != HOSTNAME).map_or(Ok(()), |key| {
            let why = format!(
                "affinity.PodAntiAffinity.RequiredDuringScheduling has TopologyKey {key} but only key {HOSTNAME} is allowed"
            );
            Err(forbidden(&review, object, why))
        }))
    }
}
