//! Lists in a strategic merge patch: which items stay, and in what order.

use std::collections::BTreeMap;
use std::mem::discriminant;

use keelson_object::schema::Type;
use keelson_object::{Status, Value, value};

use super::strategic::{Rule, directive, merge_map, unknown_directive, without_directives, wrong_type};
use super::{Budget, unprocessable};
use crate::compare::{Ordered, list_like};
use crate::go::Plain;

/// Indexing and sorting an item takes as long as visiting this many values.
const VISITS_PER_ITEM: usize = 16;

/// What tells the items of a list apart: the value of this field, or the whole item if there is none.
#[derive(Clone, Copy)]
struct Identity(&'static str);

impl Identity {
    fn of(self, item: &Value) -> Result<Ordered<'_>, Status> {
        match item {
            _ if self.0.is_empty() => Ok(Ordered(item)),
            Value::Map(map) => map.get(self.0).map(Ordered).ok_or_else(|| {
                Status::unclassified(format_args!(
                    "map: {} does not contain declared merge key: {}",
                    Plain(item),
                    self.0
                ))
            }),
            _ => Err(wrong_type("map[string]interface {}", item)),
        }
    }

    /// Where each identity first appears.
    fn positions<'a>(self, items: impl IntoIterator<Item = &'a Value>) -> Result<Positions<'a>, Status> {
        let mut positions = BTreeMap::new();
        for (at, item) in items.into_iter().enumerate() {
            positions.entry(self.of(item)?).or_insert(at);
        }
        Ok(positions)
    }
}

type Positions<'a> = BTreeMap<Ordered<'a>, usize>;

/// Patches a list. With `deletes`, the patch lists the scalars to take out.
pub(super) fn merge(
    old: &Value,
    patch: &Value,
    rule: Rule,
    deletes: bool,
    budget: &mut Budget,
) -> Result<Value, Status> {
    if !deletes && !rule.says("merge") {
        return Ok(if old == patch { old } else { patch }.clone());
    }
    Ok(list_like(old, Merged::new(old, patch, rule, deletes, budget)?.arranged()?))
}

/// Patches a list that has a `$setElementOrder`. At least one of `old` and `patch` is present.
pub(super) fn merge_in_order(
    old: Option<&Value>,
    patch: Option<&Value>,
    order: &Value,
    rule: Rule,
    budget: &mut Budget,
) -> Result<Value, Status> {
    let identity = Identity(rule.merge_key);
    let (old_list, patch_list) = (old.cloned().unwrap_or(value!([])), patch.cloned().unwrap_or(value!([])));
    budget.spend(old_list.items().len() * VISITS_PER_ITEM)?;
    check_order(&patch_list, order, identity)?;
    let mut before = old_list.items().to_vec();
    let items = match (old, patch) {
        (Some(old), Some(patch)) if rule.says("merge") => {
            let merged = Merged::new(old, patch, rule, false, budget)?;
            // In kube-apiserver, new items that fill the room left by deleted ones count as having been there before.
            before = merged.items.iter().take(before.len()).cloned().collect();
            merged.arranged()?
        }
        (Some(_), Some(patch)) => patch.items().to_vec(),
        (_, None) => before.clone(),
        (None, Some(patch)) => patch.items().iter().filter_map(without_directives).collect(),
    };
    if let Some(at) = order.items().iter().position(|item| !identity.0.is_empty() && item.as_map().is_none()) {
        return Err(Status::unclassified(format_args!("value for key {at} is not a map")));
    }
    holds_maps(&old_list, &patch_list)?;
    Ok(list_like(&old_list, arrange(&items, &identity.positions(order.items())?, &before, identity)?))
}

/// Requires the items of the patch to come in the stated order.
fn check_order(patch: &Value, order: &Value, identity: Identity) -> Result<(), Status> {
    if order.items().is_empty() {
        return Ok(());
    }
    let mut stated = order.items().iter().peekable();
    'items: for item in patch.items() {
        match directive(item) {
            Some(directive) if directive.as_str() == Some("delete") || stated.peek().is_some() => continue,
            _ => {}
        }
        for candidate in stated.by_ref() {
            if identity.of(item)? == identity.of(candidate)? {
                continue 'items;
            }
        }
        let (patch, order) = (Plain(patch), Plain(order));
        let message = format!("The order in patch list:\n{patch}\n doesn't match $setElementOrder list:\n{order}\n");
        return Err(Status::unclassified(message));
    }
    Ok(())
}

/// Whether the items of both lists are maps. They must all be of one type.
fn holds_maps(old: &Value, patch: &Value) -> Result<bool, Status> {
    let mut items = old.items().iter().chain(patch.items());
    match items.next() {
        None => Err(Status::unclassified("no elements in any of the given slices")),
        Some(Value::List(_)) => Err(unprocessable()),
        Some(first) if items.all(|item| discriminant(item) == discriminant(first)) => Ok(first.as_map().is_some()),
        Some(_) => {
            let message = format!("list element types are not identical: [{} {}]", Plain(old), Plain(patch));
            Err(Status::unclassified(message))
        }
    }
}

