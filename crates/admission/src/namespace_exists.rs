//! NamespaceExists: nothing is written in a namespace that does not exist.

use crate::prelude::*;

struct NamespaceExists {
    namespaces: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    Ok(Box::new(NamespaceExists { namespaces: surroundings.registry.collection("v1", "namespaces")? }))
}

impl Plugin for NamespaceExists {
    fn handles(&self, review: &Review<'_>) -> bool {
        review.operation != Operation::Connect && review.collection.resource().namespaced
    }

    fn validate<'a>(&'a self, review: Review<'a>, _: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move { consult::namespace(&self.namespaces, &review).await.map(drop) })
    }
}
