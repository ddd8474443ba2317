//! The set of served resources, and what they share.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use keelson_api::Profile;
use keelson_kinds::{Resource, Settings};
use keelson_merge::Schema;
use keelson_net::Egress;
use keelson_object::{Qualified, Status, Text};
use keelson_store::Store;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::seams::Admission;
use crate::{Collection, Definition, Storage, Version};

/// How a registry behaves.
#[derive(Clone, Debug)]
pub struct RegistryOptions {
    /// The version and feature gates.
    pub profile: Profile,
    /// The flags that change a kind's rules.
    pub settings: Settings,
    /// What every key in the store starts with.
    pub key_prefix: String,
    /// How long an Event is kept.
    pub event_ttl: Duration,
}

impl Default for RegistryOptions {
    fn default() -> Self {
        let (profile, settings) = Default::default();
        Self { profile, settings, key_prefix: "/registry".into(), event_ttl: Duration::from_secs(3600) }
    }
}

pub(crate) struct Shared {
    pub storage: Storage,
    pub profile: Profile,
    pub settings: Settings,
    pub key_prefix: String,
    pub event_ttl: Duration,
    pub admission: OnceLock<Arc<dyn Admission>>,
    pub ignores_propagation: AtomicBool,
}

/// The served resources at one moment. It is replaced as a whole, so its address tells whether it has changed.
#[derive(Default)]
pub struct Catalog {
    all: Vec<Collection>,
    by_plural: HashMap<Text, Vec<Collection>>,
}

impl Catalog {
    fn new(all: Vec<Collection>) -> Self {
        let mut by_plural = HashMap::<_, Vec<_>>::new();
        all.iter().for_each(|one| by_plural.entry(one.resource().plural.clone()).or_default().push(one.clone()));
        Self { all, by_plural }
    }

    /// Logs each group and version that was not served before.
    fn announce(&self, before: &Self) {
        let mut known: HashSet<_> = before.all.iter().map(|one| &one.resource().api_version).collect();
        for version in self.all.iter().map(|one| &one.resource().api_version).filter(|version| known.insert(*version)) {
            let (group, version) = keelson_api::split_api_version(version);
            tracing::info!("Adding GroupVersion {group} {version} to ResourceManager");
        }
    }

    /// Built-in resources in the order of discovery, and then custom ones.
    pub fn collections(&self) -> &[Collection] {
        &self.all
    }

    /// A resource at a version.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<&Collection> {
        self.by_plural
            .get(plural)?
            .iter()
            .find(|one| one.resource().group == group && one.resource().version == version)
    }
}

/// All served resources over one store. Cheap to clone.
#[derive(Clone)]
pub struct Registry {
    shared: Arc<Shared>,
    catalog: Arc<ArcSwap<Catalog>>,
    followers: Arc<Mutex<Vec<Arc<Notify>>>>,
    pub(crate) egress: Arc<Egress>,
    pub(crate) endpoint_routing: bool,
    /// The built-in resources that are not served.
    withheld: Arc<Catalog>,
}

impl Registry {
    /// A registry that serves the built-in resources of its profile. It reads nothing until it is asked.
    pub fn new(store: Arc<dyn Store>, options: RegistryOptions) -> Self {
        Self::over(Storage::new(store), options)
    }

    /// The same, with more said about how objects are stored.
    pub fn over(storage: Storage, options: RegistryOptions) -> Self {
        let RegistryOptions { profile, settings, key_prefix, event_ttl } = options;
        let mut resources = keelson_kinds::known_resources(&profile);
        let before = resources.iter().rposition(|resource| resource.group == "admissionregistration.k8s.io");
        resources.insert(before.map_or(resources.len(), |at| at + 1), keelson_custom::definitions());
        let shared = Arc::new(Shared {
            storage,
            profile,
            settings,
            key_prefix,
            event_ttl,
            admission: OnceLock::new(),
            ignores_propagation: AtomicBool::new(false),
        });
        let (served, withheld) = built_in(&shared, resources).into_iter().partition(|one| one.version().served);
        let catalog = Catalog::new(served);
        crate::actions::install(&catalog);
        catalog.announce(&Catalog::default());
        Self {
            shared,
            catalog: Arc::new(ArcSwap::from_pointee(catalog)),
            followers: Arc::default(),
            egress: Arc::default(),
            endpoint_routing: false,
            withheld: Catalog::new(withheld).into(),
        }
    }

    /// Has webhooks and aggregated APIs dialled at an endpoint of their Service, and not at its cluster IP. Call it
    /// before the registry is cloned.
    pub fn with_endpoint_routing(self, endpoint_routing: bool) -> Self {
        Self { endpoint_routing, ..self }
    }

    /// Sets the routes to webhooks and aggregated APIs. Call it before the registry is cloned.
    pub fn with_egress(self, egress: Egress) -> Self {
        Self { egress: egress.into(), ..self }
    }

