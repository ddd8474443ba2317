//! The last step of a write: a compare-and-swap in the store.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use keelson_api::Object;
use keelson_object::{MAX_DEPTH, Status, Text};
use keelson_store::{Author, CommitError, Revision, Write};

use crate::cache::Draft;
use crate::seams::Claim;
use crate::{Call, Collection, Entry, Freshness, metrics};

/// etcd's default limit. The embedded store keeps it, so that its data can always move to etcd.
const MAX_STORED_BYTES: usize = 3 << 19;
/// Leaves room for the list or the watch event around an object, and for its managed fields.
const MAX_OBJECT_DEPTH: usize = MAX_DEPTH - 16;
const TOO_LARGE: &str = "etcdserver: request is too large";
const OUTCOME_UNKNOWN: u16 = 504;

fn failure(error: CommitError) -> Status {
    match error {
        CommitError::Full => Status::new(507, "InsufficientStorage", error),
        CommitError::OutcomeUnknown(_) => Status::new(OUTCOME_UNKNOWN, "Timeout", error),
        CommitError::Unavailable(why) if why == TOO_LARGE => Status::unclassified(why),
        CommitError::Conflict | CommitError::Unavailable(_) => Status::unavailable(error),
    }
}

/// Tells an allocator how a write ended, unless nobody knows.
pub(super) async fn settle<T>(claim: Option<Box<dyn Claim>>, call: &Call, outcome: &Result<Option<T>, Status>) {
    if let Some(claim) = claim.filter(|_| !outcome.as_ref().is_err_and(|status| status.code == OUTCOME_UNKNOWN)) {
        claim.settle(matches!(outcome, Ok(Some(_))) && !call.dry_run).await;
    }
}

impl Collection {
    /// Asks the resource's guard, and then its allocator.
    pub(super) async fn claim(
        &self,
        call: &Call,
        object: &mut Object,
        old: Option<&Object>,
    ) -> Result<Option<Box<dyn Claim>>, Status> {
        if let Some(guard) = self.family.guard.get() {
            guard.check(call, object, old).await?;
        }
        match self.family.allocator.get().filter(|_| call.subresource.is_empty()) {
            Some(allocator) => allocator.claim(call, object, old).await.map(Some),
            None => Ok(None),
        }
    }

    /// Encodes an object as a later read would find it.
    pub(super) async fn encode(&self, object: Object) -> Result<Entry, Status> {
        let stored = self.stored();
        let mut object = if std::ptr::eq(stored, self.version()) {
            object
        } else {
            Box::pin(self.in_stored_version().convert_one(object)).await?
        };
        stored.resource.behaviour.default(&mut object, self.profile());

        if object.nests_deeper_than(MAX_OBJECT_DEPTH) {
            return Err(Status::bad_request(format_args!("the object nests deeper than {MAX_OBJECT_DEPTH} levels")));
        }
        let (encoding, draft) = (&self.cache().await?.encoding, stored.draft(object.clone()));
        if encoding.fits(&draft, MAX_STORED_BYTES) {
            return Ok(draft);
        }
        // Bookkeeping must not be what makes an object too large.
        object.meta_mut().managed_fields().clear();
        Some(stored.draft(object))
            .filter(|draft| encoding.fits(draft, MAX_STORED_BYTES))
            .ok_or_else(|| Status::unclassified(TOO_LARGE))
    }

