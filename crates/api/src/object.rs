//! A whole API object, as opposed to a document that merely claims to be one.

use std::ops::Deref;

use keelson_object::schema::{StructType, Type};
use keelson_object::view::{Editor, Slot, View, set_member};
use keelson_object::{ConformError, Value, conform, value};

use crate::meta::v1::{OBJECT_META, ObjectMeta, ObjectMetaMut, PARTIAL_OBJECT_METADATA, TypeMeta, TypeMetaMut};

/// A value in normal form: a built-in struct, or a custom resource whose `metadata` is one.
#[derive(Clone, Debug, PartialEq)]
pub struct Object(Value);

impl Object {
    /// An object of a built-in type with nothing set.
    pub fn empty(ty: &'static StructType) -> Self {
        Self(ty.zero().into())
    }

    /// An object of a built-in type, or a custom resource, with nothing set.
    pub fn blank(ty: Option<&'static StructType>) -> Self {
        ty.map_or_else(|| Self(value!({"metadata": (OBJECT_META.zero())})), Self::empty)
    }

    /// Conforms a document to a built-in type. Also returns the paths of the unknown fields that were dropped.
    pub fn conform(ty: &'static StructType, document: &Value) -> Result<(Self, Vec<String>), ConformError> {
        conform(Type::Struct(ty), document).map(|conformed| (Self(conformed.object), conformed.unknown))
    }

    /// Conforms only the `metadata` of a document, which makes it a custom resource.
    pub fn conform_metadata(mut document: keelson_object::Map) -> Result<(Self, Vec<String>), ConformError> {
        let metadata = document.entry("metadata");
        let conformed = conform(Type::Struct(&OBJECT_META), metadata)?;
        *metadata = conformed.object;
        Ok((Self(document.into()), conformed.unknown.iter().map(|path| format!("metadata.{path}")).collect()))
    }

    /// Decodes a protobuf message of a built-in type.
    pub fn decode(
        ty: &'static StructType,
        message: &[u8],
        origin: keelson_object::protobuf::Origin,
    ) -> Result<Self, keelson_object::protobuf::WireError> {
        keelson_object::protobuf::decode(ty, message, origin).map(Self)
    }

    /// A typed view for reading.
    pub fn view<'a, V: View<'a>>(&'a self) -> V {
        V::of(&self.0)
    }

    /// A typed editor.
    pub fn edit<'a, E: Editor<'a>>(&'a mut self) -> E {
        E::edit(&mut self.0)
    }

    /// The metadata.
    pub fn meta(&self) -> ObjectMeta<'_> {
        ObjectMeta::of(self.0.at("metadata"))
    }

    /// The metadata, for writing.
    pub fn meta_mut(&mut self) -> ObjectMetaMut<'_> {
        let position = PARTIAL_OBJECT_METADATA.position("metadata").unwrap_or_default();
        Slot::<ObjectMeta<'_>>::open(&mut self.0, &PARTIAL_OBJECT_METADATA, position)
    }

    /// `metadata.name`.
    pub fn name(&self) -> &str {
        self.meta().name().get()
    }

    /// `metadata.namespace`.
    pub fn namespace(&self) -> &str {
        self.meta().namespace().get()
    }

    /// `apiVersion` and `kind`.
    pub fn type_meta(&self) -> TypeMeta<'_> {
        self.view()
    }

    /// Sets `apiVersion` and `kind`.
    pub fn set_type(&mut self, api_version: &str, kind: &str) {
        if self.type_meta().api_version() != api_version || self.type_meta().kind() != kind {
            let mut type_meta: TypeMetaMut<'_> = self.edit();
            type_meta.api_version().set(api_version);
            type_meta.kind().set(kind);
        }
    }

    /// Unsets a top-level field.
    pub fn clear_member(&mut self, name: &str) {
        set_member(&mut self.0, name, None);
    }

    /// Gives a top-level field the value that it has in another object, or unsets it if it has none there.
    pub fn copy_member(&mut self, name: &str, source: &Self) {
        set_member(&mut self.0, name, source.as_map().and_then(|map| map.get(name)));
    }

    /// The value, which is also a valid document.
    pub fn into_value(self) -> Value {
        self.0
    }
}

impl Deref for Object {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
