//! Views of lists and maps.

use std::iter::Enumerate;
use std::marker::PhantomData;
use std::slice;

use super::{Node, Place, Scalar, Str, View};
use crate::value::NULL;
use crate::{Value, view_basics};

/// A list; empty if it is unset.
#[derive(Clone, Copy, Debug)]
pub struct Seq<'a, V>(Node<'a>, PhantomData<V>);

impl<'a, V: View<'a>> View<'a> for Seq<'a, V> {
    view_basics!(|node| Self(node, PhantomData), |view| view.0);
}

impl<'a, V: View<'a>> Seq<'a, V> {
    /// The number of items.
    pub fn len(self) -> usize {
        self.0.value.items().len()
    }

    /// Whether there are no items.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The item at an index.
    pub fn get(self, index: usize) -> Option<V> {
        self.0.value.items().get(index).map(|item| V::from_node(Node::new(item, self.0.place.index(index))))
    }

    /// The items.
    pub fn iter(self) -> SeqIter<'a, V> {
        SeqIter { items: self.0.value.items().iter().enumerate(), place: self.0.place, view: PhantomData }
    }
}

impl<'a, V: Scalar<'a>> Seq<'a, V> {
    /// The plain values of the items.
    pub fn values(self) -> impl Iterator<Item = V::Plain> + Clone {
        self.0.value.items().iter().map(|item| V::of(item).plain())
    }
}

impl<'a> Seq<'a, Str<'a>> {
    /// Whether a string is among the items.
    pub fn contains(self, wanted: &str) -> bool {
        self.values().any(|item| item == wanted)
    }
}

impl<'a, V: View<'a>> IntoIterator for Seq<'a, V> {
    type Item = V;
    type IntoIter = SeqIter<'a, V>;

    fn into_iter(self) -> SeqIter<'a, V> {
        self.iter()
    }
}

/// The items of a [`Seq`].
#[derive(Clone)]
pub struct SeqIter<'a, V> {
    items: Enumerate<slice::Iter<'a, Value>>,
    place: Place<'a>,
    view: PhantomData<V>,
}

impl<'a, V: View<'a>> Iterator for SeqIter<'a, V> {
    type Item = V;

    #[inline]
    fn next(&mut self) -> Option<V> {
        self.items.next().map(|(index, item)| V::from_node(Node::new(item, self.place.index(index))))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.items.size_hint()
    }
}

impl<'a, V: View<'a>> DoubleEndedIterator for SeqIter<'a, V> {
    fn next_back(&mut self) -> Option<V> {
        self.items.next_back().map(|(index, item)| V::from_node(Node::new(item, self.place.index(index))))
    }
}

impl<'a, V: View<'a>> ExactSizeIterator for SeqIter<'a, V> {}

/// A map with string keys; empty if it is unset.
#[derive(Clone, Copy, Debug)]
pub struct Dict<'a, V>(Node<'a>, PhantomData<V>);

impl<'a, V: View<'a>> View<'a> for Dict<'a, V> {
    view_basics!(|node| Self(node, PhantomData), |view| view.0);

    fn same<'b>(self, other: impl View<'b>) -> bool {
        let other: Dict<'b, Node<'b>> = other.cast();
        self.len() == other.len() && self.iter().zip(other.iter()).all(|(a, b)| a.0 == b.0 && a.1.same(b.1))
    }
}

impl<'a, V: View<'a>> Dict<'a, V> {
    /// The number of entries.
    pub fn len(self) -> usize {
        self.0.value.as_map().map_or(0, |map| map.len())
    }

    /// Whether there are no entries.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// Whether a key is present.
    pub fn contains_key(self, key: &str) -> bool {
        self.0.value.as_map().is_some_and(|map| map.contains_key(key))
    }

    /// The value under a key.
    pub fn get(self, key: &'a str) -> Option<V> {
        self.contains_key(key).then(|| self.at(key))
    }

    /// The value under a key, which reads as zero if there is none.
    pub fn at(self, key: &'a str) -> V {
        let value = self.0.value.as_map().and_then(|map| map.get(key)).unwrap_or(&NULL);
        V::from_node(Node::new(value, self.0.place.key(key)))
    }

    /// The keys, in order.
    pub fn keys(self) -> impl Iterator<Item = &'a str> + Clone {
        self.0.value.as_map().into_iter().flatten().map(|(key, _)| key.as_str())
    }

    /// The entries, in the order of their keys.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, V)> + Clone {
        let entries = self.0.value.as_map().into_iter().flatten();
        entries.map(move |(key, value)| (key.as_str(), V::from_node(Node::new(value, self.0.place.key(key)))))
    }
}

impl<'a, V: Scalar<'a>> Dict<'a, V> {
    /// The plain value under a key.
    pub fn lookup(self, key: &str) -> Option<V::Plain> {
        self.0.value.as_map()?.get(key).map(|value| V::of(value).plain())
    }
}
