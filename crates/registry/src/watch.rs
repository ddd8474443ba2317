//! Watch: a cursor on a resource's changes, seen through a filter.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_object::Status;
use keelson_store::Revision;
use tokio::time::{Instant, Sleep};

use crate::cache::{Cache, Cursor, Event, Progress};
use crate::{Collection, Entry, Filter, Freshness, ListOptions};

const BOOKMARK_PERIOD: Duration = Duration::from_secs(60);
/// A last bookmark comes this long before a watch times out, so that the next one can start from it.
const LAST_BOOKMARK_LEAD: Duration = Duration::from_secs(2);
/// The most changes that a watcher takes from the ring while it holds the lock.
const BATCH: usize = 128;
const INITIAL_EVENTS_END: &str = "k8s.io/initial-events-end";

/// Where a watch begins.
#[derive(Clone, Copy, Debug)]
pub enum WatchStart {
    /// With the changes after a revision.
    After(Revision),
    /// With the changes from now on.
    Now,
    /// With every present object as if it were added.
    State {
        /// How new that state must be.
        freshness: Freshness,
        /// Whether a bookmark marks its end.
        marked: bool,
    },
}

/// How a watch runs.
#[derive(Clone, Copy, Debug)]
pub struct WatchOptions {
    /// Where it begins.
    pub start: WatchStart,
    /// Whether to send bookmarks now and then.
    pub bookmarks: bool,
    /// How long it lasts.
    pub timeout: Duration,
}

/// The type of a watch event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// An object is new, or has come to match.
    Added,
    /// An object has changed.
    Modified,
    /// An object is gone, or no longer matches.
    Deleted,
    /// Nothing else has happened up to a revision.
    Bookmark,
}

impl EventKind {
    /// What a watcher is told, given whether the object matched before and after a change.
    fn of_change(matched: [bool; 2]) -> Option<Self> {
        match matched {
            [false, false] => None,
            [false, true] => Some(Self::Added),
            [true, true] => Some(Self::Modified),
            [true, false] => Some(Self::Deleted),
        }
    }

    /// The name on the wire.
    pub fn name(self) -> &'static str {
        ["ADDED", "MODIFIED", "DELETED", "BOOKMARK"][self as usize]
    }
}

/// One thing to tell a watcher. [`Watch::entry`] gives its object.
pub struct Notice {
    /// What happened.
    pub kind: EventKind,
    about: About,
}

enum About {
    Change(Arc<Event>),
    Present(Arc<Entry>),
    Bookmark { revision: Revision, ends_state: bool },
}

/// An open watch.
pub struct Watch {
    collection: Collection,
    cache: Arc<Cache>,
    filter: Filter,
    cursor: Arc<Cursor>,
    /// The watcher has been told of everything up to here, once `queue` is empty.
    revision: Revision,
    queue: VecDeque<Notice>,
    bookmarks: bool,
    deadline: Instant,
    /// Set for the next bookmark, or else for the deadline.
    timer: Pin<Box<Sleep>>,
    ended: bool,
}

fn too_old(wanted: Revision, floor: Revision) -> Status {
    Status::expired(format_args!("too old resource version: {wanted} ({floor})"))
}

impl Collection {
    /// Opens a watch. A start that is too old is a 410, which clients expect as the stream's only event.
    pub async fn watch(&self, filter: Filter, options: WatchOptions) -> Result<Watch, Status> {
        let cache = self.cache().await?.clone();
        let (mut queue, mut past) = (VecDeque::new(), Vec::new());
        let revision = match options.start {
            WatchStart::Now => {
                self.catch_up(Freshness::Latest).await.map(|()| self.family.backend.router.revision())?
            }
            WatchStart::After(revision) if revision >= cache.floor() => revision,
            WatchStart::After(revision) => {
                let now = cache.snapshot(&filter.namespace)?.revision;
                past = cache.history(revision, now).await?.ok_or_else(|| too_old(revision, cache.floor()))?;
                now
            }
            WatchStart::State { freshness, marked } => {
                let state = self.list_stored(&filter, &ListOptions { freshness, ..ListOptions::default() }).await?;
                queue.extend(
                    state
                        .entries
                        .into_iter()
                        .map(|entry| Notice { kind: EventKind::Added, about: About::Present(entry) }),
                );
                queue.extend(marked.then(|| bookmark(state.revision, true)));
                state.revision
            }
        };
        // The ring of a cache that has just loaded may start after a revision at which this resource was the same.
        let revision = if matches!(options.start, WatchStart::Now) { revision.max(cache.floor()) } else { revision };
        let cursor = cache.subscribe(filter.interest(cache.node_field), revision);
        let deadline = Instant::now() + options.timeout;
        let (collection, timer) = (self.clone(), Box::pin(tokio::time::sleep_until(deadline)));
        let mut watch = Watch {
            collection,
            cache,
            filter,
            cursor,
            revision,
            queue,
            bookmarks: options.bookmarks,
            deadline,
            timer,
            ended: false,
        };
        past.into_iter().for_each(|event| watch.enqueue(event));
        watch.set_timer();
        Ok(watch)
    }
}

fn bookmark(revision: Revision, ends_state: bool) -> Notice {
    Notice { kind: EventKind::Bookmark, about: About::Bookmark { revision, ends_state } }
}

