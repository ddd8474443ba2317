//! Decides when a request may run: API Priority and Fairness, or else two plain limits on requests in flight.

mod levels;
mod metrics;
mod queues;
mod schemas;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use http::HeaderValue;
use keelson_kinds::{MASTERS, User};
use keelson_object::{Status, Text};
use keelson_registry::seams::Observer;
use keelson_registry::{Entry, Registry};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use self::levels::{Arrival, Grant, Levels, Shape};
use self::schemas::Schema;
use crate::config::Concurrency;
use crate::request::RequestInfo;

const GROUP: &str = "flowcontrol.apiserver.k8s.io";
const OBJECTS_PER_SEAT: usize = 100;
/// Lists stream from the cache in constant memory, so even the largest needs no more.
const MAX_SEATS: usize = 10;
const MAX_WAIT: Duration = Duration::from_mins(1);

/// The limit on concurrent requests.
pub(crate) enum Limiter {
    Fair(Arc<Fairness>),
    /// For reads and for writes; `None` is no limit.
    InFlight([Option<Arc<Semaphore>>; 2]),
}

/// The right to run, for as long as it is held.
#[derive(Default)]
pub(crate) struct Seat {
    _permit: Option<OwnedSemaphorePermit>,
    _ticket: Option<Ticket>,
}

/// What became of a request.
pub(crate) struct Admitted {
    /// `None` if it is turned away.
    pub seat: Option<Seat>,
    /// The UIDs of its FlowSchema and its priority level.
    pub class: Option<[HeaderValue; 2]>,
}

pub(crate) struct Fairness {
    registry: Registry,
    /// What the levels share; `None` classifies requests and limits none.
    seats: Option<usize>,
    /// The FlowSchemas and the priority levels.
    sources: [Arc<Source>; 2],
    schemas: ArcSwap<Vec<Arc<Schema>>>,
    compiling: Mutex<()>,
    levels: Mutex<Levels>,
}

#[derive(Default)]
struct Source {
    entries: Mutex<BTreeMap<Text, Arc<Entry>>>,
    changed: AtomicBool,
}

impl Observer for Source {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        match (old, new) {
            (_, Some(new)) => drop(self.entries.lock().insert(new.name().into(), new.clone())),
            (Some(old), None) => drop(self.entries.lock().remove(old.name())),
            (None, None) => {}
        }
        self.changed.store(true, Ordering::Release);
    }
}

impl Source {
    fn objects(&self) -> Vec<keelson_api::Object> {
        self.changed.store(false, Ordering::Release);
        let entries: Vec<_> = self.entries.lock().values().cloned().collect();
        entries.iter().filter_map(|entry| entry.object().ok()).collect()
    }
}

impl Limiter {
    pub async fn new(limits: Concurrency, registry: &Registry) -> Result<Self, Status> {
        let catalog = registry.catalog();
        let served = |plural: &str| {
            catalog.collections().iter().find(|one| one.resource().group == GROUP && one.resource().plural == plural)
        };
        let (true, Some(schemas), Some(levels)) =
            (limits.fairness, served("flowschemas"), served("prioritylevelconfigurations"))
        else {
            let limit = |most: usize| (most > 0).then(|| Arc::new(Semaphore::new(most)));
            return Ok(Self::InFlight([limits.reads, limits.writes].map(limit)));
        };
        let sources: [Arc<Source>; 2] = Default::default();
        schemas.observe(sources[0].clone()).await?;
        levels.observe(sources[1].clone()).await?;
        Ok(Self::Fair(Arc::new(Fairness {
            registry: registry.clone(),
            seats: Some(limits.reads + limits.writes).filter(|seats| *seats > 0),
            sources,
            schemas: ArcSwap::default(),
            compiling: Mutex::default(),
            levels: Mutex::default(),
        })))
    }

    /// Waits for the request's turn, for at most a quarter of its time.
    pub async fn admit(&self, info: &RequestInfo, user: &User, timeout: Duration) -> Admitted {
        let free = Admitted { seat: Some(Seat::default()), class: None };
        match self {
            Self::Fair(_) if info.is_long_running() && info.verb != "watch" => free,
            Self::Fair(fairness) => fairness.admit(info, user, MAX_WAIT.min(timeout / 4)).await.unwrap_or(free),
            Self::InFlight(limits) => match &limits[usize::from(info.is_mutating())] {
                Some(limit) if !info.is_long_running() && !user.is_in(MASTERS) => {
                    let permit = limit.clone().try_acquire_owned().ok();
                    Admitted { seat: permit.map(|permit| Seat { _permit: Some(permit), _ticket: None }), class: None }
                }
                _ => free,
            },
        }
    }

