//! A service that reviews tokens or requests: how it is reached, retried and remembered.

mod cache;
mod kubeconfig;
mod user;

use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Uri};
use keelson_net::{Client, Live};
use keelson_object::{Value, json};

pub(crate) use cache::Cache;
pub use kubeconfig::{Credentials, Keyring};
pub use user::UserClient;

pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// The pauses between attempts, as multiples of the first.
const BACK_OFF: [f64; 4] = [1.0, 1.5, 2.25, 3.4];

/// A webhook, as flags describe it.
#[derive(Clone, Debug)]
pub struct WebhookOptions {
    /// Where it is, and the credentials for it.
    pub kubeconfig: PathBuf,
    /// The version of the reviews that it is sent: `v1` or `v1beta1`.
    pub version: String,
    /// How long a yes is remembered.
    pub accepted_ttl: Duration,
    /// How long any other answer is.
    pub refused_ttl: Duration,
}

/// A service that a kubeconfig leads to.
pub struct Endpoint {
    client: Client,
    url: Uri,
    authorization: Option<Live<HeaderValue>>,
}

enum Failure {
    Passing(String),
    Lasting(String),
}

impl Endpoint {
    /// Posts a review, and returns the status of the answer. An error holds nothing of either body.
    pub(crate) async fn review(&self, review: &Value, timeout: Duration) -> Result<Value, String> {
        let answer = tokio::time::timeout(timeout, self.deliver(json::to_vec(review).into(), FIRST_PAUSE)).await;
        let answer = answer.unwrap_or_else(|_| Err(format!("no answer within {timeout:?}")))?;
        let is_review = |body: &Value| {
            body.as_map().is_some() && (body.text_at("kind").is_empty() || body.at("kind") == review.at("kind"))
        };
        let body = json::parse(&answer).ok().filter(is_review);
        Ok(body.ok_or("its answer is not a review in JSON")?.at("status").clone())
    }

    /// Posts JSON and returns the answer. It tries up to five times while the failure is one that may pass.
    pub async fn deliver(&self, body: Bytes, first_pause: Duration) -> Result<Bytes, String> {
        let mut pauses = BACK_OFF.into_iter();
        loop {
            let answer = tokio::time::timeout(MAX_TIMEOUT, self.post(body.clone())).await;
            let answer = answer.unwrap_or_else(|_| Err(Failure::Passing(format!("no answer within {MAX_TIMEOUT:?}"))));
            match (answer, pauses.next()) {
                (Ok(answer), _) => return Ok(answer),
                (Err(Failure::Passing(_)), Some(factor)) => tokio::time::sleep(first_pause.mul_f64(factor)).await,
                (Err(Failure::Passing(why) | Failure::Lasting(why)), _) => return Err(why),
            }
        }
    }

    async fn post(&self, body: Bytes) -> Result<Bytes, Failure> {
        let mut request =
            Request::post(&self.url).header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, &*authorization.get());
        }
        let request = request.body(body).map_err(|why| Failure::Lasting(why.to_string()))?;
        let answer = self.client.fetch(request, MAX_ANSWER_BYTES).await.map_err(|why| {
            if why.is_lost_connection() { Failure::Passing(why.to_string()) } else { Failure::Lasting(why.to_string()) }
        })?;
        let refusal = || format!("it answered {}", answer.status());
        match answer.status().as_u16() {
            200..=206 => Ok(answer.into_body()),
            429 | 500.. => Err(Failure::Passing(refusal())),
            _ => Err(Failure::Lasting(refusal())),
        }
    }
}
