//! From an entry to the bytes that kube-apiserver would store for it, and back.

use std::sync::Arc;

use bytes::Bytes;
use keelson_api::Object;
use keelson_object::protobuf::{Origin, envelope};
use keelson_object::{Quoted, Status, Text, json};
use keelson_store::encryption::Seal;

use super::definition;
use crate::Entry;
use crate::collection::{Version, Versions};
use crate::registry::Shared;

/// Earlier versions that have the fields and protobuf numbers of the present one: the group, the plural or none for
/// all, and the versions.
const EARLIER_NAMES: &[(&str, Option<&str>, &[&str])] = &[
    ("admissionregistration.k8s.io", Some("validatingadmissionpolicies"), &["v1beta1", "v1alpha1"]),
    ("admissionregistration.k8s.io", Some("validatingadmissionpolicybindings"), &["v1beta1", "v1alpha1"]),
    ("networking.k8s.io", Some("ipaddresses"), &["v1beta1", "v1alpha1"]),
    ("networking.k8s.io", Some("servicecidrs"), &["v1beta1", "v1alpha1"]),
    ("resource.k8s.io", Some("deviceclasses"), &["v1beta2", "v1beta1"]),
    ("resource.k8s.io", None, &["v1beta2"]),
    ("storage.k8s.io", Some("volumeattributesclasses"), &["v1beta1", "v1alpha1"]),
];

/// How one resource is stored.
pub(crate) struct Encoding {
    shared: Arc<Shared>,
    versions: Arc<Versions>,
    /// The `apiVersion` that is written.
    pub api_version: Text,
    earlier_names: &'static [&'static str],
    format: Format,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Protobuf,
    Json,
    /// JSON, in the shape of v1beta1.
    Definition,
}

impl Encoding {
    pub fn new(shared: Arc<Shared>, versions: Arc<Versions>) -> Self {
        let resource = &versions.stored().resource;
        let row = EARLIER_NAMES.iter().find(|(group, plural, ..)| {
            resource.ty.is_some() && resource.group == *group && plural.is_none_or(|plural| resource.plural == plural)
        });
        let format = match (resource.ty, resource.group.as_str()) {
            (Some(_), "apiextensions.k8s.io") => Format::Definition,
            (None, _) | (_, "apiregistration.k8s.io") => Format::Json,
            _ if shared.storage.writes_json => Format::Json,
            _ => Format::Protobuf,
        };
        let api_version =
            match resource.ty.and_then(|_| shared.profile.stored_version(&resource.group, &resource.plural)) {
                Some(written) => format!("{}/{written}", resource.group).into(),
                _ if format == Format::Definition => definition::STORED_VERSION.into(),
                _ => resource.api_version.clone(),
            };
        Self { api_version, earlier_names: row.map_or(&[], |row| row.2), format, shared, versions }
    }

    /// The bytes of a draft, before encryption.
    pub fn plain(&self, draft: &Entry) -> Result<Vec<u8>, Status> {
        let stored = self.versions.stored();
        match self.versions.named(&self.api_version).filter(|written| !std::ptr::eq(*written, stored)) {
            Some(written) => {
                self.encode(written, &written.draft(self.versions.convert_locally(draft.object()?, stored, written)))
            }
            None => self.encode(stored, draft),
        }
    }

    fn encode(&self, version: &Version, draft: &Entry) -> Result<Vec<u8>, Status> {
        let (resource, mut bytes) = (&version.resource, Vec::new());
        match (self.format, draft.message()) {
            (Format::Protobuf, Some(message)) => {
                envelope::Envelope { api_version: &self.api_version, kind: &resource.kind, message }.put(&mut bytes);
                return Ok(bytes);
            }
            (Format::Definition, _) => definition::write(&mut bytes, &draft.object()?.into_value()),
            _ if self.api_version == resource.api_version => draft.write_json(&mut bytes, false)?,
            _ => {
                let mut object = draft.object()?;
                object.set_type(&self.api_version, &resource.kind);
                json::write(&mut bytes, &object);
            }
        }
        bytes.push(b'\n');
        Ok(bytes)
    }

