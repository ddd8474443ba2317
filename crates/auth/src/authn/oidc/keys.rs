//! A provider's signing keys. They are fetched when a token first needs them, so a provider that is down or runs in
//! this very cluster does not hold up the start.

use std::sync::Arc;
use std::time::{Duration, Instant};

use keelson_net::{Client, ClientOptions, Dialer, Trust, TrustStore};
use keelson_object::{Value, json};
use parking_lot::RwLock;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::jwt::{Jwt, PublicKey};

/// Anyone can make up a token with an unknown key. That must not flood the provider.
const MIN_PAUSE: Duration = Duration::from_secs(2);
/// Keys in use are fetched again at this age, so that withdrawn ones stop working.
const MAX_AGE: Duration = Duration::from_mins(10);
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DOCUMENT_BYTES: usize = 1 << 20;

#[derive(PartialEq)]
pub(super) struct Source {
    pub issuer: String,
    pub discovery_url: String,
    /// PEM; empty for the machine's authorities.
    pub authorities: String,
    /// The name of its route; empty for a direct one.
    pub egress: String,
}

pub(super) struct Keys {
    pub source: Source,
    client: Client,
    known: RwLock<Arc<[PublicKey]>>,
    /// When the last fetch ended. It is locked during one.
    last_fetch: Arc<Mutex<Option<Instant>>>,
}

impl Keys {
    /// `None` if the authorities hold no certificate.
    pub fn new(source: Source, dialer: &Dialer) -> Option<Self> {
        let trust = match source.authorities.as_bytes() {
            [] => Trust::System,
            pem => Trust::Bundle(TrustStore::from_pem(pem)?),
        };
        let client = Client::new(ClientOptions { trust, ..ClientOptions::default() }).ok()?.through(dialer);
        Some(Self { source, client, known: RwLock::default(), last_fetch: Arc::default() })
    }

    pub async fn verify(self: &Arc<Self>, token: &Jwt<'_>) -> Result<(), &'static str> {
        let is_older = |last: &Option<Instant>, age| last.is_none_or(|last| last.elapsed() >= age);
        let known = self.known.read().clone();
        if known.iter().any(|key| key.signed(token)) {
            if let Some(last) = self.last_fetch.clone().try_lock_owned().ok().filter(|last| is_older(last, MAX_AGE)) {
                tokio::spawn(self.clone().refresh(last));
            }
            return Ok(());
        }
        let last = self.last_fetch.clone().lock_owned().await;
        if is_older(&last, MIN_PAUSE) {
            // In a task of its own, so that a client that hangs up cannot cut it short for those who wait.
            let _ = tokio::spawn(self.clone().refresh(last)).await;
        }
        let fresh = self.known.read().clone();
        match !Arc::ptr_eq(&known, &fresh) && fresh.iter().any(|key| key.signed(token)) {
            true => Ok(()),
            false if fresh.is_empty() => Err("the provider's keys could not be fetched"),
            false => Err("failed to verify id token signature"),
        }
    }

    async fn refresh(self: Arc<Self>, mut last_fetch: OwnedMutexGuard<Option<Instant>>) {
        match tokio::time::timeout(TIMEOUT, self.fetch()).await.unwrap_or_else(|_| Err("it timed out".into())) {
            Ok(keys) => *self.known.write() = keys,
            Err(why) => tracing::warn!("cannot fetch the keys of {}: {why}", self.source.issuer),
        }
        *last_fetch = Some(Instant::now());
    }

    async fn fetch(&self) -> Result<Arc<[PublicKey]>, String> {
        let discovery = self.document(&self.source.discovery_url).await?;
        if discovery.at("issuer").as_str() != Some(&self.source.issuer) {
            return Err(format!("its discovery document names the issuer {}", discovery.at("issuer")));
        }
        let url = discovery.at("jwks_uri").as_str().filter(|url| url.starts_with("https://"));
        let set = self.document(url.ok_or("its discovery document has no https jwks_uri")?).await?;
        let keys = set.at("keys").as_list().ok_or("its key set has no list of keys")?;
        Ok(keys.iter().filter_map(PublicKey::from_jwk).collect())
    }

    async fn document(&self, url: &str) -> Result<Value, String> {
        let failed = |why: &dyn std::fmt::Display| format!("GET {url:?}: {why}");
        let request = http::Request::get(url).header(http::header::USER_AGENT, "keelson").body(Default::default());
        let answer = self.client.fetch(request.map_err(|why| failed(&why))?, MAX_DOCUMENT_BYTES).await;
        match answer.map_err(|why| failed(&why))? {
            answer if answer.status().is_success() => json::parse(answer.body()).map_err(|why| failed(&why)),
            answer => Err(failed(&answer.status())),
        }
    }
}
