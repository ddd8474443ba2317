//! The store on disk: the folder's lock, creating and recognising the file, and connections to it.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, Error, ErrorCode, OpenFlags};

use crate::OpenError;

/// "keel", in SQLite's header.
const APPLICATION_ID: i32 = 0x6b65_656c;
const FORMAT: i32 = 1;
pub const PAGE_BYTES: u64 = 4096;
pub const IN_MEMORY: &str = ":memory:";

/// A short write-ahead log is soon overwritten in place, and syncing that is far cheaper than syncing a growing file.
const WRITER_SETTINGS: &str = "
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA cache_size = -512; PRAGMA mmap_size = 0;
    PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 500; PRAGMA journal_size_limit = 16777216;";

/// A data folder that this process holds until the value is dropped.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        let unusable = |error| OpenError::Unusable(path.into(), error);
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = private_file(&path.join("store.lock")).map_err(unusable)?;
        match lock.try_lock() {
            // Absolute, because SQLite reads a name that starts with "file:" as a URI.
            Ok(()) => Ok(Self { path: std::path::absolute(path).map_err(unusable)?, _lock: lock }),
            Err(TryLockError::WouldBlock) => Err(OpenError::Locked(path.into())),
            Err(TryLockError::Error(error)) => Err(unusable(error)),
        }
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("store.db")
    }

    /// The writer's connection, to a new file if the folder has none.
    pub fn connect(&self) -> Result<Connection, OpenError> {
        let path = self.database();
        let unusable = |error| OpenError::Unusable(path.clone(), error);
        let damaged = |how: &str| Err(OpenError::Damaged(path.clone(), how.into()));
        let journal = File::open(self.path.join("store.db-wal")).ok();
        match OpenOptions::new().write(true).open(&path).and_then(|file| file.metadata()) {
            // SQLite would take this for a new database and discard the write-ahead log.
            Ok(metadata) if metadata.len() < PAGE_BYTES => return damaged("it is cut short"),
            Ok(_) => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(unusable(error)),
            Err(_) if journal.is_some() => return damaged("it is missing, though its write-ahead log is there"),
            Err(_) => self.create()?,
        }
        if let Some(journal) = journal {
            // A killed process may have left a commit that is not on the disk yet, and we are about to serve it.
            journal.sync_all().map_err(unusable)?;
        }

        let explained = |error| explain(&path, error);
        let connection = open(&path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(explained)?;
        // Until the writer closes in good order, nothing may rewrite a file that could yet be refused.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).map_err(explained)?;
        recognise(&connection, &path)?;
        connection.pragma_update(None, "journal_mode", "WAL").map_err(explained)?;
        connection.execute_batch(WRITER_SETTINGS).map_err(explained)?;
        Ok(connection)
    }

    /// Builds the file under another name, so that a store either exists whole or not at all.
    fn create(&self) -> Result<(), OpenError> {
        let draft = self.path.join("store.db.new");
        let unusable = |error| OpenError::Unusable(draft.clone(), error);
        let file = private_file(&draft).map_err(unusable)?;
        file.set_len(0).map_err(unusable)?;
        let build = || {
            let connection = open(&draft, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;")?;
            define(&connection)?;
            connection.pragma_update(None, "journal_mode", "WAL")?;
            connection.close().map_err(|(_, error)| error)
        };
        build().map_err(|error| explain(&draft, error))?;
        file.sync_all().map_err(unusable)?;
        fs::rename(&draft, self.database()).map_err(unusable)?;
        File::open(&self.path).and_then(|folder| folder.sync_all()).map_err(unusable)?;
        // The folder may be new too. A parent that we cannot read is not one that we made it in.
        File::open(self.path.join("..")).map_or(Ok(()), |parent| parent.sync_all()).map_err(unusable)
    }
}

/// Fails unless the file is a store of a format that this release reads.
pub fn recognise(connection: &Connection, path: &Path) -> Result<(), OpenError> {
    let header =
        |name| connection.pragma_query_value(None, name, |row| row.get(0)).map_err(|error| explain(path, error));
    match (header("application_id")?, header("user_version")?) {
        (APPLICATION_ID, FORMAT) => Ok(()),
        (APPLICATION_ID, format) if format > FORMAT => Err(OpenError::Newer(path.into(), format)),
        _ => Err(OpenError::Foreign(path.into())),
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)
}

pub fn open(path: &Path, access: OpenFlags) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX)
}

pub fn define(connection: &Connection) -> rusqlite::Result<()> {
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES}; BEGIN;
         PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; {} COMMIT;",
        include_str!("schema.sql")
    ))
}

pub fn in_memory() -> Result<Connection, OpenError> {
    Connection::open_in_memory()
        .and_then(|connection| define(&connection).map(|()| connection))
        .map_err(|error| explain(Path::new(IN_MEMORY), error))
}

pub fn reader(path: &Path) -> rusqlite::Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    connection.execute_batch("PRAGMA cache_size = -256; PRAGMA mmap_size = 0;")?;
    Ok(connection)
}

pub fn limit_size(connection: &Connection, bytes: Option<u64>) -> rusqlite::Result<()> {
    bytes.map_or(Ok(()), |bytes| connection.pragma_update(None, "max_page_count", (bytes / PAGE_BYTES).cast_signed()))
}

/// Closes the writer's connection, folding the write-ahead log into the file.
pub fn close(connection: Connection) -> rusqlite::Result<()> {
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
    connection.close().map_err(|(_, error)| error)
}

pub fn shows_damage(error: &Error) -> bool {
    matches!(error, Error::QueryReturnedNoRows | Error::InvalidColumnType(..))
        || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

pub fn explain(path: &Path, error: Error) -> OpenError {
    // Our statements are fixed, so SQLite's generic error means that the tables are not what they should be.
    if shows_damage(&error) || matches!(error.sqlite_error_code(), Some(ErrorCode::Unknown)) {
        OpenError::Damaged(path.into(), error.to_string())
    } else {
        OpenError::Unusable(path.into(), io::Error::other(error))
    }
}
