//! Runs controllers: once at the start, and then whenever what they look after changes.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_api::Object;
use keelson_object::{Status, Value};
use keelson_registry::seams::Observer;
use keelson_registry::{Call, Collection, Edit, Entry, Registry};
use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinSet};

use crate::housekeeping::{self, RootAuthority};

pub(crate) const FIRST_RETRY: Duration = Duration::from_millis(50);
pub(crate) const LAST_RETRY: Duration = Duration::from_secs(30);
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(2);

/// Objects whose change makes a controller run.
#[derive(Clone, Copy)]
pub struct Watched {
    /// The `apiVersion` of their resource.
    pub api_version: &'static str,
    /// Its plural.
    pub plural: &'static str,
    /// Which of its objects. All writes wait while this runs.
    pub selects: fn(&Entry) -> bool,
}

/// Brings something into the state that it should be in.
pub trait Controller: Send + Sync {
    /// What it looks after, for the log.
    fn name(&self) -> &'static str;

    /// What makes it run.
    fn watches(&self) -> &'static [Watched];

    /// Whether it also runs when a custom resource comes, changes or goes.
    fn follows_catalog(&self) -> bool {
        false
    }

    /// Something outside the API that also makes it run.
    fn trigger(&self) -> Arc<Notify> {
        Arc::default()
    }

    /// Makes things right, whatever state they are in. It may ask to run again after a time, even if nothing changes.
    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>>;

    /// Takes back what it has said about this server, if it has, when the server stops. It does not sync again.
    fn withdraw<'a>(&'a self, _registry: &'a Registry) -> Option<BoxFuture<'a, Result<(), Status>>> {
        None
    }
}

struct Trigger {
    selects: fn(&Entry) -> bool,
    changed: Arc<Notify>,
}

impl Observer for Trigger {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        if old.into_iter().chain(new).any(|entry| (self.selects)(entry)) {
            self.changed.notify_one();
        }
    }
}

/// Running controllers. Dropping this stops them.
pub struct Controllers {
    registry: Registry,
    tasks: JoinSet<()>,
    running: Vec<(Arc<dyn Controller>, AbortHandle)>,
}

impl Controllers {
    /// None yet.
    pub fn new(registry: Registry) -> Self {
        Self { registry, tasks: JoinSet::new(), running: Vec::new() }
    }

    /// Starts housekeeping in the background.
    pub fn keep_house(&mut self, authority: RootAuthority) {
        self.tasks.spawn(housekeeping::run(self.registry.clone(), authority));
    }

    /// Runs controllers side by side until each has synced once, and leaves them running.
    ///
    /// One that fails tries again later: nothing that a cluster holds may keep its server from starting.
    pub async fn start(&mut self, controllers: Vec<Box<dyn Controller>>) -> Result<(), Status> {
        let registry = &self.registry;
        let first_runs = controllers.into_iter().map(Arc::<dyn Controller>::from).map(|controller| async move {
            let changed = controller.trigger();
            for watched in controller.watches() {
                let trigger = Trigger { selects: watched.selects, changed: changed.clone() };
                registry.collection(watched.api_version, watched.plural)?.observe(Arc::new(trigger)).await?;
            }
            if controller.follows_catalog() {
                registry.notify_of_definitions(changed.clone());
            }
            let outcome = controller.sync(registry).await;
            Ok::<_, Status>((controller.clone(), run(registry.clone(), controller, changed, outcome)))
        });
        for (controller, rest) in try_join_all(first_runs).await? {
            self.running.push((controller, self.tasks.spawn(rest)));
        }
        Ok(())
    }

    /// Tells the other replicas that this server is stopping, so that clients in the cluster go to them.
    pub async fn withdraw(&self) {
        for (controller, task) in &self.running {
            let Some(withdrawal) = controller.withdraw(&self.registry) else { continue };
            task.abort();
            let outcome = tokio::time::timeout(WITHDRAW_TIMEOUT, withdrawal).await;
            if let Err(status) = outcome.unwrap_or_else(|late| Err(Status::timeout(late))) {
                tracing::warn!("cannot withdraw from {}: {status}", controller.name());
            }
        }
    }
}

async fn run(
    registry: Registry,
    controller: Arc<dyn Controller>,
    changed: Arc<Notify>,
    mut outcome: Result<Option<Duration>, Status>,
) {
    let mut retry = FIRST_RETRY;
    loop {
        match outcome {
            Ok(again_after) => {
                retry = FIRST_RETRY;
                let _ = tokio::time::timeout(again_after.unwrap_or(Duration::MAX), changed.notified()).await;
            }
            Err(status) => {
                // Losing a race with another writer is routine.
                if status.code != 409 {
                    tracing::warn!("cannot bring {} up to date: {status}", controller.name());
                }
                tokio::time::sleep(retry).await;
                retry = LAST_RETRY.min(retry * 2);
            }
        }
        outcome = controller.sync(&registry).await;
    }
}

/// Creates an object from a document if it is missing. If it is there, `mend` may change it, given the document as an
/// object; nothing is written unless it does.
pub async fn ensure(collection: &Collection, document: &Value, mend: fn(&mut Object, &Object)) -> Result<(), Status> {
    let behaviour = &collection.resource().behaviour;
    let mut wanted = behaviour.conform(document).map_err(Status::internal)?.0;
    let (namespace, name) = (wanted.namespace().to_owned(), wanted.name().to_owned());
    let Some(found) = collection.lookup(&namespace, &name).await? else {
        return collection.create_document(&Call::internal(&namespace, ""), document).await.map(drop);
    };
    behaviour.default(&mut wanted, collection.profile());
    let mut mended = found.clone();
    mend(&mut mended, &wanted);
    if mended != found {
        collection.update(&Call::internal(&namespace, &name), Edit::Replace(mended)).await?;
    }
    Ok(())
}
