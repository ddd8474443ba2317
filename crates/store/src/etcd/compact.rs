//! Trims etcd's history, taking turns with every other API server that uses it.
//!
//! Each period, each server tries to write one key on condition that nobody has since it last looked. The one that
//! succeeds compacts up to the revision that it saw a period ago, which is also the value that it writes.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use super::Shared;
use super::members::Members;
use super::wire::{self, Compact, Compare, Operation, Txn};
use crate::Revision;

const KEY: &str = "compact_rev_key";
const TIMEOUT: Duration = Duration::from_secs(60);

/// What a server saw when it last looked.
#[derive(Default)]
struct Seen {
    writes: u64,
    revision: Revision,
}

pub async fn run(shared: Arc<Shared>, period: Duration) {
    let mut seen = Seen::default();
    loop {
        tokio::time::sleep(period).await;
        if let Err(error) = take_turn(&shared.members, &mut seen).await {
            tracing::warn!("cannot compact etcd's history: {error}");
        }
    }
}

async fn take_turn(members: &Members, seen: &mut Seen) -> Result<(), Box<dyn Error + Send + Sync>> {
    let success = Operation::put(KEY, seen.revision.to_string().into(), 0);
    let txn = Txn { compare: Compare::written(KEY, seen.writes), success, failure: Some(Operation::get(KEY)) };
    let reply = members.write(&txn).await?;
    let writes = if reply.succeeded { seen.writes + 1 } else { reply.found().map_or(0, |found| found.version) };
    let earlier = std::mem::replace(seen, Seen { writes, revision: reply.header.revision });
    if reply.succeeded && earlier.revision != 0 {
        match members
            .read::<()>(wire::COMPACT, &Compact { revision: earlier.revision }, TIMEOUT)
            .await
            .map_err(Into::into)
        {
            // etcd can be set to compact by itself too.
            Ok(()) | Err(crate::StoreError::Compacted) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}
