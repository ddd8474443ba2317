//! One request from its first byte to its last: its seat, and all that is recorded about it.
//!
//! Whatever works on a request holds its [`Exchange`], so the record is closed even if the client has gone.

mod metrics;
mod slow;
mod spans;

use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use http::HeaderValue;
use hyper::body::Body as _;
use keelson_kinds::User;
use keelson_net::Peer;
use keelson_object::Status;
use keelson_telemetry::Trail;
pub(crate) use metrics::{count_authentication, count_authorization};
use parking_lot::Mutex;
pub(crate) use spans::Tracer;
use tokio::task::JoinSet;

use self::metrics::Labels;
use self::slow::Summary;
use self::spans::Context;
use crate::audit::{self, Record, Stage};
use crate::fairness::Seat;
use crate::pipeline::State;
use crate::reply::{Body, Response};
use crate::request::RequestInfo;
use crate::shutdown::Load;

/// The code of a request whose client left before there was an answer.
const ABANDONED: u16 = 504;

pub(crate) struct Exchange {
    state: Arc<State>,
    /// Holding it keeps the connection from counting as idle.
    peer: Arc<Peer>,
    pub trail: Trail,
    /// How long it may take, unless it is a watch. An error if the client states that wrongly.
    pub timeout: Result<Duration, Box<Status>>,
    began: Instant,
    labels: Labels,
    load: Load,
    /// `None` for a watch or a stream, which is never slow, and should hold on to little.
    summary: Option<Box<Summary>>,
    audit: OnceLock<Arc<Record>>,
    span: OnceLock<Box<Context>>,
    seat: Mutex<Option<Seat>>,
    code: AtomicU16,
    sent_bytes: AtomicUsize,
    is_concluded: AtomicBool,
}

/// Marks a response that the server gave to protect itself.
#[derive(Clone)]
pub(crate) struct Terminated;

/// Marks the response to a request that panicked.
#[derive(Clone)]
pub(crate) struct Panicked;

impl Exchange {
    pub fn begin(
        state: &Arc<State>,
        head: &http::request::Parts,
        info: &RequestInfo,
        id: &HeaderValue,
        peer: Arc<Peer>,
    ) -> Arc<Self> {
        let (labels, load) = (Labels::new(state, head, info), Load::of(info));
        state.shutdown.enter(load);
        if load.is_long_running() {
            labels.long_running().inc();
        }
        Arc::new(Self {
            state: state.clone(),
            peer,
            trail: Trail::start(),
            timeout: info.timeout(state.timeouts.request).map_err(Box::new),
            began: Instant::now(),
            labels,
            load,
            summary: (!load.is_long_running()).then(|| Box::new(Summary::new(head, id))),
            audit: OnceLock::new(),
            span: OnceLock::new(),
            seat: Mutex::default(),
            code: AtomicU16::new(ABANDONED),
            sent_bytes: AtomicUsize::new(0),
            is_concluded: AtomicBool::new(false),
        })
    }

    pub fn peer(&self) -> &Arc<Peer> {
        &self.peer
    }

    /// Its audit record, if the policy asks for one.
    pub fn audit(&self) -> Option<&Record> {
        self.audit.get().map(|record| &**record)
    }

    /// Starts the audit record and the trace, which both depend on who asks. `None` is a failed authentication.
    pub async fn identify(
        &self,
        head: &http::request::Parts,
        info: &RequestInfo,
        id: &HeaderValue,
        user: Option<&User>,
    ) -> Result<(), Status> {
        let nobody = User::default();
        let sampled =
            self.state.tracer.as_ref().and_then(|tracer| tracer.sample(&head.headers, user.unwrap_or(&nobody)));
        if let Some(context) = sampled {
            self.trail.sample();
            self.span.get_or_init(|| Box::new(context));
        }
        let Some(audit) = &self.state.audit else { return Ok(()) };
        let Some(detail) = audit.policy.detail(info, user.unwrap_or(&nobody)) else { return Ok(()) };
        self.trail.audit_at(detail.level);
        let (id, address) = (String::from_utf8_lossy(id.as_bytes()), self.peer.address().ip());
        let record = Record::new(detail.clone(), &id, head, info, user.unwrap_or(&nobody), address);
        self.audit.get_or_init(|| Arc::new(record));
        if user.is_none() || self.emit(Stage::RequestReceived).await {
            return Ok(());
        }
        audit::REFUSED.with([]).inc();
        Err(Status::internal("failed to store audit event"))
    }

