//! etcd as the source and the target of a transfer.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use futures_util::future::try_join_all;
use keelson_net::{ClientOptions, Dialer};
use prost::Message;
use tokio::runtime::Runtime;

use super::EtcdOptions;
use super::members::Members;
use super::wire::{self, Compare, Delete, LeaseGrant, LeaseGrantReply, Operation, Range, RangeReply, Txn};
use crate::transfer::{Each, Item, Options, PREFIX, Result, Source, Target, TransferError, now};
use crate::{Revision, StoreError};

/// Under the prefix while a copy is unfinished.
const MARKER: &str = "keelson-unfinished-migration";
const TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_KEYS: u64 = 200;
const WRITES_AT_ONCE: usize = 32;
/// Keys that expire within this of each other share a lease.
const LEASE_STEP_MILLIS: i64 = 10_000;
/// A lease must outlast the writes that name it.
const LEAST_LEASE_MILLIS: i64 = 20_000;
/// These ciphers authenticate the key too, so their values can be read under no other.
const BOUND_TO_KEY: [&[u8]; 2] = [b"k8s:enc:aesgcm:", b"k8s:enc:kms:"];

/// Fails if the keys under `prefix` are only part of a cluster.
pub(super) async fn check_whole(members: &Members, prefix: &str) -> std::result::Result<(), StoreError> {
    let found: RangeReply = members.read(wire::RANGE, &Range::one(&format!("{prefix}{MARKER}")), TIMEOUT).await?;
    if found.kvs.is_empty() {
        return Ok(());
    }
    Err(StoreError::Unavailable(
        "a migration to this etcd did not finish; run keelson migrate again with --force".into(),
    ))
}

/// The keys under one prefix of an etcd.
pub struct Cluster {
    members: Members,
    /// With its final slash.
    prefix: String,
    runtime: Runtime,
}

impl Cluster {
    /// Takes the endpoints and the prefix from `options`, and `tls` as [`crate::EtcdStore::connect`] does.
    pub fn new(options: &EtcdOptions, tls: impl Fn() -> Option<ClientOptions>) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| TransferError::Refused(error.to_string()))?;
        let members = runtime.block_on(async { super::dial(&Dialer::default(), &options.endpoints, tls) })?;
        Ok(Self { members, prefix: format!("{}/", options.prefix), runtime })
    }

    pub(crate) fn into_source(self) -> Result<Self> {
        self.runtime.block_on(check_whole(&self.members, &self.prefix))?;
        if self.is_empty()? {
            return Err(TransferError::Refused(format!(
                "etcd has no keys under {:?}; check --etcd-prefix",
                self.prefix
            )));
        }
        Ok(self)
    }

    pub(crate) fn into_target(self, options: Options) -> Result<Loader> {
        if !options.replace && !self.is_empty()? {
            return Err(TransferError::Occupied(format!("{:?} in etcd", self.prefix)));
        }
        // The marker is there before anything goes, and stays.
        let (marker, (first, end)) = (self.marker(), wire::span(&self.prefix));
        self.apply(Operation::put(&marker, "see keelson migrate".into(), 0))?;
        for (key, range_end) in [(first, marker.clone().into()), ([marker.as_bytes(), &[0]].concat(), end)] {
            self.apply(Operation { delete: Some(Delete { key, range_end }), ..Operation::default() })?;
        }
        Ok(Loader { cluster: self, waiting: Vec::new(), leases: HashMap::new() })
    }

    /// Where an item goes in this etcd.
    pub(crate) fn key_for(&self, item: &Item) -> Result<String> {
        move_key(&item.key, &item.value, PREFIX, &self.prefix)
    }

    fn marker(&self) -> String {
        format!("{}{MARKER}", self.prefix)
    }

    fn is_empty(&self) -> Result<bool> {
        let (key, range_end) = wire::span(&self.prefix);
        Ok(self.call::<RangeReply>(wire::RANGE, &Range { key, range_end, limit: 1, revision: 0 })?.kvs.is_empty())
    }

    fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R> {
        Ok(self.runtime.block_on(self.members.read(method, request, TIMEOUT)).map_err(StoreError::from)?)
    }

    /// Does it on either outcome of the comparison.
    fn apply(&self, success: Operation) -> Result<()> {
        let txn = Txn { compare: Compare::changed_at(&self.marker(), 0), failure: Some(success.clone()), success };
        self.runtime.block_on(self.members.write(&txn)).map(drop).map_err(unfinished)
    }
}

