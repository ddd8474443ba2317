//! How the objects of one version are decoded, defaulted and printed.

use std::sync::{Arc, OnceLock};

use keelson_api::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionVersion, JSONSchemaProps};
use keelson_api::{Object, Profile};
use keelson_kinds::table::{Column, Row};
use keelson_kinds::{Behaviour, Dialect};
use keelson_object::time::Time;
use keelson_object::view::View;
use keelson_object::{ConformError, Map, Text, Value};

use super::Source;
use super::columns::Columns;
use crate::definition::structural::is_structural;
use crate::schema::publish::published;
use crate::schema::{Malformed, Node, Pruning};

pub(super) struct Objects {
    source: Source,
    version: Text,
    minor: u8,
    /// Only a definition from before `apiextensions.k8s.io/v1` can say this.
    keeps_unknown: bool,
    columns: Columns,
    schema: OnceLock<Result<Arc<Node>, ConformError>>,
}

impl Objects {
    pub fn new(
        definition: CustomResourceDefinition<'_>,
        version: CustomResourceDefinitionVersion<'_>,
        source: Source,
        minor: u8,
    ) -> Self {
        let keeps_unknown = definition.spec().preserve_unknown_fields().get();
        let columns = Columns::of(version);
        Self { source, version: version.name().into(), minor, keeps_unknown, columns, schema: OnceLock::new() }
    }

    fn with_schema<T>(&self, read: impl FnOnce(JSONSchemaProps<'_>) -> T) -> Result<T, ConformError> {
        let unreadable = |why: &str| ConformError(format!("the definition cannot be read: {why}"));
        let definition = (self.source)().map_err(|status| unreadable(&status.message))?;
        let mut versions = definition.view::<CustomResourceDefinition<'_>>().spec().versions().iter();
        let version = versions.find(|version| version.name() == self.version.as_str());
        Ok(read(
            version
                .ok_or_else(|| unreadable("it lacks the version"))?
                .schema()
                .or_zero()
                .open_api_v3_schema()
                .or_zero(),
        ))
    }

    /// No object gets past [`Behaviour::conform`] if this fails.
    pub fn schema(&self) -> Result<&Node, &ConformError> {
        self.schema.get_or_init(|| self.with_schema(|schema| Node::shared(schema, self.minor))).as_deref()
    }

    pub fn ownership(&self) -> keelson_merge::Schema {
        self.schema().map_or(keelson_merge::Schema::deduced(), |schema| schema.ownership(self.keeps_unknown))
    }

    fn prune(&self, document: &Value, malformed: Malformed) -> Result<(Object, Vec<String>), ConformError> {
        let (schema, mut pruning) = (self.schema().map_err(Clone::clone)?, Pruning { malformed, ..Pruning::default() });
        let mut fields = document.as_map().cloned().unwrap_or_default();
        if !self.keeps_unknown {
            fields = pruning.resource(schema, &fields);
        }
        let (object, mut unknown) = Object::conform_metadata(fields)?;
        if let Some(refusal) = pruning.refusal {
            return Err(ConformError(refusal.to_string()));
        }
        pruning.unknown.sort();
        unknown.extend(pruning.unknown.into_iter().chain(pruning.unknown_metadata));
        Ok((object, unknown))
    }
}

impl Behaviour for Objects {
    fn conform(&self, document: &Value) -> Result<(Object, Vec<String>), ConformError> {
        self.prune(document, Malformed::Refuse)
    }

    fn conform_stored(&self, document: &Value) -> Result<Object, ConformError> {
        let mut object = self.prune(document, Malformed::Drop)?.0;
        object.meta_mut().generation().default_to(1);
        Ok(object)
    }

    fn default(&self, object: &mut Object, _: &Profile) {
        if let Some(Value::Map(fields)) = self.schema().ok().and_then(|schema| schema.defaulted(object))
            && let Ok((defaulted, _)) = Object::conform_metadata(fields)
        {
            *object = defaulted;
        }
    }

    fn columns(&self) -> &[Column] {
        &self.columns.headings
    }

    fn row(&self, object: &Object, now: Time) -> Row {
        self.columns.row(object, now)
    }

    fn published_schema(&self, dialect: Dialect) -> Map {
        let publish = |schema: JSONSchemaProps<'_>| {
            let keeps_unknown = self.keeps_unknown || schema.x_kubernetes_preserve_unknown_fields().is_true();
            let is_sound = || !self.keeps_unknown || (!schema.is_zero() && is_structural(schema));
            (!(keeps_unknown && dialect == Dialect::V2) && is_sound()).then(|| published(schema, dialect))
        };
        let anything = [("type", Value::from("object")), ("x-kubernetes-preserve-unknown-fields", true.into())];
        self.with_schema(publish).ok().flatten().unwrap_or_else(|| anything.into_iter().collect())
    }
}