/// The items of a patched list, not yet in their final order.
struct Merged<'a> {
    /// Those that were there before, then the new ones.
    items: Vec<Value>,
    survivors: usize,
    /// The items of the patch whose order counts.
    named: Vec<&'a Value>,
    identity: Identity,
}

impl<'a> Merged<'a> {
    fn new(old: &'a Value, patch: &'a Value, rule: Rule, deletes: bool, budget: &mut Budget) -> Result<Self, Status> {
        budget.spend(old.items().len() * VISITS_PER_ITEM)?;
        let is_empty = old.items().is_empty() && patch.items().is_empty();
        if !is_empty && holds_maps(old, patch)? {
            return Self::of_maps(old.items(), patch.items(), rule, budget);
        }
        let identity = Identity("");
        if deletes {
            let unwanted = identity.positions(patch.items())?;
            let items = old.items().iter().filter(|item| !unwanted.contains_key(&Ordered(item))).cloned().collect();
            return Ok(Self { items, survivors: 0, named: Vec::new(), identity });
        }
        let all: Vec<_> = old.items().iter().chain(patch.items()).collect();
        let mut firsts: Vec<_> = identity.positions(all.iter().copied())?.into_values().collect();
        firsts.sort_unstable();
        let survivors = firsts.partition_point(|at| *at < old.items().len());
        let items = firsts.into_iter().map(|at| all[at].clone()).collect();
        Ok(Self { items, survivors, named: patch.items().iter().collect(), identity })
    }

    fn of_maps(old: &'a [Value], patch: &'a [Value], rule: Rule, budget: &mut Budget) -> Result<Self, Status> {
        let item_type = if let Type::List(item) = rule.ty { *item } else { rule.ty };
        if rule.merge_key.is_empty() {
            let name = if let Type::Struct(ty) = item_type { ty.short_name() } else { "" };
            return Err(Status::unclassified(format_args!("cannot merge lists without merge key for {name}")));
        }
        let identity = Identity(rule.merge_key);
        let (mut named, mut deleted, mut replaces) = (Vec::new(), Vec::new(), false);
        for item in patch {
            match directive(item).map(Value::as_str) {
                None => named.push(item),
                Some(Some("delete")) => deleted.push(item),
                Some(Some("replace")) => replaces = true,
                Some(Some("merge")) => {
                    return Err(Status::unclassified("merging lists cannot yet be specified in the patch"));
                }
                Some(_) => return Err(unknown_directive(item)),
            }
        }
        let deleted = identity.positions(deleted)?;
        let kept: Vec<_> = if replaces {
            std::mem::take(&mut named)
        } else {
            old.iter().filter(|item| !deleted.contains_key(&Ordered(item.at(rule.merge_key)))).collect()
        };
        let mut positions = identity.positions(kept.iter().copied())?;
        let mut items: Vec<_> = kept.iter().copied().cloned().collect();
        for &change in &named {
            let at = *positions.entry(identity.of(change)?).or_insert(items.len());
            match items.get_mut(at) {
                Some(item) => *item = merge_map(item, change, item_type, budget)?,
                None => items.push(change.clone()),
            }
        }
        Ok(Self { items, survivors: kept.len(), named, identity })
    }

    fn arranged(self) -> Result<Vec<Value>, Status> {
        let named = self.identity.positions(self.named)?;
        arrange(&self.items, &named, &self.items[..self.survivors], self.identity)
    }
}

/// Puts the items that the patch names in its order. Each of the others keeps its place among them, and goes ahead of a
/// named item only if it stood ahead of it `before`.
fn arrange(items: &[Value], order: &Positions<'_>, before: &[Value], identity: Identity) -> Result<Vec<Value>, Status> {
    let before = identity.positions(before)?;
    let (mut named, mut others) = (Vec::new(), Vec::new());
    for item in items {
        let id = identity.of(item)?;
        let stood = before.get(&id).copied();
        match order.get(&id) {
            Some(rank) => named.push((*rank, stood, item)),
            None => others.push((stood.unwrap_or(usize::MAX), item)),
        }
    }
    named.sort_by_key(|(rank, ..)| *rank);
    others.sort_by_key(|(stood, _)| *stood);
    let mut others = others.into_iter().peekable();
    let mut arranged = Vec::with_capacity(items.len());
    for (_, stood, item) in named {
        while let Some((_, other)) = others.next_if(|(other, _)| Some(*other) < stood) {
            arranged.push(other.clone());
        }
        arranged.push(item.clone());
    }
    arranged.extend(others.map(|(_, item)| item.clone()));
    Ok(arranged)
}
