//! Deletes the objects of a definition that is terminating, and then lets the definition go.

use std::sync::Arc;

use keelson_api::Object;
use keelson_api::apiextensions::v1::CustomResourceDefinitionMut;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_custom::CLEANUP_FINALIZER;
use keelson_custom::status::Condition;
use keelson_object::{Status, Text};
use keelson_registry::seams::Observer;
use keelson_registry::{Call, Collection, Edit, Entry, Filter, ListOptions};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use crate::keep::{FIRST_RETRY, LAST_RETRY};

/// A cleanup that is under way. Dropping this stops it.
pub(super) struct Cleanup(AbortHandle);

impl Cleanup {
    /// `objects` is `None` if the definition was never served.
    pub fn start(definitions: Collection, name: Text, uid: Text, objects: Option<Collection>) -> Self {
        Self(tokio::spawn(Task { definitions, name, uid, objects }.run()).abort_handle())
    }
}

impl Drop for Cleanup {
    fn drop(&mut self) {
        self.0.abort();
    }
}

struct Task {
    definitions: Collection,
    name: Text,
    uid: Text,
    objects: Option<Collection>,
}

#[derive(Default)]
struct Removals(Notify);

impl Observer for Removals {
    fn changed(&self, _: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        if new.is_none() {
            self.0.notify_one();
        }
    }
}

impl Task {
    async fn run(self) {
        let mut retry = FIRST_RETRY;
        while let Err(status) = self.attempt().await {
            tracing::warn!("cannot delete the objects of {}: {status}", self.name);
            let _ = self.report(Condition::deletion_failed(&status), false).await;
            tokio::time::sleep(retry).await;
            retry = LAST_RETRY.min(retry * 2);
        }
    }

    async fn attempt(&self) -> Result<(), Status> {
        let Some(objects) = &self.objects else { return self.report(Condition::NEVER_SERVED, true).await };
        objects.refuse_creates().await;
        let (all, first) = (Filter::default(), ListOptions { limit: 1, ..ListOptions::default() });
        let is_empty = async || objects.list(&all, &first).await.map(|listing| listing.entries.is_empty());
        if !is_empty().await? {
            self.report(Condition::DELETING, false).await?;
            let (call, options) = (Call::internal("", ""), Object::empty(&DELETE_OPTIONS));
            objects.delete_collection(&call, &all, &ListOptions::default(), &options).await?;
            let removals = Arc::new(Removals::default());
            objects.observe(removals.clone()).await?;
            while !is_empty().await? {
                removals.0.notified().await;
            }
        }
        self.report(Condition::DELETED, true).await
    }

    async fn report(&self, condition: Condition, is_done: bool) -> Result<(), Status> {
        let change = |object: &mut Object| {
            if object.meta().uid() != self.uid.as_str() {
                return Err(Status::not_found(self.definitions.resource().name(), &self.name));
            }
            let mut definition: CustomResourceDefinitionMut<'_> = object.edit();
            condition.set(&mut definition, keelson_registry::now());
            definition.metadata().finalizers().retain(|name| !is_done || name.as_str() != Some(CLEANUP_FINALIZER));
            Ok(())
        };
        match self.definitions.update(&Call::internal("", &self.name).through("status"), Edit::With(&change)).await {
            Ok(_) | Err(Status { code: 404, .. }) => Ok(()),
            Err(status) => Err(status),
        }
    }
}
