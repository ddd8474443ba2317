//! Earlier versions of a key: those in the log, and those that are spared when the log is trimmed.
//!
//! A spared row stays where it is, and the table `history` lists it for later removal. That table is made when it is
//! first needed, and nothing else depends on it.

use std::time::Duration;

use bytes::Bytes;
use rusqlite::{Connection, OptionalExtension, Result, params};

use super::log::{Millis, TRIM_STEP_BYTES, TRIM_STEP_CHANGES, millis, weight};
use crate::versions::{Span, Version, Versions};
use crate::{Author, Revision};

/// `position` is the running total of `bytes`, so the weight of any stretch is a subtraction.
const TABLE: &str = "CREATE TABLE IF NOT EXISTS history (
    position INTEGER PRIMARY KEY,
    bytes    INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    key      TEXT NOT NULL,
    replaced INTEGER NOT NULL
) STRICT";

/// Which versions are kept after they have left the log. The default keeps none, and drops those kept before.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Retention {
    /// The most that they may weigh together.
    pub bytes: u64,
    /// How long one is kept after it was replaced.
    pub age: Duration,
    /// The prefixes of keys that change too often to be worth keeping.
    pub except: Vec<String>,
}

fn has_table(connection: &Connection) -> Result<bool> {
    connection.prepare_cached("SELECT 1 FROM sqlite_schema WHERE name = 'history'")?.exists([])
}

fn end(connection: &Connection) -> Result<i64> {
    connection.prepare_cached("SELECT coalesce(max(position), 0) FROM history")?.query_row([], |row| row.get(0))
}

impl Retention {
    /// Takes the rows that the log is done with, each with the time when it was replaced. Returns those to remove.
    pub(super) fn sift(
        &self,
        connection: &Connection,
        mut unneeded: Vec<(i64, Millis)>,
        now: Millis,
    ) -> Result<Vec<(i64, Millis)>> {
        if self.bytes > 0 && !unneeded.is_empty() {
            unneeded = self.spare(connection, unneeded)?;
        }
        if has_table(connection)? {
            self.release(connection, &mut unneeded, now)?;
        }
        Ok(unneeded)
    }

    fn spare(&self, connection: &Connection, rows: Vec<(i64, Millis)>) -> Result<Vec<(i64, Millis)>> {
        connection.prepare_cached(TABLE)?.execute([])?;
        let mut describe = connection.prepare_cached("SELECT key, length(value) FROM log WHERE revision = ?")?;
        let mut list = connection.prepare_cached("INSERT INTO history VALUES (?, ?, ?, ?, ?)")?;
        let (mut position, mut rest) = (end(connection)?, Vec::new());
        for (revision, replaced) in rows {
            let found: Option<(String, Option<u32>)> =
                describe.query_row([revision], |row| row.try_into()).optional()?;
            match found.filter(|(key, _)| !self.except.iter().any(|prefix| key.starts_with(prefix))) {
                Some((key, length)) => {
                    let bytes = weight(key.len(), length.unwrap_or(0) as usize).cast_signed();
                    position += bytes;
                    list.execute(params![position, bytes, revision, key, replaced])?;
                }
                None => rest.push((revision, replaced)),
            }
        }
        Ok(rest)
    }

    /// Gives up one step's worth of what is too old or too much.
    fn release(&self, connection: &Connection, unneeded: &mut Vec<(i64, Millis)>, now: Millis) -> Result<()> {
        let (end, mut last, mut freed) = (end(connection)?, 0, 0);
        let mut oldest =
            connection.prepare_cached("SELECT position, bytes, revision, replaced FROM history ORDER BY position")?;
        // Twice what a trim can add, so that it never falls behind.
        for row in oldest.query_map([], |row| row.try_into())?.take(4 * TRIM_STEP_CHANGES) {
            let (position, bytes, revision, replaced): (i64, i64, i64, Millis) = row?;
            if self.due(end - position + bytes, replaced) > now || freed >= 2 * TRIM_STEP_BYTES {
                break;
            }
            unneeded.push((revision, replaced));
            (last, freed) = (position, freed + bytes.cast_unsigned());
        }
        connection.prepare_cached("DELETE FROM history WHERE position <= ?")?.execute([last]).map(drop)
    }

    /// When a row must go, given what it weighs together with all the newer ones.
    fn due(&self, bytes: i64, replaced: Millis) -> Millis {
        if bytes.cast_unsigned() > self.bytes { 0 } else { replaced.saturating_add(millis(self.age)) }
    }

    /// When there is next something to give up. One that comes of age waits a little, so that one step takes many.
    pub(super) fn next_release(&self, connection: &Connection) -> Result<Option<Millis>> {
        if !has_table(connection)? {
            return Ok(None);
        }
        let mut oldest =
            connection.prepare_cached("SELECT position - bytes, replaced FROM history ORDER BY position")?;
        let (oldest, end): (Option<(i64, Millis)>, _) =
            (oldest.query_row([], |row| row.try_into()).optional()?, end(connection)?);
        Ok(oldest.map(|(start, replaced)| self.due(end - start, replaced.saturating_add(millis(self.age) / 16))))
    }
}

pub fn versions(connection: &mut Connection, key: &str, span: Span) -> Result<Versions> {
    let snapshot = connection.transaction()?;
    let spared = if has_table(&snapshot)? { "UNION SELECT revision FROM history WHERE key = ?1" } else { "" };
    let mut newest_first = snapshot.prepare(&format!(
        "WITH recent AS MATERIALIZED
             (SELECT revision, previous FROM log WHERE revision > (SELECT floor FROM state) AND key = ?1)
         SELECT revision, previous IS NULL, time, user, manager, value FROM log
         WHERE revision < ?2 AND key = ?1 AND revision IN (
             SELECT revision FROM recent UNION SELECT previous FROM recent
             UNION SELECT revision FROM keys WHERE key = ?1 {spared})
         ORDER BY revision DESC"
    ))?;
    let mut found = Versions::default();
    let before = i64::try_from(span.before).unwrap_or(i64::MAX);
    for row in newest_first.query_map(params![key, before], |row| row.try_into())? {
        let (revision, is_creation, time, user, manager, value): (i64, bool, Millis, String, String, Option<Vec<u8>>) =
            row?;
        let (revision, author): (Revision, _) =
            (revision.cast_unsigned(), Author { user: user.into(), manager: manager.into() });
        found.add_older(
            Version { revision, is_creation, made: Some((time, author)), value: value.map(Bytes::from) },
            span,
        );
        if found.has_older {
            break;
        }
    }
    Ok(found)
}
