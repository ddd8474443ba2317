//! NamespaceAutoProvision: the first object in a namespace creates it.

use keelson_registry::Call;

use crate::prelude::*;

struct NamespaceAutoProvision {
    namespaces: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(NamespaceAutoProvision { namespaces: surroundings.registry.collection("v1", "namespaces")? }))
}

impl Plugin for NamespaceAutoProvision {
    fn handles(&self, review: &Review<'_>) -> bool {
        review.operation == Operation::Create && review.collection.resource().namespaced && !review.call.dry_run
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let name = review.call.namespace.as_str();
            if consult::entry(&self.namespaces, "", name).await?.is_some() {
                return Ok(());
            }
            match self
                .namespaces
                .create_document(&Call::internal("", ""), &value!({"metadata": {"name": (name)}}))
                .await
            {
                Err(status) if status.reason != "AlreadyExists" => {
                    Err(forbidden(&review, object.as_deref(), status.message))
                }
                _ => Ok(()),
            }
        })
    }
}
