//! Drops the fields that a feature gate hides, from a table of them.

use keelson_api::Gate;
use keelson_object::Value;
use keelson_object::view::{Editor, View, set_member};

use crate::Context;

/// The fields of each gate, as dotted paths. A path passes through every item of a list, and `a|b` is either field.
pub(crate) type Gated = &'static [(Gate, &'static [&'static str])];

/// Drops the fields of the gates that are off. An object that already uses a feature keeps it.
pub(crate) fn drop_hidden<'a, 'b>(
    object: &mut impl Editor<'a>,
    old: Option<impl View<'b>>,
    table: Gated,
    cx: &Context<'_>,
) {
    let object = object.value_mut();
    for (_, paths) in table.iter().filter(|(gate, _)| !cx.profile.has(*gate)) {
        let uses = |value: &Value| paths.iter().any(|path| has(value, path));
        if uses(object) && !old.is_some_and(|old| uses(old.as_value())) {
            paths.iter().for_each(|path| remove(object, path));
        }
    }
}

pub(crate) fn has(value: &Value, path: &str) -> bool {
    match value {
        Value::Null => false,
        _ if path.is_empty() => true,
        Value::List(items) => items.iter().any(|item| has(item, path)),
        _ => {
            let (names, rest) = path.split_once(['.']).unwrap_or((path, ""));
            names.split(['|']).any(|name| has(value.at(name), rest))
        }
    }
}

pub(crate) fn remove(value: &mut Value, path: &str) {
    if let Some(items) = value.as_list_mut() {
        return items.iter_mut().for_each(|item| remove(item, path));
    }
    let (names, rest) = path.split_once('.').unwrap_or((path, ""));
    for name in names.split('|') {
        if rest.is_empty() {
            set_member(value, name, None);
        } else if has(value.at(name), rest) {
            let mut member = value.at(name).clone();
            remove(&mut member, rest);
            set_member(value, name, Some(&member));
        }
    }
}
