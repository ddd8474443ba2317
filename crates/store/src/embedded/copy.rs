//! Store files as the source and the target of a transfer.
//!
//! A backup is a store file with no history and no write-ahead log, and with a checksum in a table of its own.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, chown};
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, params};

use super::file::{self, Folder};
use crate::transfer::{Each, Item, Manifest, Options, Result, Source, Target, TransferError, now};
use crate::{Author, OpenError, Revision};

const FILES: [&str; 3] = ["store.db", "store.db-wal", "store.db-shm"];
const HEAD: &str = "SELECT max(indexed, coalesce((SELECT max(revision) FROM log), 0)) FROM state";
/// The latest row of each key, by the index and the changes that it has yet to take in.
const LATEST: &str = "
    SELECT max(revision) AS latest, is_live FROM (
        SELECT key, revision, 1 AS is_live FROM keys UNION ALL
        SELECT key, revision, typeof(value) = 'blob' FROM log WHERE revision > (SELECT indexed FROM state)
    ) GROUP BY key ORDER BY latest";

fn refused<T>(why: String) -> Result<T> {
    Err(TransferError::Refused(why))
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> TransferError {
    move |error| TransferError::Refused(format!("cannot use {path:?}: {error}"))
}

fn explained(path: &Path) -> impl Fn(rusqlite::Error) -> TransferError {
    move |error| match file::explain(path, error) {
        OpenError::Damaged(_, how) => TransferError::Refused(format!("{path:?} is damaged ({how})")),
        OpenError::Unusable(_, error) => unusable(path)(error),
        error => error.into(),
    }
}

fn head(connection: &Connection) -> rusqlite::Result<Revision> {
    connection.query_row(HEAD, [], |row| row.get(0).map(i64::cast_unsigned))
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// A store or a backup, opened for reading alone.
pub struct Reader {
    path: PathBuf,
    connection: Connection,
    checksum: Option<Vec<u8>>,
    _lock: Option<Folder>,
}

impl Reader {
    pub fn of_folder(folder: &Path, lock: bool) -> Result<Self> {
        let path = folder.join(FILES[0]);
        if !path.try_exists().map_err(unusable(&path))? {
            return refused(format!("there is no store in {folder:?}; name a server's folder with --data-dir"));
        }
        let lock = lock.then(|| Folder::lock(folder)).transpose()?;
        Ok(Self { _lock: lock, ..Self::open(&path)? })
    }

    pub fn of_backup(path: &Path) -> Result<Self> {
        let no_backup = || refused(format!("{path:?} is not a backup; give a file that keelson backup wrote"));
        let reader = match Self::open(path) {
            Err(TransferError::File(OpenError::Foreign(_))) => return no_backup(),
            reader => reader?,
        };
        if !reader.connection.table_exists(None, "backup").map_err(explained(path))? {
            return no_backup();
        }
        let checksum = reader.connection.query_row("SELECT checksum FROM backup", [], |row| row.get(0));
        Ok(Self { checksum: Some(checksum.map_err(explained(path))?), ..reader })
    }

    fn open(path: &Path) -> Result<Self> {
        let path = path.canonicalize().map_err(unusable(path))?;
        // SQLite would take an empty file for a new database, and discard the write-ahead log.
        if !path.metadata().is_ok_and(|file| file.is_file() && file.len() >= file::PAGE_BYTES) {
            return refused(format!("{path:?} is damaged (it is cut short, or no file)"));
        }
        let connection = file::reader(&path).map_err(explained(&path))?;
        file::recognise(&connection, &path).map_err(|error| match error {
            OpenError::Damaged(_, how) => TransferError::Refused(format!("{path:?} is damaged ({how})")),
            error => error.into(),
        })?;
        Ok(Self { path, connection, checksum: None, _lock: None })
    }
}

impl Source for Reader {
    fn scan(&self, each: Each<'_>) -> Result<Revision> {
        let explained = explained(&self.path);
        let snapshot = self.connection.unchecked_transaction().map_err(&explained)?;
        let revision = head(&snapshot).map_err(&explained)?;
        let latest = || snapshot.prepare(LATEST)?.query_map([], |row| row.try_into())?.collect();
        let mut rows: Vec<(i64, bool)> = rusqlite::Result::map_err(latest(), &explained)?;
        rows.retain(|(_, is_live)| *is_live);

        let find = snapshot.prepare("SELECT key, value, expires, time, user, manager FROM log WHERE revision = ?");
        let (mut find, mut manifest) = (find.map_err(&explained)?, Manifest::default());
        for &(at, _) in &rows {
            let (key, value, expires, time, user, manager): (_, Vec<u8>, _, _, String, String) =
                find.query_row([at], |row| row.try_into()).map_err(&explained)?;
            let author = Author { user: user.into(), manager: manager.into() };
            let item = Item { key, revision: at.cast_unsigned(), value: value.into(), expires, time, author };
            if self.checksum.is_some() {
                manifest.add(&item);
            }
            each(item, rows.len() as u64)?;
        }
        if self.checksum.as_ref().is_some_and(|sum| *sum != manifest.checksum(revision)) {
            return refused(format!("{:?} is damaged (its checksum does not match)", self.path));
        }
        Ok(revision)
    }
}

/// A file that is built under another name, and removed unless it is published.
pub struct Draft {
    path: PathBuf,
    destination: PathBuf,
    /// Open until the draft is sealed.
    connection: Option<Connection>,
    /// `None` for a backup.
    folder: Option<Folder>,
    /// The revision that the copy must not fall below.
    least: Revision,
    bump: Revision,
    /// Keys that one transaction of etcd wrote together: here each needs a revision of its own.
    crowded: Vec<Item>,
    manifest: Manifest,
}

impl Draft {
    pub fn for_folder(path: &Path, options: Options) -> Result<Self> {
        let folder = Folder::lock(path)?;
        if FILES.iter().any(|name| path.join(name).exists()) && !options.replace {
            return Err(TransferError::Occupied(format!("{path:?}")));
        }
        let destination = folder.database();
        let draft = destination.with_added_extension("new");
        // An earlier attempt may have left one.
        let _ = fs::remove_file(&draft);
        // The store to replace may be too damaged to tell.
        let least = Reader::open(&destination).ok().and_then(|old| head(&old.connection).ok()).unwrap_or(0);
        let mut draft = Self::create(draft, destination)?;
        (draft.folder, draft.least, draft.bump) = (Some(folder), least, options.bump.into());
        Ok(draft)
    }

    pub fn for_backup(path: &Path, options: Options) -> Result<Self> {
        let destination = std::path::absolute(path).map_err(unusable(path))?;
        let is_of_a_store = FILES.iter().chain(&["store.lock"]).any(|name| destination.ends_with(name))
            && destination.with_file_name("store.lock").exists();
        if is_of_a_store || destination.metadata().is_ok_and(|file| !file.is_file()) {
            return refused(format!("a backup cannot take the place of {path:?}; name a new file"));
        }
        if destination.symlink_metadata().is_ok() && !options.replace {
            return Err(TransferError::Occupied(format!("{path:?}")));
        }
        Self::create(destination.with_added_extension(format!("partial-{:08x}", rand::random::<u32>())), destination)
    }

    fn create(path: PathBuf, destination: PathBuf) -> Result<Self> {
        OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path).map_err(unusable(&destination))?;
        let (crowded, manifest) = Default::default();
        let mut draft =
            Self { path, destination, connection: None, folder: None, least: 0, bump: 0, crowded, manifest };
        let begin = || {
            let connection = file::open(&draft.path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY;")?;
            file::define(&connection)?;
            connection.execute_batch("BEGIN").map(|()| connection)
        };
        draft.connection = Some(begin().map_err(explained(&draft.destination))?);
        Ok(draft)
    }

    fn insert(&mut self, connection: &Connection, item: Item) -> rusqlite::Result<()> {
        let Item { key, revision, value, expires, time, author } = &item;
        let (revision, user, manager) = (revision.cast_signed(), author.user.as_str(), author.manager.as_str());
        let mut row = connection.prepare_cached("INSERT OR IGNORE INTO log VALUES (?, ?, NULL, ?, ?, ?, ?, ?)")?;
        if row.execute(params![revision, key, time, expires, user, manager, &value[..]])? == 0 {
            self.crowded.push(item);
            return Ok(());
        }
        self.manifest.add(&item);
        let mut index = connection.prepare_cached("INSERT INTO keys VALUES (?, ?, ?)")?;
        index.execute(params![key, revision, expires]).map(drop)
    }

    fn finish(&mut self, connection: Connection, revision: Revision) -> rusqlite::Result<()> {
        let mut revision = revision.max(self.least);
        for item in std::mem::take(&mut self.crowded) {
            revision += 1;
            self.insert(&connection, Item { revision, ..item })?;
        }
        revision += self.bump;
        connection.execute("UPDATE state SET indexed = ?1, floor = ?1", [revision.cast_signed()])?;
        if self.folder.is_none() {
            connection.execute_batch("CREATE TABLE backup (checksum BLOB NOT NULL) STRICT")?;
            connection.execute("INSERT INTO backup VALUES (?)", [self.manifest.checksum(revision)])?;
        }
        connection.execute_batch("COMMIT")?;
        connection.close().map_err(|(_, error)| error)
    }

    /// Keeps the files of the store that is there in a new folder. From then until the draft takes its place there is
    /// an empty file, which a server refuses: no crash leaves what looks like a store but is part of one, or none.
    fn set_aside(&self, folder: &Path) -> io::Result<Option<PathBuf>> {
        let present: Vec<_> = FILES.into_iter().filter(|name| folder.join(name).exists()).collect();
        if present.is_empty() {
            return Ok(None);
        }
        let aside = folder.join(format!("replaced-{}", now()));
        fs::create_dir(&aside)?;
        for name in &present {
            let (old, kept) = (folder.join(name), aside.join(name));
            fs::hard_link(&old, &kept).or_else(|_| fs::copy(&old, &kept).and_then(|_| sync(&kept)))?;
        }
        sync(&aside).and_then(|()| sync(folder))?;
        let empty = aside.join("empty");
        File::create(&empty)?;
        fs::rename(empty, &self.destination).and_then(|()| sync(folder))?;
        present.iter().filter(|name| **name != FILES[0]).try_for_each(|name| fs::remove_file(folder.join(name)))?;
        sync(folder).map(|()| Some(aside))
    }
}

impl Source for Draft {
    fn scan(&self, each: Each<'_>) -> Result<Revision> {
        if self.folder.is_some() { Reader::open(&self.path) } else { Reader::of_backup(&self.path) }?.scan(each)
    }
}

impl Target for Draft {
    fn put(&mut self, item: Item) -> Result<()> {
        let Some(connection) = self.connection.take() else { return refused("the copy is sealed".into()) };
        self.insert(&connection, item).map_err(explained(&self.destination))?;
        self.connection = Some(connection);
        Ok(())
    }

    fn seal(&mut self, revision: Revision) -> Result<()> {
        let Some(connection) = self.connection.take() else { return refused("the copy is sealed".into()) };
        self.finish(connection, revision).map_err(explained(&self.destination))?;
        sync(&self.path).map_err(unusable(&self.destination))
    }

    fn publish(self: Box<Self>) -> Result<Option<PathBuf>> {
        let parent = self.destination.parent().unwrap_or(Path::new("/"));
        let publish = || {
            let mut aside = None;
            if self.folder.is_some() {
                // root may be restoring for the user that the server runs as. Nobody else can, or needs to.
                let owner = parent.metadata()?;
                for path in [&self.path, &parent.join("store.lock")] {
                    let _ = chown(path, Some(owner.uid()), Some(owner.gid()));
                }
                aside = self.set_aside(parent)?;
            }
            fs::rename(&self.path, &self.destination)?;
            sync(parent)?;
            File::open(parent.join("..")).map_or(Ok(()), |above| above.sync_all()).map(|()| aside)
        };
        publish().map_err(unusable(&self.destination))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // It is gone if it was published.
        let _ = fs::remove_file(&self.path);
    }
}
