//! What a store still knows of one key's past.

use std::collections::VecDeque;

use bytes::Bytes;

use crate::{Author, Revision};

/// Which versions to read: the newest before a revision, as many as the limits allow, and at least one.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    /// Only versions older than this.
    pub before: Revision,
    /// The most versions.
    pub count: usize,
    /// The most bytes of values.
    pub bytes: usize,
}

/// One change to a key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Version {
    /// The revision of the change.
    pub revision: Revision,
    /// Whether the key was absent before.
    pub is_creation: bool,
    /// When it was made, in Unix milliseconds, and by whom; `None` if the store does not keep that.
    pub made: Option<(i64, Author)>,
    /// The value; `None` for a deletion.
    pub value: Option<Bytes>,
}

/// Some successive versions of a key.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Versions {
    /// Oldest first.
    pub items: VecDeque<Version>,
    /// Whether older ones were left out for the limits.
    pub has_older: bool,
    bytes: usize,
}

fn size(version: &Version) -> usize {
    version.value.as_ref().map_or(0, Bytes::len)
}

impl Versions {
    pub(crate) fn add_older(&mut self, version: Version, span: Span) {
        self.bytes += size(&version);
        self.items.push_front(version);
        self.fit(span);
    }

    pub(crate) fn add_newer(&mut self, version: Version, span: Span) {
        self.bytes += size(&version);
        self.items.push_back(version);
        self.fit(span);
    }

    fn fit(&mut self, span: Span) {
        while self.items.len() > 1 && (self.items.len() > span.count || self.bytes > span.bytes) {
            self.bytes -= self.items.pop_front().as_ref().map_or(0, size);
            self.has_older = true;
        }
    }
}
