//! KMS v2. A plugin wraps one random seed, from which each value gets a key of its own, so no write calls the plugin.
//!
//! Values are opened where nothing can be awaited, so the calls run on a thread of the plugin's own.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::time::{Duration, Instant};

use aws_lc_rs::hkdf::{HKDF_SHA256, Prk};
use bytes::Bytes;
use keelson_net::grpc::{Address, Channel, Options};
use parking_lot::Mutex;
use prost::Message;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use super::cipher::{Key, random};
use super::{Algorithm, Seal};
use crate::etcd::wire::messages;

const POLL: Duration = Duration::from_secs(20);
const POLL_WHILE_FAILING: Duration = Duration::from_secs(1);
/// Writes stop this long after the plugin last named its key, which may have been revoked since.
const SEED_VALIDITY: Duration = Duration::from_secs(180);
/// How long a failure to unwrap a seed stands for every value under it.
const FAILURE_MEMORY: Duration = Duration::from_secs(3);
const MAX_SEEDS: usize = 4096;
const MAX_WRAPPED_BYTES: usize = 1024;
const MAX_ANNOTATION_BYTES: usize = 32 << 10;
/// What a plugin wraps is the AES key itself, as 1.28 writes it, or a seed.
const SOURCE_IS_KEY: u32 = 0;
const SOURCE_IS_SEED: u32 = 1;

type Annotations = BTreeMap<String, Vec<u8>>;

messages! {
    StatusReply { 1 version: String as (string), 2 health: String as (string), 3 key_id: String as (string) }
    Wrap { 1 plain: Vec<u8> as (bytes = "vec"), 2 uid: String as (string) }
    Wrapped {
        1 bytes: Bytes as (bytes = "bytes"),
        2 key_id: String as (string),
        3 annotations: Annotations as (btree_map = "string, bytes"),
    }
    Unwrap {
        1 bytes: Bytes as (bytes = "bytes"),
        2 uid: String as (string),
        3 key_id: String as (string),
        4 annotations: Annotations as (btree_map = "string, bytes"),
    }
    Unwrapped { 1 plain: Vec<u8> as (bytes = "vec") }
    Envelope {
        1 data: Vec<u8> as (bytes = "vec"),
        2 key_id: String as (string),
        3 source: Bytes as (bytes = "bytes"),
        4 annotations: Annotations as (btree_map = "string, bytes"),
        5 source_type: u32 as (uint32),
    }
}

pub(super) struct Plugin {
    shared: Arc<Shared>,
    runtime: Handle,
    /// Dropping it ends the thread.
    _stop: oneshot::Sender<()>,
}

struct Shared {
    name: String,
    channel: Channel,
    timeout: Duration,
    writing: Mutex<Option<Writing>>,
    health: Mutex<Result<(), String>>,
    /// By the encoding of what was wrapped: the seed, or why it could not be had and when.
    seeds: Mutex<HashMap<Vec<u8>, Unwrapping>>,
}

type Unwrapping = Result<Vec<u8>, (String, Instant)>;

#[derive(Clone)]
struct Writing {
    seed: [u8; 32],
    wrapped: Wrapped,
    confirmed: Instant,
}

fn derive(seed: &[u8], info: &[u8]) -> Result<Key, String> {
    let mut key = [0; 32];
    let derived = seed.len() == 32
        && Prk::new_less_safe(HKDF_SHA256, seed)
            .expand(&[info], HKDF_SHA256)
            .and_then(|okm| okm.fill(&mut key))
            .is_ok();
    if derived { Ok(Key::new(Algorithm::AesGcm, &key)?) } else { Err("its seed is not 32 bytes".into()) }
}

fn request_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

impl Plugin {
    pub fn start(name: &str, address: Address, timeout: Duration) -> Result<Self, String> {
        let channel = Channel::new(address, Options::default()).map_err(|error| error.to_string())?;
        let (writing, seeds) = Default::default();
        let shared = Arc::new(Shared { name: name.into(), channel, timeout, writing, health: Ok(()).into(), seeds });
        let ((_stop, stopped), (started, start), polled) = (oneshot::channel(), sync_channel(1), shared.clone());
        let run = move || {
            let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() else { return };
            runtime.block_on(async {
                let mut pause = polled.poll().await;
                let _ = started.send(Handle::current());
                let mut stopped = stopped;
                while tokio::time::timeout(pause, &mut stopped).await.is_err() {
                    pause = polled.poll().await;
                }
            });
        };
        let thread = std::thread::Builder::new().name("kms".into()).spawn(run);
        let runtime = thread.ok().and_then(|_| start.recv().ok()).ok_or("cannot start a thread for the KMS plugin")?;
        Ok(Self { shared, runtime, _stop })
    }

    pub fn health(&self) -> Result<(), String> {
        self.shared.health.lock().clone()
    }

    fn seal_of(&self, key_id: &str, source_type: u32) -> Seal {
        Seal::of((&self.shared.name, key_id, source_type))
    }

    pub fn current(&self) -> Seal {
        self.seal_of(self.shared.writing.lock().as_ref().map_or("", |writing| &writing.wrapped.key_id), SOURCE_IS_SEED)
    }

