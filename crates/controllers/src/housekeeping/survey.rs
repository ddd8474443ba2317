//! Keeps a lookout on every stored resource, as definitions come and go.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::try_join_all;
use keelson_api::apiextensions::v1::CustomResourceDefinition;
use keelson_custom::{Outline, status};
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::{Status, Text};
use keelson_registry::{Catalog, Collection, Entry, Filter, ListOptions};
use parking_lot::RwLock;
use tokio::sync::{Mutex, MutexGuard};

use super::House;
use super::board::Lookout;

#[derive(Default)]
pub(super) struct Survey {
    /// Each stored resource once, in its stored version, by a name such as `deployments.apps`.
    resources: RwLock<Arc<BTreeMap<Text, Collection>>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
pub(super) struct Progress {
    /// The catalog whose every resource has a lookout.
    covered: Option<Arc<Catalog>>,
    lookouts: HashMap<Text, (Collection, Arc<Lookout>)>,
}

impl Survey {
    pub fn resources(&self) -> Arc<BTreeMap<Text, Collection>> {
        self.resources.read().clone()
    }

    /// Follows the catalog. While the guard is held, no resource drops out of the board's notes.
    pub async fn refresh(&self, house: &House) -> Result<MutexGuard<'_, Progress>, Status> {
        let mut progress = self.progress.lock().await;
        let catalog = house.registry.catalog();
        if progress.covered.as_ref().is_some_and(|covered| Arc::ptr_eq(covered, &catalog)) {
            return Ok(progress);
        }
        let mut folders = HashSet::new();
        let stored = catalog.collections().iter().map(Collection::in_stored_version);
        let stored: Vec<(Text, _)> = stored
            .filter(|one| one.resource().storage_folder.clone().is_some_and(|folder| folders.insert(folder)))
            .map(|one| (one.resource().name().to_string().into(), one))
            .collect();
        let resources = Arc::new(BTreeMap::from_iter(stored.iter().cloned()));
        *self.resources.write() = resources.clone();
        progress.lookouts.retain(|name, (old, lookout)| {
            let is_current = resources.get(name).is_some_and(|new| std::ptr::eq(new.resource(), old.resource()));
            if !is_current {
                lookout.retire();
            }
            is_current
        });

        let (mut kinds, mut outcome) = (Vec::new(), Ok(()));
        // Events are many, own nothing and expire, so they are not worth the memory.
        let mut unseen = stored;
        unseen.retain(|(name, one)| !one.resource().expires && !progress.lookouts.contains_key(name));
        // A pod cannot be created until its namespace is furnished.
        unseen.sort_by_key(|(name, _)| name != "namespaces");
        for (name, collection) in unseen {
            let lookout = Arc::new(Lookout::new(house.board.clone(), name.clone()));
            match collection.observe(lookout.clone()).await {
                Ok(()) => {
                    kinds.push(collection.resource().kind.clone());
                    progress.lookouts.insert(name, (collection, lookout));
                }
                Err(status) => outcome = Err(status),
            }
        }
        house.board.resources_changed(&kinds);
        outcome?;
        progress.covered = Some(catalog);
        Ok(progress)
    }

    /// As [`Self::refresh`], and makes sure that the board has seen every object in a namespace, or in all if that
    /// is empty, that was stored before the call.
    pub async fn complete(&self, house: &House, namespace: &str) -> Result<MutexGuard<'_, Progress>, Status> {
        let definitions = house.registry.collection("apiextensions.k8s.io/v1", "customresourcedefinitions")?;
        let listing = definitions.list(&Filter::default(), &ListOptions::default()).await?;
        drop(self.refresh(house).await?);
        // Resources may lie in different stores. A list also fails on an object that cannot be read, which no lookout sees.
        let (resources, nothing) =
            (self.resources(), &FieldSelector::parse("metadata.name=").map_err(Status::internal)?);
        let concerned = resources.values().map(|one| async move {
            if one.resource().expires || !(namespace.is_empty() || one.resource().namespaced) {
                return Ok(());
            }
            let filter = Filter::new(one, namespace, LabelSelector::default(), nothing)?;
            one.list(&filter, &ListOptions::default()).await.map(drop)
        });
        try_join_all(concerned.collect::<Vec<_>>()).await?;
        let progress = self.refresh(house).await?;
        // Another server may already serve, and store objects for, a definition that this one has yet to take up.
        let now = self.resources();
        let is_covered = |name: &str| resources.contains_key(name) && now.contains_key(name);
        match listing.entries.iter().find(|entry| !is_covered(entry.name()) && is_served(entry)) {
            Some(late) => Err(Status::conflict(definitions.resource().name(), late.name(), "it is not served yet")),
            None => Ok(progress),
        }
    }
}

fn is_served(entry: &Entry) -> bool {
    Outline(entry.message().unwrap_or_default()).decode().is_ok_and(|object| {
        let definition: CustomResourceDefinition<'_> = object.view();
        status::is_established(definition) && definition.spec().versions().iter().any(|version| version.served().get())
    })
}
