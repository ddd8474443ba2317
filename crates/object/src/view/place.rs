//! Where a view is in its object. A step costs a bump allocation, and is printed only for an error.

use std::fmt;

use bumpalo::Bump;

use super::{Located, Node, View};
use crate::Value;

/// Past this, places stop growing more exact. Only a loop over loops of a huge object gets there.
const MAX_BYTES: usize = 64 << 20;

/// The memory for the places of one validation.
pub struct Places(Bump);

impl Default for Places {
    fn default() -> Self {
        let arena = Bump::with_capacity(16 << 10);
        arena.set_allocation_limit(Some(MAX_BYTES));
        Self(arena)
    }
}

impl Places {
    /// The place of a whole object.
    pub fn root(&self) -> Place<'_> {
        let step = Step { arena: &self.0, parent: None, segment: Segment::Root };
        Place(self.0.try_alloc(step).ok().map(|step| &*step))
    }

    /// A view of a whole object that keeps track of places.
    pub fn view<'a, V: View<'a>>(&'a self, object: &'a Value) -> V {
        V::from_node(Node::new(object, self.root()))
    }
}

/// A path into an object. Displays as `spec.containers[0].name`.
#[derive(Clone, Copy)]
pub struct Place<'a>(Option<&'a Step<'a>>);

struct Step<'a> {
    arena: &'a Bump,
    parent: Option<&'a Step<'a>>,
    segment: Segment<'a>,
}

enum Segment<'a> {
    Root,
    Field(&'a str),
    Index(usize),
    Key(&'a str),
}

impl<'a> Place<'a> {
    /// The place of views that only read. Steps from it are free.
    pub const UNTRACKED: Self = Self(None);

    #[inline]
    fn then(self, segment: Segment<'a>) -> Self {
        let Some(parent) = self.0 else { return self };
        parent
            .arena
            .try_alloc(Step { arena: parent.arena, parent: self.0, segment })
            .map_or(self, |step| Self(Some(step)))
    }

    /// The place of a field here: `.name`.
    #[inline]
    pub fn child(self, name: &'a str) -> Self {
        self.then(Segment::Field(name))
    }

    /// The place of an item here: `[0]`.
    #[inline]
    pub fn index(self, index: usize) -> Self {
        self.then(Segment::Index(index))
    }

    /// The place of an entry here: `[key]`.
    #[inline]
    pub fn key(self, key: &'a str) -> Self {
        self.then(Segment::Key(key))
    }

    /// The place one step up.
    pub fn parent(self) -> Self {
        self.0.and_then(|step| step.parent).map_or(self, |parent| Self(Some(parent)))
    }

    /// The place of the whole object.
    pub fn root(self) -> Self {
        Self(std::iter::successors(self.0, |step| step.parent).last())
    }
}

impl<'a> Located<'a> for Place<'a> {
    fn place(self) -> Self {
        self
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps: Vec<_> = std::iter::successors(self.0, |step| step.parent).collect();
        if steps.len() < 2 {
            return f.write_str("<nil>");
        }
        steps.iter().rev().enumerate().try_for_each(|(depth, step)| match step.segment {
            Segment::Root => Ok(()),
            Segment::Field(name) if depth == 1 => f.write_str(name),
            Segment::Field(name) => write!(f, ".{name}"),
            Segment::Index(index) => write!(f, "[{index}]"),
            Segment::Key(key) => write!(f, "[{key}]"),
        })
    }
}

impl fmt::Debug for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
