//! An object as the cache holds it: bytes that are ready to serve, and the little that selectors need.

use std::sync::Arc;

use keelson_api::Object;
use keelson_api::meta::v1::{OBJECT_META, PARTIAL_OBJECT_METADATA};
use keelson_kinds::Resource;
use keelson_object::protobuf::envelope::Envelope;
use keelson_object::protobuf::{self, Origin, metadata};
use keelson_object::schema::StructType;
use keelson_object::view::View;
use keelson_object::{Status, Text, Value, json, value};
use keelson_store::Revision;
use keelson_store::encryption::Seal;

use crate::null_times;
use crate::selectable::Selectable;

/// What the entries of one kind and version have in common.
#[derive(Clone, Debug)]
pub(crate) struct Form {
    api_version: Text,
    kind: Text,
    ty: Option<&'static StructType>,
    /// `"kind":…,"apiVersion":…`, which protobuf keeps in the envelope.
    json_head: Box<[u8]>,
    /// See [`null_times`].
    pub has_null_times: bool,
}

impl Form {
    pub fn of(resource: &Resource) -> Arc<Self> {
        let Resource { api_version, kind, ty, .. } = resource;
        let json_head = format!("\"kind\":{},\"apiVersion\":{}", Value::from(kind), Value::from(api_version));
        Arc::new(Self {
            api_version: api_version.clone(),
            kind: kind.clone(),
            ty: *ty,
            json_head: json_head.into_bytes().into(),
            has_null_times: false,
        })
    }
}

/// One version of one object, defaulted and with its resourceVersion set.
#[derive(Clone, Debug)]
pub struct Entry {
    /// `namespace/name`, or the name of a cluster-wide object.
    pub(crate) key: Text,
    /// Zero for an object that was never stored.
    pub(crate) revision: Revision,
    pub(crate) form: Arc<Form>,
    /// The key that it is stored under, if it is stored in the version and encoding that are written.
    pub(crate) seal: Seal,
    /// The protobuf message of a built-in kind, or the JSON of a custom resource.
    body: Box<[u8]>,
    /// In JSON, where the resourceVersion lies, with the comma before it: at the end of the metadata.
    version_span: (u32, u32),
    pub(crate) selectable: Selectable,
}

pub(crate) fn key_of(namespace: &str, name: &str) -> Text {
    if namespace.is_empty() { name.into() } else { [namespace, "/", name].into_iter().collect() }
}

fn corrupt(error: impl std::fmt::Display) -> Status {
    Status::internal(format_args!("a cached object cannot be read: {error}"))
}

impl Entry {
    /// Encodes an object without its resourceVersion.
    pub(crate) fn draft(resource: &Resource, form: &Arc<Form>, mut object: Object) -> Self {
        object.meta_mut().resource_version().clear();
        let mut body = Vec::with_capacity(8192);
        let mut metadata_end = 0;
        match form.ty {
            Some(ty) => protobuf::encode(&mut body, ty, &object),
            None => {
                for (key, value) in object.as_map().into_iter().flatten() {
                    body.push(if body.is_empty() { b'{' } else { b',' });
                    json::write_string(&mut body, key.as_bytes());
                    body.push(b':');
                    json::write_sorted(&mut body, value);
                    if key == "metadata" {
                        metadata_end = body.len() as u32 - 1;
                    }
                }
                body.push(b'}');
            }
        }
        Self {
            key: key_of(object.namespace(), object.name()),
            revision: 0,
            seal: Seal::default(),
            form: form.clone(),
            body: body.into(),
            version_span: (metadata_end, metadata_end),
            selectable: Selectable::new(
                resource.fields.own.iter().map(|field| field.text(&object)),
                object.meta().labels().as_value().as_map(),
            ),
        }
    }

    /// The same object at another revision; at zero, with no resourceVersion.
    pub(crate) fn at_revision(&self, revision: Revision) -> Result<Self, Status> {
        let mut digits = itoa::Buffer::new();
        self.with_version(revision, if revision == 0 { "" } else { digits.format(revision) })
    }