    /// Brings the gauges of the priority levels up to date.
    pub fn measure(&self) {
        if let Self::Fair(fairness) = self {
            metrics::set_limits(fairness.levels.lock().shapes());
        }
    }
}

impl Fairness {
    /// `None` if no schema matches, which lasts only until the catch-all is restored.
    async fn admit(self: &Arc<Self>, info: &RequestInfo, user: &User, patience: Duration) -> Option<Admitted> {
        if self.sources.iter().any(|source| source.changed.load(Ordering::Acquire)) {
            self.compile();
        }
        let schema = self.schemas.load().iter().find(|schema| schema.matches(info, user))?.clone();
        let (flow, seats, since) = (schema.flow(info, user), self.seats_for(info), Instant::now());
        let class = Some(schema.uids.clone());
        let arrival = self.levels.lock().arrive(&schema.level, flow, seats);
        let (grant, waiting) = match arrival {
            Arrival::Refused(reason) => {
                schema.meters().refused(reason, since);
                return Some(Admitted { seat: None, class });
            }
            Arrival::Running(grant) => (grant, None),
            Arrival::Waiting(grant, turn) => (grant, Some(turn)),
        };
        let mut ticket = Ticket { fairness: self.clone(), schema, grant, since, stage: Stage::New };
        if let Some(turn) = waiting
            && !Box::pin(ticket.wait(turn, patience)).await
        {
            return Some(Admitted { seat: None, class });
        }
        let seat = Some(Seat { _permit: None, _ticket: Some(ticket.run()) });
        Some(Admitted { seat, class })
    }

    fn compile(&self) {
        let _one_at_a_time = self.compiling.lock();
        let [schemas, levels] = self.sources.each_ref().map(|source| source.objects());
        self.levels.lock().reshape(Shape::of_all(&levels, self.seats));
        self.schemas.store(Arc::new(Schema::in_order(&schemas, &levels)));
    }

    /// A list takes seats by the number of objects that it may have to look at.
    fn seats_for(&self, info: &RequestInfo) -> usize {
        let Some(path) = info.resource.as_ref().filter(|path| info.verb == "list" && path.selected_name.is_empty())
        else {
            return 1;
        };
        let Some(collection) = self.registry.find(&path.group, &path.version, &path.resource) else { return 1 };
        let selects = ["labelSelector", "fieldSelector"].iter().any(|name| !info.query.text(name).is_empty());
        let page = info.query.text("limit").parse().ok().filter(|limit| *limit > 0 && !selects);
        let objects = [collection.count(), page].into_iter().flatten().min();
        objects.map_or(MAX_SEATS, |objects| objects.div_ceil(OBJECTS_PER_SEAT).clamp(1, MAX_SEATS))
    }
}

/// A place in a queue, and then the seats. Dropping it gives back whichever it is.
struct Ticket {
    fairness: Arc<Fairness>,
    schema: Arc<Schema>,
    grant: Grant,
    since: Instant,
    stage: Stage,
}

enum Stage {
    New,
    /// With the reason to give if it ends there.
    Waiting(&'static str),
    Running,
}

impl Ticket {
    /// Tells whether its turn came in time.
    async fn wait(&mut self, turn: oneshot::Receiver<()>, patience: Duration) -> bool {
        self.schema.meters().waiting.inc();
        self.stage = Stage::Waiting("cancelled");
        let came = tokio::time::timeout(patience, turn).await.is_ok();
        self.stage = Stage::Waiting("time-out");
        came
    }

    fn run(mut self) -> Self {
        if matches!(self.stage, Stage::Waiting(_)) {
            self.schema.meters().waiting.dec();
        }
        self.schema.meters().started(self.grant.seats, self.since);
        (self.stage, self.since) = (Stage::Running, Instant::now());
        self
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let meters = self.schema.meters();
        let ran_for = match self.stage {
            Stage::Running => meters.finished(self.grant.seats, self.since),
            Stage::Waiting(reason) => {
                meters.waiting.dec();
                meters.refused(reason, self.since);
                Duration::ZERO
            }
            Stage::New => Duration::ZERO,
        };
        self.fairness.levels.lock().leave(&self.schema.level, self.grant, ran_for);
    }
}
