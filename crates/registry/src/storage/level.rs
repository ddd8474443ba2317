//! Finds what a newer minor version has stored that this one does not know.

use std::sync::Arc;

use keelson_kinds::Resource;
use keelson_object::protobuf::envelope;
use keelson_object::{Status, Text, json};
use keelson_store::Record;
use parking_lot::Mutex;

use crate::Registry;

/// What the server derives from its flags and its Services, and mends when it is next served.
const DERIVED: [&str; 2] = ["ipaddresses/", "servicecidrs/kubernetes"];

impl Registry {
    /// The resources of which the store has objects in a version that the profile does not serve and keelson does.
    /// Each is named with that version, such as `resource.k8s.io/v1 deviceclasses`.
    pub async fn stored_beyond_profile(&self) -> Result<Vec<String>, Status> {
        let (known, mut found) = (keelson_kinds::known_resources(self.profile()), Vec::new());
        let is_served = |resource: &Resource| self.profile().serves(&resource.api_version, &resource.plural);
        for newest in known.iter().filter(|resource| resource.conversion.is_none() && !is_served(resource)) {
            let has_older = known.iter().any(|other| other.name() == newest.name() && is_served(other));
            let is_beyond = |record: &Record| {
                let below_prefix = &record.key[self.key_prefix().len() + 1..];
                let is_derived = below_prefix.starts_with(DERIVED[0]) || below_prefix == DERIVED[1];
                !is_derived && (!has_older || self.version_of(newest, record).as_ref() == Some(&newest.api_version))
            };
            if self.stored_records(newest).await?.iter().any(is_beyond) {
                found.push(format!("{} {}", newest.api_version, newest.plural));
            }
        }
        Ok(found)
    }

    async fn stored_records(&self, resource: &Resource) -> Result<Vec<Record>, Status> {
        let Some(folder) = &resource.storage_folder else { return Ok(Vec::new()) };
        let (prefix, found) = (format!("{}/{folder}/", self.key_prefix()), Arc::new(Mutex::new(Vec::new())));
        let (store, sink) = (self.storage().backend_of(resource).store, found.clone());
        store.load(&prefix, Box::new(move |record| sink.lock().push(record))).await.map_err(Status::unavailable)?;
        Ok(std::mem::take(&mut *found.lock()))
    }

    /// `None` if the record cannot be read at all, which whoever asks for it is told.
    fn version_of(&self, resource: &Resource, record: &Record) -> Option<Text> {
        let encryption = self.storage().encryption.get();
        let (plain, _) = encryption.of(&resource.group, &resource.plural).open(&record.key, &record.value).ok()?;
        if envelope::is_envelope(&plain) {
            Some(envelope::open(&plain).ok()?.api_version.into())
        } else {
            Some(json::parse(&plain).ok()?.text_at("apiVersion").into())
        }
    }
}
