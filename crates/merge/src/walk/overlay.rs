//! Laying an applied configuration over the live object. Nothing is removed here, and null clears only what is atomic.

use std::collections::BTreeMap;

use keelson_object::Value;

use crate::compare::{entries, list_like, map_like, side_by_side};
use crate::schema::{ListShape, MapShape, Shape};

pub(crate) fn overlay(live: &Value, config: &Value, shape: Shape<'_>) -> Value {
    match (shape, live, config) {
        (Shape::Map(map), Value::Map(old), Value::Map(_) | Value::Null) if !shape.is_atomic() && !old.is_empty() => {
            maps(live, config, map)
        }
        (Shape::List(list), Value::List(old), _) if !shape.is_atomic() && !old.is_empty() => {
            list_like(live, lists(old, config.items(), list))
        }
        _ if live == config => live.clone(),
        _ => config.clone(),
    }
}

fn maps(live: &Value, config: &Value, map: MapShape<'_>) -> Value {
    let mut merged = Vec::with_capacity(entries(live).len());
    for (key, old, new) in side_by_side(entries(live), entries(config)) {
        let value = match (old, new) {
            (Some(old), Some(new)) => overlay(old, new, map.checked_entry(key)),
            _ => old.or(new).cloned().unwrap_or_default(),
        };
        merged.push((key.clone(), value));
    }
    map_like(live, merged)
}

/// The configured items come in the configuration's order. The others stay where they are, for as long as the live
/// list reaches the configured ones in that same order.
fn lists(live: &[Value], config: &[Value], list: ListShape<'_>) -> Vec<Value> {
    let positions: BTreeMap<_, _> = config.iter().enumerate().map(|(at, item)| (list.step(item), at)).collect();
    let counterparts: Vec<_> = live.iter().map(|item| positions.get(&list.step(item)).copied()).collect();
    let mut matches = vec![Vec::new(); config.len()];
    for (item, at) in live.iter().zip(&counterparts).filter_map(|(item, at)| Some((item, (*at)?))) {
        matches[at].push(item);
    }
    // Live items that repeat an identity all give way to the configured one.
    let configured = |at: usize| match matches[at].as_slice() {
        [only] => overlay(only, &config[at], list.item()),
        _ => config[at].clone(),
    };
    let mut shared = (0..config.len()).filter(|at| !matches[*at].is_empty()).peekable();
    let (mut merged, mut placed) = (Vec::with_capacity(live.len()), 0);
    for (item, counterpart) in live.iter().zip(counterparts) {
        let up_to = match counterpart {
            None => {
                merged.push(item.clone());
                continue;
            }
            Some(at) if shared.next_if_eq(&at).is_some() => at + 1,
            Some(_) if shared.peek().is_none() => config.len().min(placed + 1),
            Some(_) => continue,
        };
        merged.extend((placed..up_to).map(configured));
        placed = up_to;
    }
    merged.extend((placed..config.len()).map(configured));
    merged
}
