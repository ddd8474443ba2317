//! Turns the body of a request into a defaulted object.

use std::fmt::Display;

use keelson_api::{Object, Profile, find_kind, split_api_version};
use keelson_kinds::Resource;
use keelson_object::json::{self, Repeats};
use keelson_object::protobuf::{Origin, envelope};
use keelson_object::{Quoted, Status, Value, yaml};

use crate::{Call, FieldValidation};

/// The encodings of the API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// `application/json`.
    Json,
    /// `application/yaml`.
    Yaml,
    /// `application/vnd.kubernetes.protobuf`.
    Protobuf,
}

/// A parsed body, and its flaws that `fieldValidation` is about.
pub(crate) struct Parsed {
    pub document: Value,
    /// The paths of repeated JSON keys.
    pub repeated: Vec<String>,
    /// What YAML's strict mode says of repeated keys.
    pub yaml_fault: Option<String>,
}

impl Parsed {
    pub fn json(body: &[u8], repeats: Repeats) -> Result<Self, String> {
        let parsed = json::parse_with(body, repeats).map_err(|error| error.to_string())?;
        Ok(Self { document: parsed.document, repeated: parsed.repeated, yaml_fault: None })
    }

    pub fn yaml(body: &[u8]) -> Result<Self, String> {
        // Nearly every client sends JSON here, and that parses many times faster.
        if let Some(parsed) = body.starts_with(b"{").then(|| Self::json(body, Repeats::Replace).ok()).flatten()
            && parsed.repeated.is_empty()
            && is_same_in_yaml(&parsed.document)
            && str::from_utf8(body).is_ok()
        {
            return Ok(parsed);
        }
        let parsed = yaml::parse(body).map_err(|error| error.to_string())?;
        Ok(Self { yaml_fault: parsed.strict_error(), document: parsed.document, repeated: Vec::new() })
    }

    /// The flaws, with the fields that turned out to be unknown. A refusal lists them in the order of the JSON.
    pub fn flaws(&self, unknown: &[String], in_order_of: Option<&[u8]>) -> Vec<String> {
        let repeated = self.repeated.iter().map(|path| ("duplicate", path));
        let mut found: Vec<_> = repeated.chain(unknown.iter().map(|path| ("unknown", path))).collect();
        if let Some(body) = in_order_of.filter(|_| found.len() > 1) {
            let order = json::key_paths(body, &found.iter().map(|flaw| flaw.1.clone()).collect::<Vec<_>>());
            found.sort_by_key(|flaw| order.iter().position(|path| path == flaw.1));
        }
        let described = found.into_iter().map(|(what, path)| format!("{what} field {}", Quoted(path)));
        self.yaml_fault.iter().cloned().chain(described).collect()
    }
}

/// YAML reads `1.0` as an integer.
fn is_same_in_yaml(document: &Value) -> bool {
    match document {
        Value::Float(number) => number.fract() != 0.0,
        Value::List(items) => items.iter().all(is_same_in_yaml),
        Value::Map(map) => map.iter().all(|(_, value)| is_same_in_yaml(value)),
        _ => true,
    }
}

/// Warns of flaws or returns the error for them, as the call asks.
pub(crate) fn judge(call: &Call, flaws: &[String]) -> Result<(), String> {
    match call.field_validation {
        FieldValidation::Strict if !flaws.is_empty() => {
            return Err(format!("strict decoding error: {}", flaws.join(", ")));
        }
        FieldValidation::Warn => {
            let lines = flaws.iter().flat_map(|flaw| flaw.lines().skip(usize::from(flaw.contains('\n'))));
            lines.for_each(|line| call.warn(line.trim()));
        }
        _ => {}
    }
    Ok(())
}

