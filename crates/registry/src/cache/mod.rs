//! The current objects of one resource, its recent changes and who waits for more. It is loaded on first use.

mod decoders;
mod feed;
mod items;
mod load;
mod ring;
mod watchers;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
pub(crate) use feed::Router;
pub(crate) use items::Items;
use keelson_object::{Quoted, Status, Text};
use keelson_store::{Change, Record, Revision, StoreError};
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
use crate::storage::{Backend, Encoding};

/// The most of the store's log that one request may read back.
const MAX_HISTORY_BYTES: usize = 32 << 20;

/// What a writer sends along with its bytes, so that they need not be decoded again.
pub(crate) struct Draft {
    pub entry: Entry,
    pub stored: OnceLock<Arc<Entry>>,
}

pub(crate) struct Cache {
    /// `/registry/pods/`.
    pub prefix: Text,
    pub node_field: Option<usize>,
    pub encoding: Encoding,
    backend: Backend,
    versions: Arc<Versions>,
    loaded: OnceCell<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    phase: Phase,
    items: Items,
    /// Stored objects that cannot be decoded. A read that would include one fails.
    unreadable: BTreeMap<Text, Failure>,
    /// Whether a task is trying to decrypt some of those.
    is_retrying: bool,
    /// `items` has every change to this resource up to here.
    revision: Revision,
    ring: Ring,
    watchers: Watchers,
    observers: Vec<Arc<dyn Observer>>,
}

#[derive(Clone)]
struct Failure {
    /// It names the key.
    why: String,
    /// What is stored, if it is worth another attempt.
    sealed: Option<Record>,
}

