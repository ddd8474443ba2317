//! A service under measurement: requests to it, and the CPU and memory of its processes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use keelson_net::{Client, ClientOptions, Trust};
use keelson_testkit::{Etcd, Server};

const MAX_ANSWER_BYTES: usize = 1 << 30;
/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub struct Subject {
    pub server: Server,
    pub etcd: Option<Etcd>,
    pub client: Client,
    pub started_in: Duration,
    /// The workloads divide their counts by this.
    pub shrink: usize,
}

/// A request, and a text that its answer must hold.
pub struct Ask {
    pub method: &'static str,
    pub path: String,
    /// The media type of the body or, without one, of the answer.
    pub media_type: &'static str,
    pub body: String,
    pub expected: String,
}

pub fn new_client() -> Result<Client> {
    Ok(Client::new(ClientOptions { trust: Trust::Anyone, http2: true, ..ClientOptions::default() })?)
}

impl Subject {
    pub async fn start(server: &Path, etcd: Option<&Path>) -> Result<Self> {
        let etcd = match etcd {
            Some(etcd) => Some(Etcd::start(etcd, 1).await?),
            None => None,
        };
        let began = Instant::now();
        let server = Server::start(server, &Vec::from_iter(etcd.as_ref().map(Etcd::flag))).await?;
        Ok(Self { server, etcd, client: new_client()?, started_in: began.elapsed(), shrink: 1 })
    }

    pub fn scaled(&self, count: usize) -> usize {
        count.div_ceil(self.shrink)
    }

    /// As a user whom RBAC and fairness apply to.
    pub fn request(&self, method: &str, path: &str) -> http::request::Builder {
        let url = format!("https://{}{path}", self.server.address());
        http::Request::builder().method(method).uri(url).header("authorization", "Bearer alice")
    }

    pub async fn ask(&self, ask: Ask) -> Result<Bytes> {
        let header = if ask.body.is_empty() { "accept" } else { "content-type" };
        let request = self.request(ask.method, &ask.path).header(header, ask.media_type).body(ask.body.into())?;
        let answer = self.client.fetch(request, MAX_ANSWER_BYTES).await?;
        let text = String::from_utf8_lossy(answer.body());
        ensure!(
            answer.status().is_success() && text.contains(&ask.expected),
            "{} {}: {text:.300}",
            ask.method,
            ask.path
        );
        Ok(answer.into_body())
    }

    /// Sends `count` requests, some at a time, and returns the CPU time for each.
    pub async fn load(&self, count: usize, at_once: usize, ask: impl Fn(usize) -> Ask) -> Result<Duration> {
        self.cost_of(
            count,
            stream::iter(0..count)
                .map(Ok)
                .try_for_each_concurrent(at_once, async |at| self.ask(ask(at)).await.map(drop)),
        )
        .await
    }

    /// The CPU time for each of `count` operations.
    pub async fn cost_of(&self, count: usize, work: impl Future<Output = Result<()>>) -> Result<Duration> {
        let before = self.cpu()?;
        work.await?;
        Ok((self.cpu()? - before) / u32::try_from(count)?)
    }

    fn read_proc(&self, file: &str, figure: impl Fn(&str) -> Option<u64>) -> Result<u64> {
        let ids = self.server.process_id().into_iter().chain(self.etcd.iter().flat_map(Etcd::process_ids));
        ids.map(|id| figure(&fs::read_to_string(format!("/proc/{id}/{file}"))?).context("/proc has another form")).sum()
    }

    fn cpu(&self) -> Result<Duration> {
        let ticks = self.read_proc("stat", |stat| {
            stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum()
        })?;
        Ok(TICK * u32::try_from(ticks)?)
    }

    /// The resident set, in MiB.
    pub fn memory(&self) -> Result<f64> {
        let kilobytes =
            self.read_proc("status", |status| status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok())?;
        Ok(kilobytes as f64 / 1024.0)
    }
}