    /// Stores an object in place of `current`, or as a new one. `None` means that someone else wrote first.
    pub(super) async fn put(
        &self,
        call: &Call,
        mut object: Object,
        current: Option<&Arc<Entry>>,
    ) -> Result<Option<Arc<Entry>>, Status> {
        // A dry run echoes the `selfLink` and `resourceVersion` that storing would drop.
        let stated_version = keelson_object::Text::from(object.meta().resource_version());
        if !call.dry_run {
            object.meta_mut().self_link().clear();
        }
        let (cache, mut entry) = (self.cache().await?, self.encode(object).await?);
        if let Some(current) = current.filter(|current| call.dry_run || current.size().abs_diff(entry.size()) < 64) {
            let unstored = entry.at_revision(current.revision)?;
            if call.dry_run || (unstored.same_bytes(current) && cache.encoding.is_current(current)) {
                return Ok(Some(Arc::new(unstored)));
            }
        }
        if call.dry_run {
            let entry = entry.with_version(0, &stated_version)?;
            return Ok(cache.get(&entry.key)?.is_none().then(|| Arc::new(entry)));
        }
        let write = self.write(call, &cache.prefix, &entry.key, current.map(|current| current.revision));
        let value = Some(cache.encoding.write(&write.key, &mut entry)?);
        let draft = Arc::new(Draft { entry, stored: OnceLock::new() });
        let write = Write {
            value,
            ttl: self.resource().expires.then_some(self.family.shared.event_ttl).filter(|ttl| !ttl.is_zero()),
            echo: Some(draft.clone()),
            ..write
        };
        let Some(revision) = self.commit(call, write).await? else { return Ok(None) };
        draft.stored.get().cloned().map_or_else(|| draft.entry.at_revision(revision).map(Arc::new), Ok).map(Some)
    }

    /// Removes an object, and returns it at the revision of its removal. `None` means that someone else wrote first.
    pub(super) async fn remove(&self, call: &Call, current: &Arc<Entry>) -> Result<Option<Arc<Entry>>, Status> {
        if call.dry_run {
            return Ok(Some(current.clone()));
        }
        let write = self.write(call, &self.cache().await?.prefix, &current.key, Some(current.revision));
        let Some(revision) = self.commit(call, write).await? else { return Ok(None) };
        if let Some(allocator) = self.family.allocator.get() {
            allocator.release(&current.object()?).await;
        }
        Ok(Some(Arc::new(current.at_revision(revision)?)))
    }

    fn write(&self, call: &Call, prefix: &str, key: &str, expected: Option<Revision>) -> Write {
        Write {
            key: Text::from_iter([prefix, key]),
            expected,
            author: Author { user: call.user.name.clone(), manager: call.manager.clone() },
            // A controller that misses the renewal of its lease exits.
            urgent: self.resource().group == "coordination.k8s.io",
            ..Write::default()
        }
    }

    async fn commit(&self, call: &Call, write: Write) -> Result<Option<Revision>, Status> {
        let operation = match (&write.value, write.expected) {
            (None, _) => "delete",
            (_, None) => "create",
            _ => "update",
        };
        metrics::COMMITTED_BYTES.with([]).inc_by(write.value.as_ref().map_or(0, |value| value.len()) as f64);
        let (key, began) = (write.key.clone(), Instant::now());
        let outcome = self.family.backend.store.commit(write).await;
        call.trail.step("Commit", began, &[("key", &key)]);
        let failed = !matches!(outcome, Ok(_) | Err(CommitError::Conflict));
        metrics::count_store_request(operation, &self.stored().resource, began, failed);
        match outcome {
            Ok(revision) => Ok(Some(revision)),
            Err(CommitError::Conflict) => {
                metrics::LOST_RACES.with([]).inc();
                Ok(None)
            }
            Err(error) => Err(failure(error)),
        }
    }

    /// The latest state of an object as the cache holds it, and decoded in this version.
    pub(super) async fn current(&self, key: &str) -> Result<Option<(Arc<Entry>, Object)>, Status> {
        self.current_as_of(key, Freshness::Latest).await
    }

    pub(super) async fn current_as_of(
        &self,
        key: &str,
        freshness: Freshness,
    ) -> Result<Option<(Arc<Entry>, Object)>, Status> {
        let cache = self.cache().await?;
        self.catch_up(freshness).await?;
        let Some(entry) = cache.get(key)? else { return Ok(None) };
        let object = self.present(entry.clone()).await?.object()?;
        Ok(Some((entry, object)))
    }
}
