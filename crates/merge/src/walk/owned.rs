//! Between values and field sets: the fields that a value states, and a value without some fields.

use keelson_object::Value;

use super::by_step;
use crate::compare::{entries, list_like, map_like};
use crate::fields::{FieldSet, Step};
use crate::schema::Shape;

/// The fields that the applier of this value owns. A declared field that holds others is not itself among them.
pub(crate) fn fields_of(value: &Value, shape: Shape<'_>) -> FieldSet {
    let mut set = FieldSet::default();
    match shape {
        Shape::Map(map) if !shape.is_atomic() => {
            for (key, value) in entries(value) {
                let mut below = fields_of(value, map.checked_entry(key));
                let is_blank = value.is_null() || value.as_map().is_some_and(|map| map.is_empty());
                below.member = below.member || is_blank || map.declared(key).is_none();
                set.push(|| Step::Field(key.clone()), below);
            }
            set.member = !matches!(value, Value::Map(_) | Value::Null);
        }
        Shape::List(list) if !shape.is_atomic() => {
            for (step, group) in by_step(value.items(), list) {
                let mut below = group.single().map(|item| fields_of(item, list.item())).unwrap_or_default();
                below.member = true;
                set.push(|| step, below);
            }
        }
        _ => set.member = true,
    }
    set
}

/// The set together with the declared fields that lead to its members, which go when their last member does.
pub(crate) fn with_parents(mut set: FieldSet, shape: Shape<'_>) -> FieldSet {
    set.edit_children(|step, child| {
        if let (Shape::Map(map), Step::Field(name)) = (shape, step) {
            child.member = child.member || map.declared(name).is_some();
        }
        if let Some(below) = shape.below(step).filter(|_| !child.children().is_empty()) {
            *child = with_parents(std::mem::take(child), below);
        }
    });
    set
}

/// The value without the members of `unwanted`. A list or a map that is left empty becomes null.
pub(crate) fn remove(value: &Value, unwanted: &FieldSet, shape: Shape<'_>) -> Value {
    let part = |value: &Value, step: Step, shape: Shape<'_>| match unwanted.child(&step) {
        None => Some(value.clone()),
        Some(below) => (!below.member).then(|| remove(value, below, shape)),
    };
    match (shape, value) {
        _ if unwanted.is_empty() => value.clone(),
        (Shape::Map(map), Value::Map(old)) if !shape.is_atomic() => {
            let mut kept = Vec::with_capacity(old.len());
            for (key, value) in old {
                kept.extend(
                    part(value, Step::Field(key.clone()), map.checked_entry(key)).map(|new| (key.clone(), new)),
                );
            }
            if kept.is_empty() { Value::Null } else { map_like(value, kept) }
        }
        (Shape::List(list), Value::List(old)) if !shape.is_atomic() => {
            let kept: Vec<_> = old.iter().filter_map(|item| part(item, list.step(item), list.item())).collect();
            if kept.is_empty() { Value::Null } else { list_like(value, kept) }
        }
        _ => value.clone(),
    }
}

/// Makes the owner of part of a list or map that has since become atomic an owner of the whole.
/// Returns whether there was any.
pub(crate) fn collapse_atomic(set: &mut FieldSet, shape: Shape<'_>) -> bool {
    if set.children().is_empty() || matches!(shape, Shape::Scalar(_)) {
        return false;
    }
    if shape.is_atomic() {
        *set = FieldSet::LEAF;
        return true;
    }
    let mut collapsed = false;
    set.edit_children(|step, child| collapsed |= shape.below(step).is_some_and(|below| collapse_atomic(child, below)));
    collapsed
}
