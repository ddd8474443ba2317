//! Writing through typed views. Every write keeps the object in normal form.

use std::marker::PhantomData;

use super::{Dict, Opt, Scalar, Seq, Structure, View};
use crate::schema::{Field, StructType, Type};
use crate::value::NULL;
use crate::{Map, Text, Value, conform};

/// The twin of a struct's view that writes, such as `PodMut`. Its own `view()` reads.
pub trait Editor<'a>: Sized {
    /// The struct's table.
    const TYPE: &'static StructType;

    /// Edits an object of this type, or of another type or none whose fields have the same names.
    fn edit(object: &'a mut Value) -> Self;

    /// For the provided methods.
    #[doc(hidden)]
    fn value_mut(&mut self) -> &mut Value;

    /// Replaces the whole struct by another, whose fields are matched by name.
    fn copy_from<'b>(&mut self, source: impl View<'b>) {
        *self.value_mut() = fitted(Type::Struct(Self::TYPE), source.as_value());
    }

    /// Unsets every field.
    fn clear(&mut self) {
        *self.value_mut() = Self::TYPE.zero().into();
    }
}

/// Our own code chose the value, so a mismatch is a fault of ours and not of a client.
fn fitted(ty: Type, value: &Value) -> Value {
    let conformed = conform(ty, value);
    debug_assert!(conformed.is_ok(), "{value} is no {ty:?}");
    conformed.map_or_else(|_| ty.zero(), |conformed| conformed.object)
}

/// Sets or, given `None`, unsets a member of any object by name. A struct stays one, and ignores a name that it lacks.
pub fn set_member(object: &mut Value, name: &str, value: Option<&Value>) {
    let Some(map) = object.as_map_mut() else { return };
    match (map.struct_type(), value) {
        (Some(ty), _) => {
            if let Some(position) = ty.position(name) {
                RawSlot::new(object, ty, position).set(value.unwrap_or(&NULL));
            }
        }
        (None, Some(value)) => map.insert(name, value),
        (None, None) => drop(map.remove(name)),
    }
}

/// One field of a struct, for writing. `V` is the field's view.
pub struct Slot<'a, V> {
    raw: RawSlot<'a>,
    view: PhantomData<V>,
}

/// The part of a slot that is not generic, and so is compiled once.
struct RawSlot<'a> {
    owner: &'a mut Map,
    field: &'static Field,
    /// The field's position, if the owner is a struct that has it.
    position: Option<u8>,
}

impl<'a> RawSlot<'a> {
    fn new(owner: &'a mut Value, ty: &'static StructType, position: u8) -> Self {
        if owner.as_map().is_none() {
            *owner = ty.zero().into();
        }
        let Value::Map(owner) = owner else { unreachable!("the owner was just made a map") };
        let field = &ty.fields[usize::from(position)];
        let own = owner.struct_type().and_then(|own| {
            let position = if own == ty { position } else { own.position(&field.name)? };
            Some((&own.fields[usize::from(position)], position))
        });
        Self { owner, field: own.map_or(field, |own| own.0), position: own.map(|own| own.1) }
    }

    fn get(&self) -> &Value {
        let found = match (self.owner.struct_type(), self.position) {
            (Some(ty), Some(position)) => self.owner.field(ty, position),
            _ => self.owner.get(&self.field.name),
        };
        found.unwrap_or(&NULL)
    }

    fn reborrow(&mut self) -> RawSlot<'_> {
        RawSlot { owner: self.owner, field: self.field, position: self.position }
    }

    /// The value for writing; null is put there first if there is none, which the caller must replace.
    fn into_mut(self) -> &'a mut Value {
        let Some(position) = self.position else { return self.owner.entry(self.field.name.clone()) };
        let Some(fields) = self.owner.fields_mut() else { unreachable!("only a struct has positions") };
        let at = fields.binary_search_by_key(&position, |field| field.0).unwrap_or_else(|at| {
            fields.insert(at, (position, Value::Null));
            at
        });
        &mut fields[at].1
    }

    fn put(&mut self, conformed: Value) {
        match (self.field.hold(conformed), self.position) {
            (Some(value), _) => *self.reborrow().into_mut() = value,
            (None, _) if self.get().is_null() => {}
            (None, Some(position)) => {
                self.owner.fields_mut().into_iter().for_each(|all| all.retain(|f| f.0 != position))
            }
            (None, None) => drop(self.owner.remove(&self.field.name)),
        }
    }

    fn set(&mut self, value: &Value) {
        self.put(if value.is_null() { Value::Null } else { fitted(self.field.ty, value) });
    }

    fn is_set(&self) -> bool {
        !self.field.is_unset(self.get())
    }

    fn item_type(&self) -> Type {
        if let Type::List(item) | Type::Map(item) = self.field.ty { *item } else { Type::String }
    }

    fn push(self, item: &Value) -> &'a mut Value {
        let (item, list) = (fitted(self.item_type(), item), self.into_mut());
        if list.as_list().is_none() {
            *list = Vec::<Value>::new().into();
        }
        let Some(items) = list.as_list_mut() else { unreachable!("the value was just made a list") };
        items.push_mut(item)
    }

    fn insert(self, key: Text, item: &Value) {
        let item = fitted(self.item_type(), item);
        match self.into_mut() {
            Value::Map(map) => map.insert(key, item),
            unset => *unset = Map::from_entries(vec![(key, item)]).into(),
        }
    }
}

