//! A JSON object. It has three representations behind one interface, so that generic code need not tell them apart.

use std::cmp::Ordering;
use std::sync::{Arc, OnceLock};
use std::{fmt, slice};

use crate::schema::StructType;
use crate::{Text, Value, json};

/// Entries in the byte order of their keys, shared until one holder writes.
///
/// A map that is a *struct* is in normal form all the way down. Writing to it by key turns it into a plain map, and
/// leaves its children as they are: after a patch, only the changed path has to be conformed again.
#[derive(Clone, Default)]
pub struct Map(Arc<Repr>);

#[derive(Clone)]
enum Repr {
    Plain(Vec<(Text, Value)>),
    /// Positions in the type's fields, which are sorted by name.
    Struct(&'static StructType, Vec<(u8, Value)>),
    /// Valid JSON that is parsed only if someone looks inside. Managed fields are half of an object's bytes.
    Json(Box<str>, OnceLock<Vec<(Text, Value)>>),
}

impl Default for Repr {
    fn default() -> Self {
        Self::Plain(Vec::new())
    }
}

fn parse_entries(text: &str) -> Vec<(Text, Value)> {
    match json::parse(text.as_bytes()) {
        Ok(Value::Map(mut map)) => std::mem::take(map.plain_mut()),
        _ => Vec::new(),
    }
}

impl Map {
    /// An empty map.
    pub fn new() -> Self {
        Self::default()
    }

    /// A map of entries in any order. Of two with one key, the later stays.
    pub fn from_entries(mut entries: Vec<(Text, Value)>) -> Self {
        if !entries.is_sorted_by(|a, b| key_order(&a.0, &b.0).is_lt()) {
            entries.reverse();
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            entries.dedup_by(|a, b| a.0 == b.0);
        }
        Self(Arc::new(Repr::Plain(entries)))
    }

    /// A map that stays as this text, which must be a valid JSON object on one line.
    pub fn from_json_text(text: impl Into<Box<str>>) -> Self {
        Self(Arc::new(Repr::Json(text.into(), OnceLock::new())))
    }

    pub(crate) fn from_fields(ty: &'static StructType, fields: Vec<(u8, Value)>) -> Self {
        Self(Arc::new(Repr::Struct(ty, fields)))
    }

    /// The text, if the map is still held as text.
    pub fn json_text(&self) -> Option<&str> {
        if let Repr::Json(text, _) = &*self.0 { Some(text) } else { None }
    }

    /// The type, if the map is a struct.
    pub fn struct_type(&self) -> Option<&'static StructType> {
        self.fields().map(|(ty, _)| ty)
    }

    pub(crate) fn fields(&self) -> Option<(&'static StructType, &[(u8, Value)])> {
        if let Repr::Struct(ty, fields) = &*self.0 { Some((ty, fields)) } else { None }
    }

    /// For writers that keep the normal form.
    pub(crate) fn fields_mut(&mut self) -> Option<&mut Vec<(u8, Value)>> {
        if let Repr::Struct(_, fields) = Arc::make_mut(&mut self.0) { Some(fields) } else { None }
    }

    /// The entries, in the order of their keys.
    pub fn iter(&self) -> Entries<'_> {
        Entries(match &*self.0 {
            Repr::Plain(entries) => Cursor::Plain(entries.iter()),
            Repr::Struct(ty, fields) => Cursor::Struct(ty, fields.iter()),
            Repr::Json(text, parsed) => Cursor::Plain(parsed.get_or_init(|| parse_entries(text)).iter()),
        })
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.iter().map(|(key, _)| key)
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.iter().len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under a key.
    pub fn get(&self, key: &str) -> Option<&Value> {
        match self.iter().0 {
            Cursor::Plain(entries) => position(entries.as_slice(), key).ok().map(|at| &entries.as_slice()[at].1),
            Cursor::Struct(ty, mut fields) => {
                fields.find(|(index, _)| ty.fields[usize::from(*index)].name == key).map(|(_, value)| value)
            }
        }
    }

    /// The value of a field of `ty`: by position if the map is such a struct, and otherwise by name.
    #[inline]
    pub(crate) fn field(&self, ty: &'static StructType, index: u8) -> Option<&Value> {
        match self.fields() {
            Some((own, fields)) if own == ty => {
                fields.iter().find(|field| field.0 >= index).filter(|field| field.0 == index).map(|field| &field.1)
            }
            _ => self.get(&ty.fields[usize::from(index)].name),
        }
    }

    /// Whether a key is present.
    pub fn contains_key(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    /// Whether both are the very same allocation, and so equal without a look inside.
    pub fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn plain_mut(&mut self) -> &mut Vec<(Text, Value)> {
        if !matches!(*self.0, Repr::Plain(_)) {
            self.0 = Arc::new(Repr::Plain(self.iter().map(|(key, value)| (key.clone(), value.clone())).collect()));
        }
        match Arc::make_mut(&mut self.0) {
            Repr::Plain(entries) => entries,
            _ => unreachable!("the map was just made plain"),
        }
    }

    /// The value under a key, for writing.
    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.get(key)?;
        Some(self.entry(key))
    }

