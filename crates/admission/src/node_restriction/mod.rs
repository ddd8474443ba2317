//! NodeRestriction: a kubelet writes only what belongs to its own node.

mod node;
mod pods;
mod tokens;

use std::sync::Arc;

use keelson_api::Gate;
use keelson_api::certificates::v1::CertificateSigningRequest;
use keelson_api::core::v1::PersistentVolumeClaimMut;
use keelson_auth::authz::Authorization;
use keelson_kinds::rules::{difference, request_subject};
use keelson_object::view::Node;
use keelson_object::{Map, Qualified, json};
use keelson_registry::Registry;

use crate::prelude::*;

const LEASE_NAMESPACE: &str = "kube-node-lease";

struct NodeRestriction {
    registry: Registry,
    authorization: Arc<Authorization>,
}

pub(crate) fn build(Surroundings { registry, authorization, .. }: &Surroundings) -> Built {
    Ok(Box::new(NodeRestriction { registry: registry.clone(), authorization: authorization.clone() }))
}

/// A write by a kubelet.
struct Write<'a> {
    plugin: &'a NodeRestriction,
    review: Review<'a>,
    node: &'a str,
    /// The new object, or the one that is deleted.
    object: &'a Object,
}

impl Plugin for NodeRestriction {
    fn handles(&self, review: &Review<'_>) -> bool {
        review.operation != Operation::Connect && review.call.user.node_name().is_some()
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let (user, object) = (&review.call.user, object.as_deref().or(review.old));
            match (user.node_name().filter(|node| !node.is_empty()), object) {
                (Some(node), Some(object)) => Write { plugin: self, review, node, object }.check().await,
                _ => Err(forbidden(
                    &review,
                    object,
                    format_args!("could not determine node from user {}", Quoted(&user.name)),
                )),
            }
        })
    }
}

impl Write<'_> {
    async fn check(&self) -> Result<(), Status> {
        let (resource, subresource) = (self.review.collection.resource(), self.review.call.subresource.as_str());
        match (resource.group.as_str(), resource.plural.as_str()) {
            ("", "pods") => self.pod().await,
            ("", "nodes") => self.node(),
            ("", "persistentvolumeclaims") => self.claim(),
            ("", "serviceaccounts") if subresource == "token" => self.token().await,
            ("coordination.k8s.io", "leases") if self.review.call.namespace != LEASE_NAMESPACE => {
                self.refuse(format_args!("can only access leases in the \"{LEASE_NAMESPACE}\" system namespace"))
            }
            ("coordination.k8s.io", "leases") => self.namesake("node lease"),
            ("storage.k8s.io", "csinodes") => self.namesake("CSINode"),
            ("resource.k8s.io", "resourceslices") => self.slice(),
            ("certificates.k8s.io", "certificatesigningrequests")
                if creates(&self.review, "certificatesigningrequests.certificates.k8s.io") =>
            {
                self.signing_request()
            }
            _ => Ok(()),
        }
    }

    fn refuse(&self, why: impl std::fmt::Display) -> Result<(), Status> {
        Err(forbidden(&self.review, Some(self.object), why))
    }

    /// A refusal that opens with the node's name.
    fn refuse_node(&self, what: impl std::fmt::Display) -> Result<(), Status> {
        self.refuse(format_args!("node {} {what}", Quoted(self.node)))
    }

    async fn find(&self, api_version: &str, plural: &str, name: &str) -> Result<Option<Object>, Status> {
        let collection = self.plugin.registry.collection(api_version, plural)?;
        let namespace = if collection.resource().namespaced { self.review.call.namespace.as_str() } else { "" };
        consult::object(&collection, namespace, name).await
    }

    /// A pod or a node. The 404 has the singular, as the reference's does.
    async fn require(&self, singular: &str, name: &str) -> Result<Object, Status> {
        let found = self.find("v1", &format!("{singular}s"), name).await?;
        found.ok_or_else(|| Status::not_found(Qualified { group: "", name: singular }, name))
    }

    fn is_on_node(&self, object: &Object) -> bool {
        object.at("spec").at("nodeName").as_str() == Some(self.node)
    }

    fn namesake(&self, what: &str) -> Result<(), Status> {
        if self.review.name == self.node {
            return Ok(());
        }
        self.refuse(format_args!("can only access {what} with the same name as the requesting node"))
    }

    /// The authorizer covers updates, as a slice cannot move.
    fn slice(&self) -> Result<(), Status> {
        let verb = match self.review.operation {
            Operation::Create if !self.is_on_node(self.object) => "create",
            Operation::Delete if !self.is_on_node(self.object) => "delete",
            _ => return Ok(()),
        };
        self.refuse(format_args!("can only {verb} ResourceSlice with the same NodeName as the requesting node"))
    }

    fn claim(&self) -> Result<(), Status> {
        let Some(old) = self.review.old.filter(|_| self.review.call.subresource == "status") else {
            return self.refuse("may only update PVC status");
        };
        let [old, new] = [old, self.object].map(|claim| {
            let mut rest = claim.clone();
            rest.meta_mut().resource_version().clear();
            rest.meta_mut().managed_fields().clear();
            rest.copy_member("apiVersion", old);
            rest.copy_member("kind", old);
            let mut claim: PersistentVolumeClaimMut<'_> = rest.edit();
            claim.status().capacity().clear();
            claim.status().conditions().clear();
            claim.status().allocated_resources().clear();
            claim.status().allocated_resource_statuses().clear();
            rest
        });
        if old.view::<Node<'_>>().same(new.view::<Node<'_>>()) {
            return Ok(());
        }
        let change = difference(Node::of(&as_shown(&old)), Node::of(&as_shown(&new)));
        self.refuse_node(format_args!(
            "is not allowed to update fields other than status.quantity and status.conditions: {change}"
        ))
    }

    fn signing_request(&self) -> Result<(), Status> {
        let (spec, user) = (self.object.view::<CertificateSigningRequest<'_>>().spec(), &self.review.call.user.name);
        if !matches!(
            spec.signer_name().get(),
            "kubernetes.io/kubelet-serving" | "kubernetes.io/kube-apiserver-client-kubelet"
        ) || self.plugin.registry.profile().has(Gate::AllowInsecureKubeletCertificateSigningRequests)
        {
            return Ok(());
        }
        match request_subject(&spec.request().get()) {
            Some(subject) if subject.common_name == user.as_str() => Ok(()),
            Some(_) => self.refuse(format_args!("can only create a node CSR with CN={user}")),
            None => self.refuse("unable to parse csr: PEM block type must be CERTIFICATE REQUEST"),
        }
    }
}

/// An object as the reference's messages show it: with no type, and with the fields of its metadata at the top.
fn as_shown(object: &Object) -> Value {
    let [metadata, spec, status] = ["metadata", "spec", "status"].map(|part| json::to_message(object.at(part)));
    let opening = metadata.strip_suffix('}').unwrap_or_default();
    Map::from_json_text(format!("{opening},\"Spec\":{spec},\"Status\":{status}}}")).into()
}