fn unfinished(error: crate::CommitError) -> TransferError {
    TransferError::Refused(format!("{error}; etcd may hold part of the copy, so run this again with --force"))
}

fn move_key(key: &str, value: &[u8], from: &str, to: &str) -> Result<String> {
    let why = match key.strip_prefix(from) {
        None => format!("{key:?} is not under {from:?}"),
        Some(_) if from != to && BOUND_TO_KEY.iter().any(|start| value.starts_with(start)) => {
            format!("{key:?} is encrypted for that key and cannot move under {to:?}; rewrite it with another provider")
        }
        Some(rest) => return Ok(format!("{to}{rest}")),
    };
    Err(TransferError::Refused(why))
}

impl Source for Cluster {
    fn scan(&self, each: Each<'_>) -> Result<Revision> {
        let ((key, range_end), marker) = (wire::span(&self.prefix), self.marker());
        let mut request = Range { key, range_end, limit: PAGE_KEYS, revision: 0 };
        let (mut total, mut expiries) = (0, HashMap::new());
        loop {
            let page: RangeReply = self.call(wire::RANGE, &request)?;
            if request.revision == 0 {
                (request.revision, total) = (page.header.revision, page.count);
            }
            for kv in page.kvs {
                request.key = [&kv.key[..], &[0]].concat();
                let key = str::from_utf8(&kv.key);
                let key = key.map_err(|_| TransferError::Refused(format!("the key {:?} is not UTF-8", kv.key)))?;
                if key == marker {
                    continue;
                }
                if kv.lease != 0 && !expiries.contains_key(&kv.lease) {
                    let left: wire::LeaseTimeReply = self.call(wire::LEASE_TIME, &wire::LeaseTime { id: kv.lease })?;
                    expiries.insert(kv.lease, now() + left.seconds * 1000);
                }
                let (key, expires) =
                    (move_key(key, &kv.value, &self.prefix, PREFIX)?, expiries.get(&kv.lease).copied());
                let (revision, author) = (kv.mod_revision, Default::default());
                each(Item { key, revision, value: kv.value, expires, time: now(), author }, total)?;
            }
            if !page.more {
                return Ok(request.revision);
            }
        }
    }
}

/// Writes each key in a transaction of its own, so that no two objects share a resourceVersion.
pub(crate) struct Loader {
    cluster: Cluster,
    waiting: Vec<Txn>,
    /// By the time at which they end.
    leases: HashMap<i64, i64>,
}

impl Loader {
    fn lease_until(&mut self, expires: i64) -> Result<i64> {
        let end = (expires.max(now() + LEAST_LEASE_MILLIS) / LEASE_STEP_MILLIS + 1).saturating_mul(LEASE_STEP_MILLIS);
        if !self.leases.contains_key(&end) {
            let request = LeaseGrant { seconds: (end - now()).cast_unsigned().div_ceil(1000) };
            self.leases.insert(end, self.cluster.call::<LeaseGrantReply>(wire::LEASE_GRANT, &request)?.id);
        }
        Ok(self.leases[&end])
    }

    fn flush(&mut self) -> Result<()> {
        let (Cluster { runtime, members, .. }, waiting) = (&self.cluster, std::mem::take(&mut self.waiting));
        // A key that someone else has made meanwhile is left, and shows when the copy is verified.
        runtime.block_on(try_join_all(waiting.iter().map(|txn| members.write(txn)))).map(drop).map_err(unfinished)
    }
}

impl Source for Loader {
    fn scan(&self, each: Each<'_>) -> Result<Revision> {
        self.cluster.scan(each)
    }
}

impl Target for Loader {
    fn put(&mut self, item: Item) -> Result<()> {
        let key = self.cluster.key_for(&item)?;
        let lease = item.expires.map_or(Ok(0), |at| self.lease_until(at))?;
        let (compare, success) = (Compare::changed_at(&key, 0), Operation::put(&key, item.value, lease));
        self.waiting.push(Txn { compare, success, failure: None });
        if self.waiting.len() < WRITES_AT_ONCE { Ok(()) } else { self.flush() }
    }

    fn seal(&mut self, _: Revision) -> Result<()> {
        self.flush()
    }

    fn publish(self: Box<Self>) -> Result<Option<PathBuf>> {
        self.cluster.apply(Operation::delete(&self.cluster.marker())).map(|()| None)
    }
}
