//! TaintNodesByCondition: nothing is scheduled on a new node until the node controller has seen that it is ready.

use keelson_api::core::v1::{Node, NodeMut};

use crate::prelude::*;

const NOT_READY: &str = "node.kubernetes.io/not-ready";

struct TaintNodesByCondition;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(TaintNodesByCondition))
}

impl Plugin for TaintNodesByCondition {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "nodes")
    }

    fn mutate<'a>(&'a self, _: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        if let Some(node) = object.filter(|node| !is_tainted(node.view())) {
            node.edit::<NodeMut<'_>>().spec().taints().push(value!({"key": (NOT_READY), "effect": "NoSchedule"}));
        }
        ready(Ok(()))
    }
}

fn is_tainted(node: Node<'_>) -> bool {
    node.spec().taints().iter().any(|taint| taint.key() == NOT_READY && taint.effect() == "NoSchedule")
}
