//! The few of etcd's messages and fields that are used, with the numbers of its v3 API.

use bytes::Bytes;
use prost::Message;

pub const RANGE: &str = "/etcdserverpb.KV/Range";
pub const TXN: &str = "/etcdserverpb.KV/Txn";
pub const COMPACT: &str = "/etcdserverpb.KV/Compact";
pub const LEASE_GRANT: &str = "/etcdserverpb.Lease/LeaseGrant";
pub const LEASE_TIME: &str = "/etcdserverpb.Lease/LeaseTimeToLive";
pub const STATUS: &str = "/etcdserverpb.Maintenance/Status";
pub const WATCH: &str = "/etcdserverpb.Watch/Watch";

/// Declares messages with one line for each field. Revisions are signed on the wire, and never negative.
macro_rules! messages {
    ($($name:ident { $($tag:literal $field:ident: $ty:ty as ($($kind:tt)*)),* $(,)? })*) => {$(
        #[derive(Clone, Message)]
        pub struct $name { $(#[prost($($kind)*, tag = $tag)] pub $field: $ty),* }
    )*};
}
pub(crate) use messages;

messages! {
    Header { 3 revision: u64 as (uint64) }
    KeyValue {
        1 key: Bytes as (bytes = "bytes"),
        2 create_revision: u64 as (uint64),
        3 mod_revision: u64 as (uint64),
        4 version: u64 as (uint64),
        5 value: Bytes as (bytes = "bytes"),
        6 lease: i64 as (int64),
    }
    Range {
        1 key: Vec<u8> as (bytes = "vec"),
        2 range_end: Vec<u8> as (bytes = "vec"),
        3 limit: u64 as (uint64),
        4 revision: u64 as (uint64),
    }
    RangeReply {
        1 header: Header as (message, required),
        2 kvs: Vec<KeyValue> as (message, repeated),
        3 more: bool as (bool),
        4 count: u64 as (uint64),
    }
    Put { 1 key: Vec<u8> as (bytes = "vec"), 2 value: Bytes as (bytes = "bytes"), 3 lease: i64 as (int64) }
    Delete { 1 key: Vec<u8> as (bytes = "vec"), 2 range_end: Vec<u8> as (bytes = "vec") }
    Operation {
        1 range: Option<Range> as (message, optional),
        2 put: Option<Put> as (message, optional),
        3 delete: Option<Delete> as (message, optional),
    }
    Outcome { 1 range: Option<RangeReply> as (message, optional) }
    Compare {
        2 target: u32 as (uint32),
        3 key: Vec<u8> as (bytes = "vec"),
        4 version: Option<u64> as (uint64, optional),
        6 mod_revision: Option<u64> as (uint64, optional),
    }
    Txn {
        1 compare: Compare as (message, required),
        2 success: Operation as (message, required),
        3 failure: Option<Operation> as (message, optional),
    }
    TxnReply {
        1 header: Header as (message, required),
        2 succeeded: bool as (bool),
        3 outcomes: Vec<Outcome> as (message, repeated),
    }
    Compact { 1 revision: u64 as (uint64) }
    LeaseGrant { 1 seconds: u64 as (uint64) }
    LeaseGrantReply { 2 id: i64 as (int64) }
    LeaseTime { 1 id: i64 as (int64) }
    LeaseTimeReply { 3 seconds: i64 as (int64) }
    StatusReply { 2 version: String as (string) }
    WatchCreate {
        1 key: Vec<u8> as (bytes = "vec"),
        2 range_end: Vec<u8> as (bytes = "vec"),
        3 start_revision: u64 as (uint64),
        4 progress_notify: bool as (bool),
        6 prev_kv: bool as (bool),
    }
    WatchRequest { 1 create: Option<WatchCreate> as (message, optional), 3 progress: Option<()> as (message, optional) }
    Event {
        1 is_delete: bool as (bool),
        2 kv: KeyValue as (message, required),
        3 prev_kv: Option<KeyValue> as (message, optional),
    }
    WatchReply {
        1 header: Header as (message, required),
        3 created: bool as (bool),
        4 canceled: bool as (bool),
        5 compact_revision: u64 as (uint64),
        6 cancel_reason: String as (string),
        11 events: Vec<Event> as (message, repeated),
    }
}

impl Compare {
    /// Holds if the key last changed at this revision; at zero, if it is absent.
    pub fn changed_at(key: &str, revision: u64) -> Self {
        Self { target: 2, key: key.into(), version: None, mod_revision: Some(revision) }
    }

    /// Holds if the key has been written this many times.
    pub fn written(key: &str, times: u64) -> Self {
        Self { target: 0, key: key.into(), version: Some(times), mod_revision: None }
    }
}

impl Range {
    pub fn one(key: &str) -> Self {
        Self { key: key.into(), ..Self::default() }
    }
}

impl Operation {
    pub fn get(key: &str) -> Self {
        Self { range: Some(Range::one(key)), ..Self::default() }
    }

    pub fn put(key: &str, value: Bytes, lease: i64) -> Self {
        Self { put: Some(Put { key: key.into(), value, lease }), ..Self::default() }
    }

    pub fn delete(key: &str) -> Self {
        Self { delete: Some(Delete { key: key.into(), range_end: Vec::new() }), ..Self::default() }
    }
}

impl TxnReply {
    /// What the read of a failed transaction found.
    pub fn found(&self) -> Option<&KeyValue> {
        self.outcomes.first()?.range.as_ref()?.kvs.first()
    }
}

/// The first key under a prefix and the first after it. A zero byte stands for either end of all keys.
pub fn span(prefix: &str) -> (Vec<u8>, Vec<u8>) {
    match prefix.as_bytes().split_last() {
        // UTF-8 has no byte 0xff.
        Some((last, rest)) => (prefix.into(), [rest, &[last + 1]].concat()),
        None => (vec![0], vec![0]),
    }
}
