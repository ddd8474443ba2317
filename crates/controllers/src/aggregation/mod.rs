//! APIServices that hand a group and version to another server: which there are, and what each one offers.
//!
//! Each has a task of its own, so that a dead backend delays nothing else.

mod availability;
mod catalogue;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
pub use catalogue::Catalogue;
use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::admissionregistration::v1::WebhookClientConfig;
use keelson_api::apiregistration::v1::APIService;
use keelson_net::Identity;
use keelson_object::view::View;
use keelson_object::{Status, Text};
use keelson_registry::{Filter, ListOptions, PatchKind, Registry, Webhook};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::task::JoinSet;

use crate::local_api_services::MANAGED;
use crate::{Controller, Watched};

const API_VERSION: &str = "apiregistration.k8s.io/v1";

/// A group and version that another server serves.
#[derive(Clone)]
pub struct Remote {
    /// The API group.
    pub group: Text,
    /// The version.
    pub version: Text,
    /// The priority of the group, and that of the version within it.
    pub priorities: (i32, i32),
    /// The server.
    pub backend: Arc<Webhook>,
    /// Whether requests are passed to it.
    pub available: bool,
    /// What it last said that it serves.
    pub catalogue: Arc<Catalogue>,
}

impl Remote {
    /// Where it is served, without the leading slash.
    pub fn path(&self) -> String {
        format!("apis/{}/{}", self.group, self.version)
    }
}

/// The remote APIs at present. The list is replaced as a whole, so its address tells whether it has changed.
#[derive(Clone, Default)]
pub struct Remotes(Arc<ArcSwap<Vec<Remote>>>);

impl Remotes {
    /// All of them.
    pub fn all(&self) -> Arc<Vec<Remote>> {
        self.0.load_full()
    }

    /// The one for a group and version.
    pub fn find(&self, group: &str, version: &str) -> Option<Remote> {
        self.0.load().iter().find(|remote| remote.group == group && remote.version == version).cloned()
    }

    fn change(&self, change: impl Fn(&mut Vec<Remote>)) {
        self.0.rcu(|all| {
            let mut all = Vec::clone(all);
            change(&mut all);
            all
        });
    }
}

pub(crate) struct Aggregation {
    remotes: Remotes,
    identity: Option<Identity>,
    /// By the name of the APIService.
    monitors: Mutex<HashMap<Text, Monitor>>,
}

struct Monitor {
    /// The APIService as it was when the task started. A change of its spec starts another.
    api_service: Object,
    backend: Arc<Webhook>,
    poke: Arc<Notify>,
    /// Dropping it ends the task.
    _task: JoinSet<()>,
}

impl Aggregation {
    pub fn new(remotes: Remotes, identity: Option<Identity>) -> Self {
        Self { remotes, identity, monitors: Mutex::default() }
    }

    fn monitor(&self, registry: &Registry, api_service: Object) -> Monitor {
        let view: APIService<'_> = api_service.view();
        let (spec, config) = (view.spec(), view.spec().cast::<WebhookClientConfig<'_>>());
        let unverified = Arc::new(Webhook::unverified(registry, config, self.identity.clone()));
        let backend = if spec.insecure_skip_tls_verify().get() {
            unverified.clone()
        } else {
            Arc::new(Webhook::new(registry, config, self.identity.clone()))
        };
        let remote = Remote {
            group: spec.group().into(),
            version: spec.version().into(),
            priorities: (spec.group_priority_minimum().get() as i32, spec.version_priority().get() as i32),
            backend: backend.clone(),
            available: view
                .status()
                .conditions()
                .iter()
                .any(|condition| condition.type_() == "Available" && condition.status() == "True"),
            catalogue: Arc::default(),
        };
        self.remotes.change(|all| {
            all.retain(|other| (&other.group, &other.version) != (&remote.group, &remote.version));
            all.push(remote.clone());
        });
        let (poke, mut task) = (Arc::new(Notify::new()), JoinSet::new());
        let watcher = availability::Watcher {
            registry: registry.clone(),
            remotes: self.remotes.clone(),
            name: api_service.name().into(),
            remote,
            unverified,
        };
        task.spawn(watcher.run(poke.clone()));
        Monitor { api_service, backend, poke, _task: task }
    }
}

impl Controller for Aggregation {
    fn name(&self) -> &'static str {
        "the aggregated APIs"
    }

    fn watches(&self) -> &'static [Watched] {
        &[
            Watched {
                api_version: API_VERSION,
                plural: "apiservices",
                selects: |entry| entry.label(MANAGED).is_none(),
            },
            Watched { api_version: "v1", plural: "services", selects: |_| true },
            Watched { api_version: "discovery.k8s.io/v1", plural: "endpointslices", selects: |_| true },
        ]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let api_services = registry.collection(API_VERSION, "apiservices")?;
            let entries = api_services.list(&Filter::default(), &ListOptions::default()).await?.entries;
            let objects = entries
                .iter()
                .filter(|entry| entry.label(MANAGED).is_none())
                .map(|entry| entry.object())
                .collect::<Result<Vec<_>, _>>()?;
            let (remote, local): (Vec<_>, Vec<_>) =
                objects.into_iter().partition(|object| object.view::<APIService<'_>>().spec().service().is_set());
            {
                let mut monitors = self.monitors.lock();
                let mut before = std::mem::take(&mut *monitors);
                for api_service in remote {
                    let kept = before
                        .remove(api_service.name())
                        .filter(|monitor| monitor.api_service.at("spec") == api_service.at("spec"));
                    kept.iter().for_each(|monitor| monitor.poke.notify_one());
                    monitors
                        .insert(api_service.name().into(), kept.unwrap_or_else(|| self.monitor(registry, api_service)));
                }
                for gone in before.values() {
                    self.remotes.change(|all| all.retain(|remote| !Arc::ptr_eq(&remote.backend, &gone.backend)));
                }
            }
            for api_service in &local {
                availability::local()
                    .report(&api_services, api_service, availability::MANAGER, PatchKind::Merge)
                    .await?;
            }
            Ok(None)
        })
    }
}
