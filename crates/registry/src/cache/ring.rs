//! The recent changes of one resource, bounded by their bytes.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;
use keelson_store::Revision;
use parking_lot::Mutex;

use crate::Entry;

const MAX_BYTES: usize = 16 << 20;
/// What an event and its entry take besides the encoded object.
const OVERHEAD_BYTES: usize = 512;
/// Only the newest events keep their encoded frames: a watcher that is further behind is alone there.
const EVENTS_WITH_FRAMES: usize = 256;

/// One change to one object.
pub(crate) struct Event {
    pub revision: Revision,
    pub old: Option<Arc<Entry>>,
    pub new: Option<Arc<Entry>>,
    /// What was sent to one watcher, for the others that want the same. `None` once the event is no longer recent.
    frames: Mutex<Option<Vec<(u64, Bytes)>>>,
}

impl Event {
    pub fn new(revision: Revision, old: Option<Arc<Entry>>, new: Option<Arc<Entry>>) -> Self {
        Self { revision, old, new, frames: Mutex::new(None) }
    }

    pub fn frame(&self, key: u64) -> Option<Bytes> {
        self.frames.lock().iter().flatten().find(|frame| frame.0 == key).map(|frame| frame.1.clone())
    }

    pub fn keep_frame(&self, key: u64, frame: &Bytes) {
        if let Some(frames) = self.frames.lock().as_mut().filter(|frames| frames.iter().all(|frame| frame.0 != key)) {
            frames.push((key, frame.clone()));
        }
    }

    /// The new entry is not counted: it is either current, or the old entry of a later event.
    fn weight(&self) -> usize {
        OVERHEAD_BYTES + self.old.as_ref().map_or(0, |entry| entry.size())
    }
}

#[derive(Default)]
pub(super) struct Ring {
    events: VecDeque<Arc<Event>>,
    bytes: usize,
    floor: Revision,
}

impl Ring {
    pub fn starting_after(floor: Revision) -> Self {
        Self { floor, ..Self::default() }
    }

    /// The ring has every change after this revision.
    pub fn floor(&self) -> Revision {
        self.floor
    }

    pub fn push(&mut self, mut event: Event) {
        *event.frames.get_mut() = Some(Vec::new());
        self.bytes += event.weight();
        self.events.push_back(Arc::new(event));
        if let Some(stale) = self.events.iter().nth_back(EVENTS_WITH_FRAMES) {
            *stale.frames.lock() = None;
        }
        while let Some(oldest) = self.events.pop_front_if(|_| self.bytes > MAX_BYTES) {
            (self.bytes, self.floor) = (self.bytes - oldest.weight(), oldest.revision);
        }
    }

    pub fn after(&self, revision: Revision) -> impl Iterator<Item = &Arc<Event>> {
        self.events.range(self.events.partition_point(|event| event.revision <= revision)..)
    }
}
