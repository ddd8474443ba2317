//! Where each resource is stored, and in which bytes.

mod definition;
mod encoding;
mod level;
mod records;

use std::sync::Arc;

pub(crate) use encoding::Encoding;
use keelson_kinds::Resource;
use keelson_net::Live;
use keelson_object::Text;
use keelson_store::encryption::Encryption;
use keelson_store::{Store, StoreError};
pub use records::{Record, Records};

use crate::cache::Router;

/// The stores of a registry, and how objects are written to them.
pub struct Storage {
    pub(crate) main: Backend,
    /// With the group and plural of the built-in resource that each is for.
    overrides: Vec<([Text; 2], Backend)>,
    pub(crate) encryption: Live<Encryption>,
    pub(crate) writes_json: bool,
}

/// A store and the caches that it feeds. Revisions of two stores have nothing to do with each other.
#[derive(Clone)]
pub(crate) struct Backend {
    pub store: Arc<dyn Store>,
    pub router: Arc<Router>,
}

impl Backend {
    fn new(store: Arc<dyn Store>) -> Self {
        let router = Arc::new(Router::default());
        router.advance_to(store.feed(router.clone()));
        Self { store, router }
    }
}

impl Storage {
    /// Everything in one store, unencrypted, and built-in kinds as protobuf.
    pub fn new(store: Arc<dyn Store>) -> Self {
        let encryption = Encryption::default().into();
        Self { main: Backend::new(store), overrides: Vec::new(), encryption, writes_json: false }
    }

    /// Keeps a built-in resource in another store.
    pub fn with_override(mut self, group: &str, plural: &str, store: Arc<dyn Store>) -> Self {
        self.overrides.push(([group.into(), plural.into()], Backend::new(store)));
        self
    }

    /// Encrypts objects as the configuration says at the time.
    pub fn with_encryption(self, encryption: Live<Encryption>) -> Self {
        Self { encryption, ..self }
    }

    /// Writes built-in kinds as JSON. Either encoding is always read.
    pub fn with_json(self, writes_json: bool) -> Self {
        Self { writes_json, ..self }
    }

    pub(crate) fn backend_of(&self, resource: &Resource) -> Backend {
        let name = [resource.group.clone(), resource.plural.clone()];
        let own = self.overrides.iter().rfind(|(other, _)| resource.ty.is_some() && *other == name);
        own.map_or(&self.main, |(_, backend)| backend).clone()
    }

    fn stores(&self) -> impl Iterator<Item = &Arc<dyn Store>> {
        std::iter::once(&self.main)
            .chain(self.overrides.iter().map(|(_, backend)| backend))
            .map(|backend| &backend.store)
    }

    /// Whether every store is ready. Only the main one decides whether the server is alive.
    pub async fn readiness(&self) -> Result<(), StoreError> {
        futures_util::future::try_join_all(self.stores().map(|store| store.readiness())).await.map(drop)
    }

    /// Whether the KMS plugins answer; `None` if there are none.
    pub fn kms_health(&self) -> Option<Result<(), String>> {
        self.encryption.get().kms_health()
    }

    /// Closes every store.
    pub async fn close(&self) {
        futures_util::future::join_all(self.stores().map(|store| store.close())).await;
    }
}
