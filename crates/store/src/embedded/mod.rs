//! The embedded store: one SQLite file, one writer thread, and readers that never wait for it.

pub(crate) mod copy;
mod file;
mod history;
mod log;
mod queue;
mod read;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Semaphore;

use self::file::Folder;
pub use self::history::Retention;
use self::log::Log;
use self::queue::Queue;
use crate::{CommitError, Feed, OpenError, PastChange, Revision, Sink, Span, Store, StoreError, Versions, Write};

const MAX_READERS: u32 = 8;
const CLOSED: &str = "it is closed";

/// How much the embedded store keeps.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The oldest changes leave the log once it holds more than this.
    pub log_bytes: u64,
    /// Changes leave the log at this age.
    pub log_age: Duration,
    /// Writes are refused as on a full disk once the file would grow past this.
    pub file_bytes: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { log_bytes: 64 << 20, log_age: Duration::from_hours(24), file_bytes: None }
    }
}

/// Where an embedded store is.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// As for [`EmbeddedStore::open`].
    Folder(&'a Path),
    /// As for [`EmbeddedStore::open_unsynced`].
    UnsyncedFolder(&'a Path),
    /// As for [`EmbeddedStore::in_memory`].
    Memory,
}

/// A [`Store`] in a folder of its own, or in memory.
pub struct EmbeddedStore {
    shared: Arc<Shared>,
    readers: Arc<Semaphore>,
    writer: Mutex<Option<JoinHandle<()>>>,
}

/// What the writer thread and the callers both use.
struct Shared {
    queue: Queue,
    /// Held while publishing, so that a new feed starts between two groups.
    feeds: Mutex<Vec<Arc<dyn Feed>>>,
    published: AtomicU64,
    /// Set for good once SQLite reports corruption.
    damage: OnceLock<String>,
    /// The writer's connection, until the store closes. In memory it is the only one, and readers borrow it.
    connection: Mutex<Option<Connection>>,
    file: Option<PathBuf>,
}

impl EmbeddedStore {
    /// Opens the store in `folder`, creating both if need be.
    pub fn open(folder: &Path, limits: Limits) -> Result<Self, OpenError> {
        Self::open_at(Place::Folder(folder), limits, None)
    }

    /// As [`Self::open`], but no write waits for the disk. A killed process loses nothing; a power cut can damage it.
    pub fn open_unsynced(folder: &Path, limits: Limits) -> Result<Self, OpenError> {
        Self::open_at(Place::UnsyncedFolder(folder), limits, None)
    }

    /// An empty store that lasts as long as the process.
    pub fn in_memory(limits: Limits) -> Result<Self, OpenError> {
        Self::open_at(Place::Memory, limits, None)
    }

    /// Opens a store that keeps history. Without a `retention`, what it has kept before neither grows nor shrinks.
    pub fn open_at(place: Place<'_>, limits: Limits, retention: Option<Retention>) -> Result<Self, OpenError> {
        let folder = match place {
            Place::Folder(folder) | Place::UnsyncedFolder(folder) => Some(Folder::lock(folder)?),
            Place::Memory => None,
        };
        let connection = folder.as_ref().map_or_else(file::in_memory, Folder::connect)?;
        let file = folder.as_ref().map(Folder::database);
        let name = file.clone().unwrap_or_else(|| file::IN_MEMORY.into());
        if matches!(place, Place::UnsyncedFolder(_)) {
            connection.pragma_update(None, "synchronous", "OFF").map_err(|error| file::explain(&name, error))?;
        }
        let log = file::limit_size(&connection, limits.file_bytes)
            .and_then(|()| Log::recover(&connection, limits, retention))
            .map_err(|error| file::explain(&name, error))?;
        let shared = Arc::new(Shared {
            queue: Queue::new(),
            feeds: Mutex::default(),
            published: AtomicU64::new(log.revision()),
            damage: OnceLock::new(),
            connection: Mutex::new(Some(connection)),
            file,
        });
        let writer = writer::spawn(shared.clone(), log, folder).map_err(|error| OpenError::Unusable(name, error))?;
        Ok(Self { shared, readers: Arc::new(Semaphore::new(MAX_READERS as usize)), writer: Mutex::new(Some(writer)) })
    }

    /// Runs `query` on a blocking thread, with a connection that is dropped afterwards: reads are rare and long.
    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&mut Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let permit = self.readers.clone().acquire_owned().await.map_err(|_| closed())?;
        let shared = self.shared.clone();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = permit;
            let result = match &shared.file {
                Some(file) => file::reader(file).and_then(|mut connection| query(&mut connection)),
                None => query(shared.connection.lock().as_mut().ok_or_else(closed)?),
            };
            result.map_err(|error| StoreError::Unavailable(shared.note(&error)))
        });
        task.await.map_err(|error| StoreError::Unavailable(error.to_string()))?
    }
}

