//! One served resource at one version, and conversion between it and what is stored.

use std::sync::{Arc, LazyLock, OnceLock};

use keelson_api::{Object, Profile};
use keelson_kinds::Resource;
use keelson_merge::Schema;
use keelson_object::{Status, Text, Value};
use parking_lot::RwLock;

use crate::Entry;
use crate::cache::Cache;
use crate::entry::Form;
use crate::registry::Shared;
use crate::seams::{Action, Allocator, Converter, Guard, Observer, Source};
use crate::storage::Backend;

/// A resource in all its versions.
pub struct Definition {
    /// The versions; there is at least one.
    pub versions: Vec<Version>,
    /// The position of the version that objects are stored in.
    pub stored: usize,
    /// How custom resources change version; `None` only renames them.
    pub converter: Option<Arc<dyn Converter>>,
}

/// One version of a resource.
pub struct Version {
    pub(crate) resource: Resource,
    pub(crate) served: bool,
    pub(crate) form: Arc<Form>,
    pub(crate) schema: LazyLock<Schema, Box<dyn FnOnce() -> Schema + Send>>,
}

impl Version {
    /// A version whose schema for server-side apply is built on the first write.
    pub fn new(resource: Resource, served: bool, schema: impl FnOnce() -> Schema + Send + 'static) -> Self {
        Self { form: Form::of(&resource), resource, served, schema: LazyLock::new(Box::new(schema)) }
    }

    pub(crate) fn draft(&self, object: Object) -> Entry {
        Entry::draft(&self.resource, &self.form, object)
    }
}

pub(crate) struct Versions(Definition);

impl Versions {
    pub fn stored(&self) -> &Version {
        &self.0.versions[self.0.stored]
    }

    pub fn converter(&self) -> Option<&Arc<dyn Converter>> {
        self.0.converter.as_ref()
    }

    pub fn all(&self) -> &[Version] {
        &self.0.versions
    }

    pub fn named(&self, api_version: &str) -> Option<&Version> {
        self.all().iter().find(|version| version.resource.api_version == api_version)
    }

    /// Converts with no outside help: a built-in kind by its rules, a custom resource by renaming it.
    pub fn convert_locally(&self, mut object: Object, from: &Version, to: &Version) -> Object {
        if !std::ptr::eq(from, to) {
            let steps =
                [from.resource.conversion.map(|own| own.to_stored), to.resource.conversion.map(|own| own.from_stored)];
            object = steps.into_iter().flatten().fold(object, |object, step| step(&object));
            object.set_type(&to.resource.api_version, &to.resource.kind);
        }
        object
    }
}

/// What the versions of a resource share.
pub(crate) struct Family {
    pub shared: Arc<Shared>,
    pub versions: Arc<Versions>,
    pub backend: Backend,
    cache: Option<Arc<Cache>>,
    pub allocator: OnceLock<Arc<dyn Allocator>>,
    pub guard: OnceLock<Arc<dyn Guard>>,
    pub source: OnceLock<Arc<dyn Source>>,
    /// Whether new objects are refused. Each create of a custom resource holds it until it is stored.
    pub is_terminating: tokio::sync::RwLock<bool>,
    /// By subresource; under the empty name for a resource that is itself an action.
    pub actions: RwLock<Vec<(Text, Arc<dyn Action>)>>,
}

/// A served resource at one version, with every verb. Cheap to clone.
#[derive(Clone)]
pub struct Collection {
    pub(crate) family: Arc<Family>,
    pub(crate) position: usize,
}

/// The body of a successful reply.
#[derive(Clone, Debug)]
pub enum Answer {
    /// An object of the resource.
    Entry(Arc<Entry>),
    /// Something that is never stored: a Scale, a review, a Status.
    Computed(Object),
}

impl Answer {
    /// The object, decoded.
    pub fn object(&self) -> Result<Object, Status> {
        match self {
            Self::Entry(entry) => entry.object(),
            Self::Computed(object) => Ok(object.clone()),
        }
    }

    /// A Status as an object, which may be one of success.
    pub fn status(status: &Status) -> Self {
        let ty = &keelson_api::meta::v1::STATUS;
        Self::Computed(
            Object::conform(ty, &status.to_document()).map_or_else(|_| Object::empty(ty), |conformed| conformed.0),
        )
    }
}

impl Collection {
    pub(crate) fn for_each_version(shared: &Arc<Shared>, definition: Definition) -> Vec<Self> {
        let versions = Arc::new(Versions(definition));
        let folder = versions.stored().resource.storage_folder.as_ref();
        let cache = folder.map(|folder| Cache::new(shared.clone(), folder, versions.clone()));
        let (allocator, guard, source, actions) = Default::default();
        let family = Arc::new(Family {
            shared: shared.clone(),
            backend: shared.storage.backend_of(&versions.stored().resource),
            versions,
            cache,
            allocator,
            guard,
            source,
            is_terminating: Default::default(),
            actions,
        });
        (0..family.versions.all().len()).map(|position| Self { family: family.clone(), position }).collect()
    }

    /// The resource.
    pub fn resource(&self) -> &Resource {
        &self.version().resource
    }

    /// The same resource in the version that is stored.
    pub fn in_stored_version(&self) -> Self {
        Self { family: self.family.clone(), position: self.family.versions.0.stored }
    }

