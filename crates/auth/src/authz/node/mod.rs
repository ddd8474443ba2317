//! The Node authorizer: a kubelet may reach what the pods on its node need, and little else.
//!
//! What it may write is narrowed further by the NodeRestriction admission plugin, which sees the objects.

mod graph;

use futures_util::future::BoxFuture;
use graph::Graph;
use keelson_api::{Gate, Profile};
use keelson_object::selector::FieldSelector;
use keelson_object::{Quoted, Status};
use keelson_registry::Registry;
use tokio::sync::OnceCell;

use super::rbac::default_role;
use super::{Attributes, Authorizer, Decision, Resource, Rights, Rule, Target, Verdict};
use crate::User;

const LEASE_NAMESPACE: &str = "kube-node-lease";

/// The Node authorizer.
pub struct NodeAuthorizer {
    registry: Registry,
    /// The graph, and the rights that every node has. A cluster without kubelets never pays for them.
    prepared: OnceCell<(Graph, Vec<Rule>)>,
}

/// What the verb and the resource alone say.
enum Access {
    Allowed,
    IfRelated,
    IfAnyNodeMay,
    Refused(String),
}

impl NodeAuthorizer {
    /// An authorizer over a registry's pods and volumes.
    pub fn new(registry: Registry) -> Self {
        Self { registry, prepared: OnceCell::new() }
    }

    async fn decide(&self, node: &str, attributes: &Attributes<'_>) -> Result<Result<(), String>, Status> {
        let prepare = async || {
            Ok::<_, Status>((
                Graph::follow(&self.registry).await?,
                default_role("system:node", self.registry.profile())?,
            ))
        };
        let (graph, rules) = self.prepared.get_or_try_init(prepare).await?;
        let Target::Resource(target) = attributes.target else { return Ok(Err(String::new())) };
        Ok(match access(node, attributes.verb, &target, self.registry.profile()) {
            Access::Allowed => Ok(()),
            Access::Refused(reason) => Err(reason),
            Access::IfAnyNodeMay => {
                rules.iter().any(|rule| rule.allows(attributes)).then_some(()).ok_or_else(String::new)
            }
            Access::IfRelated if target.name.is_empty() => Err("No Object name found".into()),
            Access::IfRelated if graph.relates(node, &target).await? => Ok(()),
            Access::IfRelated => Err(format!("no relationship found between node '{node}' and this object")),
        })
    }
}

impl Authorizer for NodeAuthorizer {
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(async move {
            let outcome = match attributes.user.node_name() {
                None => Err(String::new()),
                Some("") => Err(format!("unknown node for user {}", Quoted(&attributes.user.name))),
                Some(node) => {
                    Box::pin(self.decide(node, attributes)).await.unwrap_or_else(|status| Err(status.message))
                }
            };
            outcome.map_or_else(|reason| Verdict::new(Decision::NoOpinion, reason), |()| Decision::Allow.into())
        })
    }

    fn rights(&self, user: &User, _: &str) -> Rights {
        let errors = Vec::from_iter(
            user.node_name().map(|_| "node authorizer does not support user rule resolution".to_owned()),
        );
        Rights { rules: Vec::new(), incomplete: !errors.is_empty(), errors }
    }
}

