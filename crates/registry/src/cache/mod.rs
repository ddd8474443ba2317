//! The current objects of one resource, its recent changes and who waits for more. It is loaded on first use.

mod feed;
mod ring;
mod watchers;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

pub(crate) use feed::Router;
use imbl::OrdMap;
use keelson_object::{Quoted, Status, Text};
use keelson_store::{Change, Revision, StoreError};
use parking_lot::Mutex;
pub(crate) use ring::Event;
use ring::Ring;
use tokio::sync::OnceCell;
use watchers::Watchers;
pub(crate) use watchers::{Cursor, Interest};

use crate::Entry;
use crate::collection::Versions;
use crate::filter::{NODE_FIELD, field_position};
use crate::registry::Shared;
use crate::seams::Observer;

/// The most of the store's log that one request may read back.
const MAX_HISTORY_BYTES: usize = 32 << 20;

/// A persistent map, so that a snapshot costs nothing and is read without a lock.
pub(crate) type Items = OrdMap<Text, Arc<Entry>>;

/// What a writer sends along with its bytes, so that they need not be decoded again.
pub(crate) struct Draft {
    pub entry: Entry,
    pub stored: OnceLock<Arc<Entry>>,
}

pub(crate) struct Cache {
    /// `/registry/pods/`.
    pub prefix: Text,
    pub node_field: Option<usize>,
    shared: Arc<Shared>,
    versions: Arc<Versions>,
    loaded: OnceCell<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    items: Items,
    /// Stored objects that cannot be decoded, with the reason. A read that would include one fails.
    unreadable: BTreeMap<Text, String>,
    /// `items` has every change to this resource up to here.
    revision: Revision,
    ring: Ring,
    watchers: Watchers,
    observers: Vec<Arc<dyn Observer>>,
}

#[derive(Default)]
enum Phase {
    #[default]
    Cold,
    /// With the changes that arrived meanwhile.
    Loading(Vec<Change>),
    Live,
}

pub(crate) struct Snapshot {
    pub items: Items,
    pub revision: Revision,
}

/// What a cursor finds.
pub(crate) enum Progress {
    /// Changes that may matter to it.
    Events(Vec<Arc<Event>>),
    /// It has seen all that matters to it up to this revision.
    CaughtUp(Revision),
    /// The ring has moved on, and now starts after this revision.
    FellOff(Revision),
    /// The resource is gone or redefined, or the server is stopping.
    Closed,
}

pub(crate) fn unavailable(error: StoreError) -> Status {
    Status::unavailable(error)
}

impl Cache {
    pub fn new(shared: Arc<Shared>, folder: &str, versions: Arc<Versions>) -> Arc<Self> {
        let cache = Arc::new(Self {
            prefix: format!("{}/{folder}/", shared.key_prefix).into(),
            node_field: field_position(&versions.stored().resource, NODE_FIELD),
            shared,
            versions,
            loaded: OnceCell::new(),
            state: Mutex::default(),
        });
        cache.shared.router.add(&cache);
        cache
    }

    /// Loads the resource unless that is done. The load carries on if the caller gives up.
    pub async fn ready(self: &Arc<Self>) -> Result<(), Status> {
        if self.loaded.initialized() {
            return Ok(());
        }
        let cache = self.clone();
        let load = async move { cache.loaded.get_or_try_init(|| cache.clone().load()).await.copied() };
        tokio::spawn(load).await.map_err(Status::internal)?
    }

    async fn load(self: Arc<Self>) -> Result<(), Status> {
        self.state.lock().phase = Phase::Loading(Vec::new());
        let found = Arc::new(Mutex::new(State::default()));
        let (cache, sink) = (self.clone(), found.clone());
        let collect = move |record: keelson_store::Record| {
            let entry = cache.decode(&record.key, record.revision, &record.value);
            sink.lock().put(cache.relative(&record.key), Some(entry));
        };
        let began = std::time::Instant::now();
        let loaded = self.shared.store.load(&self.prefix, Box::new(collect)).await;
        crate::metrics::count_store_request("list", &self.versions.stored().resource, began, loaded.is_err());
        let State { items, unreadable, .. } = std::mem::take(&mut *found.lock());
        let mut state = self.state.lock();
        let missed = std::mem::take(&mut state.phase);
        let revision = loaded.map_err(unavailable)?;
        (state.phase, state.items, state.unreadable) = (Phase::Live, items, unreadable);
        (state.revision, state.ring) = (revision, Ring::starting_after(revision));
        if let Phase::Loading(missed) = missed {
            missed.iter().for_each(|change| self.record(&mut state, change, self.entry_for(change)));
        }
        Ok(())
    }

    fn relative(&self, key: &str) -> Text {
        key.strip_prefix(self.prefix.as_str()).unwrap_or(key).into()
    }

    fn decode(&self, key: &str, revision: Revision, bytes: &[u8]) -> Result<Arc<Entry>, String> {
        let entry =
            self.versions.read_stored(bytes, &self.shared.profile).and_then(|draft| draft.at_revision(revision));
        let mut entry = entry.map_err(|error| format!("the stored object {} cannot be read: {error}", Quoted(key)))?;
        entry.key = self.relative(key);
        Ok(Arc::new(entry))
    }

    fn entry_for(&self, change: &Change) -> Option<Result<Arc<Entry>, String>> {
        let draft = change.echo.as_deref().and_then(|echo| echo.downcast_ref::<Draft>());
        // A draft from an earlier definition of the resource may lack defaults or fields.
        let Some(draft) = draft.filter(|draft| Arc::ptr_eq(&draft.entry.form, &self.versions.stored().form)) else {
            return Some(self.decode(&change.key, change.revision, change.value.as_ref()?));
        };
        let entry = draft.entry.at_revision(change.revision).map_err(|error| error.message);
        Some(entry.map(|entry| draft.stored.get_or_init(|| Arc::new(entry)).clone()))
    }

