//! Fills in the defaults of a schema.

use keelson_object::{Map, Value};

use super::{Node, changed_entries, changed_items, copy_entries};

/// The most JSON that defaults add to one object. A large default on each item of a long list would fill any memory;
/// an object that gets this far is already too large to store.
const MAX_ADDED_BYTES: usize = 8 << 20;

impl Node {
    /// The value with its defaults; `None` if it has them all.
    pub fn defaulted(&self, value: &Value) -> Option<Value> {
        self.fill(value, &mut { MAX_ADDED_BYTES })
    }

    fn fill(&self, value: &Value, room: &mut usize) -> Option<Value> {
        match value {
            _ if !self.holds.defaults || *room == 0 => None,
            Value::Null if !self.nullable => self.own_default(room),
            Value::List(items) => changed_items(items, |_, item| self.items()?.fill(item, room)),
            Value::Map(map) => {
                let mut entries =
                    changed_entries(map, |key, value| self.entry(key).and_then(|node| node.fill(value, room)).into());
                for (name, node) in self.defaulting.iter().map(|at| &self.properties[*at]) {
                    if let Some(default) = (!map.contains_key(name)).then(|| node.own_default(room)).flatten() {
                        *room = room.saturating_sub(name.len());
                        entries.get_or_insert_with(|| copy_entries(map, map.len())).push((name.clone(), default));
                    }
                }
                entries.map(|entries| Map::from_entries(entries).into())
            }
            _ => None,
        }
    }

    fn own_default(&self, room: &mut usize) -> Option<Value> {
        let (default, bytes) = self.default.as_ref()?;
        *room = room.saturating_sub(*bytes);
        Some(self.fill(default, room).unwrap_or_else(|| default.clone()))
    }
}
