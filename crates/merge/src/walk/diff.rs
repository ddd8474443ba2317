//! The fields in which two objects differ.

use keelson_object::Value;

use super::{Group, by_step};
use crate::compare::{entries, equivalent, is_same, side_by_side};
use crate::fields::{FieldSet, Step};
use crate::schema::{ListShape, MapShape, Shape};

/// What a write did.
#[derive(Default)]
pub(crate) struct Changes {
    /// The fields that are new or have another value.
    pub written: FieldSet,
    /// The fields that are gone.
    pub removed: FieldSet,
}

impl Changes {
    fn push(&mut self, step: impl Fn() -> Step, below: Self) {
        self.written.push(&step, below.written);
        self.removed.push(&step, below.removed);
    }
}

/// Where in the object a value is, as far as it takes to leave out `metadata.managedFields`.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    Metadata,
    Elsewhere,
}

pub(crate) fn diff(old: &Value, new: &Value, shape: Shape<'_>) -> Changes {
    values(Some(old), Some(new), || shape, Place::Root)
}

/// Most values are scalars or unchanged, so the shape is looked up only when it matters.
fn values<'a>(old: Option<&Value>, new: Option<&Value>, shape: impl Fn() -> Shape<'a>, place: Place) -> Changes {
    let (before, after) = (old.unwrap_or(&Value::Null), new.unwrap_or(&Value::Null));
    let mut changes = Changes::default();
    if !is_same(before, after) {
        let has_entries = entries(before).len() + entries(after).len() > 0;
        let has_items = before.items().len() + after.items().len() > 0;
        match (has_entries || has_items).then(shape).filter(|shape| !shape.is_atomic()) {
            Some(Shape::Map(map)) if has_entries => {
                changes = maps(before, after, map, place);
                // A map that takes the place of another type of value, or gives way to one, has itself changed.
                changes.written.member =
                    [before, after].iter().any(|side| !matches!(side, Value::Map(_) | Value::Null));
            }
            Some(Shape::List(list)) if has_items => changes = lists(before.items(), after.items(), list),
            _ => changes.written.member = old.is_none() || !equivalent(before, after),
        }
    }
    changes.written.member = new.is_some() && (old.is_none() || changes.written.member);
    changes.removed.member = old.is_some() && new.is_none();
    changes
}

fn maps(old: &Value, new: &Value, map: MapShape<'_>, place: Place) -> Changes {
    let mut changes = Changes::default();
    for (key, old, new) in side_by_side(entries(old), entries(new)) {
        let below = match (place, key.as_str()) {
            (Place::Root, "metadata") => Place::Metadata,
            (Place::Metadata, "managedFields") => continue,
            _ => Place::Elsewhere,
        };
        changes.push(|| Step::Field(key.clone()), values(old, new, || map.checked_entry(key), below));
    }
    changes
}

fn lists(old: &[Value], new: &[Value], list: ListShape<'_>) -> Changes {
    let mut changes = Changes::default();
    for (step, old, new) in side_by_side(by_step(old, list), by_step(new, list)) {
        let (old_item, new_item) = (old.as_ref().and_then(Group::single), new.as_ref().and_then(Group::single));
        let mut below = values(old_item, new_item, || list.item(), Place::Elsewhere);
        let (repeated, repeats) = (old.is_some() && old_item.is_none(), new.is_some() && new_item.is_none());
        below.written.member |= repeats && old != new;
        below.removed.member |= repeated && !repeats;
        changes.push(|| step.clone(), below);
    }
    changes
}
