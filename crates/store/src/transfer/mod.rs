//! Copies a whole store: to a backup, from one, or between the embedded store and etcd.
//!
//! Values are never decoded, so encrypted ones pass untouched. The source is only read, and the copy is read back and
//! compared before any server can use it. Everything here blocks.

mod manifest;

use std::path::PathBuf;
use std::time::SystemTime;

use bytes::Bytes;

pub(crate) use self::manifest::Manifest;
use crate::embedded::copy as files;
pub use crate::etcd::copy::Cluster;
use crate::{Author, OpenError, Revision, StoreError};

/// What the keys of the embedded store, and so of an [`Item`], start with.
pub(crate) const PREFIX: &str = "/registry/";

/// Where a store's content is.
pub enum Place {
    /// The data folder of an embedded store.
    Folder(PathBuf),
    /// A backup file.
    Backup(PathBuf),
    /// One prefix of an etcd.
    Etcd(Cluster),
}

/// How to copy.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Replaces what the target holds, instead of refusing.
    pub replace: bool,
    /// The source must be at rest: the copy fails if a server holds its folder, or if it changes meanwhile.
    pub at_rest: bool,
    /// A folder's revision is this far above the source's, and above that of the store that it replaces.
    pub bump: u32,
}

/// What was copied.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// How many keys.
    pub keys: usize,
    /// The revision of the source.
    pub from: Revision,
    /// The revision of the copy.
    pub to: Revision,
    /// Where the files of a replaced store now are.
    pub set_aside: Option<PathBuf>,
}

/// Why there is no copy: one line with the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TransferError {
    /// The target holds data, and [`Options::replace`] is off.
    #[error("{0} already holds data; give --force to replace it")]
    Occupied(String),
    /// A file could not be used.
    #[error(transparent)]
    File(#[from] OpenError),
    /// etcd could not be used.
    #[error("{0}")]
    Etcd(#[from] StoreError),
    /// Anything else.
    #[error("{0}")]
    Refused(String),
}

pub(crate) type Result<T> = std::result::Result<T, TransferError>;

/// A key with all that is kept about it. Times are Unix milliseconds.
pub(crate) struct Item {
    pub key: String,
    pub revision: Revision,
    pub value: Bytes,
    pub expires: Option<i64>,
    pub time: i64,
    pub author: Author,
}

/// Takes an item, and how many there are in all.
pub(crate) type Each<'a> = &'a mut dyn FnMut(Item, u64) -> Result<()>;

pub(crate) trait Source {
    /// Passes on every item of one snapshot, and returns its revision.
    fn scan(&self, each: Each<'_>) -> Result<Revision>;
}

/// A copy in the making, which no server takes for a store until it is published.
pub(crate) trait Target: Source {
    fn put(&mut self, item: Item) -> Result<()>;
    /// Ends the writing of a source that was at `revision`.
    fn seal(&mut self, revision: Revision) -> Result<()>;
    /// Returns where it has put what it replaces.
    fn publish(self: Box<Self>) -> Result<Option<PathBuf>>;
}

pub(crate) fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as i64)
}

/// Copies all keys with their values and times to live. `progress` gets the phase, the keys done and their total.
pub fn copy(from: Place, to: Place, options: Options, progress: &dyn Fn(&'static str, u64, u64)) -> Result<Summary> {
    let source: Box<dyn Source> = match from {
        Place::Folder(folder) => Box::new(files::Reader::of_folder(&folder, options.at_rest)?),
        Place::Backup(file) => Box::new(files::Reader::of_backup(&file)?),
        Place::Etcd(cluster) => Box::new(cluster.into_source()?),
    };
    let mut target: Box<dyn Target> = match to {
        Place::Folder(folder) => Box::new(files::Draft::for_folder(&folder, options)?),
        Place::Backup(file) => Box::new(files::Draft::for_backup(&file, options)?),
        Place::Etcd(cluster) => {
            // etcd has no draft, so whatever the source or the prefix could refuse must show before it is emptied.
            list(&*source, "checking", progress, &mut |item| cluster.key_for(&item).map(drop))?;
            Box::new(cluster.into_target(options)?)
        }
    };
    let (from, sent) = list(&*source, "copying", progress, &mut |item| target.put(item))?;
    target.seal(from)?;

    let (to, arrived) = list(&*target, "verifying", progress, &mut |_| Ok(()))?;
    if let Some(key) = sent.first_difference(&arrived, false) {
        return Err(TransferError::Refused(format!("the copy differs from its source at {key:?}; do not use it")));
    }
    if options.at_rest {
        let (_, latest) = list(&*source, "checking", progress, &mut |_| Ok(()))?;
        if let Some(key) = sent.first_difference(&latest, true) {
            let why = format!("{key:?} changed during the copy; stop every API server, and run this again");
            return Err(TransferError::Refused(why));
        }
    }
    Ok(Summary { keys: sent.len(), from, to, set_aside: target.publish()? })
}

fn list(
    source: &dyn Source,
    phase: &'static str,
    progress: &dyn Fn(&'static str, u64, u64),
    then: &mut dyn FnMut(Item) -> Result<()>,
) -> Result<(Revision, Manifest)> {
    let mut manifest = Manifest::default();
    let revision = source.scan(&mut |item, total| {
        manifest.add(&item);
        progress(phase, manifest.len() as u64, total);
        then(item)
    })?;
    Ok((revision, manifest))
}
