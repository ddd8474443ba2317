//! The writer thread: commit a group, publish it, reply, and see to upkeep in between.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, SystemTime};

use rusqlite::{Connection, ErrorCode, ffi};

use super::file::{self, Folder};
use super::log::{Log, Millis};
use super::{CLOSED, Shared};
use crate::{Change, CommitError, Revision, Write};

const UPKEEP_RETRY: Millis = 1000;

pub fn spawn(shared: Arc<Shared>, log: Log, folder: Option<Folder>) -> io::Result<JoinHandle<()>> {
    Builder::new().name("store-writer".into()).spawn(move || {
        let writer = Writer { shared, log, upkeep_not_before: 0, failure: None };
        if catch_unwind(AssertUnwindSafe(|| writer.run())).is_err() {
            halt("a committed change could not be published");
        }
        drop(folder);
    })
}

/// Ends the process when what it holds in memory can no longer be trusted to match the disk.
fn halt(cause: &str) -> ! {
    tracing::error!("stopping, because {cause}; a restart recovers every acknowledged write");
    std::process::exit(1)
}

fn now() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as Millis)
}

struct Writer {
    shared: Arc<Shared>,
    log: Log,
    upkeep_not_before: Millis,
    /// The last failure, so that a lasting one is logged once.
    failure: Option<CommitError>,
}

impl Writer {
    fn run(mut self) {
        let (mut writes, mut replies) = (Vec::new(), Vec::new());
        loop {
            let patience = self.upkeep_at().map(|at| Duration::from_millis((at - now()).max(0).cast_unsigned()));
            if !self.shared.queue.take(patience, &mut writes, &mut replies) {
                break;
            }
            if !writes.is_empty() {
                let outcomes = self.commit(&mut writes);
                for (index, reply) in replies.drain(..).enumerate() {
                    // The caller may have left.
                    let _ = reply.send(match &outcomes {
                        Ok(revisions) => revisions[index].ok_or(CommitError::Conflict),
                        Err(error) => Err(error.clone()),
                    });
                }
            }
            if self.upkeep_at().is_some_and(|at| at <= now()) && self.upkeep().is_err() {
                self.upkeep_not_before = now() + UPKEEP_RETRY;
            }
        }
        let feeds = std::mem::take(&mut *self.shared.feeds.lock());
        drop(feeds);
        if let Some(Err(error)) = self.shared.connection.lock().take().map(file::close) {
            tracing::warn!("the store did not close cleanly, and will recover at the next start: {error}");
        }
    }

    fn upkeep_at(&self) -> Option<Millis> {
        self.log.upkeep_at().map(|at| at.max(self.upkeep_not_before))
    }

    fn upkeep(&mut self) -> Result<(), CommitError> {
        let mut expired = self.change(|log, connection| log.upkeep(connection, now()))?;
        if expired.is_empty() { Ok(()) } else { self.commit(&mut expired).map(drop) }
    }

    /// Commits and publishes `writes`, leaving the vector empty.
    fn commit(&mut self, writes: &mut Vec<Write>) -> Result<Vec<Option<Revision>>, CommitError> {
        let outcomes = self.change(|log, connection| log.append(connection, writes, now()));
        let writes = writes.drain(..);
        let outcomes = outcomes?;
        let changes: Vec<_> = writes
            .zip(&outcomes)
            .filter_map(|(Write { key, value, echo, .. }, &revision)| {
                Some(Change { key, revision: revision?, value, echo })
            })
            .collect();
        if !changes.is_empty() {
            self.failure = None;
            let feeds = self.shared.feeds.lock();
            feeds.iter().for_each(|feed| feed.publish(&changes));
            self.shared.published.store(self.log.revision(), Ordering::Release);
        }
        Ok(outcomes)
    }

    fn change<T>(&mut self, step: impl FnOnce(&mut Log, &Connection) -> rusqlite::Result<T>) -> Result<T, CommitError> {
        let connection = self.shared.connection.lock();
        let connection = connection.as_ref().ok_or_else(|| CommitError::Unavailable(CLOSED.into()))?;
        step(&mut self.log, connection).map_err(|error| {
            let failure = match error.sqlite_error().map(|error| (error.code, error.extended_code.get())) {
                // The kernel may have dropped the dirty pages, and would call a second attempt a success.
                Some((_, ffi::SQLITE_IOERR_FSYNC | ffi::SQLITE_IOERR_DIR_FSYNC)) => halt("the disk failed to sync"),
                Some((ErrorCode::DiskFull, _)) => {
                    // If this succeeds, the next commit reuses the write-ahead log's space.
                    let _ = connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)");
                    CommitError::Full
                }
                Some((ErrorCode::SystemIoFailure, _)) => CommitError::OutcomeUnknown(error.to_string()),
                _ => CommitError::Unavailable(self.shared.note(&error)),
            };
            if self.failure.replace(failure.clone()).as_ref() != Some(&failure) {
                tracing::error!("{failure}");
            }
            failure
        })
    }
}
