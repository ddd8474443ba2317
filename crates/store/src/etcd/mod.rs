//! The store in an etcd cluster, which other API servers may be using at the same time.

mod compact;
pub(crate) mod copy;
mod follow;
mod history;
mod members;
mod read;
mod stream;
pub(crate) mod wire;
mod write;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_net::grpc::{self, Address, Channel};
use keelson_net::{ClientOptions, Dialer};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout};

use self::members::{Members, no_answer};
use self::stream::Stream;
use crate::{CommitError, Feed, PastChange, Revision, Sink, Span, Store, StoreError, Versions, Write};

const MAX_WRITES: u32 = 1024;
const MAX_HISTORY_READS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// etcd hangs up on a client that pings more often than every five seconds.
const PING_AFTER: Duration = Duration::from_secs(30);
/// etcd may be starting at the same time as the server.
const START_PATIENCE: Duration = Duration::from_secs(20);

/// One member of an etcd cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EtcdEndpoint {
    address: Address,
    /// `None` leaves it to whether TLS files are given.
    has_tls: Option<bool>,
}

impl EtcdEndpoint {
    /// Reads `https://host:port`, `http://host:port`, `host:port`, `unix://path` or `unixs://path`.
    pub fn parse(url: &str) -> Option<Self> {
        let socket = |scheme| {
            let path = url.strip_prefix(scheme)?;
            Some(Address::Unix(Some(path.strip_prefix("//").unwrap_or(path)).filter(|path| !path.is_empty())?.into()))
        };
        if let Some(address) = socket("unix:").or_else(|| socket("unixs:")) {
            return Some(Self { address, has_tls: url.starts_with("unixs:").then_some(true) });
        }
        let (has_tls, rest) = match url.split_once("://") {
            Some((scheme @ ("http" | "https"), rest)) => (Some(scheme == "https"), rest),
            Some(_) => return None,
            None => (None, url),
        };
        let authority: http::uri::Authority = rest.trim_end_matches('/').parse().ok()?;
        let is_plain = !rest.contains('@') && !authority.host().is_empty();
        authority
            .port_u16()
            .filter(|_| is_plain)
            .map(|_| Self { address: Address::Tcp(authority.to_string()), has_tls })
    }
}

/// Which etcd to use, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EtcdOptions {
    /// The members.
    pub endpoints: Vec<EtcdEndpoint>,
    /// What all keys start with, without a final slash. Changes to other keys are not published.
    pub prefix: String,
    /// How often history is trimmed; zero for never.
    pub compaction_interval: Duration,
    /// How long keys that expire share one lease.
    pub lease_reuse: Duration,
    /// The time limit for [`Store::health`].
    pub health_timeout: Duration,
    /// The time limit for [`Store::readiness`].
    pub readiness_timeout: Duration,
}

impl EtcdOptions {
    /// kube-apiserver's defaults.
    pub fn new(endpoints: Vec<EtcdEndpoint>) -> Self {
        let [compaction_interval, lease_reuse, health_timeout] = [300, 60, 2].map(Duration::from_secs);
        let (prefix, readiness_timeout) = ("/registry".into(), health_timeout);
        Self { endpoints, prefix, compaction_interval, lease_reuse, health_timeout, readiness_timeout }
    }
}

/// A [`Store`] in etcd.
pub struct EtcdStore {
    shared: Arc<Shared>,
    writers: Arc<Semaphore>,
    tasks: Mutex<JoinSet<()>>,
}

struct Shared {
    options: EtcdOptions,
    members: Members,
    /// With its final slash.
    prefix: String,
    /// Held while publishing, so that a new feed starts between two batches.
    feeds: Mutex<Vec<Arc<dyn Feed>>>,
    published: watch::Sender<Revision>,
    /// The highest revision that anyone has waited for.
    wanted: watch::Sender<Revision>,
    heads_sent: AtomicU64,
    /// The number and the outcome of the latest read of etcd's revision. It is held during the next.
    last_head: tokio::sync::Mutex<(u64, Result<Revision, StoreError>)>,
    historians: Semaphore,
    echoes: write::Echoes,
    leases: tokio::sync::Mutex<Vec<write::Lease>>,
    /// Why the store will never serve again.
    failure: OnceLock<String>,
}

