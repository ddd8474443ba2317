//! How plugins read other objects: from the cache as it stands, so that a write does not wait for the store.

use std::cmp::Reverse;
use std::sync::Arc;

use keelson_registry::{Entry, Filter, Freshness, ListOptions};

use crate::prelude::*;

/// An object, still encoded. Only a miss is checked with the store, as the object may have just been made elsewhere.
pub(crate) async fn entry(collection: &Collection, namespace: &str, name: &str) -> Result<Option<Arc<Entry>>, Status> {
    for freshness in [Freshness::AtLeast(0), Freshness::Latest] {
        match collection.get(namespace, name, freshness).await {
            Err(status) if matches!(status.code, 400 | 404) => {}
            found => return found.map(Some),
        }
    }
    Ok(None)
}

/// As [`entry`], decoded.
pub(crate) async fn object(collection: &Collection, namespace: &str, name: &str) -> Result<Option<Object>, Status> {
    entry(collection, namespace, name).await?.map(|entry| entry.object()).transpose()
}

/// The objects of a namespace, still encoded.
pub(crate) async fn entries(collection: &Collection, namespace: &str) -> Result<Vec<Arc<Entry>>, Status> {
    let options = ListOptions { freshness: Freshness::AtLeast(0), ..ListOptions::default() };
    Ok(collection.list(&Filter::namespace(namespace), &options).await?.entries)
}

/// As [`entries`], decoded.
pub(crate) async fn objects(collection: &Collection, namespace: &str) -> Result<Vec<Object>, Status> {
    entries(collection, namespace).await?.iter().map(|entry| entry.object()).collect()
}

/// The name of the newest class that one of the annotations marks as the default.
pub(crate) async fn default_class(classes: &Collection, annotations: &[&str]) -> Result<Option<Text>, Status> {
    let classes = objects(classes, "").await?;
    let marked = |class: &&Object| annotations.iter().any(|key| class.meta().annotations().lookup(key) == Some("true"));
    let newest = classes.iter().filter(marked).min_by_key(|class| Reverse(class.meta().creation_timestamp().get()));
    Ok(newest.map(|class| class.name().into()))
}

/// The namespace of a write, or a 404.
pub(crate) async fn namespace(namespaces: &Collection, review: &Review<'_>) -> Result<Arc<Entry>, Status> {
    let name = &review.call.namespace;
    entry(namespaces, "", name).await?.ok_or_else(|| Status::not_found(namespaces.resource().name(), name))
}
