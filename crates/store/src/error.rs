//! What can go wrong, by the phase that failed.

use std::io;
use std::path::PathBuf;

/// Why a write has no revision.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CommitError {
    /// The key is not at the expected revision. Nothing was written.
    #[error("the key is not at the expected revision")]
    Conflict,
    /// There is no room. Nothing was written.
    #[error("the store has no space left; free some on its disk")]
    Full,
    /// Nothing was written.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// The write may or may not have been applied.
    #[error("the outcome of the write is unknown: {0}")]
    OutcomeUnknown(String),
}

/// Why a read has no answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StoreError {
    /// The changes asked for are no longer kept, or are too many.
    #[error("the change log does not reach back that far")]
    Compacted,
    /// The store could not be read.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
}

/// Why the embedded store did not open: one line with the cause and the cure.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// The folder or a file in it is out of reach.
    #[error("cannot use {0:?}: {1}; check its permissions and free space, or choose another --data-dir")]
    Unusable(PathBuf, io::Error),
    /// Another process holds the folder.
    #[error("the data folder {0:?} is in use by another keelson; stop that one, or choose another --data-dir")]
    Locked(PathBuf),
    /// The file is some other program's database.
    #[error("{0:?} is not a keelson store; choose another --data-dir")]
    Foreign(PathBuf),
    /// The file has a format from a later release.
    #[error("{0:?} has format {1}, which is newer than this keelson reads; run the release that wrote it")]
    Newer(PathBuf, i32),
    /// The file cannot be read as a store.
    #[error("{0:?} is damaged ({1}) and was left as it is; restore a backup, or choose another --data-dir")]
    Damaged(PathBuf, String),
}