impl<'a, V: View<'a>> Slot<'a, V> {
    /// For the generated accessors.
    #[doc(hidden)]
    pub fn open(owner: &'a mut Value, ty: &'static StructType, position: u8) -> V::Edit {
        V::from_slot(Self { raw: RawSlot::new(owner, ty, position), view: PhantomData })
    }

    /// For the generated accessors.
    #[doc(hidden)]
    pub fn into_struct(self) -> &'a mut Value {
        let ty = self.raw.field.ty;
        let value = self.raw.into_mut();
        if value.is_null() {
            *value = ty.zero();
        }
        value
    }

    /// Whether the field is set: for one that is no pointer, whether it is not zero.
    pub fn is_set(&self) -> bool {
        self.raw.is_set()
    }

    /// Unsets the field.
    pub fn clear(mut self) {
        self.raw.put(Value::Null);
    }

    /// Sets the field to what a view holds, or unsets it if that is unset. Structs are matched by field name.
    pub fn copy_from<'b>(mut self, source: impl View<'b>) {
        self.raw.set(source.as_value());
    }

    /// Sets the field from a document, which must fit its type. Null unsets it.
    pub fn set_value(mut self, document: impl Into<Value>) {
        self.raw.set(&document.into());
    }
}

impl<'a, V: Scalar<'a>> Slot<'a, V> {
    /// Sets the field.
    pub fn set(mut self, value: impl Into<V::Owned>) {
        self.raw.set(&value.into().into());
    }

    /// Sets the field unless it is set.
    pub fn default_to(self, value: impl Into<V::Owned>) {
        if !self.is_set() {
            self.set(value);
        }
    }
}

impl<'a, V: Structure<'a>> Slot<'a, Opt<'a, V>> {
    /// The struct's editor, if it is set.
    pub fn some(self) -> Option<V::Mut> {
        self.is_set().then(|| self.ensure())
    }

    /// The struct's editor; an empty struct is put there first if it is unset.
    pub fn ensure(self) -> V::Mut {
        V::Mut::edit(self.into_struct())
    }
}

impl<'a, V: View<'a>> Slot<'a, Seq<'a, V>> {
    /// Appends an item, given as a document that fits its type.
    pub fn push(self, item: impl Into<Value>) {
        self.raw.push(&item.into());
    }

    /// Sets the list unless it has items.
    pub fn default_items(self, items: impl IntoIterator<Item = impl Into<Value>>) {
        if !self.is_set() {
            self.set_value(items.into_iter().collect::<Value>());
        }
    }

    /// Keeps the items for which `keep` holds. It reads one with, say, `Container::of(item)`.
    pub fn retain(mut self, mut keep: impl FnMut(&Value) -> bool) {
        let kept: Value = self.raw.get().items().iter().filter(|item| keep(item)).collect();
        if kept.items().len() != self.raw.get().items().len() {
            self.raw.put(kept);
        }
    }
}

impl<'a, V: Structure<'a>> Slot<'a, Seq<'a, V>> {
    /// Appends an empty struct, and returns its editor.
    pub fn push_new(self) -> V::Mut {
        V::Mut::edit(self.raw.push(&NULL))
    }
}

/// Yields an editor for each item.
impl<'a, V: Structure<'a>> IntoIterator for Slot<'a, Seq<'a, V>> {
    type Item = V::Mut;
    type IntoIter = std::iter::Map<std::slice::IterMut<'a, Value>, fn(&'a mut Value) -> V::Mut>;

    fn into_iter(self) -> Self::IntoIter {
        let items = if self.is_set() { self.raw.into_mut().as_list_mut() } else { None };
        items.map(|items| items.iter_mut()).unwrap_or_default().map(V::Mut::edit)
    }
}

impl<'a, V: View<'a>> Slot<'a, Dict<'a, V>> {
    /// Sets one entry, given as a document that fits its type.
    pub fn insert(self, key: impl Into<Text>, item: impl Into<Value>) {
        self.raw.insert(key.into(), &item.into());
    }

    /// Sets many entries at once, which for a large map is much cheaper than one by one.
    pub fn extend(mut self, entries: impl IntoIterator<Item = (impl Into<Text>, impl Into<Value>)>) {
        let added: Vec<_> = entries.into_iter().map(|(key, item)| (key.into(), item.into())).collect();
        if !added.is_empty() {
            let present = self.raw.get().as_map().into_iter().flatten().map(|(key, item)| (key.clone(), item.clone()));
            let merged: Map = present.chain(added).collect();
            self.raw.set(&merged.into());
        }
    }

    /// Removes one entry.
    pub fn remove(self, key: &str) {
        if self.raw.get().as_map().is_some_and(|map| map.contains_key(key)) {
            self.retain(|own, _| own != key);
        }
    }

    /// Keeps the entries for which `keep` holds.
    pub fn retain(mut self, mut keep: impl FnMut(&str, &Value) -> bool) {
        if let Some(mut map) = self.raw.get().as_map().cloned() {
            map.retain(|key, item| keep(key, item));
            self.raw.put(map.into());
        }
    }
}