    /// Takes the next change from the store.
    fn apply(&self, change: &Change) {
        if !self.loaded.initialized() {
            match &mut self.state.lock().phase {
                Phase::Cold => return,
                Phase::Loading(missed) => return missed.push(change.clone()),
                Phase::Live => {}
            }
        }
        let entry = self.entry_for(change);
        self.record(&mut self.state.lock(), change, entry);
    }

    fn record(&self, state: &mut State, change: &Change, entry: Option<Result<Arc<Entry>, String>>) {
        // The snapshot that was loaded can be ahead of the feed.
        if change.revision <= state.revision {
            return;
        }
        state.revision = change.revision;
        let new = entry.clone().and_then(Result::ok);
        let old = state.put(self.relative(&change.key), entry);
        state.observers.iter().for_each(|observer| observer.changed(old.as_ref(), new.as_ref()));
        let event = Event::new(change.revision, old, new);
        state.watchers.wake(&event, self.node_field);
        state.ring.push(event);
    }

    pub fn loaded_items(&self) -> Option<Items> {
        self.loaded.initialized().then(|| self.state.lock().items.clone())
    }

    pub fn get(&self, key: &str) -> Result<Option<Arc<Entry>>, Status> {
        let state = self.state.lock();
        state.unreadable.get(key).map_or_else(|| Ok(state.items.get(key).cloned()), |why| Err(Status::internal(why)))
    }

    /// All objects, as they are now. It fails if one in the namespace, or in any if that is empty, cannot be read.
    pub fn snapshot(&self, namespace: &str) -> Result<Snapshot, Status> {
        // Read first: whatever was published before this point is in the state.
        let published = self.shared.router.revision();
        let state = self.state.lock();
        let in_namespace =
            |key: &str| namespace.is_empty() || key.split_once('/').is_some_and(|(own, _)| own == namespace);
        match state.unreadable.iter().find(|(key, _)| in_namespace(key)) {
            Some((_, why)) => Err(Status::internal(why)),
            None => Ok(Snapshot { items: state.items.clone(), revision: state.revision.max(published) }),
        }
    }

    /// The changes with `after < revision <= up_to`, from the ring or else from the store's log; `None` if neither
    /// reaches back that far.
    pub async fn history(
        self: &Arc<Self>,
        after: Revision,
        up_to: Revision,
    ) -> Result<Option<Vec<Arc<Event>>>, Status> {
        {
            let state = self.state.lock();
            if after >= state.ring.floor() {
                return Ok(Some(
                    state.ring.after(after).take_while(|event| event.revision <= up_to).cloned().collect(),
                ));
            }
        }
        let past = match self.shared.store.changes(&self.prefix, after, up_to, MAX_HISTORY_BYTES).await {
            Err(StoreError::Compacted) => return Ok(None),
            past => past.map_err(unavailable)?,
        };
        let cache = self.clone();
        let decode_all = move || {
            let event = |change: &keelson_store::PastChange| {
                let old = change.previous.as_ref().map(|(revision, bytes)| cache.decode(&change.key, *revision, bytes));
                let new = change.value.as_ref().map(|bytes| cache.decode(&change.key, change.revision, bytes));
                Ok(Arc::new(Event::new(change.revision, old.transpose()?, new.transpose()?)))
            };
            past.iter().map(event).collect::<Result<_, String>>().map(Some).map_err(Status::internal)
        };
        tokio::task::spawn_blocking(decode_all).await.map_err(Status::internal)?
    }

    /// The revision after which the ring has every change.
    pub fn floor(&self) -> Revision {
        self.state.lock().ring.floor()
    }

    /// A cursor on the changes after a revision. It falls off at once if the ring does not reach back to that.
    pub fn subscribe(&self, interest: Interest, after: Revision) -> Arc<Cursor> {
        self.state.lock().watchers.add(interest, after.saturating_add(1))
    }

    pub fn unsubscribe(&self, cursor: &Cursor) {
        self.state.lock().watchers.remove(cursor);
    }

    /// Moves a cursor over at most `limit` changes.
    pub fn advance(&self, cursor: &Cursor, limit: usize) -> Progress {
        let published = self.shared.router.revision();
        let state = self.state.lock();
        match cursor.first_unseen() {
            Some(first) if first <= state.ring.floor() => Progress::FellOff(state.ring.floor()),
            Some(first) => {
                let mut unseen = state.ring.after(first - 1);
                let events = unseen.by_ref().take(limit).cloned().collect();
                cursor.set_first_unseen(unseen.next().map(|event| event.revision));
                Progress::Events(events)
            }
            None if state.watchers.is_closed() => Progress::Closed,
            None => Progress::CaughtUp(state.revision.max(published)),
        }
    }

    /// Ends every watch, once it has delivered what it has been told of.
    pub fn close(&self) {
        self.state.lock().watchers.close();
    }

    pub fn observe(&self, observer: Arc<dyn Observer>) {
        let mut state = self.state.lock();
        state.items.values().for_each(|entry| observer.changed(None, Some(entry)));
        state.observers.push(observer);
    }
}

impl State {
    /// Sets or removes an object, and returns the one that it replaces.
    fn put(&mut self, key: Text, entry: Option<Result<Arc<Entry>, String>>) -> Option<Arc<Entry>> {
        self.unreadable.remove(&key);
        match entry {
            Some(Ok(entry)) => self.items.insert(entry.key.clone(), entry),
            Some(Err(why)) => {
                tracing::error!("{why}");
                self.unreadable.insert(key.clone(), why);
                self.items.remove(&key)
            }
            None => self.items.remove(&key),
        }
    }
}
