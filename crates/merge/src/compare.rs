//! Comparing values: their order in a field set, and two maps side by side.

use std::cmp::Ordering;

use keelson_object::{Entries, Map, Text, Value};

/// The order of list keys in `fieldsV1`: numbers, strings, booleans, lists, maps, null.
pub(crate) fn order(a: &Value, b: &Value) -> Ordering {
    fn rank(value: &Value) -> u8 {
        match value {
            Value::Int(_) | Value::Float(_) => 0,
            Value::Str(_) => 1,
            Value::Bool(_) => 2,
            Value::List(_) => 3,
            Value::Map(_) => 4,
            Value::Null => 5,
        }
    }
    // The second step keeps the order total among integers that round to one float.
    let mixed = |int: i64, float: f64| {
        (int as f64).partial_cmp(&float).unwrap_or(Ordering::Equal).then(i128::from(int).cmp(&(float as i128)))
    };
    match (a, b) {
        _ if is_same(a, b) => Ordering::Equal,
        (Value::Str(a), Value::Str(b)) => a.cmp(b),
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        (Value::Float(a), Value::Float(b)) => a.partial_cmp(b).unwrap_or(Ordering::Equal),
        (Value::Int(a), Value::Float(b)) => mixed(*a, *b),
        (Value::Float(a), Value::Int(b)) => mixed(*b, *a).reverse(),
        (Value::Bool(a), Value::Bool(b)) => a.cmp(b),
        (Value::List(a), Value::List(b)) => a.iter().map(Ordered).cmp(b.iter().map(Ordered)),
        (Value::Map(a), Value::Map(b)) => {
            a.iter().map(|(key, value)| (key, Ordered(value))).cmp(b.iter().map(|(key, value)| (key, Ordered(value))))
        }
        _ => rank(a).cmp(&rank(b)),
    }
}

/// Equality in which `1` and `1.0` are one number.
pub(crate) fn equivalent(a: &Value, b: &Value) -> bool {
    order(a, b).is_eq()
}

/// Whether two values are equal as far as can be told without a look inside.
pub(crate) fn is_same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Map(a), Value::Map(b)) => a.is_same(b),
        (Value::List(a), Value::List(b)) => a.is_same(b),
        _ => a == b,
    }
}

/// A value as the key of a sorted collection.
#[derive(Clone, Copy)]
pub(crate) struct Ordered<'a>(pub &'a Value);

impl Ord for Ordered<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        order(self.0, other.0)
    }
}

impl PartialOrd for Ordered<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ordered<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ordered<'_> {}

/// The entries of a map; none for anything else.
pub(crate) fn entries(value: &Value) -> Entries<'_> {
    value.as_map().map(Map::iter).unwrap_or_default()
}

/// Every key of two sorted sequences, in order, with what each holds under it.
pub(crate) fn side_by_side<K: Ord, A, B>(
    left: impl IntoIterator<Item = (K, A)>,
    right: impl IntoIterator<Item = (K, B)>,
) -> impl Iterator<Item = (K, Option<A>, Option<B>)> {
    let (mut left, mut right) = (left.into_iter().peekable(), right.into_iter().peekable());
    std::iter::from_fn(move || {
        let first = match (left.peek(), right.peek()) {
            (Some(a), Some(b)) => a.0.cmp(&b.0),
            (Some(_), None) => Ordering::Less,
            (None, _) => Ordering::Greater,
        };
        match first {
            Ordering::Less => left.next().map(|(key, a)| (key, Some(a), None)),
            Ordering::Greater => right.next().map(|(key, b)| (key, None, Some(b))),
            Ordering::Equal => left.next().zip(right.next()).map(|((key, a), (_, b))| (key, Some(a), Some(b))),
        }
    })
}

/// A map of these sorted entries: `original` itself if it holds the very same, so that it stays shared.
pub(crate) fn map_like(original: &Value, new: Vec<(Text, Value)>) -> Value {
    let unchanged = original.as_map().is_some_and(|old| {
        old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| *old.0 == new.0 && is_same(old.1, &new.1))
    });
    if unchanged { original.clone() } else { Map::from_entries(new).into() }
}

/// A list of these items: `original` itself if it holds the very same.
pub(crate) fn list_like(original: &Value, new: Vec<Value>) -> Value {
    let unchanged = original
        .as_list()
        .is_some_and(|old| old.len() == new.len() && old.iter().zip(&new).all(|(old, new)| is_same(old, new)));
    if unchanged { original.clone() } else { new.into() }
}
