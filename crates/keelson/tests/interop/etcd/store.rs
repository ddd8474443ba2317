//! The behaviour suite of every store, and what etcd adds to it.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use futures_util::future::join_all;
use keelson_object::{base64, value};
use keelson_store::{CommitError, EtcdEndpoint, EtcdOptions, EtcdStore, Store, StoreError, Write};
use keelson_testkit::{Etcd, until};

use super::behaviour::{self, follow, load, put};
use super::cluster;

async fn connect(etcd: &Etcd, prefix: &str, compaction_interval: Duration) -> Result<EtcdStore> {
    let mut options = EtcdOptions::new(etcd.urls().into_iter().filter_map(EtcdEndpoint::parse).collect());
    (options.prefix, options.compaction_interval) = (prefix.into(), compaction_interval);
    Ok(EtcdStore::connect(options, || None).await?)
}

macro_rules! on_etcd {
    ($($check:ident),*) => {$(
        #[tokio::test]
        async fn $check() -> Result<()> {
            let etcd = cluster(1).await?;
            behaviour::$check(&connect(&etcd, "", Duration::ZERO).await?).await;
            Ok(())
        }
    )*};
}

for_every_check!(on_etcd);

#[tokio::test]
async fn three_members_lose_their_leader_and_no_acknowledged_write_or_event() -> Result<()> {
    let mut etcd = cluster(3).await?;
    let store = connect(&etcd, "", Duration::ZERO).await?;
    let (_, mut feed) = follow(&store);
    let mut acknowledged = BTreeSet::new();
    // Each round has another leader, so the member in use is among those that die.
    for round in 0..3 {
        let writer = async |writer| {
            let mut written = Vec::new();
            for at in 0..40 {
                match store.commit(put(&format!("/{round}/{writer}/{at}"), None, "x")).await {
                    Ok(revision) => written.push(revision),
                    // A create that was sent twice would conflict with itself.
                    Err(error) => assert_ne!(error, CommitError::Conflict),
                }
            }
            assert!(written.len() >= 37, "{}", written.len());
            written
        };
        let (leader, before) = (etcd.leader().await?, feed.len());
        let kill = async {
            until("writes are under way", async || Ok((feed.len() > before + 8).then_some(()))).await?;
            etcd.kill(leader);
            anyhow::Ok(())
        };
        let (written, killed) = tokio::join!(join_all((0..8).map(writer)), kill);
        killed?;
        acknowledged.extend(written.concat());
        etcd.revive(leader)?;
    }
    let head = store.barrier().await?;
    let stored: BTreeSet<_> = load(&store, "/").await.1.into_iter().map(|record| record.revision).collect();
    let published: Vec<_> = std::iter::from_fn(|| feed.try_recv().ok()).map(|change| change.revision).collect();
    assert!(acknowledged.is_subset(&stored));
    assert_eq!(published, Vec::from_iter(2..=head));
    assert_eq!(published, Vec::from_iter(stored));
    Ok(())
}

#[tokio::test]
async fn a_barrier_passes_revisions_of_keys_outside_the_prefix() -> Result<()> {
    let etcd = cluster(1).await?;
    let (ours, theirs) = (connect(&etcd, "/a", Duration::ZERO).await?, connect(&etcd, "/ab", Duration::ZERO).await?);
    let (_, feed) = follow(&ours);
    let own = ours.commit(put("/a/x", None, "x")).await?;
    let foreign = theirs.commit(put("/ab/x", None, "x")).await?;
    assert_eq!((ours.barrier().await?, feed.len()), (foreign, 1));
    assert_eq!(
        ours.changes("/a/", 1, foreign, usize::MAX).await?.iter().map(|past| past.revision).collect::<Vec<_>>(),
        [own]
    );
    Ok(())
}

#[tokio::test]
async fn keys_that_expire_share_a_lease_and_history_is_compacted() -> Result<()> {
    let etcd = cluster(1).await?;
    let store = connect(&etcd, "", Duration::from_millis(100)).await?;
    let mut last = 0;
    for key in ["/a", "/b"] {
        last = store.commit(Write { ttl: Some(Duration::from_secs(3600)), ..put(key, None, "x") }).await?;
    }
    let lease = etcd.get("/a").await?.unwrap().1;
    assert!(!lease.is_null() && lease == etcd.get("/b").await?.unwrap().1);
    until("history is gone", async || {
        Ok((store.changes("/", 1, last, usize::MAX).await == Err(StoreError::Compacted)).then_some(()))
    })
    .await?;
    let marker = etcd.call("kv/range", value!({"key": (base64::encode("compact_rev_key"))})).await?;
    assert_eq!(marker.at("kvs").items().len(), 1);
    Ok(())
}
