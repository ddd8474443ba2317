//! The past of one object.

use std::time::{Duration, SystemTime};

use keelson_api::Object;
use keelson_object::Status;
use keelson_object::time::Time;
use keelson_store::{Author, Revision, Span};

use crate::Collection;
use crate::cache::unavailable;

/// The most stored bytes that one request reads.
const MAX_BYTES: usize = 16 << 20;

/// Some successive changes to an object.
#[non_exhaustive]
pub struct History {
    /// Oldest first.
    pub changes: Vec<PastVersion>,
    /// Whether the store has older ones.
    pub has_older: bool,
}

/// One change to an object.
#[non_exhaustive]
pub struct PastVersion {
    /// Its resourceVersion.
    pub revision: Revision,
    /// Whether there was no such object before.
    pub is_creation: bool,
    /// When and by whom, if the store keeps that.
    pub made: Option<(Time, Author)>,
    /// What it left, or why that can no longer be read; `None` for a deletion.
    pub object: Option<Result<Object, Status>>,
}

impl Collection {
    /// At most `count` of the latest changes to an object before a revision, whether or not it still exists.
    pub async fn history(
        &self,
        namespace: &str,
        name: &str,
        before: Revision,
        count: usize,
    ) -> Result<History, Status> {
        let cache = self.cache().await?.clone();
        let separator = if namespace.is_empty() { "" } else { "/" };
        let key = format!("{}{namespace}{separator}{name}", cache.prefix);
        let span = Span { before, count, bytes: MAX_BYTES };
        let versions = self.family.backend.store.versions(&key, span).await.map_err(unavailable)?;
        let has_older = versions.has_older;
        let decode = move |version: keelson_store::Version| PastVersion {
            revision: version.revision,
            is_creation: version.is_creation,
            made: version.made.map(|(millis, author)| (time(millis), author)),
            object: version.value.map(|bytes| cache.decode_past(&key, version.revision, &bytes)?.object()),
        };
        // Decrypting may wait for a KMS plugin.
        let decoded = tokio::task::spawn_blocking(move || versions.items.into_iter().map(decode).collect());
        let mut changes: Vec<PastVersion> = decoded.await.map_err(Status::internal)?;
        for object in changes.iter_mut().filter_map(|change| change.object.as_mut()) {
            if let Ok(stored) = object {
                *object = self.convert_one(stored.clone()).await;
            }
        }
        Ok(History { changes, has_older })
    }
}

fn time(unix_millis: i64) -> Time {
    (SystemTime::UNIX_EPOCH + Duration::from_millis(unix_millis.max(0).cast_unsigned())).into()
}
