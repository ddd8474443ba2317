//! Serves what CustomResourceDefinitions define, and keeps their status. Only those that changed are looked at.

mod cleanup;
mod conversion;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use cleanup::Cleanup;
use conversion::ConversionWebhook;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use keelson_api::Object;
use keelson_api::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionMut, CustomResourceDefinitionNames,
};
use keelson_custom::{CLEANUP_FINALIZER, Outline, Source, status};
use keelson_object::view::{Editor, Node, View};
use keelson_object::{Qualified, Status, Text, Value};
use keelson_registry::seams::{Converter, Observer};
use keelson_registry::{Call, Collection, Definition, Edit, Entry, Registry, Version};
use parking_lot::Mutex;

use crate::keep::{FIRST_RETRY, LAST_RETRY};
use crate::{Controller, Watched};

const DEFINITIONS: Watched =
    Watched { api_version: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions", selects: |_| true };
/// The writes that are in flight together, so that they share commits.
const CONCURRENT_WRITES: usize = 8;

pub(crate) struct CustomResources {
    definitions: Collection,
    changes: Arc<Changes>,
    groups: Mutex<HashMap<Text, Group>>,
    /// How long to wait before trying again, while a status cannot be written.
    pause: Mutex<Option<Duration>>,
}

/// The latest state of each definition that is yet to be looked at, by its name. `None` means that it is gone.
#[derive(Default)]
struct Changes(Mutex<BTreeMap<Text, Option<Arc<Entry>>>>);

impl Observer for Changes {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        self.0.lock().extend(new.or(old).map(|entry| (entry.name().into(), new.cloned())));
    }
}

/// The definitions of one API group, by their names.
#[derive(Default)]
struct Group {
    members: BTreeMap<Text, Known>,
}

struct Known {
    entry: Arc<Entry>,
    uid: Text,
    /// The names that it holds, which may be ahead of those in its stored status.
    names: Value,
    /// Whether it waits for a name that another holds.
    is_waiting: bool,
    served: Option<Served>,
    cleanup: Option<Cleanup>,
}

struct Served {
    collection: Collection,
    /// What its schemas are read from. It follows the cache while the spec stays the same, so that the bytes are shared.
    source: Arc<Mutex<Arc<Entry>>>,
}

/// A status that is to be written.
struct Settled {
    entry: Arc<Entry>,
    status: Value,
}

fn split_name(name: &str) -> Qualified<'_> {
    let (name, group) = name.split_once('.').unwrap_or((name, ""));
    Qualified { group, name }
}

fn outline(entry: &Entry) -> Outline<'_> {
    Outline(entry.message().unwrap_or_default())
}

impl CustomResources {
    pub async fn new(registry: &Registry) -> Result<Self, Status> {
        let definitions = registry.collection(DEFINITIONS.api_version, DEFINITIONS.plural)?;
        let changes = Arc::new(Changes::default());
        definitions.observe(changes.clone()).await?;
        Ok(Self { definitions, changes, groups: Mutex::default(), pause: Mutex::default() })
    }

    /// Brings what is served in line with the changes. Returns the statuses to write.
    fn apply(&self, registry: &Registry) -> Vec<Settled> {
        let (changes, mut groups) = (std::mem::take(&mut *self.changes.0.lock()), self.groups.lock());
        let mut touched = BTreeMap::<Text, Vec<Text>>::new();
        // The names that all of them already hold count before any is granted.
        for (name, entry) in changes {
            let group = Text::from(split_name(&name).group);
            groups.entry(group.clone()).or_default().note(registry, &name, entry);
            touched.entry(group).or_default().push(name);
        }
        let mut writes = Vec::new();
        for (group, changed) in &touched {
            let Some(group) = groups.get_mut(group) else { continue };
            let waiting = group.members.iter().filter(|(name, known)| known.is_waiting && !changed.contains(name));
            let waiting: Vec<_> = waiting.map(|(name, _)| name.clone()).collect();
            for name in changed.iter().chain(&waiting) {
                match group.settle(registry, &self.definitions, name) {
                    Ok(settled) => writes.extend(settled),
                    Err(status) => tracing::error!("cannot serve {name}: {status}"),
                }
            }
        }
        groups.retain(|_, group| !group.members.is_empty());
        writes
    }

    /// Tells whether that is done with. If not, the definition is looked at again.
    async fn write_status(&self, Settled { entry, status }: Settled) -> bool {
        let change = |object: &mut Object| {
            if object.meta().resource_version() != entry.revision().to_string().as_str() {
                return Err(Status::conflict(self.definitions.resource().name(), entry.name(), "it has changed"));
            }
            object.edit::<CustomResourceDefinitionMut<'_>>().status().copy_from(Node::of(&status));
            Ok(())
        };
        match self.definitions.update(&Call::internal("", entry.name()).through("status"), Edit::With(&change)).await {
            // A later state is on its way here in any case.
            Ok(_) | Err(Status { code: 404 | 409, .. }) => true,
            Err(status) => {
                tracing::warn!("cannot write the status of {}: {status}", entry.name());
                self.retry(entry.name());
                false
            }
        }
    }