    async fn emit(&self, stage: Stage) -> bool {
        let Some((audit, record)) = self.state.audit.as_ref().zip(self.audit()) else { return true };
        Box::pin(audit.emit(record, stage, &self.trail)).await
    }

    /// Runs an upgraded connection. The record is closed when that ends.
    pub fn spawn<T>(self: &Arc<Self>, connection: impl Future<Output = T> + Send + 'static) {
        let exchange = self.clone();
        tokio::spawn(async move {
            tokio::select! {
                _ = connection => {}
                () = exchange.peer.when_cut() => {}
            }
        });
    }

    pub fn sit(&self, seat: Seat) {
        *self.seat.lock() = Some(seat);
    }

    /// Notes how the request ends. The last word counts.
    pub fn note(&self, response: &Response) {
        self.code.store(response.status().as_u16(), Relaxed);
        if let Some(record) = self.audit() {
            record
                .ended(response.status().as_u16(), response.extensions().get::<Arc<Status>>().map(|status| &**status));
        }
    }

    /// Closes the record now if the response is whole, and otherwise when its body or its stream is done.
    pub async fn end(self: Arc<Self>, response: Response) -> Response {
        self.note(&response);
        if response.extensions().get::<Terminated>().is_some() {
            self.labels.count_termination(response.status().as_u16());
        }
        let size = response.body().size_hint().exact().filter(|_| response.status() != 101);
        let is_panic = response.extensions().get::<Panicked>().is_some();
        // kube-apiserver gives a failed authentication this stage alone.
        let is_stranger = response.status() == 401 && self.trail.annotations().is_empty();
        if self.load.is_long_running() || response.status() == 101 {
            self.seat.lock().take();
        }
        if (self.load.is_long_running() && !is_panic) || is_stranger {
            self.emit(Stage::ResponseStarted).await;
        }
        let Some(size) = size else { return response.map(|body| self.follow(body)) };
        self.sent_bytes.store(size as usize, Relaxed);
        self.conclude();
        if !is_stranger {
            self.emit(if is_panic { Stage::Panic } else { Stage::ResponseComplete }).await;
        }
        response
    }

    /// A body that holds this exchange. A client that reads a list too slowly loses its seat and the rest of the list.
    fn follow(self: Arc<Self>, body: Body) -> Body {
        let deadline = self.began + *self.timeout.as_ref().unwrap_or(&self.state.timeouts.request);
        let Body::Stream(chunks) = body else { return body };
        let timer = (!self.load.is_long_running()).then(|| {
            let (mut timer, exchange) = (JoinSet::new(), Arc::downgrade(&self));
            timer.spawn(async move {
                tokio::time::sleep_until(deadline.into()).await;
                exchange.upgrade().inspect(|exchange| drop(exchange.seat.lock().take()));
            });
            timer
        });
        let followed = chunks.map(move |chunk| {
            if timer.is_some() && Instant::now() > deadline {
                return Err(Status::timeout("the response was not read within the allotted timeout"));
            }
            chunk.inspect(|chunk| _ = self.sent_bytes.fetch_add(chunk.len(), Relaxed))
        });
        Body::Stream(followed.boxed())
    }

    /// Counts, logs and traces the request. Tells whether this was the first time.
    fn conclude(&self) -> bool {
        if self.is_concluded.swap(true, Relaxed) {
            return false;
        }
        let (took, code) = (self.began.elapsed(), self.code.load(Relaxed));
        self.labels.count(code, took, &self.trail, self.sent_bytes.load(Relaxed), self.load.is_long_running());
        if let Some(summary) = self.summary.as_ref().filter(|_| took > slow::THRESHOLD) {
            summary.log(self, took);
            self.trail.annotate("apiserver.latency.k8s.io/total", || slow::go_duration(took));
        }
        if let Some((tracer, context)) = self.state.tracer.as_ref().zip(self.span.get()) {
            tracer.export(context, self, code);
        }
        true
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.load.is_long_running() {
            self.labels.long_running().dec();
        }
        let (state, load) = (self.state.clone(), self.load);
        let unsent = self.conclude().then(|| self.audit.take()).flatten();
        let (Some(record), Ok(runtime)) = (unsent, tokio::runtime::Handle::try_current()) else {
            return state.shutdown.leave(load);
        };
        let trail = self.trail.clone();
        record.ended(self.code.load(Relaxed), None);
        runtime.spawn(async move {
            if let Some(audit) = &state.audit {
                audit.emit(&record, Stage::ResponseComplete, &trail).await;
            }
            state.shutdown.leave(load);
        });
    }
}
