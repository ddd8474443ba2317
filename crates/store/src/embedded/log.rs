//! Every statement that changes the file.
//!
//! A write appends one row to `log`. The `keys` index lags behind by the *tail*, which is held in memory and folded in
//! every few hundred writes, so that a small write dirties a single page.

use std::collections::HashMap;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension, Result, params};
use smol_str::SmolStr;

use super::{Limits, Retention};
use crate::{Revision, Write};

/// Unix milliseconds.
pub type Millis = i64;

const MAX_TAIL_CHANGES: u64 = 256;
const MAX_TAIL_BYTES: u64 = 4 << 20;
pub const TRIM_STEP_CHANGES: usize = 1024;
pub const TRIM_STEP_BYTES: u64 = 8 << 20;
const EXPIRY_STEP_KEYS: usize = 256;
/// Keys that expire close together share one commit.
const EXPIRY_SPACING: Millis = 500;
/// What a row counts for beyond its key and value.
const ROW_BYTES: u64 = 64;

#[derive(Clone, Copy)]
struct Current {
    revision: Revision,
    expires: Option<Millis>,
}

/// The latest state of some keys; `None` for a deleted one.
type Overlay = HashMap<SmolStr, Option<Current>>;

/// The writer's view of the file. It changes only after a transaction has committed.
pub struct Log {
    limits: Limits,
    retention: Option<Retention>,
    revision: Revision,
    indexed: Revision,
    floor: Revision,
    indexed_bytes: u64,
    tail_bytes: u64,
    tail: Overlay,
    /// The changes of the open transaction.
    staged: Overlay,
    upkeep_at: Option<Millis>,
}

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().try_into().unwrap_or(Millis::MAX)
}

fn earlier(a: Option<Millis>, b: Option<Millis>) -> Option<Millis> {
    a.into_iter().chain(b).min()
}

pub fn weight(key_bytes: usize, value_bytes: usize) -> u64 {
    (key_bytes + value_bytes) as u64 + ROW_BYTES
}

fn run(connection: &Connection, sql: &str) -> Result<()> {
    connection.prepare_cached(sql)?.execute([]).map(drop)
}

/// Like rusqlite's transactions, but without parsing `BEGIN` and `COMMIT` each time.
fn transact<T>(connection: &Connection, body: impl FnOnce() -> Result<T>) -> Result<T> {
    run(connection, "BEGIN IMMEDIATE")?;
    let result = body().and_then(|value| run(connection, "COMMIT").map(|()| value));
    if !connection.is_autocommit() {
        run(connection, "ROLLBACK")?;
    }
    result
}

impl Log {
    pub fn recover(connection: &Connection, limits: Limits, retention: Option<Retention>) -> Result<Self> {
        let (indexed, floor, bytes): (i64, i64, i64) =
            connection.query_row("SELECT indexed, floor, log_bytes FROM state", [], |row| row.try_into())?;
        let mut log = Self {
            limits,
            retention,
            revision: indexed.cast_unsigned(),
            indexed: indexed.cast_unsigned(),
            floor: floor.cast_unsigned(),
            indexed_bytes: bytes.cast_unsigned(),
            tail_bytes: 0,
            tail: Overlay::new(),
            staged: Overlay::new(),
            upkeep_at: None,
        };
        let mut tail = connection
            .prepare("SELECT revision, key, expires, length(value) FROM log WHERE revision > ? ORDER BY revision")?;
        for row in tail.query_map([indexed], |row| row.try_into())? {
            let (revision, key, expires, length): (i64, String, Option<Millis>, Option<u32>) = row?;
            log.revision = revision.cast_unsigned();
            log.tail_bytes += weight(key.len(), length.unwrap_or(0) as usize);
            log.tail.insert(key.into(), length.map(|_| Current { revision: log.revision, expires }));
            log.upkeep_at = earlier(log.upkeep_at, expires);
        }
        log.upkeep_at = earlier(log.upkeep_at, earlier(first_expiry(connection)?, log.next_trim(connection)?));
        Ok(log)
    }

    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// When [`Self::upkeep`] should next run.
    pub fn upkeep_at(&self) -> Option<Millis> {
        let long_tail = self.revision - self.indexed >= MAX_TAIL_CHANGES || self.tail_bytes >= MAX_TAIL_BYTES;
        if long_tail { Some(0) } else { self.upkeep_at }
    }

    /// Commits `writes` as one transaction and gives each its revision, or `None` for a conflict.
    pub fn append(&mut self, connection: &Connection, writes: &[Write], now: Millis) -> Result<Vec<Option<Revision>>> {
        self.staged.clear();
        let (mut revision, mut bytes) = (self.revision, 0);
        let outcomes = transact(connection, || {
            let mut insert = connection.prepare_cached("INSERT INTO log VALUES (?, ?, ?, ?, ?, ?, ?, ?)")?;
            let mut outcomes = Vec::with_capacity(writes.len());
            for write in writes {
                let previous = self.current(connection, &write.key)?;
                if previous != write.expected || (previous.is_none() && write.value.is_none()) {
                    outcomes.push(None);
                    continue;
                }
                revision += 1;
                let value = write.value.as_deref();
                let expires = value.and(write.ttl).map(|ttl| now.saturating_add(millis(ttl)));
                insert.execute(params![
                    revision.cast_signed(),
                    write.key.as_str(),
                    previous.map(Revision::cast_signed),
                    now,
                    expires,
                    write.author.user.as_str(),
                    write.author.manager.as_str(),
                    value,
                ])?;
                bytes += weight(write.key.len(), value.map_or(0, <[u8]>::len));
                self.staged.insert(write.key.clone(), value.map(|_| Current { revision, expires }));
                outcomes.push(Some(revision));
            }
            Ok(outcomes)
        })?;
        self.revision = revision;
        self.tail_bytes += bytes;
        let stale_at = Some(self.stale_at(now));
        for (key, current) in self.staged.drain() {
            self.upkeep_at = earlier(self.upkeep_at, earlier(stale_at, current.and_then(|current| current.expires)));
            self.tail.insert(key, current);
        }
        Ok(outcomes)
    }

