//! Strategic merge patch: a merge patch that merges some lists too, as the built-in types say, and takes directives.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use keelson_object::schema::{StructType, Type};
use keelson_object::{Map, Quoted, Status, Text, Value};

use super::{Budget, cannot_unmarshal, strategic_list, without_nulls};
use crate::compare::{entries, map_like, side_by_side};
use crate::go::Plain;

pub(super) const PATCH: &str = "$patch";
const RETAIN_KEYS: &str = "$retainKeys";
const SET_ORDER: &str = "$setElementOrder";
const DELETE_ITEMS: &str = "$deleteFromPrimitiveList";

/// Applies an `application/strategic-merge-patch+json` document to an object of type `ty`.
pub fn strategic_merge_patch(current: &Value, patch: &Value, ty: &'static StructType) -> Result<Value, Status> {
    match patch {
        Value::Map(_) => merge_map(current, patch, Type::Struct(ty), &mut Budget::new()),
        Value::Null => Ok(current.clone()),
        _ => Err(Status::bad_request(cannot_unmarshal(patch, "map[string]interface {}"))),
    }
}

/// How one entry of a map or struct is patched.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub ty: Type,
    strategies: &'static str,
    pub merge_key: &'static str,
}

impl Rule {
    fn of(parent: Type, key: &str) -> Result<Self, Status> {
        let name = match parent {
            Type::Map(ty) => return Ok(Self { ty: *ty, strategies: "", merge_key: "" }),
            Type::Struct(ty) => match ty.field(key) {
                Some(field) => {
                    return Ok(Self {
                        ty: field.ty,
                        strategies: field.patch_strategy,
                        merge_key: field.patch_merge_key,
                    });
                }
                None => ty.short_name(),
            },
            Type::RawExtension => "RawExtension",
            Type::FieldsV1 => "FieldsV1",
            _ => "JSON",
        };
        let message = format!("unable to find api field in struct {name} for the json field {}", Quoted(key));
        Err(Status::unclassified(message))
    }

    pub fn says(self, strategy: &str) -> bool {
        self.strategies.split(',').any(|stated| stated == strategy)
    }
}

/// A map with the edits made to it so far.
struct Draft<'a> {
    original: &'a Value,
    edits: BTreeMap<&'a str, Option<Value>>,
}

impl Draft<'_> {
    fn get(&self, key: &str) -> Option<&Value> {
        self.edits.get(key).map_or_else(|| self.original.as_map()?.get(key), Option::as_ref)
    }

    fn finish(self) -> Value {
        let old = entries(self.original).map(|(key, value)| (key.as_str(), (key, value)));
        let new = side_by_side(old, self.edits).filter_map(|(key, old, edit)| match edit {
            Some(edit) => Some((Text::from(key), edit?)),
            None => old.map(|(key, value)| (key.clone(), value.clone())),
        });
        map_like(self.original, new.collect())
    }
}

pub(super) fn merge_map(current: &Value, patch: &Value, ty: Type, budget: &mut Budget) -> Result<Value, Status> {
    if directive(patch).is_some() {
        return obey_directive(patch);
    }
    budget.spend(entries(current).len())?;
    let mut draft = Draft { original: current, edits: BTreeMap::new() };
    retain_keys(&mut draft, patch)?;
    let ordered = set_orders(&mut draft, patch, ty, budget)?;
    for (key, change) in entries(patch) {
        if key == RETAIN_KEYS || key.starts_with(SET_ORDER) || ordered.contains(key.as_str()) {
            continue;
        }
        let deletes = key.starts_with(DELETE_ITEMS);
        let key = if deletes { subject(key, DELETE_ITEMS, "primitive list")? } else { key };
        let edit = match draft.get(key).filter(|old| discriminant(*old) == discriminant(change)) {
            _ if change.is_null() => None,
            None if deletes => continue,
            Some(old @ Value::Map(_)) => Some(match Rule::of(ty, key)? {
                rule if rule.says("replace") => change.clone(),
                rule => merge_map(old, change, rule.ty, budget)?,
            }),
            Some(old @ Value::List(_)) => {
                Some(strategic_list::merge(old, change, Rule::of(ty, key)?, deletes, budget)?)
            }
            _ => without_directives(&without_nulls(change)),
        };
        draft.edits.insert(key, edit);
    }
    Ok(draft.finish())
}

