//! OwnerReferencesPermissionEnforcement: owner references give nobody a way to delete an object, or to keep one from
//! being deleted, that they would not have otherwise.

use std::collections::HashSet;
use std::sync::Arc;

use keelson_api::split_api_version;
use keelson_auth::authz::{self, Attributes, Authorization, Resource, Target};
use keelson_registry::Registry;

use crate::prelude::*;

struct OwnerReferences {
    registry: Registry,
    authorization: Arc<Authorization>,
}

pub(crate) fn build(Surroundings { registry, authorization, .. }: &Surroundings) -> Built {
    Ok(Box::new(OwnerReferences { registry: registry.clone(), authorization: authorization.clone() }))
}

fn owners(object: Option<&Object>) -> &[Value] {
    object.map_or(&[], |object| object.meta().owner_references().as_value().items())
}

/// The UID, `apiVersion`, kind and name of each owner whose deletion the object holds up.
fn blocked(object: Option<&Object>) -> Vec<[&str; 4]> {
    let owners = object.into_iter().flat_map(|object| object.meta().owner_references());
    let blocked = owners.filter(|owner| owner.block_owner_deletion().is_true());
    blocked.map(|owner| [owner.uid(), owner.api_version(), owner.kind(), owner.name()].map(|text| text.get())).collect()
}

impl OwnerReferences {
    async fn ask(&self, review: &Review<'_>, verb: &str, target: Resource<'_>) -> authz::Verdict {
        self.authorization
            .authorize(&Attributes { user: &review.call.user, verb, target: Target::Resource(target) })
            .await
    }

    async fn check(&self, review: &Review<'_>, object: Option<&Object>) -> Result<(), String> {
        let (own, namespace) = (review.collection.resource(), review.call.namespace.as_str());
        if review.old.is_some() {
            let (subresource, name) = (review.call.subresource.as_str(), review.name);
            let target = Resource {
                group: &own.group,
                version: &own.version,
                resource: &own.plural,
                subresource,
                namespace,
                name,
                ..Resource::default()
            };
            let verdict = self.ask(review, "delete", target).await;
            if !verdict.is_allowed() {
                return Err(format!(
                    "cannot set an ownerRef on a resource you can't delete: {}, <nil>",
                    verdict.reason
                ));
            }
        }
        let before: HashSet<_> = blocked(review.old).into_iter().collect();
        let added: Vec<_> = blocked(object).into_iter().filter(|owner| !before.contains(owner)).collect();
        let any = Resource {
            group: "*",
            version: "*",
            resource: "*",
            subresource: "finalizers",
            name: "*",
            ..Resource::default()
        };
        if added.is_empty() || self.ask(review, "update", any).await.is_allowed() {
            return Ok(());
        }
        let catalog = self.registry.catalog();
        for [_, api_version, kind, name] in added {
            let found = catalog
                .collections()
                .iter()
                .map(Collection::resource)
                .find(|owner| owner.api_version == api_version && owner.kind == kind);
            let owner = found.ok_or_else(|| {
                format!(
                    "cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion {api_version} \
                     Kind {kind}: no matches for kind {} in version {}",
                    Quoted(kind),
                    Quoted(api_version)
                )
            })?;
            let ((group, version), namespace) =
                (split_api_version(api_version), if owner.namespaced { namespace } else { "" });
            let verdict = self
                .ask(review, "update", Resource { group, version, resource: &owner.plural, namespace, name, ..any })
                .await;
            if !verdict.is_allowed() {
                return Err(format!(
                    "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on: {}, <nil>",
                    verdict.reason
                ));
            }
        }
        Ok(())
    }
}

impl Plugin for OwnerReferences {
    /// A pod's status cannot change its owners.
    fn handles(&self, review: &Review<'_>) -> bool {
        matches!(review.operation, Operation::Create | Operation::Update)
            && !(review.call.subresource == "status" && is_about(review, "pods"))
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        if owners(object) == owners(review.old) {
            return ready(Ok(()));
        }
        Box::pin(async move { self.check(&review, object).await.map_err(|why| forbidden(&review, object, why)) })
    }
}