/// Decodes and defaults a body of the resource's kind.
pub fn object(
    resource: &Resource,
    profile: &Profile,
    call: &Call,
    format: Format,
    body: &[u8],
) -> Result<Object, Status> {
    let unrecognized = |why: &dyn Display| {
        let kind = &resource.kind;
        Status::bad_request(format_args!(
            "the object provided is unrecognized (must be of type {kind}): {why} ({})",
            summary(body)
        ))
    };
    let unreadable =
        |why: &dyn Display| unrecognized(&format_args!("couldn't get version/kind; json parse error: {why}"));
    let mut object = if format == Format::Protobuf {
        let opened = envelope::open(body).map_err(|error| unrecognized(&error))?;
        let stated = Stated::new(resource, opened.api_version, opened.kind);
        let ty = stated.check().and(resource.ty.ok_or_else(|| stated.unhandled("it has no protobuf form")))?;
        Object::decode(ty, opened.message, Origin::Foreign).map_err(|error| stated.unhandled(error))?
    } else {
        let parsed = match (format, resource.ty) {
            (Format::Yaml, _) => Parsed::yaml(body).map_err(|error| unrecognized(&error))?,
            (_, Some(_)) => Parsed::json(body, Repeats::Merge).map_err(|error| unreadable(&error))?,
            (_, None) => Parsed::json(body, Repeats::Replace).map_err(|error| unreadable(&error))?,
        };
        let [api_version, kind] = type_of(&parsed.document).map_err(|error| unreadable(&error))?;
        if resource.ty.is_none() && kind.is_empty() {
            return Err(unrecognized(&format_args!("Object 'Kind' is missing in '{}'", String::from_utf8_lossy(body))));
        }
        if resource.ty.is_some() && api_version.matches('/').count() > 1 {
            return Err(unrecognized(&format_args!("unexpected GroupVersion string: {api_version}")));
        }
        let stated = Stated::new(resource, api_version, kind);
        if resource.ty.is_some() && stated.api_version.ends_with('/') {
            return Err(
                stated.unhandled(format_args!("Object 'apiVersion' is missing in '{}'", String::from_utf8_lossy(body)))
            );
        }
        // An object of this kind in another version is read as that before it is refused.
        if stated.api_version != resource.api_version
            && resource.ty.is_some()
            && stated.mismatch().is_none()
            && let Some(ty) = find_kind(stated.api_version, stated.kind)
        {
            let unknown = Object::conform(ty, &parsed.document).map_err(|error| stated.unhandled(error))?.1;
            judge(call, &parsed.flaws(&unknown, None)).map_err(|error| stated.unhandled(error))?;
        }
        stated.check()?;
        let (mut object, unknown) =
            resource.behaviour.conform(&parsed.document).map_err(|error| stated.unhandled(error))?;
        let ordered =
            call.field_validation == FieldValidation::Strict && format == Format::Json && resource.ty.is_some();
        judge(call, &parsed.flaws(&unknown, ordered.then_some(body))).map_err(|error| stated.unhandled(error))?;
        keep_reset(&parsed.document, &mut object);
        object
    };
    if resource.ty.is_some() {
        object.set_type(&resource.api_version, &resource.kind);
    }
    resource.behaviour.default(&mut object, profile);
    Ok(object)
}

/// An empty `managedFields` asks for a reset, and would vanish from an object. One empty entry asks for the same.
pub(crate) fn keep_reset(document: &Value, object: &mut Object) {
    if document.at("metadata").at("managedFields").as_list().is_some_and(<[_]>::is_empty) {
        object.meta_mut().managed_fields().push_new();
    }
}

/// Decodes a body of a built-in type that is no resource, such as DeleteOptions.
pub fn options(ty: &'static keelson_object::schema::StructType, format: Format, body: &[u8]) -> Result<Object, Status> {
    let mut object = match format {
        Format::Protobuf => envelope::open(body).map_err(|error| error.to_string()).and_then(|opened| {
            let mut object = Object::decode(ty, opened.message, Origin::Foreign).map_err(|error| error.to_string())?;
            object.set_type(opened.api_version, opened.kind);
            Ok(object)
        }),
        _ => if format == Format::Json { Parsed::json(body, Repeats::Merge) } else { Parsed::yaml(body) }
            .and_then(|parsed| Ok(Object::conform(ty, &parsed.document).map_err(|error| error.0)?.0)),
    }
    .map_err(Status::bad_request)?;
    let kind = object.type_meta().kind();
    if !kind.is_empty() && kind != ty.short_name() {
        return Err(Status::bad_request(format_args!("decoded object cannot be converted to {}", ty.short_name())));
    }
    object.set_type("meta.k8s.io/v1", ty.short_name());
    Ok(object)
}

