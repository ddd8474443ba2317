//! NamespaceLifecycle: objects go only into namespaces that exist and are not being deleted, and the namespaces that a
//! cluster needs cannot be deleted.

use keelson_api::Object;
use keelson_api::core::v1::Namespace;
use keelson_object::Status;
use keelson_registry::seams::{Operation, Review};
use keelson_registry::{Collection, Freshness};

use crate::{Plugin, Surroundings, Verdict, forbidden};

const PERMANENT: [&str; 3] = ["default", "kube-system", "kube-public"];

struct NamespaceLifecycle {
    namespaces: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Result<Box<dyn Plugin>, Status> {
    Ok(Box::new(NamespaceLifecycle { namespaces: surroundings.registry.collection("v1", "namespaces")? }))
}

impl Plugin for NamespaceLifecycle {
    fn handles(&self, review: &Review<'_>) -> bool {
        let resource = review.collection.resource();
        match review.operation {
            Operation::Delete => {
                resource.group.is_empty() && resource.plural == "namespaces" && PERMANENT.contains(&review.name)
            }
            // An access review must not tell whether a namespace exists.
            Operation::Create | Operation::Update => resource.namespaced && resource.group != "authorization.k8s.io",
            Operation::Connect => false,
        }
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            if review.operation == Operation::Delete {
                return Err(forbidden(&review, None, "this namespace may not be deleted"));
            }
            let name = &review.call.namespace;
            let namespace = self.namespaces.get("", name, Freshness::AtLeast(0)).await?;
            if review.operation == Operation::Create
                && namespace.object()?.view::<Namespace<'_>>().status().phase() == "Terminating"
            {
                let refusal = forbidden(
                    &review,
                    object.as_deref(),
                    format_args!("unable to create new content in namespace {name} because it is being terminated"),
                );
                return Err(refusal.with_cause(
                    "NamespaceTerminating",
                    format_args!("namespace {name} is being terminated"),
                    "metadata.namespace",
                ));
            }
            Ok(())
        })
    }
}
