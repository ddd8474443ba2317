//! What the embedded store keeps of versions that have left the log.

use std::path::Path;
use std::time::Duration;

use keelson_store::*;

use crate::behaviour::put;

const ALL: Span = Span { before: u64::MAX, count: usize::MAX, bytes: usize::MAX };
const DAY: Duration = Duration::from_hours(24);

/// Its log holds about ten of the changes that [`churn`] makes.
fn open(folder: &Path, bytes: u64, age: Duration) -> EmbeddedStore {
    let mut retention = Retention::default();
    (retention.bytes, retention.age, retention.except) = (bytes, age, vec!["/leases/".into()]);
    let limits = Limits { log_bytes: 11_000, ..Limits::default() };
    EmbeddedStore::open_at(Place::UnsyncedFolder(folder), limits, Some(retention)).unwrap()
}

/// Writes a new key many times, and returns the revisions.
async fn churn(store: &EmbeddedStore, key: &str, times: usize) -> Vec<Revision> {
    let mut revisions = Vec::new();
    for _ in 0..times {
        revisions.push(store.commit(put(key, revisions.last().copied(), &"x".repeat(1000))).await.unwrap());
    }
    revisions
}

async fn kept(store: &EmbeddedStore, key: &str, span: Span) -> Vec<Revision> {
    store.versions(key, span).await.unwrap().items.iter().map(|version| version.revision).collect()
}

#[tokio::test]
async fn excepted_keys_crowd_nothing_out_and_the_log_stays_unbroken() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), 20_000, DAY);
    let mut revisions = churn(&store, "/a", 3).await;
    revisions.push(store.commit(Write { value: None, ..put("/a", Some(revisions[2]), "") }).await.unwrap());
    revisions.extend(churn(&store, "/a", 1).await);
    churn(&store, "/ab", 2).await;
    let leases = churn(&store, "/leases/l", 600).await;
    assert_eq!(store.changes("", revisions[0], u64::MAX, usize::MAX).await, Err(StoreError::Compacted));
    assert_eq!(store.changes("", leases[590], u64::MAX, usize::MAX).await.unwrap().len(), 9);
    assert!(kept(&store, "/leases/l", ALL).await.len() < 300);
    store.close().await;

    let store = open(folder.path(), 20_000, DAY);
    assert_eq!(kept(&store, "/a", ALL).await, revisions);
    let versions = store.versions("/a", Span { before: revisions[4], count: 2, ..ALL }).await.unwrap();
    let shapes: Vec<_> = versions.items.iter().map(|version| (version.revision, version.value.is_some())).collect();
    assert_eq!((shapes, versions.has_older), (vec![(revisions[2], true), (revisions[3], false)], true));
    assert_eq!(kept(&store, "/a", Span { bytes: 1, ..ALL }).await, revisions[4..]);
}

#[tokio::test]
async fn the_oldest_versions_go_first_for_size_and_for_age_and_all_when_history_is_off() {
    for (bytes, age) in [(20_000, Duration::from_millis(1)), (0, DAY)] {
        let folder = tempfile::tempdir().unwrap();
        let store = open(folder.path(), 20_000, DAY);
        let revisions = churn(&store, "/a", 100).await;
        churn(&store, "/leases/l", 300).await;
        // Eighteen fit beside the current one.
        assert_eq!(kept(&store, "/a", ALL).await, revisions[81..]);
        store.close().await;

        let store = open(folder.path(), bytes, age);
        while kept(&store, "/a", ALL).await != revisions[99..] {}
    }
}
