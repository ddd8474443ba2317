//! One step of a path.

use std::cmp::Ordering;
use std::fmt::{self, Display, Formatter};

use keelson_object::{Quoted, Text, Value};

use crate::compare::{entries, order};
use crate::go::join;

/// A step from a value to one of its parts. Steps sort as `fieldsV1` lists them.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// The entry of a map or struct.
    Field(Text),
    /// The item of a list that has these fields.
    Key(Value),
    /// This item of a set.
    Value(Value),
    /// The item at a position. Only a client writes these.
    Index(i64),
}

impl Ord for Step {
    fn cmp(&self, other: &Self) -> Ordering {
        let rank = |step: &Self| match step {
            Self::Field(_) => 0,
            Self::Key(_) => 1,
            Self::Value(_) => 2,
            Self::Index(_) => 3,
        };
        match (self, other) {
            (Self::Field(a), Self::Field(b)) => a.cmp(b),
            (Self::Key(a), Self::Key(b)) | (Self::Value(a), Self::Value(b)) => order(a, b),
            (Self::Index(a), Self::Index(b)) => a.cmp(b),
            _ => rank(self).cmp(&rank(other)),
        }
    }
}

impl PartialOrd for Step {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Step {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Step {}

/// As a message shows it: `.spec`, `[name="a"]`, `[="b"]` or `[0]`.
impl Display for Step {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Field(name) => write!(f, ".{name}"),
            Self::Key(key) => {
                f.write_str("[")?;
                join(f, entries(key), ",", |f, (name, value)| write!(f, "{name}={}", Shown(value)))?;
                f.write_str("]")
            }
            Self::Value(value) => write!(f, "[={}]", Shown(value)),
            Self::Index(index) => write!(f, "[{index}]"),
        }
    }
}

struct Shown<'a>(&'a Value);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Str(text) => Quoted(text).fmt(f),
            other => other.fmt(f),
        }
    }
}
