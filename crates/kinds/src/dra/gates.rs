//! The fields of this group that feature gates hide.

use keelson_api::{Gate, Profile};
use keelson_object::Value;
use keelson_object::view::set_member;

/// A gate and the fields that it hides, as paths. A step through a list goes through each of its items,
/// and `*` through each entry of a map.
pub(super) type Gated = (Gate, &'static [&'static [&'static str]]);

/// Unsets the fields of each gate that is off, unless the old object uses one of them.
pub(super) fn drop_disabled(object: &mut Value, old: Option<&Value>, gated: &[Gated], profile: &Profile) {
    for (gate, paths) in gated {
        if !profile.has(*gate) && !old.is_some_and(|old| paths.iter().any(|path| is_set(old, path))) {
            paths.iter().for_each(|path| unset(object, path));
        }
    }
}

fn is_set(value: &Value, path: &[&str]) -> bool {
    match (value, path) {
        (_, []) => !value.is_null(),
        (Value::List(items), _) => items.iter().any(|item| is_set(item, path)),
        (Value::Map(map), ["*", rest @ ..]) => map.iter().any(|(_, item)| is_set(item, rest)),
        (_, [name, rest @ ..]) => is_set(value.at(name), rest),
    }
}

fn unset(value: &mut Value, path: &[&str]) {
    if !is_set(value, path) {
        return;
    }
    match (value, path) {
        (Value::List(items), _) => items.make_mut().iter_mut().for_each(|item| unset(item, path)),
        (value, [name]) => set_member(value, name, None),
        (Value::Map(map), ["*", rest @ ..]) => map.iter_mut().for_each(|(_, item)| unset(item, rest)),
        (Value::Map(map), [name, rest @ ..]) => map.get_mut(name).into_iter().for_each(|member| unset(member, rest)),
        _ => {}
    }
}