/// The `apiVersion` and `kind` that a document states; empty where it does not.
pub(crate) fn type_of(document: &Value) -> Result<[&str; 2], String> {
    const TARGET: &str =
        r#"struct { APIVersion string "json:\"apiVersion,omitempty\""; Kind string "json:\"kind,omitempty\"" }"#;
    if !matches!(document, Value::Map(_) | Value::Null) {
        return Err(format!("json: cannot unmarshal {} into Go value of type {TARGET}", document.type_name()));
    }
    let text = |name| match document.at(name) {
        Value::Null => Ok(""),
        Value::Str(text) => Ok(text.as_str()),
        other => {
            Err(format!("json: cannot unmarshal {} into Go struct field .{name} of type string", other.type_name()))
        }
    };
    Ok([text("apiVersion")?, text("kind")?])
}

/// The type that a body states, with what it leaves out taken from the URL.
pub(crate) struct Stated<'a> {
    resource: &'a Resource,
    api_version: &'a str,
    kind: &'a str,
}

impl<'a> Stated<'a> {
    pub fn new(resource: &'a Resource, api_version: &'a str, kind: &'a str) -> Self {
        let or = |stated: &'a str, expected: &'a str| {
            if stated.is_empty() && resource.ty.is_some() { expected } else { stated }
        };
        // `/v1` spells out the core group's empty name.
        let api_version = api_version.strip_prefix('/').filter(|version| !version.contains('/')).unwrap_or(api_version);
        // Older clients still evict with the beta version, which has the same fields.
        let is_old_eviction = resource.kind == "Eviction" && api_version == "policy/v1beta1";
        let api_version = if is_old_eviction { &resource.api_version } else { api_version };
        Self { resource, api_version: or(api_version, &resource.api_version), kind: or(kind, &resource.kind) }
    }

    fn unhandled(&self, why: impl Display) -> Status {
        let (kind, version) = (self.kind, Quoted(split_api_version(self.api_version).1));
        Status::bad_request(format_args!(
            "{kind} in version {version} cannot be handled as a {}: {why}",
            self.resource.kind
        ))
    }

    /// Why a body of this type cannot become the resource's, whatever its version. A custom resource's own rules
    /// judge its kind.
    pub fn mismatch(&self) -> Option<String> {
        let Self { resource, api_version, kind } = *self;
        let (group, version) = split_api_version(api_version);
        if resource.ty.is_none() || (api_version == resource.api_version && kind == resource.kind) {
            None
        } else if find_kind(api_version, kind).is_none() {
            Some(format!(
                "no kind {} is registered for version {} in scheme \"keelson\"",
                Quoted(kind),
                Quoted(api_version)
            ))
        } else if kind != resource.kind {
            let package = if group.is_empty() { "core" } else { resource.group.split('.').next().unwrap_or_default() };
            Some(format!("converting ({version}.{kind}) to ({package}.{}): unknown conversion", resource.kind))
        } else {
            None
        }
    }

    pub fn check(&self) -> Result<(), Status> {
        if let Some(why) = self.mismatch() {
            return Err(self.unhandled(why));
        }
        let (stated, expected) = (self.api_version, &self.resource.api_version);
        if stated != expected {
            let message =
                format!("the API version in the data ({stated}) does not match the expected API version ({expected})");
            return Err(Status::bad_request(message));
        }
        Ok(())
    }
}

/// The start of a body, for an error.
fn summary(body: &[u8]) -> String {
    const SHOWN: usize = 30;
    let (start, more) = if body.len() > SHOWN { (&body[..SHOWN], " ...") } else { (body, "") };
    match start {
        [] => "<empty>".into(),
        [b'{', ..] => format!("{}{more}", String::from_utf8_lossy(start)),
        _ => start.iter().map(|byte| format!("{byte:02x}")).chain([more.into()]).collect(),
    }
}