fn access(node: &str, verb: &str, target: &Resource<'_>, profile: &Profile) -> Access {
    use Access::{Allowed, IfAnyNodeMay, IfRelated};
    let refused = |reason: &str| Access::Refused(reason.into());
    let selects_node = || {
        FieldSelector::parse(target.field_selector)
            .is_ok_and(|selector| selector.requires("spec.nodeName") == Some(node))
    };
    let (reads, edits) = (matches!(verb, "get" | "list" | "watch"), matches!(verb, "update" | "patch"));
    let by_selectors = profile.has(Gate::AuthorizeNodeWithSelectors);
    match (target.group, target.resource, target.subresource) {
        ("", "secrets" | "configmaps", _) if !reads => refused("can only read resources of this type"),
        ("", "secrets" | "configmaps", "") if target.namespace.is_empty() => {
            refused("can only read namespaced object of this type")
        }
        ("", "secrets" | "configmaps", "") => IfRelated,
        ("", "secrets" | "configmaps", _) => refused("cannot read subresource"),

        ("", "persistentvolumeclaims", "status") if edits => IfRelated,
        ("", "persistentvolumeclaims", "status") => refused("can only get/update/patch this type"),
        ("", "persistentvolumeclaims" | "persistentvolumes", below)
        | ("resource.k8s.io", "resourceclaims", below)
        | ("storage.k8s.io", "volumeattachments", below) => match (verb, below) {
            ("get", "") => IfRelated,
            ("get", _) => refused("cannot get subresource"),
            _ => refused("can only get individual resources of this type"),
        },

        ("", "serviceaccounts", "")
            if verb == "get" && profile.has(Gate::KubeletServiceAccountTokenForCredentialProviders) =>
        {
            IfRelated
        }
        ("", "serviceaccounts", _) if verb != "create" || target.name.is_empty() => {
            refused("can only create tokens for individual service accounts")
        }
        ("", "serviceaccounts", "token") => IfRelated,
        ("", "serviceaccounts", _) => refused("can only create token subresource of serviceaccount"),

        ("coordination.k8s.io", "leases", _) => match own_object(node, verb, target.name, "node lease") {
            _ if target.namespace != LEASE_NAMESPACE && (edits || matches!(verb, "get" | "create" | "delete")) => {
                Access::Refused(format!("can only access leases in the \"{LEASE_NAMESPACE}\" system namespace"))
            }
            access => access,
        },
        ("storage.k8s.io", "csinodes", "") => own_object(node, verb, target.name, "CSINode"),
        ("storage.k8s.io", "csinodes", _) => refused("cannot authorize CSINode subresources"),

        ("resource.k8s.io", "resourceslices", "") => match verb {
            "create" => Allowed,
            "get" | "update" | "patch" | "delete" => IfRelated,
            "list" | "watch" | "deletecollection" if !by_selectors || selects_node() => Allowed,
            "list" | "watch" | "deletecollection" => {
                refused("can only list/watch/deletecollection resourceslices with nodeName field selector")
            }
            _ => refused(
                "only the following verbs are allowed for a ResourceSlice: get, watch, list, create, update, patch, delete, deletecollection",
            ),
        },
        ("resource.k8s.io", "resourceslices", _) => refused("cannot authorize ResourceSlice subresources"),

        ("", "nodes" | "pods", _) if !by_selectors => IfAnyNodeMay,
        ("", "nodes", "") if reads && target.name.is_empty() => {
            Access::Refused(format!("node '{node}' cannot read all nodes, only its own Node object"))
        }
        ("", "nodes", "") if reads && target.name != node => {
            Access::Refused(format!("node '{node}' cannot read '{}', only its own Node object", target.name))
        }
        ("", "nodes", "") if reads || edits || verb == "create" => Allowed,
        ("", "nodes" | "pods", "status") if edits => Allowed,

        ("", "pods", "") if verb != "get" && reads && selects_node() => Allowed,
        ("", "pods", "") if verb != "get" && reads && target.name.is_empty() => {
            refused("can only list/watch pods with spec.nodeName field selector")
        }
        ("", "pods", "") if reads => IfRelated,
        ("", "pods", "" | "eviction") if verb == "create" => Allowed,
        ("", "pods", "") if verb == "delete" => Allowed,
        ("", "nodes" | "pods", _) => refused(""),
        _ => IfAnyNodeMay,
    }
}

/// An object that has the node's name. A create has no name yet, so admission checks that.
fn own_object(node: &str, verb: &str, name: &str, what: &str) -> Access {
    match verb {
        "create" => Access::Allowed,
        "get" | "update" | "patch" | "delete" if name == node => Access::Allowed,
        "get" | "update" | "patch" | "delete" => {
            Access::Refused(format!("can only access {what} with the same name as the requesting node"))
        }
        _ => Access::Refused(format!("can only get, create, update, patch, or delete a {what}")),
    }
}