    /// Has a definition looked at again, as it was last seen unless it has changed since.
    fn retry(&self, name: &str) {
        let entry = self
            .groups
            .lock()
            .get(split_name(name).group)
            .and_then(|group| Some(group.members.get(name)?.entry.clone()));
        self.changes.0.lock().entry(name.into()).or_insert(entry);
    }
}

impl Controller for CustomResources {
    fn name(&self) -> &'static str {
        "custom resources"
    }

    fn watches(&self) -> &'static [Watched] {
        &[DEFINITIONS]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let writes: Vec<_> = self.apply(registry).into_iter().map(|settled| self.write_status(settled)).collect();
            let outcomes: Vec<_> = stream::iter(writes).buffer_unordered(CONCURRENT_WRITES).collect().await;
            // An error would pause this controller, and one definition's trouble must not hold up the others.
            let mut pause = self.pause.lock();
            *pause = outcomes.contains(&false).then(|| pause.map_or(FIRST_RETRY, |last| LAST_RETRY.min(last * 2)));
            Ok(*pause)
        })
    }
}

impl Group {
    /// Takes in the latest state of a definition.
    fn note(&mut self, registry: &Registry, name: &Text, entry: Option<Arc<Entry>>) {
        let latest = entry.and_then(|entry| Some((outline(&entry).decode().ok()?, entry)));
        if let (Some(known), Some((object, entry))) = (self.members.get_mut(name), &latest)
            && object.meta().uid() == known.uid.as_str()
        {
            known.entry = entry.clone();
            return;
        }
        if self.members.remove(name).is_some_and(|known| known.served.is_some()) {
            registry.define(split_name(name), None);
        }
        self.members.extend(latest.map(|(object, entry)| {
            let names = object.view::<CustomResourceDefinition<'_>>().status().accepted_names().as_value().clone();
            let uid = object.meta().uid().into();
            (name.clone(), Known { entry, uid, names, is_waiting: false, served: None, cleanup: None })
        }));
    }

    /// Works out the status of a definition, and serves it accordingly. Returns the status if it is not the stored one.
    fn settle(
        &mut self,
        registry: &Registry,
        definitions: &Collection,
        name: &Text,
    ) -> Result<Option<Settled>, Status> {
        let Some(entry) = self.members.get(name).map(|known| known.entry.clone()) else { return Ok(None) };
        let mut object = outline(&entry).decode().map_err(Status::internal)?;
        if object.view::<CustomResourceDefinition<'_>>().spec().preserve_unknown_fields().get() {
            object = entry.object()?;
        }
        let stored = object.view::<CustomResourceDefinition<'_>>().status().as_value().clone();
        let others = self.members.iter().filter(|(other, _)| *other != name);
        let others = others.map(|(_, other)| CustomResourceDefinitionNames::of(&other.names));
        status::settle(&mut object.edit(), others, keelson_registry::now());

        let definition: CustomResourceDefinition<'_> = object.view();
        let Some(known) = self.members.get_mut(name) else { return Ok(None) };
        let names = definition.status().accepted_names();
        let is_renamed = known.names != *names.as_value();
        known.names = names.as_value().clone();
        known.is_waiting = !names.same(definition.spec().names());
        if status::is_established(definition) {
            known.serve(registry, definition, is_renamed);
        }
        let meta = definition.metadata();
        if !meta.deletion_timestamp().is_set() || !meta.finalizers().contains(CLEANUP_FINALIZER) {
            known.cleanup = None;
        } else if known.cleanup.is_none() {
            let objects = known.served.as_ref().map(|served| served.collection.clone());
            known.cleanup = Some(Cleanup::start(definitions.clone(), name.clone(), known.uid.clone(), objects));
        }
        let status = definition.status().as_value();
        Ok((*status != stored).then(|| Settled { entry, status: status.clone() }))
    }
}

impl Known {
    fn serve(&mut self, registry: &Registry, definition: CustomResourceDefinition<'_>, is_renamed: bool) {
        if let Some(served) = self.served.as_ref().filter(|_| !is_renamed) {
            let mut source = served.source.lock();
            if outline(&source).has_spec_of(outline(&self.entry)) {
                return *source = self.entry.clone();
            }
        }
        let slot = Arc::new(Mutex::new(self.entry.clone()));
        let latest = slot.clone();
        let source: Source = Arc::new(move || {
            let entry = latest.lock().clone();
            entry.object()
        });
        let spec = definition.spec();
        let versions = keelson_custom::versions(definition, &source, registry.profile());
        let versions =
            versions.into_iter().map(|one| Version::new(one.resource, one.is_served, one.ownership)).collect();
        let stored = spec.versions().iter().position(|version| version.storage().get());
        let conversion = spec.conversion().some().filter(|conversion| conversion.strategy() == "Webhook");
        let converter = conversion.map(|conversion| {
            Arc::new(ConversionWebhook::new(registry, conversion.webhook().or_zero())) as Arc<dyn Converter>
        });
        let defined = stored.map(|stored| Definition { versions, stored, converter });
        self.served = registry
            .define(split_name(self.entry.name()), defined)
            .map(|collection| Served { collection, source: slot });
        // A deletion that is under way starts again on the new collection.
        self.cleanup = None;
    }
}