impl Watch {
    /// The resource.
    pub fn collection(&self) -> &Collection {
        &self.collection
    }

    /// Waits for the next notice; `None` when the watch has ended. An error is the last thing that it gives.
    ///
    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> Option<Result<Notice, Status>> {
        loop {
            if let Some(notice) = self.ready() {
                return Some(notice);
            }
            if !self.queue.is_empty() {
                match Box::pin(self.sift()).await.transpose() {
                    Some(notice) => return Some(notice),
                    None => continue,
                }
            }
            if self.ended {
                return None;
            }
            tokio::select! {
                () = self.cursor.woken.notified() => {}
                () = &mut self.timer => {}
            }
        }
    }

    /// The next notice, if there is one without waiting.
    pub fn ready(&mut self) -> Option<Result<Notice, Status>> {
        while self.queue.is_empty() && !self.ended {
            // The room that the initial state took is not needed again.
            self.queue.shrink_to(BATCH);
            let due = Instant::now() >= self.timer.deadline();
            if due && self.timer.deadline() >= self.deadline {
                self.ended = true;
                break;
            }
            match self.cache.advance(&self.cursor, BATCH) {
                Progress::Events(events) => {
                    let seen = self.revision;
                    events.into_iter().filter(|event| event.revision > seen).for_each(|event| self.enqueue(event));
                }
                Progress::CaughtUp(revision) if due => self.revision = self.revision.max(revision),
                Progress::CaughtUp(_) => break,
                Progress::Closed => self.ended = true,
                Progress::FellOff(floor) => {
                    self.ended = true;
                    return Some(Err(too_old(self.revision, floor)));
                }
            }
            if due {
                self.queue.push_back(bookmark(self.revision, false));
                self.set_timer();
            }
        }
        self.queue.pop_front_if(|_| !self.filter.needs_conversion()).map(Ok)
    }

    /// Takes the first notice from the queue, and puts it to the tests that need its objects converted.
    async fn sift(&mut self) -> Result<Option<Notice>, Status> {
        let sides = match self.queue.front().map(|notice| &notice.about) {
            Some(About::Change(event)) => [event.old.clone(), event.new.clone()],
            Some(About::Present(entry)) => [None, Some(entry.clone())],
            _ => return Ok(self.queue.pop_front()),
        };
        let mut matched = [false; 2];
        for (matched, side) in matched.iter_mut().zip(sides) {
            let Some(entry) = side.filter(|entry| self.filter.matches(entry)) else { continue };
            let converted = self.collection.present(entry).await.inspect_err(|_| {
                self.ended = true;
                self.queue.clear();
            })?;
            *matched = self.filter.matches_converted(&converted);
        }
        Ok(self.queue.pop_front().zip(EventKind::of_change(matched)).map(|(notice, kind)| Notice { kind, ..notice }))
    }

    fn set_timer(&mut self) {
        let now = Instant::now();
        let last_bookmark = self.deadline.checked_sub(LAST_BOOKMARK_LEAD).filter(|last| self.bookmarks && *last > now);
        self.timer.as_mut().reset(last_bookmark.map_or(self.deadline, |last| last.min(now + BOOKMARK_PERIOD)));
    }

    fn enqueue(&mut self, event: Arc<Event>) {
        self.revision = self.revision.max(event.revision);
        let matched =
            [&event.old, &event.new].map(|entry| entry.as_ref().is_some_and(|entry| self.filter.matches(entry)));
        self.queue.extend(EventKind::of_change(matched).map(|kind| Notice { kind, about: About::Change(event) }));
    }

    /// The object of a notice, in the watched version. A deleted one has its old content and the new revision.
    pub async fn entry(&self, notice: &Notice) -> Result<Arc<Entry>, Status> {
        let entry = match &notice.about {
            About::Present(entry) => entry.clone(),
            About::Change(event) => match (notice.kind, &event.old, &event.new) {
                (EventKind::Deleted, Some(old), _) => Arc::new(old.at_revision(event.revision)?),
                (_, _, Some(new)) => new.clone(),
                _ => return Err(Status::internal("a change has no object")),
            },
            About::Bookmark { revision, ends_state } => {
                let mut object = self.collection.resource().empty_object();
                if *ends_state {
                    object.meta_mut().annotations().insert(INITIAL_EVENTS_END, "true");
                }
                Arc::new(self.collection.version().draft(object).at_revision(*revision)?)
            }
        };
        self.collection.present(entry).await
    }

    /// The frame that another watcher encoded for the same notice. `encoding` is the caller's name for its form.
    pub fn shared_frame(&self, notice: &Notice, encoding: u8) -> Option<Bytes> {
        if let About::Change(event) = &notice.about { event.frame(self.frame_key(notice, encoding)) } else { None }
    }

    /// Offers a frame to the other watchers.
    pub fn share_frame(&self, notice: &Notice, encoding: u8, frame: &Bytes) {
        if let About::Change(event) = &notice.about {
            event.keep_frame(self.frame_key(notice, encoding), frame);
        }
    }

    fn frame_key(&self, notice: &Notice, encoding: u8) -> u64 {
        (self.collection.position as u64) << 16 | (notice.kind as u64) << 8 | u64::from(encoding)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.cache.unsubscribe(&self.cursor);
    }
}
