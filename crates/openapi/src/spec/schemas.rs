//! The schemas of a document: each type that its paths reach, once.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use keelson_api::meta::v1::{DELETE_OPTIONS, LIST_META, OBJECT_META, PARTIAL_OBJECT_METADATA, WATCH_EVENT};
use keelson_api::{PACKAGES, find_kind};
use keelson_descriptions::Descriptions;
use keelson_kinds::{Dialect, Resource};
use keelson_object::schema::{Field, StructType, Topology, Type};
use keelson_object::{Map, Value, json, value};

use super::{present, printed};

const MACHINERY: &str = "io.k8s.apimachinery.pkg";
const EXTENSIONS: &str = "io.k8s.apiextensions-apiserver.pkg.apis.apiextensions.v1";
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const VERSION_FIELDS: &str = "major minor gitVersion gitCommit gitTreeState buildDate goVersion compiler platform";
const EMULATION_FIELDS: &str = "emulationMajor emulationMinor minCompatibilityMajor minCompatibilityMinor";
const KINDS: &str = "x-kubernetes-group-version-kind";

static DESCRIPTIONS: LazyLock<Descriptions> = LazyLock::new(Descriptions::unpack);

/// The type of a body.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Struct(&'static StructType),
    Object(&'a Resource),
    List(&'a Resource),
    Patch,
    Text,
    Version,
}

pub(super) struct Schemas {
    pub dialect: Dialect,
    known: BTreeMap<String, Value>,
}

pub(super) fn kind_entry(group: &str, version: &str, kind: &str) -> Value {
    value!({"group": group, "version": version, "kind": kind})
}

impl Schemas {
    pub fn new(dialect: Dialect) -> Self {
        Self { dialect, known: BTreeMap::new() }
    }

    pub fn finish(self) -> Map {
        self.known.into_iter().collect()
    }

    pub fn payload(&mut self, payload: Payload<'_>) -> Value {
        match payload {
            Payload::Struct(ty) | Payload::Object(&Resource { ty: Some(ty), .. }) => self.structure(ty),
            Payload::Object(custom) => self.named(custom_name(custom, &custom.kind), |this| this.custom_object(custom)),
            Payload::List(resource) => {
                match resource.ty.and_then(|_| find_kind(&resource.api_version, &resource.list_kind)) {
                    Some(ty) => self.structure(ty),
                    None => self.named(custom_name(resource, &resource.list_kind), |this| this.custom_list(resource)),
                }
            }
            Payload::Patch => self.named(
                format!("{MACHINERY}.apis.meta.v1.Patch"),
                |_| value!({"type": "object", "description": "The body of a PATCH."}),
            ),
            Payload::Text => value!({"type": "string"}),
            Payload::Version => self.named(format!("{MACHINERY}.version.Info"), |_| {
                let (required, optional) = (VERSION_FIELDS.split(' '), EMULATION_FIELDS.split(' '));
                let properties: Map =
                    required.clone().chain(optional).map(|name| (name, value!({"type": "string"}))).collect();
                value!({"type": "object", "required": (required.collect::<Vec<_>>()), "properties": properties})
            }),
        }
    }

    /// A reference to a schema, which is built the first time.
    fn named(&mut self, name: String, build: impl FnOnce(&mut Self) -> Value) -> Value {
        let folder = if self.dialect == Dialect::V2 { "definitions" } else { "components/schemas" };
        let reference = value!({"$ref": (format!("#/{folder}/{name}"))});
        if !self.known.contains_key(&name) {
            // A type may hold itself.
            self.known.insert(name.clone(), Value::Null);
            let mut schema = build(self);
            if let (Some(schema), Some(text)) = (schema.as_map_mut(), DESCRIPTIONS.get(&name, "")) {
                schema.insert("description", text);
            }
            self.known.insert(name, printed(&schema));
        }
        reference
    }

    fn structure(&mut self, ty: &'static StructType) -> Value {
        self.named(ty.name.into(), |this| {
            let properties: Map =
                ty.fields.iter().map(|field| (field.name.clone(), this.property(ty, field))).collect();
            let in_order = ty.json_order.iter().map(|at| &ty.fields[usize::from(*at)]);
            let required: Vec<_> = in_order.filter(|field| field.required).map(|field| &field.name).collect();
            present(value!({
                "type": "object",
                "properties": (Some(properties).filter(|properties| !properties.is_empty())),
                "required": (Some(required).filter(|required| !required.is_empty())),
                "x-kubernetes-map-type": (ty.atomic.then_some("atomic")),
                "x-kubernetes-unions": (json::parse(ty.unions.as_bytes()).ok()),
                KINDS: (kinds_of(ty)),
            }))
        })
    }

    fn property(&mut self, owner: &StructType, field: &Field) -> Value {
        let is_list = matches!(field.ty, Type::List(_) | Type::StringList | Type::Bytes)
            || (field.topology == Topology::Atomic && field.go_type == "v1.StatusDetails");
        let (topology, keys) = match field.topology {
            Topology::Unstated => (None, None),
            Topology::Atomic => (Some("atomic"), None),
            Topology::Granular => (Some("granular"), None),
            Topology::Set => (Some("set"), None),
            Topology::Keyed(keys) => (Some("map"), Some(keys.to_vec())),
        };
        let stated = |text: &'static str| Some(text).filter(|text| !text.is_empty());
        let zero = || {
            (field.always_printed || matches!(field.ty, Type::Struct(_)))
                .then(|| zero_default(field.ty))
                .flatten()
                .filter(|_| !field.pointer)
        };
        let default = json::parse(field.default.as_bytes()).ok().or_else(zero);
        let schema = self.of_type(field.ty, field.choices);
        let mut additions = value!({
            "description": (DESCRIPTIONS.get(owner.name, &field.name)),
            "default": (default.filter(|_| self.dialect == Dialect::V3)),
            "x-kubernetes-list-map-keys": keys,
            "x-kubernetes-patch-strategy": (stated(field.patch_strategy)),
            "x-kubernetes-patch-merge-key": (stated(field.patch_merge_key)),
        });
        if let Some(additions) = additions.as_map_mut() {
            additions.insert(if is_list { "x-kubernetes-list-type" } else { "x-kubernetes-map-type" }, topology);
        }
        self.extended(schema, additions)
    }

    /// In v3, nothing may stand beside a reference.
    fn extended(&self, schema: Value, additions: Value) -> Value {
        let additions = present(additions);
        let Some(additions) = additions.as_map().filter(|additions| !additions.is_empty()) else { return schema };
        let base = if self.dialect == Dialect::V3 && !schema.at("$ref").is_null() {
            value!({"allOf": [schema]})
        } else {
            schema
        };
        base.as_map()
            .into_iter()
            .flatten()
            .chain(additions)
            .map(|(key, value)| (key.clone(), value))
            .collect::<Map>()
            .into()
    }

    fn item(&mut self, ty: Type, choices: &[&str]) -> Value {
        let schema = self.of_type(ty, choices);
        self.extended(schema, value!({"default": (zero_default(ty).filter(|_| self.dialect == Dialect::V3))}))
    }

    fn of_type(&mut self, ty: Type, choices: &[&str]) -> Value {
        let scalar = |ty: &str, format: &str| value!({"type": ty, "format": format});
        let is_v2 = self.dialect == Dialect::V2;
        let (package, name, schema) = match ty {
            Type::String => {
                return present(value!({"type": "string", "enum": ((!choices.is_empty()).then(|| choices.to_vec()))}));
            }
            Type::Bool => return value!({"type": "boolean"}),
            Type::Int32 => return scalar("integer", "int32"),
            Type::Int64 => return scalar("integer", "int64"),
            Type::Float => return scalar("number", "double"),
            Type::Bytes => return scalar("string", "byte"),
            Type::Struct(ty) => return self.structure(ty),
            Type::List(item) => return value!({"type": "array", "items": (self.item(*item, choices))}),
            Type::StringList => return self.of_type(Type::List(&Type::String), choices),
            Type::Map(item) => return value!({"type": "object", "additionalProperties": (self.item(*item, choices))}),
            Type::Quantity if is_v2 => (MACHINERY, "api.resource.Quantity", value!({"type": "string"})),
            Type::Quantity => {
                (MACHINERY, "api.resource.Quantity", value!({"oneOf": [{"type": "string"}, {"type": "number"}]}))
            }
            Type::IntOrString if is_v2 => (MACHINERY, "util.intstr.IntOrString", scalar("string", "int-or-string")),
            Type::IntOrString => (
                MACHINERY,
                "util.intstr.IntOrString",
                value!({"format": "int-or-string", "oneOf": [{"type": "integer"}, {"type": "string"}]}),
            ),
            Type::Time => (MACHINERY, "apis.meta.v1.Time", scalar("string", "date-time")),
            Type::MicroTime => (MACHINERY, "apis.meta.v1.MicroTime", scalar("string", "date-time")),
            Type::FieldsV1 => (MACHINERY, "apis.meta.v1.FieldsV1", value!({"type": "object"})),
            Type::RawExtension => (MACHINERY, "runtime.RawExtension", value!({"type": "object"})),
            Type::Json => (EXTENSIONS, "JSON", value!({})),
            Type::SchemaOrBool(_) => (EXTENSIONS, "JSONSchemaPropsOrBool", value!({})),
            Type::SchemaOrList(_) => (EXTENSIONS, "JSONSchemaPropsOrArray", value!({})),
            Type::SchemaOrStrings(_) => (EXTENSIONS, "JSONSchemaPropsOrStringArray", value!({})),
        };
        self.named(format!("{package}.{name}"), |_| schema)
    }

    /// `apiVersion`, `kind` and `metadata`, as every custom object and list has them.
    fn standard_properties(&mut self, metadata: &'static StructType) -> [(&'static str, Value); 3] {
        let described = |this: &Self, field, schema| {
            this.extended(schema, value!({"description": (DESCRIPTIONS.get("io.k8s.api.core.v1.Pod", field))}))
        };
        let (string, metadata) = (value!({"type": "string"}), self.structure(metadata));
        [("apiVersion", string.clone()), ("kind", string), ("metadata", metadata)]
            .map(|(field, schema)| (field, described(self, field, schema)))
    }

    fn custom_object(&mut self, resource: &Resource) -> Value {
        let mut schema = resource.behaviour.published_schema(self.dialect);
        // A v2 client takes a schema with properties for closed, so one that keeps unknown fields has none.
        if self.dialect == Dialect::V2 && keeps_unknown(&schema) {
            schema.remove(KEEPS_UNKNOWN);
        } else {
            self.complete_embedded(&mut schema);
            self.add_standard_properties(&mut schema);
        }
        schema.insert(KINDS, vec![kind_entry(&resource.group, &resource.version, &resource.kind)]);
        schema.into()
    }

    fn add_standard_properties(&mut self, schema: &mut Map) {
        let mut properties = schema.get("properties").and_then(Value::as_map).cloned().unwrap_or_default();
        self.standard_properties(&OBJECT_META)
            .into_iter()
            .for_each(|(name, property)| properties.insert(name, property));
        schema.insert("properties", properties);
    }

    /// Gives each embedded resource the fields that its schema leaves implied.
    fn complete_embedded(&mut self, schema: &mut Map) {
        for (keyword, nested) in schema.iter_mut() {
            match (keyword.as_str(), nested) {
                ("items" | "additionalProperties", Value::Map(nested)) => self.complete_embedded(nested),
                ("properties", Value::Map(properties)) => {
                    let schemas = properties.iter_mut().filter_map(|(_, property)| property.as_map_mut());
                    schemas.for_each(|property| self.complete_embedded(property));
                }
                _ => {}
            }
        }
        if schema.contains_key("x-kubernetes-embedded-resource")
            && (self.dialect == Dialect::V3 || !keeps_unknown(schema))
        {
            self.add_standard_properties(schema);
            let mut required = schema.get("required").map(|names| names.items().to_vec()).unwrap_or_default();
            for name in ["kind", "apiVersion"].map(Value::from) {
                if !required.contains(&name) {
                    required.push(name);
                }
            }
            schema.insert("required", required);
        }
    }

    fn custom_list(&mut self, resource: &Resource) -> Value {
        let items = value!({"type": "array", "items": (self.payload(Payload::Object(resource))), "description": (format!("The {}.", resource.plural))});
        let properties: Map = self.standard_properties(&LIST_META).into_iter().chain([("items", items)]).collect();
        value!({
            "type": "object", "description": (format!("A list of {}.", resource.plural)), "required": ["items"], "properties": properties,
            KINDS: [(kind_entry(&resource.group, &resource.version, &resource.list_kind))],
        })
    }
}