    /// Stops serving some built-in resources. [`Self::collection`] still finds them. Call it before the registry is cloned.
    pub fn withholding(self, is_withheld: impl Fn(&Resource) -> bool) -> Self {
        let (mut withheld, served): (Vec<_>, _) =
            self.catalog().all.iter().cloned().partition(|one| is_withheld(one.resource()));
        withheld.extend(self.withheld.all.iter().cloned());
        self.catalog.store(Catalog::new(served).into());
        Self { withheld: Catalog::new(withheld).into(), ..self }
    }

    /// Makes deletes add no finalizer for a garbage collector.
    pub fn ignore_propagation(&self) {
        self.shared.ignores_propagation.store(true, Ordering::Relaxed);
    }

    /// The version and feature gates.
    pub fn profile(&self) -> &Profile {
        &self.shared.profile
    }

    /// The store underneath.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.shared.storage.main.store
    }

    /// All its stores.
    pub fn storage(&self) -> &Storage {
        &self.shared.storage
    }

    pub(crate) fn key_prefix(&self) -> &str {
        &self.shared.key_prefix
    }

    /// Sets the admission chain, which needs the registry to exist first. Only the first call counts.
    pub fn admit_through(&self, admission: Arc<dyn Admission>) {
        self.shared.admission.get_or_init(|| admission);
    }

    /// What is served now.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// A resource at a version.
    pub fn find(&self, group: &str, version: &str, plural: &str) -> Option<Collection> {
        self.catalog.load().find(group, version, plural).cloned()
    }

    /// A resource that the server itself relies on, such as `("apps/v1", "deployments")`.
    pub fn collection(&self, api_version: &str, plural: &str) -> Result<Collection, Status> {
        let (group, version) = keelson_api::split_api_version(api_version);
        self.find(group, version, plural)
            .or_else(|| self.withheld.find(group, version, plural).cloned())
            .ok_or_else(|| Status::internal(format_args!("{api_version} {plural} is not served")))
    }

    /// Serves a custom resource as it is now defined, or with `None` no longer. Watches on what it replaces end.
    ///
    /// Returns its collection in the stored version, served or not. A built-in resource is never replaced.
    pub fn define(&self, name: Qualified<'_>, definition: Option<Definition>) -> Option<Collection> {
        let namesakes = self.catalog.load().by_plural.get(name.name).cloned().unwrap_or_default();
        if namesakes.iter().any(|one| one.resource().ty.is_some() && one.resource().group == name.group) {
            return None;
        }
        let added =
            definition.map(|definition| Collection::for_each_version(&self.shared, definition)).unwrap_or_default();
        let is_replaced = |one: &Collection| one.resource().ty.is_none() && one.resource().name() == name;
        let before = self.catalog.rcu(|catalog| {
            let kept = catalog.all.iter().filter(|one| !is_replaced(one));
            Catalog::new(kept.chain(added.iter().filter(|one| one.version().served)).cloned().collect())
        });
        Catalog::new(added.iter().filter(|one| one.version().served).cloned().collect()).announce(&before);
        before.all.iter().filter(|one| is_replaced(one)).for_each(Collection::end_watches);
        self.followers.lock().iter().for_each(|follower| follower.notify_one());
        added.first().map(Collection::in_stored_version)
    }

    /// Asks for a notification after each [`Self::define`].
    pub fn notify_of_definitions(&self, follower: Arc<Notify>) {
        self.followers.lock().push(follower);
    }

    /// Ends every watch, as the server does when it stops.
    pub fn end_watches(&self) {
        self.catalog.load().all.iter().for_each(Collection::end_watches);
    }
}

/// The versions that share a folder in the store become one definition; the order stays. Versions that the profile does
/// not serve are kept beside those that it does, since the rules or the stored bytes may be in them.
fn built_in(shared: &Arc<Shared>, resources: Vec<Resource>) -> Vec<Collection> {
    let mut families = HashMap::<_, Vec<_>>::new();
    let is_served = |resource: &Resource| shared.profile.serves(&resource.api_version, &resource.plural);
    for (position, resource) in resources.into_iter().enumerate() {
        families.entry(resource.storage_folder.clone().ok_or(position)).or_default().push((position, resource));
    }
    let mut all = Vec::new();
    for family in families.into_values().filter(|family| family.iter().any(|(_, resource)| is_served(resource))) {
        let (positions, resources): (Vec<_>, Vec<_>) = family.into_iter().unzip();
        let stored = resources.iter().position(|resource| resource.conversion.is_none()).unwrap_or_default();
        let version = |resource: Resource| {
            let (ty, served) = (resource.ty, is_served(&resource));
            let mut version = Version::new(resource, served, move || ty.map_or(Schema::deduced(), Schema::builtin));
            Arc::make_mut(&mut version.form).has_null_times = shared.profile.prints_null_times();
            version
        };
        let definition = Definition { versions: resources.into_iter().map(version).collect(), stored, converter: None };
        all.extend(positions.into_iter().zip(Collection::for_each_version(shared, definition)));
    }
    all.sort_by_key(|(position, _)| *position);
    all.into_iter().map(|(_, collection)| collection).collect()
}
