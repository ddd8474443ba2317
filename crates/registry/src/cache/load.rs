//! Fills a cache from the store: on first use, after changes were missed, and when a missing key turns up.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use keelson_object::Status;
use keelson_store::{Record, StoreError};
use parking_lot::Mutex;

use super::decoders::Decoders;
use super::{Cache, Phase, Ring, State, unavailable};

const DECRYPT_RETRY: Duration = Duration::from_secs(1);
/// A snapshot can be compacted away while its pages are read.
const LOAD_ATTEMPTS: usize = 3;

impl Cache {
    /// Loads the resource unless that is done. The load carries on if the caller gives up.
    pub async fn ready(self: &Arc<Self>) -> Result<(), Status> {
        if self.loaded.initialized() {
            return Ok(());
        }
        let cache = self.clone();
        let load = async move { cache.loaded.get_or_try_init(|| cache.clone().load()).await.copied() };
        tokio::spawn(load).await.map_err(Status::internal)?
    }

    async fn read_all(self: &Arc<Self>) -> Result<State, StoreError> {
        for _ in 0..LOAD_ATTEMPTS {
            let found = Arc::new(Mutex::new(State::default()));
            let (cache, sink) = (self.clone(), found.clone());
            let decoders = Arc::new(Mutex::new(Decoders::new(move |batch| {
                let decode = |record: Record| {
                    (cache.relative(&record.key), cache.decode(&record.key, record.revision, &record.value))
                };
                let decoded: Vec<_> = batch.into_iter().map(decode).collect();
                let mut state = sink.lock();
                decoded.into_iter().for_each(|(key, entry)| drop(state.put(key, Some(entry))));
            })));
            let shared = decoders.clone();
            let collect = move |record: Record| shared.lock().push(record);
            let began = Instant::now();
            let loaded = self.backend.store.load(&self.prefix, Box::new(collect)).await;
            crate::metrics::count_store_request("list", &self.versions.stored().resource, began, loaded.is_err());
            let is_done = decoders.lock().is_done();
            if !is_done && !tokio::task::spawn_blocking(move || decoders.lock().finish()).await.unwrap_or(false) {
                return Err(StoreError::Unavailable("decoding a stored object caused a panic".into()));
            }
            match loaded {
                Err(StoreError::Compacted) => {}
                loaded => return Ok(State { revision: loaded?, ..std::mem::take(&mut *found.lock()) }),
            }
        }
        Err(StoreError::Compacted)
    }

    async fn load(self: Arc<Self>) -> Result<(), Status> {
        self.state.lock().phase = Phase::Loading(Vec::new());
        let found = self.read_all().await;
        let mut state = self.state.lock();
        let missed = std::mem::take(&mut state.phase);
        let State { items, unreadable, revision, .. } = found.map_err(unavailable)?;
        (state.phase, state.items, state.unreadable) = (Phase::Live, items, unreadable);
        (state.revision, state.ring) = (revision, Ring::starting_after(revision));
        if let Phase::Loading(missed) = missed {
            for run in missed.chunk_by(|a, b| a.revision == b.revision) {
                self.record(&mut state, run.iter().map(|change| (change, self.entry_for(change))));
            }
        }
        self.retry_decrypting(&mut state);
        Ok(())
    }

    /// Reads everything again while the feed is paused. Observers hear of the differences, and watchers get 410.
    pub(super) async fn reload(self: &Arc<Self>) -> Result<(), StoreError> {
        if matches!(self.state.lock().phase, Phase::Cold) || self.ready().await.is_err() {
            return Ok(());
        }
        let State { items, unreadable, revision, .. } = self.read_all().await?;
        let mut state = self.state.lock();
        let before = std::mem::replace(&mut state.items, items);
        for new in state.items.iter() {
            let old = before.get(&new.key);
            if old.is_none_or(|old| old.revision != new.revision) {
                state.tell_observers(old, Some(new));
            }
        }
        let gone = before.iter().filter(|old| state.items.get(&old.key).is_none());
        gone.for_each(|old| state.tell_observers(Some(old), None));
        (state.unreadable, state.revision) = (unreadable, revision);
        state.expire_watches();
        self.retry_decrypting(&mut state);
        Ok(())
    }

    /// Keeps trying the objects that did not decrypt, if there are any and that is not under way.
    pub(super) fn retry_decrypting(self: &Arc<Self>, state: &mut State) {
        if !state.is_retrying
            && state.unreadable.values().any(|failure| failure.sealed.is_some())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            state.is_retrying = true;
            runtime.spawn(retry(Arc::downgrade(self)));
        }
    }

    /// Tells whether any are left.
    fn decrypt_again(&self) -> bool {
        let sealed: Vec<_> =
            self.state.lock().unreadable.values().filter_map(|failure| failure.sealed.clone()).collect();
        for record in sealed {
            let entry = self.decode(&record.key, record.revision, &record.value);
            if entry.as_ref().is_err_and(|failure| failure.sealed.is_some()) {
                continue;
            }
            let (key, mut state) = (self.relative(&record.key), self.state.lock());
            if state.unreadable.get(&key).is_some_and(|failure| failure.sealed.as_ref() == Some(&record)) {
                entry.iter().for_each(|entry| state.tell_observers(None, Some(entry)));
                state.put(key, Some(entry));
                state.expire_watches();
            }
        }
        let mut state = self.state.lock();
        state.is_retrying = state.unreadable.values().any(|failure| failure.sealed.is_some());
        state.is_retrying
    }
}

async fn retry(cache: Weak<Cache>) {
    loop {
        tokio::time::sleep(DECRYPT_RETRY).await;
        let Some(cache) = cache.upgrade() else { return };
        if !tokio::task::spawn_blocking(move || cache.decrypt_again()).await.unwrap_or(false) {
            return;
        }
    }
}
