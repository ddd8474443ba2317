//! The work that is waiting. A chore runs once however often it is added, and again if it is added while it runs.

use std::collections::HashMap;
use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use keelson_object::{Quoted, Status, Text};
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::ownership::Address;
use crate::keep::{FIRST_RETRY, LAST_RETRY};

/// For each sort of chore, so that a heap of garbage does not keep a new namespace waiting.
const CONCURRENT_CHORES: usize = 16;
/// A patient chore starts once it has not been asked for in this long, or has waited [`MOST_PATIENCE`].
const LULL: Duration = Duration::from_secs(1);
const MOST_PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_REST: Duration = Duration::from_secs(1);

/// Something to look at. Most name a namespace.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Chore {
    Survey,
    Collect(Address),
    Empty(Text),
    Furnish(Text),
    FurnishAll,
    AggregateRoles,
    Recount {
        namespace: Text,
        /// The one resource to count.
        only: Option<Text>,
        /// Whether to wait for a lull. A count leaves out the writes that are charged and not yet stored.
        patient: bool,
    },
    /// With no namespace, volumes and their attributes classes.
    Release(Text),
}

impl fmt::Display for Chore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Survey => write!(f, "load the resources for housekeeping"),
            Self::Collect(Address { resource, namespace, name }) => {
                write!(f, "collect {resource} {} in namespace {}", Quoted(name), Quoted(namespace))
            }
            Self::Empty(namespace) => write!(f, "empty namespace {namespace}"),
            Self::Furnish(namespace) => write!(f, "create the default objects of namespace {namespace}"),
            Self::FurnishAll => write!(f, "publish the root certificates"),
            Self::AggregateRoles => write!(f, "aggregate cluster roles"),
            Self::Recount { namespace, .. } => write!(f, "recount the quotas of namespace {namespace}"),
            Self::Release(_) => write!(f, "release unused storage"),
        }
    }
}

/// A chore that has gone well may ask to run again after a time.
pub(super) type Outcome = Result<Option<Duration>, Status>;

type Arrival = (Chore, Arc<Notify>);

/// Holds each chore at most once, so the stored objects bound its size.
pub(super) struct Chores {
    open: Mutex<HashMap<Chore, Arc<Notify>>>,
    arrivals: mpsc::UnboundedSender<Arrival>,
}

impl Chores {
    pub fn new() -> (Arc<Self>, mpsc::UnboundedReceiver<Arrival>) {
        let (arrivals, receiver) = mpsc::unbounded_channel();
        (Arc::new(Self { open: Mutex::default(), arrivals }), receiver)
    }

    pub fn add(&self, chore: Chore) {
        self.open.lock().entry(chore).and_modify(|wanted| wanted.notify_one()).or_insert_with_key(|chore| {
            let wanted = Arc::new(Notify::new());
            // It fails only once housekeeping has stopped.
            let _ = self.arrivals.send((chore.clone(), wanted.clone()));
            wanted
        });
    }

    /// Carries out chores until it is dropped.
    pub async fn work(
        self: Arc<Self>,
        mut arrivals: mpsc::UnboundedReceiver<Arrival>,
        run: impl Fn(Chore) -> BoxFuture<'static, Outcome> + Clone + Send + 'static,
    ) {
        let mut lanes = HashMap::<Discriminant<Chore>, Arc<Semaphore>>::new();
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                Some((chore, wanted)) = arrivals.recv() => {
                    let lane = lanes.entry(discriminant(&chore)).or_insert_with(|| Semaphore::new(CONCURRENT_CHORES).into());
                    running.spawn(self.clone().see_through(chore, wanted, lane.clone(), run.clone()));
                }
                Some(_) = running.join_next() => {}
                else => return,
            }
        }
    }

    async fn see_through(
        self: Arc<Self>,
        chore: Chore,
        wanted: Arc<Notify>,
        lane: Arc<Semaphore>,
        run: impl Fn(Chore) -> BoxFuture<'static, Outcome>,
    ) {
        let take_request = || wanted.notified().now_or_never().is_some();
        let mut retry = FIRST_RETRY;
        loop {
            if matches!(chore, Chore::Recount { patient: true, .. }) {
                let limit = Instant::now() + MOST_PATIENCE;
                while timeout(LULL, wanted.notified()).await.is_ok() && Instant::now() < limit {}
            }
            let permit = lane.acquire().await;
            take_request();
            let began = Instant::now();
            let outcome = std::panic::AssertUnwindSafe(run(chore.clone())).catch_unwind().await;
            let took = began.elapsed();
            drop(permit);

            let again_after =
                outcome.unwrap_or_else(|_| Err(Status::internal("it panicked"))).unwrap_or_else(|status| {
                    // Losing a race with another writer is routine, unless it goes on.
                    if status.code != 409 || retry == LAST_RETRY {
                        tracing::warn!("cannot {chore}: {status}");
                    }
                    let longer = LAST_RETRY.min(retry * 2);
                    Some(std::mem::replace(&mut retry, longer))
                });
            if again_after.is_none() {
                retry = FIRST_RETRY;
                let mut open = self.open.lock();
                if !take_request() {
                    open.remove(&chore);
                    let size = open.len();
                    if size * 8 < open.capacity() {
                        open.shrink_to(size * 2);
                    }
                    return;
                }
            }
            // A chore that is wanted all the time takes half a core at most.
            sleep(took.min(LONGEST_REST)).await;
            if let Some(pause) = again_after {
                let _ = timeout(pause, wanted.notified()).await;
            }
        }
    }
}