impl EtcdStore {
    /// Connects, and waits a while for a member that has a leader. `tls` gives the settings for each connection, or
    /// `None` if no TLS files were named.
    pub async fn connect(options: EtcdOptions, tls: impl Fn() -> Option<ClientOptions>) -> Result<Self, StoreError> {
        Self::connect_through(&Dialer::default(), options, tls).await
    }

    /// The same, with TCP connections that `dialer` makes.
    pub async fn connect_through(
        dialer: &Dialer,
        options: EtcdOptions,
        tls: impl Fn() -> Option<ClientOptions>,
    ) -> Result<Self, StoreError> {
        let members = dial(dialer, &options.endpoints, tls)?;
        let shared = Arc::new(Shared {
            prefix: format!("{}/", options.prefix),
            options,
            members,
            feeds: Mutex::default(),
            published: watch::Sender::new(0),
            wanted: watch::Sender::new(0),
            heads_sent: AtomicU64::new(0),
            last_head: (0, Ok(0)).into(),
            historians: Semaphore::new(MAX_HISTORY_READS),
            echoes: write::Echoes::default(),
            leases: Vec::new().into(),
            failure: OnceLock::new(),
        });
        let began = Instant::now();
        let revision = loop {
            let asked = Instant::now();
            match shared.head().await {
                // A refusal comes at once, and waiting will not mend it.
                Err(error) if asked.elapsed() >= members::PATIENCE && began.elapsed() < START_PATIENCE => {
                    tracing::warn!("still waiting: {error}");
                }
                outcome => break outcome?,
            }
        };
        copy::check_whole(&shared.members, &shared.prefix).await?;
        shared.published.send_replace(revision);
        let (at, channel) = shared.members.chosen();
        let stream = Stream::open(channel, &shared.prefix, revision, false).await?;
        let mut tasks = JoinSet::new();
        tasks.spawn(follow::run(shared.clone(), stream, at));
        if !shared.options.compaction_interval.is_zero() {
            tasks.spawn(compact::run(shared.clone(), shared.options.compaction_interval));
        }
        Ok(Self { shared, writers: Arc::new(Semaphore::new(MAX_WRITES as usize)), tasks: tasks.into() })
    }

    async fn answers_within(&self, limit: Duration) -> Result<(), StoreError> {
        timeout(limit, self.shared.head()).await.unwrap_or_else(|_| Err(no_answer().into())).map(drop)
    }
}

fn dial(
    dialer: &Dialer,
    endpoints: &[EtcdEndpoint],
    tls: impl Fn() -> Option<ClientOptions>,
) -> Result<Members, StoreError> {
    let channel = |endpoint: &EtcdEndpoint| {
        let tls = match endpoint.has_tls {
            Some(wanted) => wanted.then(|| tls().unwrap_or_default()),
            None => tls(),
        };
        // A member that is cut off from its leader then refuses calls and ends watches, instead of going quiet.
        let require_leader = (http::HeaderName::from_static("hasleader"), http::HeaderValue::from_static("true"));
        let options = grpc::Options {
            tls,
            metadata: [require_leader].into_iter().collect(),
            // A batch of a watch that catches up has a thousand revisions, however large they are.
            max_message_bytes: i32::MAX as usize,
            connect_timeout: CONNECT_TIMEOUT,
            ping_after: Some(PING_AFTER),
        };
        Channel::new(endpoint.address.clone(), options).map(|channel| channel.through(dialer))
    };
    let channels: Vec<_> = endpoints.iter().map(channel).collect::<Result<_, _>>()?;
    if channels.is_empty() {
        return Err(StoreError::Unavailable("no etcd is named".into()));
    }
    Ok(Members::new(channels))
}

