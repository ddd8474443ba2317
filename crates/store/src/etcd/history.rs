//! Earlier versions of a key, as far back as etcd's last compaction.

use std::time::Duration;

use super::Shared;
use super::stream::Stream;
use super::wire::{self, Event, KeyValue, Range, RangeReply};
use crate::versions::{Span, Version, Versions};
use crate::{Revision, StoreError};

const READ_TIMEOUT: Duration = Duration::from_secs(5);

fn version(kv: KeyValue, is_delete: bool) -> Version {
    let is_creation = kv.create_revision == kv.mod_revision;
    Version { revision: kv.mod_revision, is_creation, made: None, value: (!is_delete).then_some(kv.value) }
}

impl Shared {
    /// The oldest revision that can be read, found by bisection, and what the key held then.
    async fn oldest(&self, key: &str, head: Revision) -> Result<(Revision, Option<KeyValue>), StoreError> {
        let (mut low, mut high, mut oldest) = (1, head, None);
        while low <= high {
            let revision = low.midpoint(high);
            let request = Range { revision, ..Range::one(key) };
            match self.members.read::<RangeReply>(wire::RANGE, &request, READ_TIMEOUT).await.map_err(StoreError::from) {
                Err(StoreError::Compacted) => low = revision + 1,
                reply => (oldest, high) = (Some((revision, reply?.kvs.pop())), revision - 1),
            }
        }
        oldest.ok_or(StoreError::Compacted)
    }

    pub(super) async fn versions(&self, key: &str, span: Span) -> Result<Versions, StoreError> {
        let _turn = self.historians.acquire().await;
        let head = self.head().await?;
        let (after, first) = self.oldest(key, head).await?;
        let (mut found, up_to) = (Versions::default(), head.min(span.before.saturating_sub(1)));
        if let Some(first) = first.filter(|first| first.mod_revision <= up_to) {
            found.add_newer(version(first, false), span);
        }
        let add = |changed, event: Event| {
            if changed == key {
                found.add_newer(version(event.kv, event.is_delete), span);
            }
            Ok(())
        };
        Stream::open(self.members.chosen().1, key, after, false).await?.replay(after, up_to, add).await?;
        Ok(found)
    }
}