impl Shared {
    /// Describes `error`, and remembers it if it shows damage.
    fn note(&self, error: &rusqlite::Error) -> String {
        if file::shows_damage(error) {
            self.damage.get_or_init(|| format!("its file is damaged ({error}); restore a backup")).clone()
        } else {
            error.to_string()
        }
    }
}

fn closed() -> StoreError {
    StoreError::Unavailable(CLOSED.into())
}

impl Store for EmbeddedStore {
    fn commit(&self, write: Write) -> BoxFuture<'_, Result<Revision, CommitError>> {
        Box::pin(self.shared.queue.submit(write))
    }

    fn feed(&self, feed: Arc<dyn Feed>) -> Revision {
        let mut feeds = self.shared.feeds.lock();
        feeds.push(feed);
        self.shared.published.load(Ordering::Acquire)
    }

    fn load(&self, prefix: &str, sink: Sink) -> BoxFuture<'_, Result<Revision, StoreError>> {
        let prefix = prefix.to_owned();
        Box::pin(self.read(move |connection| read::load(connection, &prefix, sink)))
    }

    fn barrier(&self) -> BoxFuture<'_, Result<Revision, StoreError>> {
        Box::pin(async {
            if self.readers.is_closed() { Err(closed()) } else { Ok(self.shared.published.load(Ordering::Acquire)) }
        })
    }

    fn changes(
        &self,
        prefix: &str,
        after: Revision,
        up_to: Revision,
        max_bytes: usize,
    ) -> BoxFuture<'_, Result<Vec<PastChange>, StoreError>> {
        let prefix = prefix.to_owned();
        let found = self.read(move |connection| read::changes(connection, &prefix, after, up_to, max_bytes));
        Box::pin(async { found.await?.ok_or(StoreError::Compacted) })
    }

    fn versions<'a>(&'a self, key: &'a str, span: Span) -> BoxFuture<'a, Result<Versions, StoreError>> {
        let key = key.to_owned();
        Box::pin(self.read(move |connection| history::versions(connection, &key, span)))
    }

    fn health(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(async {
            match self.shared.damage.get() {
                Some(damage) => Err(StoreError::Unavailable(damage.clone())),
                None => self.barrier().await.map(drop),
            }
        })
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            // The writer's connection must be the last to go, so that it folds the write-ahead log into the file.
            let _no_readers = self.readers.acquire_many(MAX_READERS).await;
            self.readers.close();
            self.shared.queue.close();
            let writer = self.writer.lock().take();
            if let Some(writer) = writer {
                // A panic on the writer thread ends the process, so there is no failure to report.
                let _ = tokio::task::spawn_blocking(|| writer.join()).await;
            }
        })
    }
}

impl Drop for EmbeddedStore {
    fn drop(&mut self) {
        self.shared.queue.close();
        // A feed that briefly holds the last handle drops it on the writer thread, which cannot wait for itself.
        if let Some(writer) = self.writer.get_mut().take()
            && writer.thread().id() != std::thread::current().id()
        {
            let _ = writer.join();
        }
    }
}
