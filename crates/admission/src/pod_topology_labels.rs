//! PodTopologyLabels: a pod gets the zone and the region of its node as labels, directly or through its Binding.

use keelson_api::Gate;

use crate::prelude::*;

const LABELS: [&str; 2] = ["topology.kubernetes.io/zone", "topology.kubernetes.io/region"];

struct PodTopologyLabels {
    nodes: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(PodTopologyLabels { nodes: surroundings.registry.collection("v1", "nodes")? }))
}

impl Plugin for PodTopologyLabels {
    fn handles(&self, review: &Review<'_>) -> bool {
        self.nodes.profile().has(Gate::PodTopologyLabelsAdmission)
            && (creates(review, "pods") || (review.call.subresource == "binding" && is_about(review, "pods")))
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(object) = object else { return Ok(()) };
            let name = if review.call.subresource.is_empty() {
                object.at("spec").at("nodeName")
            } else {
                object.at("target").at("name")
            };
            if let Some(node) = consult::entry(&self.nodes, "", name.as_str().unwrap_or_default()).await? {
                object.meta_mut().labels().extend(LABELS.into_iter().filter_map(|key| Some((key, node.label(key)?))));
            }
            Ok(())
        })
    }
}