    /// The `apiVersion` that the store's bytes state. For a few kinds it is one that is no longer served.
    pub fn stored_api_version(&self) -> &Text {
        self.family.cache.as_ref().map_or(&self.stored().resource.api_version, |cache| &cache.encoding.api_version)
    }

    /// The same resource in each of its served versions, this one included.
    pub fn siblings(&self) -> impl Iterator<Item = Self> {
        let positions = self.family.versions.all().iter().enumerate().filter(|(_, version)| version.served);
        positions.map(|(position, _)| Self { family: self.family.clone(), position })
    }

    /// The version and feature gates.
    pub fn profile(&self) -> &Profile {
        &self.family.shared.profile
    }

    pub(crate) fn version(&self) -> &Version {
        &self.family.versions.all()[self.position]
    }

    pub(crate) fn stored(&self) -> &Version {
        self.family.versions.stored()
    }

    /// The cache, once it is loaded.
    pub(crate) async fn cache(&self) -> Result<&Arc<Cache>, Status> {
        let cache =
            self.family.cache.as_ref().ok_or_else(|| Status::verb_not_supported(self.resource().name(), "get"))?;
        cache.ready().await.map(|()| cache)
    }

    pub(crate) fn loaded_items(&self) -> Option<crate::cache::Items> {
        self.family.cache.as_ref()?.loaded_items()
    }

    /// How many objects there are in all namespaces, if that is known without reading the store.
    pub fn count(&self) -> Option<usize> {
        self.loaded_items().map(|items| items.len())
    }

    pub(crate) fn end_watches(&self) {
        self.family.cache.iter().for_each(|cache| cache.close());
    }

    /// Refuses new objects of a custom resource from now on. It returns once those that were under way are stored.
    pub async fn refuse_creates(&self) {
        *self.family.is_terminating.write().await = true;
    }

    /// Whether a webhook converts its objects, so that a field may lie elsewhere in each version.
    pub(crate) fn has_converter(&self) -> bool {
        self.family.versions.converter().is_some()
    }

    /// Sets what holds things on behalf of the objects. Only the first call counts.
    pub fn allocate_with(&self, allocator: Arc<dyn Allocator>) {
        self.family.allocator.get_or_init(|| allocator);
    }

    /// Sets what judges writes by their caller. Only the first call counts.
    pub fn guard_with(&self, guard: Arc<dyn Guard>) {
        self.family.guard.get_or_init(|| guard);
    }

    /// Sets where the objects of a computed resource come from. Only the first call counts.
    pub fn read_from(&self, source: Arc<dyn Source>) {
        self.family.source.get_or_init(|| source);
    }

    /// Sets what a POST to a subresource does or, given an empty name, one to a computed resource.
    pub fn act_with(&self, subresource: &str, action: Arc<dyn Action>) {
        self.family.actions.write().push((subresource.into(), action));
    }

    /// Tells an observer of every object, in the stored version, and then of every change.
    pub async fn observe(&self, observer: Arc<dyn Observer>) -> Result<(), Status> {
        self.cache().await.map(|cache| cache.observe(observer))
    }

    /// Objects of any version of this resource, in this one.
    pub async fn convert(&self, mut objects: Vec<Object>) -> Result<Vec<Object>, Status> {
        let (versions, to) = (&self.family.versions, self.version());
        if objects.iter().all(|object| object.type_meta().api_version() == to.resource.api_version.as_str()) {
            return Ok(objects);
        }
        if let Some(converter) = versions.converter() {
            objects = converter.convert(objects, &to.resource.api_version).await?;
        }
        let finish = |object: Object| {
            let from = versions.named(&object.type_meta().api_version()).unwrap_or(to);
            // A custom resource is pruned by the schema of the version that it has become.
            let converted: Value = versions.convert_locally(object, from, to).into_value();
            to.resource.behaviour.conform_stored(&converted).map_err(Status::internal)
        };
        objects.into_iter().map(finish).collect()
    }

    /// One object of any version of this resource, in this one.
    pub async fn convert_one(&self, object: Object) -> Result<Object, Status> {
        self.convert(vec![object]).await?.pop().ok_or_else(|| Status::internal("the conversion returned nothing"))
    }

    pub(crate) fn is_in_this_version(&self, entry: &Entry) -> bool {
        Arc::ptr_eq(&entry.form, &self.version().form)
    }

    /// Replaces the entries that are in another version.
    pub(crate) async fn present_all(&self, entries: &mut [Arc<Entry>]) -> Result<(), Status> {
        /// The most objects that are decoded at once, or sent to a webhook in one request.
        const BATCH: usize = 500;
        let mut foreign: Vec<_> = entries.iter_mut().filter(|entry| !self.is_in_this_version(entry)).collect();
        for batch in foreign.chunks_mut(BATCH) {
            let objects = batch.iter().map(|entry| entry.object()).collect::<Result<_, _>>()?;
            for (entry, object) in batch.iter_mut().zip(self.convert(objects).await?) {
                **entry = Arc::new(self.version().draft(object).at_revision(entry.revision)?);
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// The entry in this version.
    pub(crate) async fn present(&self, mut entry: Arc<Entry>) -> Result<Arc<Entry>, Status> {
        if !self.is_in_this_version(&entry) {
            Box::pin(self.present_all(std::slice::from_mut(&mut entry))).await?;
        }
        Ok(entry)
    }
}
