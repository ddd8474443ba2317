//! What server-side apply needs to know of a schema.

use keelson_api::meta::v1::OBJECT_META;
use keelson_merge::{Property, Scalar, Schema};

use super::{Additional, Listing, Node, RESOURCE_FIELDS, Type};

impl Node {
    /// The type of a whole resource. With `is_open`, any of its objects may have fields that the schema lacks.
    pub fn ownership(&self, is_open: bool) -> Schema {
        self.owned_object(is_open, true)
    }

    /// In the reference, keeping unknown fields is handed down here, although pruning starts again further in.
    fn owned(&self, is_open: bool) -> Schema {
        match self.ty {
            Type::Any | Type::IntOrString if self.properties.is_empty() => Schema::deduced(),
            Type::Any | Type::IntOrString | Type::Object => self.owned_object(is_open, self.is_embedded),
            Type::Misspelt => Schema::deduced(),
            Type::Boolean => Schema::scalar(Scalar::Bool),
            Type::Integer | Type::Number => Schema::scalar(Scalar::Number),
            Type::String => match self.limits.as_ref().and_then(|limits| limits.format.as_ref()) {
                Some((format, _)) if format != "byte" => Schema::scalar(Scalar::Untyped),
                _ => Schema::scalar(Scalar::String),
            },
            Type::Array => {
                let item = self.items().unwrap_or(Self::blank()).owned(is_open || self.keeps_unknown);
                match &self.listing {
                    Listing::Atomic => Schema::atomic_list(item),
                    Listing::Set => Schema::set(item),
                    Listing::Keyed(keys) => Schema::keyed_list(item, keys.clone()),
                }
            }
        }
    }

    fn owned_object(&self, is_open: bool, is_resource: bool) -> Schema {
        let is_open = is_open || self.keeps_unknown;
        let declared =
            self.properties.iter().filter(|(name, _)| !is_resource || !RESOURCE_FIELDS.contains(&name.as_str()));
        let mut properties: Vec<_> = declared
            .map(|(name, node)| Property {
                name: name.clone(),
                schema: node.owned(is_open),
                default: node.default.as_ref().map(|default| default.0.clone()),
            })
            .collect();
        if is_resource {
            let schemas =
                [Schema::scalar(Scalar::String), Schema::scalar(Scalar::String), Schema::builtin(&OBJECT_META)];
            let standard = RESOURCE_FIELDS.into_iter().zip(schemas);
            properties.extend(standard.map(|(name, schema)| Property { name: name.into(), schema, default: None }));
        }
        let additional = match &self.additional {
            Additional::Schema(values) => Some(values.owned(is_open)),
            Additional::Allowed(allowed) => allowed.then(Schema::deduced),
            Additional::Unstated => (is_open || properties.is_empty()).then(Schema::deduced),
        };
        match self.is_atomic_map {
            true => Schema::atomic_object(properties, additional),
            false => Schema::object(properties, additional),
        }
    }
}
