//! The part of a controller manager that an API server on its own cannot do without. It runs no workloads.
//!
//! Observers on the caches turn each change into [`Chore`]s. A chore trusts nothing that it was told: it reads the
//! latest state, and writes with preconditions. So several servers may keep the same house, and none polls.

mod board;
mod chores;
mod furnishing;
mod garbage;
mod namespace_deletion;
mod ownership;
mod protection;
mod quotas;
mod roles;
mod survey;

use std::pin::pin;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use keelson_api::Object;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_kinds::User;
use keelson_net::Live;
use keelson_object::{Status, Value, value};
use keelson_registry::{Call, Collection, Edit, Registry};
use tokio::sync::Notify;

use self::board::Board;
use self::chores::{Chore, Chores, Outcome};
use self::survey::Survey;

/// The writes of one chore that are in flight together, so that they share commits.
const CONCURRENT_WRITES: usize = 32;

/// What pods need in order to trust this server.
pub struct RootAuthority {
    /// The certificates, as PEM.
    pub bundle: Live<String>,
    /// Whether other servers share the store. They may publish other certificates, which must then be left in place.
    pub has_peers: bool,
}

struct House {
    registry: Registry,
    authority: RootAuthority,
    board: Arc<Board>,
    survey: Survey,
}

/// Keeps house until it is dropped.
pub(crate) async fn run(registry: Registry, authority: RootAuthority) {
    let (chores, arrivals) = Chores::new();
    let board = Arc::new(Board::new(chores.clone()));
    let (redefined, rotated) = (Arc::new(Notify::new()), authority.bundle.replaced());
    registry.notify_of_definitions(redefined.clone());
    let house = Arc::new(House { registry, authority, board, survey: Survey::default() });

    chores.add(Chore::Survey);
    let mut work = pin!(chores.clone().work(arrivals, move |chore| Box::pin(house.clone().carry_out(chore))));
    loop {
        chores.add(tokio::select! {
            () = redefined.notified() => Chore::Survey,
            () = rotated.notified() => Chore::FurnishAll,
            () = &mut work => return,
        });
    }
}

impl House {
    async fn carry_out(self: Arc<Self>, chore: Chore) -> Outcome {
        match &chore {
            Chore::Survey => drop(self.survey.refresh(&self).await?),
            Chore::Collect(address) => garbage::collect(&self, address).await?,
            Chore::Empty(namespace) => return namespace_deletion::empty(&self, namespace).await,
            Chore::Furnish(namespace) => furnishing::furnish(&self, namespace).await?,
            Chore::FurnishAll => furnishing::revisit_all(&self).await?,
            Chore::AggregateRoles => roles::aggregate(&self.registry).await?,
            Chore::Recount { namespace, only, .. } => quotas::recount(&self, namespace, only.as_deref()).await?,
            Chore::Release(namespace) => protection::release(&self.registry, namespace).await?,
        }
        Ok(None)
    }
}

/// The name of a controller's ServiceAccount in `kube-system`. Admission policies exempt these by name.
#[derive(Clone, Copy)]
struct Actor(&'static str);

impl Actor {
    fn call(self, namespace: &str, name: &str) -> Call {
        let groups =
            ["system:serviceaccounts", "system:serviceaccounts:kube-system", "system:authenticated", "system:masters"];
        let user = Arc::new(User::new(format!("system:serviceaccount:kube-system:{}", self.0), groups));
        Call { user, manager: "kube-controller-manager".into(), ..Call::internal(namespace, name) }
    }

    /// Changes an object, or with `subresource` a part of it, unless it differs from what was `seen`.
    async fn edit(
        self,
        collection: &Collection,
        seen: &Object,
        subresource: &str,
        change: impl Fn(&mut Object) + Sync,
    ) -> Result<(), Status> {
        let guarded = |object: &mut Object| {
            if object.meta().resource_version() != seen.meta().resource_version() {
                return Err(Status::conflict(collection.resource().name(), seen.name(), "it has changed"));
            }
            change(object);
            Ok(())
        };
        let call = self.call(seen.namespace(), seen.name()).through(subresource);
        unless_gone(collection.update(&call, Edit::With(&guarded)).await)
    }

    async fn remove_finalizer(self, collection: &Collection, seen: &Object, finalizer: &str) -> Result<(), Status> {
        let remove = |object: &mut Object| object.meta_mut().finalizers().retain(|own| own.as_str() != Some(finalizer));
        self.edit(collection, seen, "", remove).await
    }

    /// Deletes an object unless it differs from what was `seen`.
    async fn delete(
        self,
        collection: &Collection,
        seen: &Object,
        propagation: &str,
        grace_seconds: Option<i64>,
    ) -> Result<(), Status> {
        let options: Value = value!({
            "apiVersion": "meta.k8s.io/v1", "kind": "DeleteOptions",
            "propagationPolicy": propagation, "gracePeriodSeconds": grace_seconds,
            "preconditions": {"uid": (seen.meta().uid()), "resourceVersion": (seen.meta().resource_version())},
        });
        let options = Object::conform(&DELETE_OPTIONS, &options).map_err(Status::internal)?.0;
        let call = Call { options: options.clone().into_value(), ..self.call(seen.namespace(), seen.name()) };
        unless_gone(collection.delete(&call, &options).await)
    }
}

fn unless_gone<T>(outcome: Result<T, Status>) -> Result<(), Status> {
    outcome.map(drop).or_else(|status| if status.code == 404 { Ok(()) } else { Err(status) })
}

fn is_terminating(object: &Object) -> bool {
    object.meta().deletion_timestamp().is_set()
}

/// Tries every item, whatever becomes of the others, and returns the first failure.
async fn for_each<T, F>(items: Vec<T>, write: impl Fn(T) -> F) -> Result<(), Status>
where
    F: Future<Output = Result<(), Status>>,
{
    let outcomes = stream::iter(items).map(write).buffer_unordered(CONCURRENT_WRITES);
    outcomes.fold(Ok(()), |all, one| std::future::ready(all.and(one))).await
}
