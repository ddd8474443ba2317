//! What a store held, small enough to keep in memory and compare.

use std::collections::BTreeMap;

use aws_lc_rs::digest::{Context, SHA256, digest};

use super::{Item, now};
use crate::Revision;

/// etcd tells a lease's time in whole seconds, and its answer takes a while.
const EXPIRY_SLACK_MILLIS: i64 = 5000;

struct Line {
    hash: Box<[u8]>,
    revision: Revision,
    expires: Option<i64>,
}

#[derive(Default)]
pub struct Manifest(BTreeMap<String, Line>);

impl Manifest {
    pub fn add(&mut self, item: &Item) {
        let hash = digest(&SHA256, &item.value).as_ref().into();
        self.0.insert(item.key.clone(), Line { hash, revision: item.revision, expires: item.expires });
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// A key that `later` has gained, changed, or lost before its time.
    pub fn first_difference<'a>(&'a self, later: &'a Self, compare_revisions: bool) -> Option<&'a String> {
        let now = now();
        let is_kept = |key, line: &Line| match later.0.get::<String>(key) {
            None => line.expires.is_some_and(|at| at <= now + EXPIRY_SLACK_MILLIS),
            Some(other) => {
                let lives_as_long = match (line.expires, other.expires) {
                    (Some(before), Some(after)) => before <= after.saturating_add(EXPIRY_SLACK_MILLIS),
                    (before, after) => before == after,
                };
                line.hash == other.hash && lives_as_long && (!compare_revisions || line.revision == other.revision)
            }
        };
        let changed = self.0.iter().find(|(key, line)| !is_kept(key, line)).map(|(key, _)| key);
        changed.or_else(|| later.0.keys().find(|key| !self.0.contains_key(*key)))
    }

    /// Part of the format of a backup.
    pub fn checksum(&self, revision: Revision) -> Vec<u8> {
        let mut sum = Context::new(&SHA256);
        sum.update(&revision.to_be_bytes());
        for (key, line) in &self.0 {
            for number in [key.len() as u64, line.revision, line.expires.unwrap_or(0).cast_unsigned()] {
                sum.update(&number.to_be_bytes());
            }
            sum.update(key.as_bytes());
            sum.update(&line.hash);
        }
        sum.finish().as_ref().into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(items: &[(&str, &'static str, Revision, Option<i64>)]) -> Manifest {
        let mut manifest = Manifest::default();
        for &(key, value, revision, expires) in items {
            let (key, value) = (key.into(), value.into());
            manifest.add(&Item { key, revision, value, expires, time: 0, author: Default::default() });
        }
        manifest
    }

    #[test]
    fn only_a_key_that_is_due_may_go_missing() {
        let (plain, brief, due) = (("a", "x", 2, None), ("b", "x", 3, Some(now() + 60_000)), ("c", "x", 4, Some(1)));
        for (later, expected) in [
            (vec![plain, brief], None),
            (vec![brief], Some("a")),
            (vec![plain], Some("b")),
            (vec![("a", "y", 2, None), brief], Some("a")),
            (vec![("a", "x", 9, None), brief], Some("a")),
            (vec![plain, ("b", "x", 3, None)], Some("b")),
            (vec![plain, ("b", "x", 3, Some(now()))], Some("b")),
            (vec![plain, brief, ("d", "x", 5, None)], Some("d")),
        ] {
            assert_eq!(of(&[plain, brief, due]).first_difference(&of(&later), true).map(String::as_str), expected);
        }
    }
}
