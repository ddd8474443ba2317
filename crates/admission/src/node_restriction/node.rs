//! What a kubelet may write in its Node: nothing by which it could draw other workloads to itself.

use std::collections::BTreeSet;

use keelson_api::core::v1::Node;

use super::Write;
use crate::prelude::*;

/// The labels in Kubernetes' own domains that a kubelet sets.
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "topology.kubernetes.io/zone",
];

fn is_reserved(label: &str) -> bool {
    let domain = label.split_once('/').map_or("", |(domain, _)| domain);
    let under = |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    (under("kubernetes.io") || under("k8s.io"))
        && !(under("kubelet.kubernetes.io") || under("node.kubernetes.io") || KUBELET_LABELS.contains(&label))
}

/// The reserved labels in which two nodes differ.
fn reserved_changes(new: Node<'_>, old: Node<'_>) -> Option<String> {
    let (new, old) = (new.metadata().labels(), old.metadata().labels());
    let changed = new.keys().chain(old.keys()).filter(|key| new.lookup(key) != old.lookup(key) && is_reserved(key));
    let changed: BTreeSet<_> = changed.collect();
    (!changed.is_empty()).then(|| Vec::from_iter(changed).join(", "))
}

impl Write<'_> {
    pub(super) fn node(&self) -> Result<(), Status> {
        let node: Node<'_> = self.object.view();
        let source = node.spec().config_source();
        if self.review.old.is_none() {
            if source.is_set() {
                return self.refuse_node("is not allowed to create pods with a non-nil configSource");
            }
            if let Some(labels) = reserved_changes(node, Node::of(&Value::Null)) {
                return self.refuse_node(format_args!("is not allowed to set the following labels: {labels}"));
            }
        }
        if self.review.name != self.node {
            return self.refuse_node(format_args!("is not allowed to modify node {}", Quoted(self.review.name)));
        }
        let Some(old) = self.review.old.map(Object::view::<Node<'_>>) else { return Ok(()) };
        if source.is_set() && !source.same(old.spec().config_source()) {
            self.refuse_node("is not allowed to update configSource to a new non-nil configSource")
        } else if !node.spec().taints().same(old.spec().taints()) {
            self.refuse_node("is not allowed to modify taints")
        } else if !node.metadata().owner_references().same(old.metadata().owner_references()) {
            self.refuse_node("is not allowed to modify ownerReferences")
        } else if let Some(labels) = reserved_changes(node, old) {
            self.refuse(format_args!("is not allowed to modify labels: {labels}"))
        } else {
            Ok(())
        }
    }
}
