//! What a kubelet may do to pods: mirror its static ones, and report on or remove those that are bound to it.

use keelson_api::core::v1::{Pod, Volume};
use keelson_kinds::core::pod::{is_mirror, references};

use super::Write;
use crate::prelude::*;

const OWN: &str = "with spec.nodeName set to itself";

impl Write<'_> {
    pub(super) async fn pod(&self) -> Result<(), Status> {
        let node = self.node;
        match (self.review.call.subresource.as_str(), self.review.operation, self.review.old) {
            ("", Operation::Create, _) => self.mirror_pod().await,
            ("", Operation::Delete, _) if self.is_on_node(self.object) => Ok(()),
            ("", Operation::Delete, _) => self.refuse_node(format_args!("can only delete pods {OWN}")),
            ("", ..) => self.refuse(format_args!(
                "unexpected operation \"UPDATE\", node {} can only create and delete mirror pods",
                Quoted(node)
            )),
            ("status", _, Some(old)) => self.pod_status(old),
            ("eviction", ..) if self.is_on_node(&self.require("pod", self.review.name).await?) => Ok(()),
            ("eviction", ..) => self.refuse(format_args!("node {node} can only evict pods {OWN}")),
            (other, ..) => self.refuse(format_args!(
                "unexpected pod subresource {}, only 'status' and 'eviction' are allowed",
                Quoted(other)
            )),
        }
    }

    fn pod_status(&self, old: &Object) -> Result<(), Status> {
        let [claims, old_claims] =
            [self.object, old].map(|pod| pod.view::<Pod<'_>>().status().resource_claim_statuses());
        if !self.is_on_node(old) {
            self.refuse_node(format_args!("can only update pod status for pods {OWN}"))
        } else if !self.object.meta().labels().same(old.meta().labels()) {
            self.refuse_node("cannot update labels through pod status")
        } else if !claims.same(old_claims) {
            self.refuse_node("cannot update resource claim statues")
        } else {
            Ok(())
        }
    }

    async fn mirror_pod(&self) -> Result<(), Status> {
        let node = self.node;
        if !is_mirror(self.object.meta()) {
            return self.refuse(format_args!(
                "pod does not have \"kubernetes.io/config.mirror\" annotation, node {} can only create mirror pods",
                Quoted(node)
            ));
        }
        if !self.is_on_node(self.object) {
            return self.refuse_node(format_args!("can only create pods {OWN}"));
        }
        let stated = match owner_uid(self.object.view(), node) {
            Ok(uid) => uid,
            Err(what) => return self.refuse_node(what),
        };
        let owner = self.require("node", node).await?;
        if owner.meta().uid() != stated {
            return self.refuse(format_args!("node {node} UID mismatch: expected {stated} got {}", owner.meta().uid()));
        }
        // The authorizer would let the kubelet read whatever the pod refers to.
        referenced(self.object.view())
            .map_or(Ok(()), |what| self.refuse_node(format_args!("can not create pods that reference {what}")))
    }
}

/// The UID of a mirror pod's only owner, which must be its node.
fn owner_uid<'a>(pod: Pod<'a>, node: &str) -> Result<&'a str, &'static str> {
    let owners = pod.metadata().owner_references();
    match owners.get(0).filter(|owner| owner.api_version() == "v1" && owner.kind() == "Node" && owner.name() == node) {
        _ if owners.len() > 1 => Err("can only create pods with a single owner reference set to itself"),
        None => Err("can only create pods with an owner reference set to itself"),
        Some(owner) if !owner.controller().is_true() => {
            Err("can only create pods with a controller owner reference set to itself")
        }
        Some(owner) if owner.block_owner_deletion().is_true() => {
            Err("must not set blockOwnerDeletion on an owner reference")
        }
        Some(owner) => Ok(owner.uid().get()),
    }
}

fn referenced(pod: Pod<'_>) -> Option<&'static str> {
    let named = references(pod);
    let first = ["serviceaccounts", "secrets", "configmaps"]
        .into_iter()
        .find(|wanted| named.iter().any(|(resource, _)| resource == wanted));
    first
        .or((!pod.spec().resource_claims().is_empty()).then_some("resourceclaims"))
        .or_else(|| pod.spec().volumes().iter().find_map(referenced_by_volume))
}

fn referenced_by_volume(volume: Volume<'_>) -> Option<&'static str> {
    let projected = volume.projected().or_zero().sources().iter().flat_map(|source| source.as_node().members());
    volume.as_node().members().chain(projected).find_map(|(source, _)| match source {
        "csi" => Some("csidrivers (via CSI volumes)"),
        "glusterfs" => Some("endpoints (via glusterFS volumes)"),
        "persistentVolumeClaim" => Some("persistentvolumeclaims"),
        "ephemeral" => Some("persistentvolumeclaims (via ephemeral volumes)"),
        "azureFile" => Some("secrets (via azureFile volumes)"),
        "serviceAccountToken" => Some("serviceaccounts (via projected volumes)"),
        "clusterTrustBundle" => Some("clustertrustbundles"),
        "podCertificate" => Some("podcertificates"),
        _ => None,
    })
}