fn keeps_unknown(schema: &Map) -> bool {
    schema.get(KEEPS_UNKNOWN) == Some(&Value::Bool(true))
}

/// `example.com/v1` and `Widget` make `com.example.v1.Widget`.
fn custom_name(resource: &Resource, kind: &str) -> String {
    resource.group.rsplit('.').chain([resource.version.as_str(), kind]).collect::<Vec<_>>().join(".")
}

/// What leaving out a value of this type means, for the types for which OpenAPI says so.
fn zero_default(ty: Type) -> Option<Value> {
    match ty {
        Type::String | Type::Bool | Type::Int32 | Type::Int64 | Type::Float => Some(ty.zero()),
        Type::Struct(_) => Some(value!({})),
        _ => None,
    }
}

/// The groups, versions and kinds under which a type is known.
fn kinds_of(ty: &'static StructType) -> Option<Value> {
    let entry = |package: &&keelson_api::Package| kind_entry(package.group, package.version, ty.short_name());
    if ty == &DELETE_OPTIONS || ty == &WATCH_EVENT {
        let mut packages: Vec<_> =
            PACKAGES.iter().filter(|package| !package.kinds.contains(&&PARTIAL_OBJECT_METADATA)).collect();
        packages.sort_by_key(|package| (package.group, package.version));
        return Some(packages.into_iter().map(entry).collect());
    }
    let package = PACKAGES.iter().find(|package| package.kinds.contains(&ty))?;
    Some(value!([(if package.group == "meta.k8s.io" {
        kind_entry("", "v1", ty.short_name())
    } else {
        entry(package)
    })]))
}
