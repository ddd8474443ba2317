//! A revisioned log of bytes under string keys: the [`Store`] trait, the embedded store, etcd, and encryption.
//!
//! This crate knows nothing of Kubernetes objects. `docs/storage.md` states the format and the guarantees.

mod embedded;
pub mod encryption;
mod error;
mod etcd;
pub mod transfer;
mod versions;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use smol_str::SmolStr;

pub use embedded::{EmbeddedStore, Limits, Place, Retention};
pub use error::{CommitError, OpenError, StoreError};
pub use etcd::{EtcdEndpoint, EtcdOptions, EtcdStore};
pub use versions::{Span, Version, Versions};

/// The position of a change in the store's history. An empty store is at revision 1.
pub type Revision = u64;

/// Something of the writer's that comes back in the [`Change`], to save decoding what was just encoded.
///
/// A store may drop it, and has none for changes made elsewhere.
pub type Echo = Arc<dyn Any + Send + Sync>;

/// Who made a change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Author {
    /// The authenticated user's name.
    pub user: SmolStr,
    /// The field manager.
    pub manager: SmolStr,
}

/// A compare-and-swap on one key.
#[derive(Clone, Default)]
pub struct Write {
    /// The key to change.
    pub key: SmolStr,
    /// The revision that the key must have; `None` if it must be absent.
    pub expected: Option<Revision>,
    /// The new value; `None` deletes the key, which must then exist.
    pub value: Option<Bytes>,
    /// Deletes the key after this long. Each write replaces the key's earlier time to live.
    pub ttl: Option<Duration>,
    /// Kept with the change in the log.
    pub author: Author,
    /// Goes ahead of the other waiting writes.
    pub urgent: bool,
    /// Handed back in the [`Change`].
    pub echo: Option<Echo>,
}

/// A committed write or an expiry.
#[derive(Clone)]
pub struct Change {
    /// The key that changed.
    pub key: SmolStr,
    /// The revision of the change.
    pub revision: Revision,
    /// The new value; `None` for a deletion.
    pub value: Option<Bytes>,
    /// The [`Write::echo`].
    pub echo: Option<Echo>,
}

/// A key's current value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The key.
    pub key: SmolStr,
    /// The revision at which it last changed.
    pub revision: Revision,
    /// Its value.
    pub value: Bytes,
}

/// A change read back from the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PastChange {
    /// The key that changed.
    pub key: SmolStr,
    /// The revision of the change.
    pub revision: Revision,
    /// The new value; `None` for a deletion.
    pub value: Option<Bytes>,
    /// What it replaced; `None` for a creation.
    pub previous: Option<(Revision, Bytes)>,
}

/// Receives the records of a [`Store::load`].
pub type Sink = Box<dyn FnMut(Record) + Send>;

/// Receives every change, once and in revision order.
pub trait Feed: Send + Sync {
    /// Called when `changes` are durable and before their writers hear so. All writes wait while it runs, and it must
    /// not call the store. In etcd several changes can have one revision; those come in one call.
    fn publish(&self, changes: &[Change]);

    /// Called when there are no more changes up to `revision`, which something outside the store's keys has reached.
    fn advance(&self, _revision: Revision) {}

    /// Called when changes were missed for good: what the feed derives from the store must be loaded again. Nothing is
    /// published meanwhile, and after a failure it is called again.
    fn start_over(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async { Ok(()) })
    }
}

/// A revisioned log of bytes.
pub trait Store: Send + Sync {
    /// Applies `write` durably and returns its revision. Waits while the queue is full.
    ///
    /// A write whose future is dropped may still commit, and is then published like any other.
    fn commit(&self, write: Write) -> BoxFuture<'_, Result<Revision, CommitError>>;

    /// Gives `feed` every change after the returned revision.
    fn feed(&self, feed: Arc<dyn Feed>) -> Revision;

    /// Passes `sink` every record under `prefix` in key order, from one snapshot, and returns that snapshot's revision.
    ///
    /// The snapshot covers all that was published before the call, and may hold changes that are yet to be published.
    /// `sink` runs on a thread that may block.
    fn load(&self, prefix: &str, sink: Sink) -> BoxFuture<'_, Result<Revision, StoreError>>;

    /// A revision that covers every acknowledged write and that the feeds have received.
    fn barrier(&self) -> BoxFuture<'_, Result<Revision, StoreError>>;

    /// The changes under `prefix` with `after < revision <= up_to`, oldest first.
    ///
    /// Fails with [`StoreError::Compacted`] if the log does not reach back to `after`, or if their keys and values
    /// exceed `max_bytes`.
    fn changes(
        &self,
        prefix: &str,
        after: Revision,
        up_to: Revision,
        max_bytes: usize,
    ) -> BoxFuture<'_, Result<Vec<PastChange>, StoreError>>;

    /// The versions of one key that are still kept, the current one and deletions included.
    fn versions<'a>(&'a self, _key: &'a str, _span: Span) -> BoxFuture<'a, Result<Versions, StoreError>> {
        Box::pin(async { Err(StoreError::Unavailable("it keeps no history".into())) })
    }

    /// Whether the store can serve. A full disk is healthy, since reads still work.
    fn health(&self) -> BoxFuture<'_, Result<(), StoreError>>;

    /// As [`Self::health`], for deciding whether the server should get requests.
    fn readiness(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        self.health()
    }

    /// Whether other servers may be writing to it too.
    fn is_shared(&self) -> bool {
        false
    }

    /// Finishes the queued writes, drops the feeds and releases the store. Later calls fail as unavailable.
    fn close(&self) -> BoxFuture<'_, ()>;
}