    pub fn seal(&self, key: &str, plain: &[u8]) -> Result<(Vec<u8>, Seal), String> {
        let writing = self.shared.writing.lock().clone().filter(|writing| writing.confirmed.elapsed() < SEED_VALIDITY);
        let Writing { seed, wrapped: Wrapped { bytes, key_id, annotations }, .. } = writing
            .ok_or_else(|| self.health().err().unwrap_or_else(|| self.shared.fault("has named no key lately")))?;
        let (info, seal) = (random::<32>()?, self.seal_of(&key_id, SOURCE_IS_SEED));
        let data = [&info[..], &derive(&seed, &info)?.seal(key, plain)?].concat();
        Ok((Envelope { data, key_id, source: bytes, annotations, source_type: SOURCE_IS_SEED }.encode_to_vec(), seal))
    }

    pub fn open(&self, key: &str, sealed: &[u8]) -> Result<(Vec<u8>, Seal), String> {
        let damaged = || "its KMS envelope is damaged".to_owned();
        let Envelope { data, key_id, source, annotations, source_type } =
            Envelope::decode(sealed).map_err(|_| damaged())?;
        let seal = self.seal_of(&key_id, source_type);
        let source = self.unwrap(Wrapped { bytes: source, key_id, annotations })?;
        let plain = match (source_type, data.split_at_checked(32)) {
            (SOURCE_IS_KEY, _) => Key::new(Algorithm::AesGcm, &source).map_err(|_| damaged())?.open(key, &data),
            (SOURCE_IS_SEED, Some((info, data))) => derive(&source, info)?.open(key, data),
            _ => Err(damaged()),
        };
        Ok((plain?, seal))
    }

    fn unwrap(&self, wrapped: Wrapped) -> Result<Vec<u8>, String> {
        let name = wrapped.encode_to_vec();
        match self.shared.seeds.lock().get(&name) {
            Some(Ok(seed)) => return Ok(seed.clone()),
            Some(Err((why, at))) if at.elapsed() < FAILURE_MEMORY => return Err(why.clone()),
            _ => {}
        }
        let Wrapped { bytes, key_id, annotations } = wrapped;
        let (shared, (answered, answer)) = (self.shared.clone(), sync_channel(1));
        self.runtime.spawn(async move {
            let request = Unwrap { bytes, uid: request_id(), key_id, annotations };
            let _ = answered.send(shared.call::<Unwrapped>("Decrypt", &request).await);
        });
        let seed = answer.recv().unwrap_or_else(|_| Err(self.shared.fault("is closed"))).map(|reply| reply.plain);
        self.shared.remember(name, seed.clone().map_err(|why| (why, Instant::now())));
        seed
    }
}

impl Shared {
    fn fault(&self, what: impl std::fmt::Display) -> String {
        format!("the KMS plugin {:?} {what}", self.name)
    }

    fn remember(&self, name: Vec<u8>, seed: Unwrapping) {
        let mut seeds = self.seeds.lock();
        if seeds.len() >= MAX_SEEDS {
            seeds.clear();
        }
        seeds.insert(name, seed);
    }

    async fn call<R: Message + Default>(&self, method: &str, request: &impl Message) -> Result<R, String> {
        let method = format!("/v2.KeyManagementService/{method}");
        let reply = tokio::time::timeout(self.timeout, self.channel.call(&method, request)).await;
        reply
            .map_err(|_| self.fault("did not answer in time"))?
            .map_err(|error| self.fault(format_args!("failed: {error}")))
    }

    /// Asks the plugin how it is, and says when to ask again.
    async fn poll(&self) -> Duration {
        let health = self.follow_key().await;
        match (std::mem::replace(&mut *self.health.lock(), health.clone()), &health) {
            (Ok(()), Err(why)) => tracing::error!("{why}"),
            (Err(_), Ok(())) => tracing::info!("{}", self.fault("answers again")),
            _ => {}
        }
        if health.is_ok() { POLL } else { POLL_WHILE_FAILING }
    }

    /// Draws a new seed whenever the plugin names a new key.
    async fn follow_key(&self) -> Result<(), String> {
        let status: StatusReply = self.call("Status", &()).await?;
        if !matches!(status.version.as_str(), "v2" | "v2beta1") || status.health != "ok" {
            return Err(self.fault(format_args!("reports version {:?} and health {:?}", status.version, status.health)));
        }
        if let Some(writing) = self.writing.lock().as_mut().filter(|writing| writing.wrapped.key_id == status.key_id) {
            writing.confirmed = Instant::now();
            return Ok(());
        }
        let seed = random::<32>()?;
        let wrapped: Wrapped = self.call("Encrypt", &Wrap { plain: seed.into(), uid: request_id() }).await?;
        // kube-apiserver would refuse to read what breaks these rules.
        let annotation_bytes: usize = wrapped.annotations.iter().map(|(name, value)| name.len() + value.len()).sum();
        if ![wrapped.bytes.len(), wrapped.key_id.len()].iter().all(|length| (1..=MAX_WRAPPED_BYTES).contains(length))
            || annotation_bytes > MAX_ANNOTATION_BYTES
            || !wrapped.annotations.keys().all(|name| name.contains('.') && !name.contains('/'))
        {
            return Err(self.fault("gave a ciphertext, key ID or annotations that KMS v2 does not allow"));
        }
        if wrapped.key_id != status.key_id {
            return Err(self.fault("encrypted with another key than its status names"));
        }
        self.remember(wrapped.encode_to_vec(), Ok(seed.into()));
        *self.writing.lock() = Some(Writing { seed, wrapped, confirmed: Instant::now() });
        Ok(())
    }
}
