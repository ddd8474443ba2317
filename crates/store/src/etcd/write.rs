//! Writes, in the three shapes of transaction that kube-apiserver sends, which are all that kine understands.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use smol_str::SmolStr;
use tokio::time::Instant;

use super::Shared;
use super::wire::{self, Compare, LeaseGrant, LeaseGrantReply, Operation, Txn};
use crate::{CommitError, Echo, Revision, Write};

const GRANT_TIMEOUT: Duration = Duration::from_secs(5);
/// Ending a lease deletes its keys in one step, which stalls etcd if they are many.
const MAX_KEYS_PER_LEASE: u32 = 1000;
/// A shared lease keeps a key at most one part in this many longer than it was asked to.
const REUSE_DIVISOR: u32 = 20;

/// The echoes of the writes under way. An event can come before the reply to its write, so they are matched by value.
#[derive(Default)]
pub struct Echoes(Mutex<HashMap<SmolStr, Vec<(Bytes, Echo)>>>);

impl Echoes {
    pub fn find(&self, key: &str, value: &Bytes) -> Option<Echo> {
        let mut all = self.0.lock();
        let same_key = all.get_mut(key)?;
        Some(same_key.swap_remove(same_key.iter().position(|(sent, _)| sent == value)?).1)
    }

    fn forget(&self, key: &str, echo: &Echo) {
        let mut all = self.0.lock();
        let Some(same_key) = all.get_mut(key) else { return };
        same_key.retain(|(_, other)| !std::sync::Arc::ptr_eq(other, echo));
        if same_key.is_empty() {
            all.remove(key);
        }
    }
}

/// A lease that keys with the same time to live share for a while.
pub struct Lease {
    id: i64,
    ttl: Duration,
    shared_until: Instant,
    keys: u32,
}

impl Shared {
    pub(super) async fn commit(&self, write: Write) -> Result<Revision, CommitError> {
        if let Some(sent) = write.value.clone().zip(write.echo.clone()) {
            self.echoes.0.lock().entry(write.key.clone()).or_default().push(sent);
        }
        let outcome = self.swap(&write).await;
        write.echo.iter().for_each(|echo| self.echoes.forget(&write.key, echo));
        outcome
    }

    async fn swap(&self, write: &Write) -> Result<Revision, CommitError> {
        let key = write.key.as_str();
        let success = match (&write.value, write.ttl) {
            (None, _) if write.expected.is_none() => return Err(CommitError::Conflict),
            (None, _) => Operation::delete(key),
            (Some(value), None) => Operation::put(key, value.clone(), 0),
            (Some(value), Some(ttl)) => Operation::put(key, value.clone(), self.lease_for(ttl).await?),
        };
        let compare = Compare::changed_at(key, write.expected.unwrap_or(0));
        let reply =
            self.members.write(&Txn { compare, success, failure: write.expected.map(|_| Operation::get(key)) }).await;
        if write.ttl.is_some() && reply.is_err() {
            // Someone may have revoked it.
            self.leases.lock().await.retain(|lease| Some(lease.ttl) != write.ttl);
        }
        let reply = reply?;
        if reply.succeeded {
            // It is durable even if the watch is late, and a consistent read waits for that by itself.
            let _ = self.reach(reply.header.revision).await;
            return Ok(reply.header.revision);
        }
        // The loser starts again from its cache, which must first have the winner's write.
        let winner = reply.found().map_or(reply.header.revision, |found| found.mod_revision);
        self.reach(winner).await.map_err(unavailable)?;
        Err(CommitError::Conflict)
    }

    async fn lease_for(&self, ttl: Duration) -> Result<i64, CommitError> {
        let locked = tokio::time::timeout(super::members::PATIENCE, self.leases.lock()).await;
        let mut leases = locked.map_err(|_| unavailable(super::members::no_answer().into()))?;
        let now = Instant::now();
        leases.retain(|lease| now < lease.shared_until && lease.keys < MAX_KEYS_PER_LEASE);
        if let Some(lease) = leases.iter_mut().find(|lease| lease.ttl == ttl) {
            lease.keys += 1;
            return Ok(lease.id);
        }
        let reuse = Duration::from_secs(self.options.lease_reuse.min(ttl / REUSE_DIVISOR).as_secs());
        let request = LeaseGrant { seconds: (ttl + reuse).as_millis().div_ceil(1000) as u64 };
        let granted = self.members.read::<LeaseGrantReply>(wire::LEASE_GRANT, &request, GRANT_TIMEOUT).await;
        let id = granted.map_err(|error| unavailable(error.into()))?.id;
        leases.push(Lease { id, ttl, shared_until: now + reuse, keys: 1 });
        Ok(id)
    }
}

pub fn unavailable(error: crate::StoreError) -> CommitError {
    match error {
        crate::StoreError::Unavailable(why) => CommitError::Unavailable(why),
        error => CommitError::Unavailable(error.to_string()),
    }
}
