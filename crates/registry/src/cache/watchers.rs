//! Who waits for which changes. A change wakes only the watchers that it may matter to.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use keelson_object::Text;
use keelson_store::Revision;
use tokio::sync::Notify;

use super::Event;

/// The changes that a watcher is woken for. Its filter then decides.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Interest {
    All,
    Namespace(Text),
    Name(Text),
    Node(Text),
}

/// A watcher's place in the ring. A watcher that nothing has woken is up to date, however far the ring moves.
pub(crate) struct Cursor {
    id: u64,
    interest: Interest,
    /// Zero if there is none. Only touched under the cache's lock.
    first_unseen: AtomicU64,
    pub woken: Notify,
}

impl Cursor {
    pub(super) fn first_unseen(&self) -> Option<Revision> {
        Some(self.first_unseen.load(Ordering::Relaxed)).filter(|revision| *revision != 0)
    }

    pub(super) fn set_first_unseen(&self, revision: Option<Revision>) {
        self.first_unseen.store(revision.unwrap_or(0), Ordering::Relaxed);
    }
}

#[derive(Default)]
pub(super) struct Watchers {
    by_interest: HashMap<Interest, BTreeMap<u64, Arc<Cursor>>>,
    next_id: u64,
    closed: bool,
}

impl Watchers {
    pub fn add(&mut self, interest: Interest, first_unseen: Revision) -> Arc<Cursor> {
        self.next_id += 1;
        let cursor = Cursor {
            id: self.next_id,
            interest: interest.clone(),
            first_unseen: first_unseen.into(),
            woken: Notify::new(),
        };
        self.by_interest.entry(interest).or_default().entry(cursor.id).or_insert(Arc::new(cursor)).clone()
    }

    pub fn remove(&mut self, cursor: &Cursor) {
        if let Some(cursors) = self.by_interest.get_mut(&cursor.interest) {
            cursors.remove(&cursor.id);
            if cursors.is_empty() {
                self.by_interest.remove(&cursor.interest);
            }
        }
    }

    pub fn wake(&self, event: &Event, node_field: Option<usize>) {
        let entries = || event.new.iter().chain(&event.old);
        let Some(entry) = entries().next().filter(|_| !self.by_interest.is_empty()) else { return };
        let nodes = entries().filter_map(|entry| Some(Interest::Node(entry.selectable.field(node_field?)?.into())));
        let interests =
            [Interest::All, Interest::Namespace(entry.namespace().into()), Interest::Name(entry.name().into())];
        let cursors = interests.into_iter().chain(nodes).filter_map(|interest| self.by_interest.get(&interest));
        for cursor in cursors.flat_map(BTreeMap::values).filter(|cursor| cursor.first_unseen().is_none()) {
            cursor.set_first_unseen(Some(event.revision));
            cursor.woken.notify_one();
        }
    }

    /// Makes every cursor need the change at a revision, unless it starts later.
    pub fn wake_all(&self, revision: Revision) {
        for cursor in self.by_interest.values().flat_map(BTreeMap::values) {
            cursor.set_first_unseen(cursor.first_unseen().or(Some(revision)));
            cursor.woken.notify_one();
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed
    }

    pub fn close(&mut self) {
        self.closed = true;
        std::mem::take(&mut self.by_interest)
            .values()
            .flat_map(BTreeMap::values)
            .for_each(|cursor| cursor.woken.notify_one());
    }
}
