//! The operations that walk a value together with its [`Shape`](crate::schema::Shape).

mod check;
mod diff;
mod overlay;
mod owned;

pub(crate) use check::{Duplicates, check};
pub(crate) use diff::{Changes, diff};
pub(crate) use overlay::overlay;
pub(crate) use owned::{collapse_atomic, fields_of, remove, with_parents};

use keelson_object::Value;

use crate::fields::Step;
use crate::schema::ListShape;

/// The items of a list grouped by identity, in the order of their steps. A stored list can hold an identity twice.
fn by_step<'a>(items: &'a [Value], list: ListShape<'_>) -> Vec<(Step, Group<'a>)> {
    let mut groups: Vec<_> =
        items.iter().map(|item| (list.step(item), Group { first: item, rest: Vec::new() })).collect();
    groups.sort_by(|a, b| a.0.cmp(&b.0));
    groups.dedup_by(|later, earlier| {
        let repeats = later.0 == earlier.0;
        if repeats {
            earlier.1.rest.push(later.1.first);
        }
        repeats
    });
    groups
}

/// The items that share one identity. Several are owned together, as one value.
#[derive(PartialEq)]
struct Group<'a> {
    first: &'a Value,
    rest: Vec<&'a Value>,
}

impl<'a> Group<'a> {
    fn single(&self) -> Option<&'a Value> {
        self.rest.is_empty().then_some(self.first)
    }
}