    /// The value under a key, for writing; null is put there first if the key is new.
    pub fn entry(&mut self, key: impl Into<Text>) -> &mut Value {
        let (key, entries) = (key.into(), self.plain_mut());
        let at = position(entries, &key).unwrap_or_else(|at| {
            entries.insert(at, (key, Value::Null));
            at
        });
        &mut entries[at].1
    }

    /// Sets the value under a key. To build a large map, collect it instead.
    pub fn insert(&mut self, key: impl Into<Text>, value: impl Into<Value>) {
        *self.entry(key) = value.into();
    }

    /// Removes a key, and returns its value.
    pub fn remove(&mut self, key: &str) -> Option<Value> {
        self.get(key)?;
        let entries = self.plain_mut();
        position(entries, key).ok().map(|at| entries.remove(at).1)
    }

    /// Keeps the entries for which `keep` holds.
    pub fn retain(&mut self, mut keep: impl FnMut(&Text, &mut Value) -> bool) {
        self.plain_mut().retain_mut(|(key, value)| keep(key, value));
    }

    /// The entries, with the values for writing.
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Text, &mut Value)> {
        self.plain_mut().iter_mut().map(|(key, value)| (&*key, value))
    }
}

fn position(entries: &[(Text, Value)], key: &str) -> Result<usize, usize> {
    entries.binary_search_by(|entry| key_order(&entry.0, key))
}

/// The byte order of two keys. Most differ in their first byte, which saves a call.
#[inline]
pub(crate) fn key_order(a: &str, b: &str) -> Ordering {
    a.as_bytes().first().cmp(&b.as_bytes().first()).then_with(|| a.cmp(b))
}

impl PartialEq for Map {
    fn eq(&self, other: &Self) -> bool {
        match (&*self.0, &*other.0) {
            _ if self.is_same(other) => true,
            (Repr::Struct(a, ours), Repr::Struct(b, theirs)) if a == b => ours == theirs,
            (Repr::Json(ours, _), Repr::Json(theirs, _)) if ours == theirs => true,
            _ => self.len() == other.len() && self.iter().eq(other.iter()),
        }
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::Map(self.clone()).fmt(f)
    }
}

impl<K: Into<Text>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self::from_entries(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect())
    }
}

impl<'a> IntoIterator for &'a Map {
    type Item = (&'a Text, &'a Value);
    type IntoIter = Entries<'a>;

    fn into_iter(self) -> Entries<'a> {
        self.iter()
    }
}

/// The entries of a [`Map`], in the order of their keys. The default is empty.
#[derive(Clone)]
pub struct Entries<'a>(Cursor<'a>);

#[derive(Clone)]
enum Cursor<'a> {
    Plain(slice::Iter<'a, (Text, Value)>),
    Struct(&'static StructType, slice::Iter<'a, (u8, Value)>),
}

impl Default for Entries<'_> {
    fn default() -> Self {
        Self(Cursor::Plain([].iter()))
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (&'a Text, &'a Value);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.0 {
            Cursor::Plain(entries) => entries.next().map(|(key, value)| (key, value)),
            Cursor::Struct(ty, fields) => fields.next().map(|(at, value)| (&ty.fields[usize::from(*at)].name, value)),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        match &self.0 {
            Cursor::Plain(entries) => entries.size_hint(),
            Cursor::Struct(_, fields) => fields.size_hint(),
        }
    }
}

impl ExactSizeIterator for Entries<'_> {}

#[cfg(test)]
mod tests {
    use crate::{Map, Value, value};

    #[test]
    fn the_later_of_two_equal_keys_stays() {
        let map: Map = [("b", 1), ("a", 2), ("b", 3)].into_iter().collect();
        assert_eq!(Value::from(map).to_string(), r#"{"a":2,"b":3}"#);
    }

    #[test]
    fn a_write_leaves_other_holders_alone() {
        let old = value!({"a": {"x": 1}, "b": {"y": 2}});
        let mut new = old.clone();
        new.as_map_mut().unwrap().entry("a").as_map_mut().unwrap().insert("x", 5);
        assert_eq!(old.at("a"), &value!({"x": 1}));
        assert!(old.at("b").as_map().unwrap().is_same(new.at("b").as_map().unwrap()));
    }

    #[test]
    fn text_is_printed_as_it_came_until_it_is_written_to() {
        let mut map = Map::from_json_text(r#"{"b":1,"a":2}"#);
        assert_eq!(map.get("a"), Some(&Value::Int(2)));
        assert_eq!(format!("{map:?}"), r#"{"b":1,"a":2}"#);
        map.insert("c", 3);
        assert_eq!(format!("{map:?}"), r#"{"a":2,"b":1,"c":3}"#);
    }
}
