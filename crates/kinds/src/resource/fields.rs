//! The fields that a field selector may name.

use std::sync::Arc;

use keelson_api::Object;
use keelson_object::{Quoted, Status, Text, Value};

/// A field that the cache keeps beside each object, for selectors.
#[derive(Clone)]
pub struct Selectable {
    /// The name in a selector.
    pub name: Text,
    /// Reads it from an object of the stored version.
    pub read: Arc<dyn Fn(&Object) -> Value + Send + Sync>,
}

impl Selectable {
    /// The field of an object, as a selector spells it.
    pub fn text(&self, object: &Object) -> Text {
        match (self.read)(object) {
            Value::Null => Text::default(),
            Value::Str(text) => text,
            other => other.to_string().into(),
        }
    }
}

/// What a field selector may name, besides `metadata.name`.
#[derive(Clone)]
pub struct Fields {
    /// The kind's own fields. Only those of the stored version are read.
    pub own: Vec<Selectable>,
    /// Other names, each with the field that it means.
    pub aliases: Vec<(Text, Text)>,
    /// Whether `metadata.namespace` may be named.
    pub namespace: bool,
    /// The message for any other name; `None` for the usual one.
    pub refusal: Option<fn(&str) -> String>,
}

impl Default for Fields {
    fn default() -> Self {
        Self { own: Vec::new(), aliases: Vec::new(), namespace: true, refusal: None }
    }
}

impl Fields {
    /// The name by which the cache knows a field that a selector names.
    pub fn resolve<'a>(&'a self, name: &'a str) -> Result<&'a str, Status> {
        if let Some((_, meant)) = self.aliases.iter().find(|(alias, _)| alias == name) {
            return Ok(meant);
        }
        if name == "metadata.name"
            || (name == "metadata.namespace" && self.namespace)
            || self.own.iter().any(|own| own.name == name)
        {
            return Ok(name);
        }
        Err(Status::bad_request(match self.refusal {
            Some(refusal) => refusal(name),
            None if self.own.is_empty() && self.aliases.is_empty() => {
                format!(
                    "{} is not a known field selector: only \"metadata.name\", \"metadata.namespace\"",
                    Quoted(name)
                )
            }
            None => format!("field label not supported: {name}"),
        }))
    }
}