impl Shared {
    fn check(&self) -> Result<(), StoreError> {
        self.failure.get().map_or(Ok(()), |why| Err(StoreError::Unavailable(why.clone())))
    }
}

impl Store for EtcdStore {
    fn commit(&self, write: Write) -> BoxFuture<'_, Result<Revision, CommitError>> {
        Box::pin(async move {
            // An urgent write takes a turn if there is one, and goes ahead without otherwise.
            let turn = match self.writers.clone().try_acquire_owned() {
                Err(_) if !write.urgent => self.writers.clone().acquire_owned().await.ok(),
                turn => turn.ok(),
            };
            self.shared.check().map_err(write::unavailable)?;
            let shared = self.shared.clone();
            let sent = tokio::spawn(async move {
                let _turn = turn;
                shared.commit(write).await
            });
            sent.await.unwrap_or_else(|error| Err(CommitError::OutcomeUnknown(error.to_string())))
        })
    }

    fn feed(&self, feed: Arc<dyn Feed>) -> Revision {
        let mut feeds = self.shared.feeds.lock();
        feeds.push(feed);
        self.shared.published()
    }

    fn load(&self, prefix: &str, sink: Sink) -> BoxFuture<'_, Result<Revision, StoreError>> {
        let prefix = prefix.to_owned();
        Box::pin(async move { self.shared.load(&prefix, sink).await })
    }

    fn barrier(&self) -> BoxFuture<'_, Result<Revision, StoreError>> {
        Box::pin(async {
            let revision = self.shared.shared_head().await?;
            self.shared.reach(revision).await.map(|()| revision)
        })
    }

    fn changes(
        &self,
        prefix: &str,
        after: Revision,
        up_to: Revision,
        max_bytes: usize,
    ) -> BoxFuture<'_, Result<Vec<PastChange>, StoreError>> {
        let prefix = prefix.to_owned();
        Box::pin(async move { self.shared.changes(&prefix, after, up_to, max_bytes).await })
    }

    fn versions<'a>(&'a self, key: &'a str, span: Span) -> BoxFuture<'a, Result<Versions, StoreError>> {
        Box::pin(self.shared.versions(key, span))
    }

    fn health(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(self.answers_within(self.shared.options.health_timeout))
    }

    fn readiness(&self) -> BoxFuture<'_, Result<(), StoreError>> {
        Box::pin(self.answers_within(self.shared.options.readiness_timeout))
    }

    fn is_shared(&self) -> bool {
        true
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {
            self.shared.failure.get_or_init(|| "it is closed".into());
            let _no_writers = timeout(CONNECT_TIMEOUT, self.writers.acquire_many(MAX_WRITES)).await;
            self.tasks.lock().abort_all();
            self.shared.feeds.lock().clear();
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endpoints_are_read_as_etcds_client_reads_them() {
        let tcp = |address: &str, has_tls| Some(EtcdEndpoint { address: Address::Tcp(address.into()), has_tls });
        let unix = |path: &str, has_tls| Some(EtcdEndpoint { address: Address::Unix(path.into()), has_tls });
        for (url, expected) in [
            ("https://[::1]:2379/", tcp("[::1]:2379", Some(true))),
            ("http://etcd:2379", tcp("etcd:2379", Some(false))),
            ("etcd:2379", tcp("etcd:2379", None)),
            ("unix:///run/kine.sock", unix("/run/kine.sock", None)),
            ("unix://kine.sock", unix("kine.sock", None)),
            ("unixs:etcd:1", unix("etcd:1", Some(true))),
        ] {
            assert_eq!(EtcdEndpoint::parse(url), expected, "{url}");
        }
        for url in ["https://etcd", "ftp://etcd:1", "https://user:secret@etcd:1", "http://etcd:1/v3", "unix://", ":1"] {
            assert_eq!(EtcdEndpoint::parse(url), None, "{url}");
        }
    }
}