    /// The same object at a revision, stating any text as its resourceVersion.
    pub(crate) fn with_version(&self, revision: Revision, version: &str) -> Result<Self, Status> {
        let (start, end) = (self.version_span.0 as usize, self.version_span.1 as usize);
        let body = match self.form.ty {
            Some(_) => metadata::with_resource_version(&self.body, version).map_err(corrupt)?,
            None if version.is_empty() => [&self.body[..start], &self.body[end..]].concat(),
            None => {
                let comma: &[u8] = if self.body[..start].ends_with(b"{") { b"" } else { b"," };
                let mut body = [&self.body[..start], comma, b"\"resourceVersion\":"].concat();
                json::write_string(&mut body, version.as_bytes());
                body.extend_from_slice(&self.body[end..]);
                body
            }
        };
        let version_span =
            if self.form.ty.is_some() { (0, 0) } else { (start as u32, (end + body.len() - self.body.len()) as u32) };
        let Self { key, form, selectable, .. } = self;
        Ok(Self {
            key: key.clone(),
            revision,
            seal: self.seal,
            form: form.clone(),
            body: body.into(),
            version_span,
            selectable: selectable.clone(),
        })
    }

    pub(crate) fn same_bytes(&self, other: &Self) -> bool {
        self.form.api_version == other.form.api_version && self.body == other.body
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        self.key.split_once('/').map_or(&self.key, |(_, name)| name)
    }

    /// The object's namespace.
    pub fn namespace(&self) -> &str {
        self.key.split_once('/').map_or("", |(namespace, _)| namespace)
    }

    /// The object's resourceVersion.
    pub fn revision(&self) -> Revision {
        self.revision
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.selectable.label(key)
    }

    /// The number of encoded bytes.
    pub fn size(&self) -> usize {
        self.body.len()
    }

    /// Decodes the object.
    pub fn object(&self) -> Result<Object, Status> {
        let Some(ty) = self.form.ty else {
            let document = json::parse(&self.body).map_err(corrupt)?;
            return Ok(Object::conform_metadata(document.as_map().cloned().unwrap_or_default()).map_err(corrupt)?.0);
        };
        let mut object = Object::decode(ty, &self.body, Origin::Own).map_err(corrupt)?;
        object.set_type(&self.form.api_version, &self.form.kind);
        Ok(object)
    }

    /// The metadata alone, as a PartialObjectMetadata with no `apiVersion` or `kind`.
    pub fn partial(&self) -> Result<Object, Status> {
        let metadata = match self.form.ty {
            Some(_) => protobuf::decode(&OBJECT_META, metadata::split(&self.body).map_err(corrupt)?.0, Origin::Own)
                .map_err(corrupt)?,
            None => self.object()?.at("metadata").clone(),
        };
        Ok(Object::conform(&PARTIAL_OBJECT_METADATA, &value!({"metadata": metadata})).map_err(corrupt)?.0)
    }

    /// Appends the object as JSON. As an item of a list, a built-in object has no `apiVersion` or `kind`.
    pub fn write_json(&self, out: &mut Vec<u8>, in_list: bool) -> Result<(), Status> {
        let start = out.len();
        match self.form.ty {
            Some(ty) => protobuf::transcode(out, ty, &self.body, if in_list { b"" } else { &self.form.json_head })
                .map_err(corrupt)?,
            None => out.extend_from_slice(&self.body),
        }
        if self.form.has_null_times && null_times::may_apply(&out[start..]) {
            let mut object = self.object()?;
            if in_list {
                object.set_type("", "");
            }
            let mut document = object.into_value();
            null_times::add(&mut document, false);
            out.truncate(start);
            json::write(out, &document);
        }
        Ok(())
    }

    /// The protobuf message, with no envelope; `None` for a custom resource.
    pub fn message(&self) -> Option<&[u8]> {
        self.form.ty.map(|_| &*self.body)
    }

    /// The JSON of a custom resource; `None` for a built-in kind.
    pub fn json(&self) -> Option<&[u8]> {
        self.form.ty.is_none().then_some(&self.body)
    }

    /// Appends the object as protobuf in its envelope, and tells whether it has such a form.
    pub fn write_protobuf(&self, out: &mut Vec<u8>) -> bool {
        let Form { api_version, kind, .. } = &*self.form;
        self.message().map(|message| Envelope { api_version, kind, message }.put(out)).is_some()
    }
}