pub(super) fn directive(patch: &Value) -> Option<&Value> {
    patch.as_map()?.get(PATCH)
}

fn obey_directive(patch: &Value) -> Result<Value, Status> {
    match patch.at(PATCH).as_str() {
        Some("replace") => {
            Ok(entries(patch).filter(|(key, _)| *key != PATCH).map(|(k, v)| (k.clone(), v)).collect::<Map>().into())
        }
        Some("delete") => Ok(Map::new().into()),
        _ => Err(unknown_directive(patch)),
    }
}

pub(super) fn unknown_directive(patch: &Value) -> Status {
    let shown = match patch.at(PATCH) {
        Value::Null => "%!s(<nil>)".into(),
        odd @ (Value::Bool(_) | Value::Int(_) | Value::Float(_)) => format!("%!s({}={odd})", odd.go_type_name()),
        other => Plain(other).to_string(),
    };
    Status::unclassified(format_args!("unknown patch type: {shown} in map: {}", Plain(patch)))
}

fn malformed(what: &str) -> Status {
    Status::bad_request(format_args!("invalid patch format of {what}"))
}

/// The field that a key such as `$setElementOrder/containers` is about.
fn subject<'a>(key: &'a str, directive: &str, what: &str) -> Result<&'a str, Status> {
    key[directive.len()..].strip_prefix('/').ok_or_else(|| malformed(what))
}

fn retain_keys(draft: &mut Draft<'_>, patch: &Value) -> Result<(), Status> {
    let Some(listed) = patch.as_map().and_then(|patch| patch.get(RETAIN_KEYS)) else { return Ok(()) };
    let listed = listed.as_list().ok_or_else(|| malformed("retainKeys"))?;
    let kept: BTreeSet<_> = listed.iter().filter_map(Value::as_str).collect();
    let is_directive = |key: &str| key == RETAIN_KEYS || key.starts_with(SET_ORDER) || key.starts_with(DELETE_ITEMS);
    if entries(patch).any(|(key, value)| !value.is_null() && !is_directive(key) && !kept.contains(key.as_str())) {
        return Err(malformed("retainKeys"));
    }
    let dropped = entries(draft.original).map(|(key, _)| key.as_str()).filter(|key| !kept.contains(key));
    draft.edits.extend(dropped.map(|key| (key, None)));
    Ok(())
}

/// Patches the lists that come with a `$setElementOrder`, and returns the keys that are thereby dealt with.
fn set_orders<'a>(
    draft: &mut Draft<'a>,
    patch: &'a Value,
    ty: Type,
    budget: &mut Budget,
) -> Result<BTreeSet<&'a str>, Status> {
    let mut done = BTreeSet::new();
    for (key, order) in entries(patch).filter(|(key, _)| key.starts_with(SET_ORDER)) {
        expect_list(order)?;
        let key = subject(key, SET_ORDER, "setElementOrder")?;
        let (old, change) = (draft.get(key), patch.as_map().and_then(|patch| patch.get(key)));
        old.into_iter().chain(change).try_for_each(expect_list)?;
        let rule = Rule::of(ty, key)?;
        if old.is_some() || change.is_some() {
            let list = strategic_list::merge_in_order(old, change, order, rule, budget)?;
            draft.edits.insert(key, Some(list));
            done.insert(key);
        }
    }
    Ok(done)
}

fn expect_list(value: &Value) -> Result<(), Status> {
    if value.as_list().is_some() { Ok(()) } else { Err(wrong_type("[]interface {}", value)) }
}

pub(super) fn wrong_type(expected: &str, found: &Value) -> Status {
    let found = if found.is_null() { "%!s(<nil>)" } else { found.go_type_name() };
    Status::unclassified(format_args!("expected a {expected}, but received a {found}"))
}

/// A value that has nothing to merge with, less every map in it that holds a `$patch`, whatever that says.
pub(super) fn without_directives(value: &Value) -> Option<Value> {
    Some(match value {
        Value::Map(map) if map.contains_key(PATCH) => return None,
        Value::Map(map) => {
            let mut kept = Vec::with_capacity(map.len());
            for (key, value) in map {
                kept.extend(without_directives(value).map(|value| (key.clone(), value)));
            }
            Map::from_entries(kept).into()
        }
        Value::List(items) => items.iter().filter_map(without_directives).collect(),
        scalar => scalar.clone(),
    })
}