    /// Whether a draft takes at most this much room in the store.
    pub fn fits(&self, draft: &Entry, max_bytes: usize) -> bool {
        // JSON spells a byte in six at worst.
        let is_settled = self.format == Format::Protobuf || draft.message().is_none() || draft.size() < max_bytes / 16;
        draft.size() <= max_bytes && (is_settled || self.plain(draft).is_ok_and(|bytes| bytes.len() <= max_bytes))
    }

    /// What the store is to hold under a key. The draft learns its seal.
    pub fn write(&self, key: &str, draft: &mut Entry) -> Result<Bytes, Status> {
        let (resource, encryption) = (&self.versions.stored().resource, self.shared.storage.encryption.get());
        let sealed = encryption.of(&resource.group, &resource.plural).seal(key, self.plain(draft)?.into());
        let (bytes, seal) =
            sealed.map_err(|why| Status::internal(format_args!("the object cannot be encrypted: {why}")))?;
        draft.seal = seal;
        Ok(bytes)
    }

    /// Whether an entry was stored as it would be now. If not, even an update that changes nothing is written, which
    /// is how objects move to a new key or version.
    pub fn is_current(&self, entry: &Entry) -> bool {
        let resource = &self.versions.stored().resource;
        entry.seal == self.shared.storage.encryption.get().of(&resource.group, &resource.plural).current()
    }

    /// Decrypts, decodes and defaults what a store holds, in either encoding and any version.
    pub fn read(&self, key: &str, stored: &[u8]) -> Result<Entry, Unreadable> {
        let (resource, encryption) = (&self.versions.stored().resource, self.shared.storage.encryption.get());
        let opened = encryption.of(&resource.group, &resource.plural).open(key, stored);
        let (plain, seal) = opened.map_err(|why| Unreadable { why, may_pass: true })?;
        let (mut entry, is_current) =
            self.decode(&plain).map_err(|status| Unreadable { why: status.message, may_pass: false })?;
        entry.seal = if is_current { seal } else { Seal::OUTDATED };
        Ok(entry)
    }

    fn version_named(&self, api_version: &str) -> Result<&Version, Status> {
        let (stored, (group, version)) = (self.versions.stored(), keelson_api::split_api_version(api_version));
        let renamed = (stored.resource.group == group && self.earlier_names.contains(&version)).then_some(stored);
        let known = self.versions.named(api_version).or(renamed);
        known.ok_or_else(|| Status::unclassified(format_args!("its version {} is unknown", Quoted(api_version))))
    }

    /// Also tells whether the version and the encoding are those that are written.
    fn decode(&self, bytes: &[u8]) -> Result<(Entry, bool), Status> {
        let (mut version, mut object, is_current);
        if envelope::is_envelope(bytes) {
            let opened = envelope::open(bytes).map_err(Status::unclassified)?;
            version = self.version_named(opened.api_version)?;
            let ty = version.resource.ty.ok_or_else(|| Status::unclassified("it is protobuf"))?;
            object = Object::decode(ty, opened.message, Origin::Foreign).map_err(Status::unclassified)?;
            is_current = self.format == Format::Protobuf && self.api_version == opened.api_version;
        } else {
            let mut document = json::parse(bytes).map_err(Status::unclassified)?;
            is_current = self.format != Format::Protobuf && self.api_version == document.text_at("apiVersion");
            if self.format == Format::Definition && is_current {
                document = definition::read(&document);
            }
            version = self.version_named(document.text_at("apiVersion"))?;
            object = version.resource.behaviour.conform_stored(&document).map_err(Status::unclassified)?;
        }
        version.resource.behaviour.default(&mut object, &self.shared.profile);
        // A custom resource stays in its version until someone reads it: converting it prunes it, or calls a webhook.
        if version.resource.ty.is_some() {
            object = self.versions.convert_locally(object, version, self.versions.stored());
            version = self.versions.stored();
        }
        Ok((version.draft(object), is_current))
    }
}

/// Why stored bytes gave no object.
#[derive(Clone)]
pub(crate) struct Unreadable {
    pub why: String,
    /// Whether a key may yet turn up, from a plugin or a reloaded configuration.
    pub may_pass: bool,
}
