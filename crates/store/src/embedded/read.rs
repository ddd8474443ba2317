//! Reads, each from one snapshot.

use std::collections::BTreeMap;

use bytes::Bytes;
use rusqlite::{Connection, Result, Row, params};
use smol_str::SmolStr;

use crate::{PastChange, Record, Revision, Sink};

fn revision_at(row: &Row<'_>, column: usize) -> Result<Revision> {
    row.get(column).map(i64::cast_unsigned)
}

fn key_at<'r>(row: &'r Row<'_>, column: usize) -> Result<&'r str> {
    Ok(row.get_ref(column)?.as_str()?)
}

pub fn load(connection: &mut Connection, prefix: &str, mut sink: Sink) -> Result<Revision> {
    let snapshot = connection.transaction()?;
    let mut head = snapshot.query_row("SELECT indexed FROM state", [], |row| revision_at(row, 0))?;

    // The changes that the index has yet to take in: the latest revision of each key, `None` if it is deleted.
    let mut tail = BTreeMap::<SmolStr, Option<Revision>>::new();
    let mut recent = snapshot
        .prepare("SELECT revision, key, typeof(value) = 'blob' FROM log WHERE revision > ? ORDER BY revision")?;
    let mut rows = recent.query([head.cast_signed()])?;
    while let Some(row) = rows.next()? {
        head = revision_at(row, 0)?;
        let key = key_at(row, 1)?;
        if key.starts_with(prefix) {
            tail.insert(key.into(), row.get::<_, bool>(2)?.then_some(head));
        }
    }

    let mut value_of = snapshot.prepare("SELECT value FROM log WHERE revision = ?")?;
    let mut emit = |(key, revision): (SmolStr, Option<Revision>)| -> Result<()> {
        if let Some(revision) = revision {
            let value: Vec<u8> = value_of.query_row([revision.cast_signed()], |row| row.get(0))?;
            sink(Record { key, revision, value: value.into() });
        }
        Ok(())
    };
    let mut tail = tail.into_iter().peekable();
    let mut indexed = snapshot.prepare("SELECT key, revision FROM keys WHERE key >= ? ORDER BY key")?;
    let mut rows = indexed.query([prefix])?;
    while let Some(row) = rows.next()? {
        let key = key_at(row, 0)?;
        if !key.starts_with(prefix) {
            break;
        }
        while let Some(earlier) = tail.next_if(|(other, _)| other.as_str() < key) {
            emit(earlier)?;
        }
        match tail.next_if(|(other, _)| other == key) {
            Some(newer) => emit(newer)?,
            None => emit((key.into(), Some(revision_at(row, 1)?)))?,
        }
    }
    tail.try_for_each(emit)?;
    Ok(head)
}

/// `None` if the log starts later than `after`, or the answer exceeds `max_bytes`.
pub fn changes(
    connection: &mut Connection,
    prefix: &str,
    after: Revision,
    up_to: Revision,
    max_bytes: usize,
) -> Result<Option<Vec<PastChange>>> {
    let snapshot = connection.transaction()?;
    if after.max(1) < snapshot.query_row("SELECT floor FROM state", [], |row| revision_at(row, 0))? {
        return Ok(None);
    }
    let mut range = snapshot.prepare(
        "SELECT new.key, new.revision, new.value, new.previous, old.value
         FROM log new LEFT JOIN log old ON old.revision = new.previous
         WHERE new.revision > ?1 AND new.revision <= ?2 AND substr(new.key, 1, length(?3)) = ?3
         ORDER BY new.revision",
    )?;
    let [after, up_to] = [after, up_to].map(|revision| i64::try_from(revision).unwrap_or(i64::MAX));
    let mut rows = range.query(params![after, up_to, prefix])?;
    let (mut changes, mut bytes) = (Vec::new(), 0);
    while let Some(row) = rows.next()? {
        let key = SmolStr::from(key_at(row, 0)?);
        let value = row.get::<_, Option<Vec<u8>>>(2)?.map(Bytes::from);
        let previous = match row.get::<_, Option<i64>>(3)? {
            Some(revision) => Some((revision.cast_unsigned(), Bytes::from(row.get::<_, Vec<u8>>(4)?))),
            None => None,
        };
        bytes += key.len() + value.as_ref().map_or(0, Bytes::len) + previous.as_ref().map_or(0, |(_, old)| old.len());
        if bytes > max_bytes {
            return Ok(None);
        }
        changes.push(PastChange { key, revision: revision_at(row, 1)?, value, previous });
    }
    Ok(Some(changes))
}
