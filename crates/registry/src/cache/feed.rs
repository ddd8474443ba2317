//! Hands each change from the store to the caches of its resource.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use futures_util::future::BoxFuture;
use keelson_object::Text;
use keelson_store::{Change, Feed, Revision, StoreError};
use parking_lot::RwLock;
use tokio::sync::Notify;

use super::Cache;

#[derive(Default)]
pub(crate) struct Router {
    /// By key prefix. A redefined resource has two caches, until the requests on the earlier one have ended.
    caches: RwLock<HashMap<Text, Vec<Weak<Cache>>>>,
    published: AtomicU64,
    moved: Notify,
}

impl Router {
    pub fn add(&self, cache: &Arc<Cache>) {
        let mut caches = self.caches.write();
        caches.retain(|_, same_prefix| {
            same_prefix.retain(|cache| cache.strong_count() > 0);
            !same_prefix.is_empty()
        });
        caches.entry(cache.prefix.clone()).or_default().push(Arc::downgrade(cache));
    }

    /// Every cache has the changes up to this revision.
    pub fn revision(&self) -> Revision {
        self.published.load(Ordering::Acquire)
    }

    pub fn advance_to(&self, revision: Revision) {
        self.published.fetch_max(revision, Ordering::AcqRel);
        self.moved.notify_waiters();
    }

    /// Waits until every cache has the changes up to a revision.
    pub async fn reach(&self, revision: Revision) {
        loop {
            let moved = self.moved.notified();
            if self.revision() >= revision {
                return;
            }
            moved.await;
        }
    }
}

impl Feed for Router {
    fn publish(&self, changes: &[Change]) {
        let caches = self.caches.read();
        for run in changes.chunk_by(|a, b| a.revision == b.revision) {
            let prefixes =
                run.iter().flat_map(|change| change.key.match_indices('/').skip(1).map(|(end, _)| &change.key[..=end]));
            let mut concerned: Vec<_> = prefixes.filter_map(|prefix| caches.get(prefix)).flatten().collect();
            concerned.sort_unstable_by_key(|cache| cache.as_ptr());
            concerned.dedup_by_key(|cache| cache.as_ptr());
            concerned.into_iter().filter_map(Weak::upgrade).for_each(|cache| cache.apply(run));
        }
        drop(caches);
        if let Some(last) = changes.last() {
            self.advance_to(last.revision);
        }
    }

    fn advance(&self, revision: Revision) {
        self.advance_to(revision);
    }

    fn start_over(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        let caches: Vec<_> = self.caches.read().values().flatten().filter_map(Weak::upgrade).collect();
        Box::pin(async move {
            for cache in caches {
                cache.reload().await?;
            }
            Ok(())
        })
    }
}
