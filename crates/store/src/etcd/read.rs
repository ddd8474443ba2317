//! Reads: etcd's revision, the records under a prefix, and past changes.

use std::sync::atomic::Ordering;
use std::time::Duration;

use smol_str::SmolStr;
use tokio::time::timeout;

use super::Shared;
use super::stream::Stream;
use super::wire::{self, Event, Range, RangeReply};
use crate::{PastChange, Record, Revision, Sink, StoreError};

const HEAD_TIMEOUT: Duration = Duration::from_millis(1500);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
/// Pages grow or shrink towards this size.
const PAGE_BYTES: usize = 2 << 20;
const FIRST_PAGE_KEYS: u64 = 100;
const MAX_PAGE_KEYS: u64 = 10_000;
/// How long a read of past changes waits for its turn, before its client is told to list instead.
const HISTORY_WAIT: Duration = Duration::from_secs(1);

impl Shared {
    /// etcd's revision, by a linearizable read of the key that kube-apiserver's health check reads.
    pub(super) async fn head(&self) -> Result<Revision, StoreError> {
        let known = self.published();
        let request = Range::one(&format!("{}health", self.prefix));
        let revision = self.members.read::<RangeReply>(wire::RANGE, &request, HEAD_TIMEOUT).await?.header.revision;
        if revision < known {
            self.failure.get_or_init(|| {
                let why =
                    format!("etcd went back from revision {known} to {revision}, as after a restore; restart keelson");
                tracing::error!("{why}");
                why
            });
        }
        self.check().map(|()| revision)
    }

    /// As [`Self::head`]. Callers share a read if they all came before it was sent.
    pub(super) async fn shared_head(&self) -> Result<Revision, StoreError> {
        let sent_before = self.heads_sent.load(Ordering::SeqCst);
        let mut last = self.last_head.lock().await;
        if last.0 <= sent_before {
            let number = self.heads_sent.fetch_add(1, Ordering::SeqCst) + 1;
            *last = (number, self.head().await);
        }
        last.1.clone()
    }

    pub(super) async fn load(&self, prefix: &str, mut sink: Sink) -> Result<Revision, StoreError> {
        self.check()?;
        let (key, range_end) = wire::span(prefix);
        let mut request = Range { key, range_end, limit: FIRST_PAGE_KEYS, revision: 0 };
        loop {
            let page: RangeReply = self.members.read(wire::RANGE, &request, PAGE_TIMEOUT).await?;
            if request.revision == 0 {
                request.revision = page.header.revision;
            }
            let Some(last) = page.kvs.last() else { return Ok(request.revision) };
            request.key = [&last.key[..], &[0]].concat();
            let bytes: usize = page.kvs.iter().map(|kv| kv.key.len() + kv.value.len()).sum();
            request.limit = ((PAGE_BYTES * page.kvs.len() / bytes.max(1)) as u64).clamp(1, MAX_PAGE_KEYS);
            let deliver = move || {
                for kv in page.kvs {
                    sink(Record {
                        key: String::from_utf8_lossy(&kv.key).into(),
                        revision: kv.mod_revision,
                        value: kv.value,
                    });
                }
                sink
            };
            sink = tokio::task::spawn_blocking(deliver)
                .await
                .map_err(|error| StoreError::Unavailable(error.to_string()))?;
            if !page.more {
                return Ok(request.revision);
            }
        }
    }

    /// etcd tells its history only to a watch.
    pub(super) async fn changes(
        &self,
        prefix: &str,
        after: Revision,
        up_to: Revision,
        max_bytes: usize,
    ) -> Result<Vec<PastChange>, StoreError> {
        self.check()?;
        let _turn = timeout(HISTORY_WAIT, self.historians.acquire()).await.map_err(|_| StoreError::Compacted)?;
        let up_to = if up_to > self.published() { up_to.min(self.head().await?) } else { up_to };
        let (mut changes, mut bytes, after) = (Vec::new(), 0, after.max(1));
        if after >= up_to {
            return Ok(changes);
        }
        let add = |key: SmolStr, event: Event| {
            let revision = event.kv.mod_revision;
            let previous = event.prev_kv.filter(|_| event.kv.create_revision != revision);
            bytes += key.len() + event.kv.value.len() + previous.as_ref().map_or(0, |old| old.value.len());
            if bytes > max_bytes || (previous.is_none() && event.kv.create_revision != revision) {
                return Err(StoreError::Compacted);
            }
            let value = (!event.is_delete).then_some(event.kv.value);
            changes.push(PastChange {
                key,
                revision,
                value,
                previous: previous.map(|old| (old.mod_revision, old.value)),
            });
            Ok(())
        };
        Stream::open(self.members.chosen().1, prefix, after, true).await?.replay(after, up_to, add).await?;
        Ok(changes)
    }
}
