//! What API servers tell each other through their store, outside the API. It is never cached or encrypted.

use std::sync::Arc;
use std::time::Duration;

use keelson_api::Object;
use keelson_object::protobuf::{self, Origin, envelope};
use keelson_object::schema::StructType;
use keelson_object::{Quoted, Status, Text, Value, json};
use keelson_store::{CommitError, Revision, Store, Write};
use parking_lot::Mutex;

use crate::Registry;

/// The objects of one kind of the core group in one folder of the store, such as `masterleases`.
#[derive(Clone)]
pub struct Records {
    store: Arc<dyn Store>,
    prefix: String,
    kind: &'static str,
    ty: &'static StructType,
}

/// One of [`Records`].
pub struct Record {
    /// Its key within the folder.
    pub name: Text,
    /// The revision at which it last changed.
    pub revision: Revision,
    /// What it holds.
    pub object: Object,
}

impl Registry {
    /// The records in a folder of the store.
    pub fn records(&self, folder: &str, kind: &'static str, ty: &'static StructType) -> Records {
        Records { store: self.store().clone(), prefix: format!("{}/{folder}/", self.key_prefix()), kind, ty }
    }
}

impl Records {
    /// All of them, in the order of their names and as the store has them now.
    pub async fn read(&self) -> Result<Vec<Record>, Status> {
        let found = Arc::new(Mutex::new(Vec::new()));
        let sink = found.clone();
        self.store.load(&self.prefix, Box::new(move |one| sink.lock().push(one))).await.map_err(Status::unavailable)?;
        let found = std::mem::take(&mut *found.lock());
        let decode = |stored: keelson_store::Record| {
            let unreadable = |why| Status::internal(format_args!("{} cannot be read: {why}", Quoted(&stored.key)));
            let object = self.decode(&stored.value).map_err(unreadable)?;
            Ok(Record { name: stored.key[self.prefix.len()..].into(), revision: stored.revision, object })
        };
        found.into_iter().map(decode).collect()
    }

    fn decode(&self, bytes: &[u8]) -> Result<Object, Box<dyn std::error::Error>> {
        Ok(if envelope::is_envelope(bytes) {
            Object::decode(self.ty, envelope::open(bytes)?.message, Origin::Foreign)?
        } else {
            Object::conform(self.ty, &json::parse(bytes)?)?.0
        })
    }

    /// Stores a document, or with `None` deletes it, if the record is at a revision or with `None` absent. Tells
    /// whether it was.
    pub async fn swap(
        &self,
        name: &str,
        expected: Option<Revision>,
        document: Option<&Value>,
        ttl: Option<Duration>,
    ) -> Result<bool, Status> {
        let encode = |document| {
            let (mut message, mut bytes) = (Vec::new(), Vec::new());
            protobuf::encode(&mut message, self.ty, &Object::conform(self.ty, document).map_err(Status::internal)?.0);
            envelope::Envelope { api_version: "v1", kind: self.kind, message: &message }.put(&mut bytes);
            Ok::<_, Status>(bytes.into())
        };
        let (key, value) = (Text::from_iter([&self.prefix, name]), document.map(encode).transpose()?);
        match self.store.commit(Write { key, expected, value, ttl, urgent: true, ..Write::default() }).await {
            Ok(_) => Ok(true),
            Err(CommitError::Conflict) => Ok(false),
            Err(error) => Err(Status::unavailable(error)),
        }
    }
}