    fn current(&self, connection: &Connection, key: &str) -> Result<Option<Revision>> {
        if let Some(known) = self.staged.get(key).or_else(|| self.tail.get(key)) {
            return Ok(known.map(|current| current.revision));
        }
        let mut find = connection.prepare_cached("SELECT revision FROM keys WHERE key = ?")?;
        find.query_row([key], |row| row.get(0).map(i64::cast_unsigned)).optional()
    }

    /// Folds the tail into the index and trims the log by one step. Returns deletions for some keys that have expired.
    pub fn upkeep(&mut self, connection: &Connection, now: Millis) -> Result<Vec<Write>> {
        let (floor, bytes) = transact(connection, || {
            self.fold_tail(connection)?;
            let (floor, bytes) = self.trim(connection, now)?;
            let mut save = connection.prepare_cached("UPDATE state SET indexed = ?, floor = ?, log_bytes = ?")?;
            save.execute([self.revision, floor, bytes].map(u64::cast_signed))?;
            Ok((floor, bytes))
        })?;
        (self.indexed, self.floor, self.indexed_bytes, self.tail_bytes) = (self.revision, floor, bytes, 0);
        self.tail.clear();

        let mut due = connection.prepare_cached("SELECT key, revision FROM keys WHERE expires <= ?")?;
        let expired = due.query_map([now], |row| {
            let (key, revision): (String, i64) = row.try_into()?;
            Ok(Write { key: key.into(), expected: Some(revision.cast_unsigned()), ..Write::default() })
        })?;
        let expired = expired.take(EXPIRY_STEP_KEYS).collect::<Result<Vec<_>>>()?;
        let spacing = if expired.len() == EXPIRY_STEP_KEYS { 0 } else { EXPIRY_SPACING };
        let next_expiry = first_expiry(connection)?.map(|at| at.max(now + spacing));
        self.upkeep_at = earlier(next_expiry, self.next_trim(connection)?);
        Ok(expired)
    }

    fn fold_tail(&self, connection: &Connection) -> Result<()> {
        let mut set = connection.prepare_cached(
            "INSERT INTO keys VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET revision = ?2, expires = ?3",
        )?;
        let mut remove = connection.prepare_cached("DELETE FROM keys WHERE key = ?")?;
        for (key, current) in &self.tail {
            match current {
                Some(current) => set.execute(params![key.as_str(), current.revision.cast_signed(), current.expires])?,
                None => remove.execute([key.as_str()])?,
            };
        }
        Ok(())
    }

    /// Raises the floor, and returns it with the log's new weight.
    ///
    /// A change that falls below the floor takes with it the row that it replaced. Its own row stays for as long as it
    /// is current, or is what a change above the floor replaced. History may spare either for longer.
    fn trim(&self, connection: &Connection, now: Millis) -> Result<(Revision, u64)> {
        let before = self.indexed_bytes + self.tail_bytes;
        let (mut floor, mut bytes) = (self.floor, before);
        let oldest_kept = now.saturating_sub(millis(self.limits.log_age));
        let mut unneeded = Vec::new();
        let mut oldest = connection.prepare_cached(
            "SELECT revision, previous, time, octet_length(key), length(value)
             FROM log WHERE revision > ? ORDER BY revision",
        )?;
        for row in oldest.query_map([floor.cast_signed()], |row| row.try_into())?.take(TRIM_STEP_CHANGES) {
            let (revision, previous, time, key, value): (i64, Option<i64>, Millis, u32, Option<u32>) = row?;
            if (bytes <= self.limits.log_bytes && time > oldest_kept) || before - bytes >= TRIM_STEP_BYTES {
                break;
            }
            unneeded.extend(previous.into_iter().chain(value.is_none().then_some(revision)).map(|row| (row, time)));
            floor = revision.cast_unsigned();
            bytes = bytes.saturating_sub(weight(key as usize, value.unwrap_or(0) as usize));
        }
        if let Some(retention) = &self.retention {
            unneeded = retention.sift(connection, unneeded, now)?;
        }
        let mut remove = connection.prepare_cached("DELETE FROM log WHERE revision = ?")?;
        for (revision, _) in unneeded {
            remove.execute([revision])?;
        }
        Ok((floor, bytes))
    }

    fn next_trim(&self, connection: &Connection) -> Result<Option<Millis>> {
        let mut oldest = connection.prepare_cached("SELECT time FROM log WHERE revision > ? ORDER BY revision")?;
        let time = oldest.query_row([self.floor.cast_signed()], |row| row.get(0)).optional()?;
        let trim = time.map(|time| if self.indexed_bytes > self.limits.log_bytes { 0 } else { self.stale_at(time) });
        Ok(earlier(trim, self.retention.as_ref().map_or(Ok(None), |retention| retention.next_release(connection))?))
    }

    /// A little after a change of this time comes of age, so that one trim takes many.
    fn stale_at(&self, time: Millis) -> Millis {
        let age = millis(self.limits.log_age);
        time.saturating_add(age).saturating_add(age / 16)
    }
}

fn first_expiry(connection: &Connection) -> Result<Option<Millis>> {
    connection
        .prepare_cached("SELECT min(expires) FROM keys WHERE expires IS NOT NULL")?
        .query_row([], |row| row.get(0))
}