type Decoded = Result<Arc<Entry>, Failure>;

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
            backend: shared.storage.backend_of(&versions.stored().resource),
            encoding: Encoding::new(shared, versions.clone()),
            versions,
            loaded: OnceCell::new(),
            state: Mutex::default(),
        });
        cache.backend.router.add(&cache);
        cache
    }

    fn relative(&self, key: &str) -> Text {
        key.strip_prefix(self.prefix.as_str()).unwrap_or(key).into()
    }

    fn decode(&self, key: &str, revision: Revision, bytes: &Bytes) -> Decoded {
        let draft = self.encoding.read(key, bytes).map_err(|unreadable| {
            let sealed =
                unreadable.may_pass.then(|| Record { key: key.into(), revision, value: Bytes::copy_from_slice(bytes) });
            Failure { sealed, ..Failure::at(key, &unreadable.why) }
        })?;
        let mut entry = draft.at_revision(revision).map_err(|status| Failure::at(key, &status.message))?;
        entry.key = self.relative(key);
        Ok(Arc::new(entry))
    }

    /// An earlier version, which is no part of the cache.
    pub fn decode_past(&self, key: &str, revision: Revision, bytes: &Bytes) -> Result<Arc<Entry>, Status> {
        self.decode(key, revision, bytes).map_err(|failure| failure.status())
    }

    fn entry_for(&self, change: &Change) -> Option<Decoded> {
        let draft = change.echo.as_deref().and_then(|echo| echo.downcast_ref::<Draft>());
        // A draft from an earlier definition of the resource may lack defaults or fields.
        let Some(draft) = draft.filter(|draft| Arc::ptr_eq(&draft.entry.form, &self.versions.stored().form)) else {
            return Some(self.decode(&change.key, change.revision, change.value.as_ref()?));
        };
        let entry =
            draft.entry.at_revision(change.revision).map_err(|status| Failure::at(&change.key, &status.message));
        Some(entry.map(|entry| draft.stored.get_or_init(|| Arc::new(entry)).clone()))
    }

    /// Takes the changes of the store's next revision. There are several when a lease of etcd's ends.
    fn apply(self: &Arc<Self>, run: &[Change]) {
        let ours = run.iter().filter(|change| change.key.starts_with(self.prefix.as_str()));
        if !self.loaded.initialized() {
            match &mut self.state.lock().phase {
                Phase::Cold => return,
                Phase::Loading(missed) => return missed.extend(ours.cloned()),
                Phase::Live => {}
            }
        }
        let decoded: Vec<_> = ours.map(|change| (change, self.entry_for(change))).collect();
        self.record(&mut self.state.lock(), decoded);
    }

    fn record<'a>(self: &Arc<Self>, state: &mut State, run: impl IntoIterator<Item = (&'a Change, Option<Decoded>)>) {
        // The snapshot that was loaded can be ahead of the feed.
        let known = state.revision;
        for (change, entry) in run.into_iter().filter(|(change, _)| change.revision > known) {
            state.revision = change.revision;
            let (is_readable, new) = (!matches!(entry, Some(Err(_))), entry.clone().and_then(Result::ok));
            let old = state.put(self.relative(&change.key), entry);
            state.tell_observers(old.as_ref(), new.as_ref());
            if is_readable {
                let event = Event::new(change.revision, old, new);
                state.watchers.wake(&event, self.node_field);
                state.ring.push(event);
            } else {
                // A watcher must not take it for deleted, or go on without it.
                state.expire_watches();
                self.retry_decrypting(state);
            }
        }
    }

    pub fn loaded_items(&self) -> Option<Items> {
        self.loaded.initialized().then(|| self.state.lock().items.clone())
    }

    pub fn get(&self, key: &str) -> Result<Option<Arc<Entry>>, Status> {
        let state = self.state.lock();
        state.unreadable.get(key).map_or_else(|| Ok(state.items.get(key).cloned()), |failure| Err(failure.status()))
    }

    /// All objects, as they are now. It fails if one in the namespace, or in any if that is empty, cannot be read.
    pub fn snapshot(&self, namespace: &str) -> Result<Snapshot, Status> {
        // Read first: whatever was published before this point is in the state.
        let published = self.backend.router.revision();
        let state = self.state.lock();
        let in_namespace =
            |key: &str| namespace.is_empty() || key.split_once('/').is_some_and(|(own, _)| own == namespace);
        match state.unreadable.iter().find(|(key, _)| in_namespace(key)) {
            Some((_, failure)) => Err(failure.status()),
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
        let past = match self.backend.store.changes(&self.prefix, after, up_to, MAX_HISTORY_BYTES).await {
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
            past.iter().map(event).collect::<Result<_, Failure>>().map(Some).map_err(|failure| failure.status())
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

    /// Moves a cursor over about `limit` changes.
    pub fn advance(&self, cursor: &Cursor, limit: usize) -> Progress {
        let published = self.backend.router.revision();
        let state = self.state.lock();
        match cursor.first_unseen() {
            Some(first) if first <= state.ring.floor() => Progress::FellOff(state.ring.floor()),
            Some(first) => {
                let mut unseen = state.ring.after(first - 1).peekable();
                let mut events: Vec<_> = unseen.by_ref().take(limit).cloned().collect();
                // A cursor cannot stop within a revision.
                let last = events.last().map(|event| event.revision);
                events.extend(std::iter::from_fn(|| unseen.next_if(|event| Some(event.revision) == last)).cloned());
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
        state.items.iter().for_each(|entry| observer.changed(None, Some(entry)));
        state.observers.push(observer);
    }
}

impl Failure {
    fn at(key: &str, why: &str) -> Self {
        Self { why: format!("the stored object {} cannot be read: {why}", Quoted(key)), sealed: None }
    }

    fn status(&self) -> Status {
        Status::internal(&self.why)
    }
}

impl State {
    fn tell_observers(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        self.observers.iter().for_each(|observer| observer.changed(old, new));
    }

    /// Gives every watcher 410, since the objects have changed in a way that no event tells.
    fn expire_watches(&mut self) {
        self.ring = Ring::starting_after(self.revision);
        self.watchers.wake_all(self.revision);
    }

    /// Sets or removes an object, and returns the one that it replaces.
    fn put(&mut self, key: Text, entry: Option<Decoded>) -> Option<Arc<Entry>> {
        self.unreadable.remove(&key);
        match entry {
            Some(Ok(entry)) => self.items.insert(entry),
            Some(Err(failure)) => {
                tracing::error!("{}", failure.why);
                self.unreadable.insert(key.clone(), failure);
                self.items.remove(&key)
            }
            None => self.items.remove(&key),
        }
    }
}
