//! Restarts, bounds and bad files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use keelson_store::*;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::behaviour::{Model, follow, load, put};

fn open(folder: &Path) -> Result<EmbeddedStore, OpenError> {
    EmbeddedStore::open(folder, Limits::default())
}

#[tokio::test]
async fn restarts_and_trimming_lose_nothing_and_the_file_stays_small() {
    let folder = tempfile::tempdir().unwrap();
    let (mut model, mut random) = (Model::default(), StdRng::seed_from_u64(2));
    for _ in 0..10 {
        let store = EmbeddedStore::open(folder.path(), Limits { log_bytes: 200_000, ..Limits::default() }).unwrap();
        for _ in 0..20 {
            model.step(&store, &mut random).await;
        }
        let recent = store.changes("", model.revision() - 50, u64::MAX, usize::MAX).await.unwrap();
        assert!(recent == model.history[model.history.len() - 50..]);
        assert_eq!(store.changes("", 1, u64::MAX, usize::MAX).await, Err(StoreError::Compacted));
        store.close().await;
    }
    assert!(fs::metadata(folder.path().join("store.db")).unwrap().len() < 1_500_000);
}

#[tokio::test]
async fn files_left_by_a_kill_hold_every_write_and_its_time_to_live() {
    let [live, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let store = open(live.path()).unwrap();
    store.commit(put("/a", None, "x")).await.unwrap();
    store.commit(Write { ttl: Some(Duration::from_millis(700)), ..put("/brief", None, "x") }).await.unwrap();
    for name in ["store.db", "store.db-wal"] {
        assert_eq!(fs::metadata(live.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600);
        fs::copy(live.path().join(name), copy.path().join(name)).unwrap();
    }
    let store = open(copy.path()).unwrap();
    if let (3, mut feed) = follow(&store) {
        feed.recv().await.unwrap();
    }
    assert_eq!(load(&store, "").await, (4, vec![Record { key: "/a".into(), revision: 2, value: "x".into() }]));
}

#[tokio::test]
async fn an_idle_store_drops_changes_that_come_of_age() {
    let store = EmbeddedStore::in_memory(Limits { log_age: Duration::from_millis(10), ..Limits::default() }).unwrap();
    store.commit(put("/a", None, "x")).await.unwrap();
    while store.changes("", 1, 2, 100).await.is_ok() {}
    assert_eq!(store.changes("", 2, 2, 100).await, Ok(vec![]));
    assert_eq!(load(&store, "").await.1.len(), 1);
}

#[tokio::test]
async fn a_write_that_does_not_fit_is_refused_and_the_next_one_works() {
    let folder = tempfile::tempdir().unwrap();
    let store = EmbeddedStore::open(folder.path(), Limits { file_bytes: Some(100_000), ..Limits::default() }).unwrap();
    assert_eq!(store.commit(put("/a", None, &"x".repeat(200_000))).await, Err(CommitError::Full));
    assert_eq!(store.health().await, Ok(()));
    assert_eq!(store.commit(put("/a", None, "x")).await, Ok(2));
}

#[test]
fn a_folder_takes_one_store_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = open(folder.path()).unwrap();
    assert!(matches!(open(folder.path()), Err(OpenError::Locked(_))));
    drop(first);
    assert!(open(folder.path()).is_ok());
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    drop(open(folder.path()).unwrap());
    let good = fs::read(&path).unwrap();
    let with = |offset: usize, byte| [&good[..offset], &[byte], &good[offset + 1..]].concat();
    for (bytes, verdict) in [
        (with(63, 2), "newer"),
        (with(68, 0), "not a keelson store"),
        (with(0, 0), "damaged"),
        (good[..8192].to_vec(), "damaged"),
        (Vec::new(), "damaged"),
    ] {
        fs::write(&path, &bytes).unwrap();
        let error = open(folder.path()).err().unwrap().to_string();
        assert!(error.contains(verdict), "{error}");
        assert!(fs::read(&path).unwrap() == bytes);
    }
}
