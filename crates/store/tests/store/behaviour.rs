//! Checks written against `dyn Store`, each run on every kind of store. The interop tests run them on etcd.

use std::collections::BTreeMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt};
use keelson_store::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use smol_str::SmolStr;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

pub fn put(key: &str, expected: Option<Revision>, value: &str) -> Write {
    Write { key: key.into(), expected, value: Some(Bytes::copy_from_slice(value.as_bytes())), ..Write::default() }
}

pub async fn load(store: &dyn Store, prefix: &str) -> (Revision, Vec<Record>) {
    let (sender, records) = mpsc::channel();
    let revision = store.load(prefix, Box::new(move |record| sender.send(record).unwrap())).await.unwrap();
    (revision, records.try_iter().collect())
}

/// Sends writes together where the store keeps their order, and otherwise one by one.
async fn in_order<T>(store: &dyn Store, commits: Vec<impl Future<Output = T>>) -> Vec<T> {
    if store.is_shared() {
        futures_util::stream::iter(commits).then(|commit| commit).collect().await
    } else {
        tokio::task::unconstrained(join_all(commits)).await
    }
}

struct Forward(UnboundedSender<Change>);

impl Feed for Forward {
    fn publish(&self, changes: &[Change]) {
        changes.iter().for_each(|change| drop(self.0.send(change.clone())));
    }
}

pub fn follow(store: &dyn Store) -> (Revision, UnboundedReceiver<Change>) {
    let (sender, changes) = unbounded_channel();
    (store.feed(Arc::new(Forward(sender))), changes)
}

/// What a store should hold, worked out the plain way.
#[derive(Default)]
pub struct Model {
    current: BTreeMap<SmolStr, (Revision, Bytes)>,
    pub history: Vec<PastChange>,
}

impl Model {
    pub fn revision(&self) -> Revision {
        self.history.len() as Revision + 1
    }

    /// Sends a burst of random writes, some of them stale, and compares the outcomes and a snapshot.
    pub async fn step(&mut self, store: &dyn Store, random: &mut StdRng) {
        let (mut commits, mut outcomes) = (Vec::new(), Vec::new());
        for _ in 0..random.random_range(1..60) {
            let key = SmolStr::from(format!(
                "/{}/{}",
                ["a", "ab", "é"][random.random_range(0..3)],
                random.random_range(0..30)
            ));
            let previous = self.current.get(&key).cloned();
            let actual = previous.as_ref().map(|(revision, _)| *revision);
            let expected = if random.random_bool(0.9) { actual } else { Some(random.random_range(1..9)) };
            let length = [0, 9, 300, 5000][random.random_range(0..4)];
            let value = random.random_bool(0.8).then(|| Bytes::from(vec![random.random(); length]));
            commits.push(store.commit(Write { key: key.clone(), expected, value: value.clone(), ..Write::default() }));
            if expected != actual || (actual.is_none() && value.is_none()) {
                outcomes.push(Err(CommitError::Conflict));
                continue;
            }
            let revision = self.revision() + 1;
            outcomes.push(Ok(revision));
            match &value {
                Some(value) => self.current.insert(key.clone(), (revision, value.clone())),
                None => self.current.remove(&key),
            };
            self.history.push(PastChange { key, revision, value, previous });
        }
        assert_eq!(in_order(store, commits).await, outcomes);

        let prefix = ["", "/a", "/a/", "/é/", "/z"][random.random_range(0..5)];
        let records = self.current.iter().filter(|(key, _)| key.starts_with(prefix));
        let records = records.map(|(key, (revision, value))| Record {
            key: key.clone(),
            revision: *revision,
            value: value.clone(),
        });
        assert!(load(store, prefix).await == (self.revision(), records.collect()));
    }
}

pub async fn random_writes_match_a_model(store: &dyn Store) {
    let (mut model, mut random) = (Model::default(), StdRng::seed_from_u64(1));
    let (start, mut feed) = follow(store);
    assert_eq!((start, store.barrier().await), (1, Ok(1)));
    for _ in 0..40 {
        model.step(store, &mut random).await;
        assert_eq!(store.barrier().await, Ok(model.revision()));
    }
    for past in &model.history {
        let change = feed.try_recv().unwrap();
        assert_eq!((&change.key, change.revision, &change.value), (&past.key, past.revision, &past.value));
    }
    assert!(feed.is_empty());
    model.history.retain(|past| past.key.starts_with("/é/") && (101..=700).contains(&past.revision));
    assert!(store.changes("/é/", 100, 700, usize::MAX).await.unwrap() == model.history);
    assert_eq!(store.changes("/é/", 100, 700, 1000).await, Err(StoreError::Compacted));
}

pub async fn a_write_is_published_with_its_echo_though_its_caller_left(store: &dyn Store) {
    let (_, mut feed) = follow(store);
    store.commit(Write { echo: Some(Arc::new(7u8)), ..put("/a", None, "x") }).now_or_never();
    assert_eq!(feed.recv().await.unwrap().echo.unwrap().downcast_ref(), Some(&7u8));
}

pub async fn a_key_expires_unless_a_later_write_lifts_its_time_to_live(store: &dyn Store) {
    let brief = |key| store.commit(Write { ttl: Some(Duration::from_millis(500)), ..put(key, None, "x") });
    assert_eq!(in_order(store, vec![brief("/kept"), store.commit(put("/kept", Some(2), "y"))]).await, [Ok(2), Ok(3)]);
    let (_, mut feed) = follow(store);
    brief("/gone").await.unwrap();
    feed.recv().await.unwrap();
    let expiry = feed.recv().await.unwrap();
    assert_eq!((expiry.key.as_str(), expiry.revision, expiry.value), ("/gone", 5, None));
    assert_eq!(load(store, "/kept").await.1.len(), 1);
}

pub async fn a_closed_store_is_unavailable(store: &dyn Store) {
    assert_eq!(store.health().await, Ok(()));
    store.close().await;
    store.close().await;
    assert!(store.health().await.is_err() && store.changes("", 1, 1, 0).await.is_err());
    assert!(matches!(store.commit(put("/a", None, "x")).await, Err(CommitError::Unavailable(_))));
}

/// Gives a macro the names of the checks.
macro_rules! for_every_check {
    ($make_tests:ident) => {
        $make_tests!(
            random_writes_match_a_model,
            a_write_is_published_with_its_echo_though_its_caller_left,
            a_key_expires_unless_a_later_write_lifts_its_time_to_live,
            a_closed_store_is_unavailable
        );
    };
}
