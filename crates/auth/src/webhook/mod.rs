//! A service that reviews tokens or requests: how it is reached, retried and remembered.

mod cache;
mod kubeconfig;

use std::path::PathBuf;
use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, Uri};
use keelson_net::{Client, Live};
use keelson_object::{Value, json};

pub(crate) use cache::Cache;

pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const RETRY_AFTER_MILLIS: [u64; 4] = [500, 750, 1125, 1700];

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

pub(crate) struct Endpoint {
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
    pub async fn review(&self, review: &Value, timeout: Duration) -> Result<Value, String> {
        let attempts = async {
            let mut pauses = RETRY_AFTER_MILLIS.into_iter();
            loop {
                match (self.post(review).await, pauses.next()) {
                    (Ok(status), _) => return Ok(status),
                    (Err(Failure::Passing(_)), Some(pause)) => tokio::time::sleep(Duration::from_millis(pause)).await,
                    (Err(Failure::Passing(why) | Failure::Lasting(why)), _) => return Err(why),
                }
            }
        };
        let outcome = tokio::time::timeout(timeout, attempts).await;
        outcome.unwrap_or_else(|_| Err(format!("no answer within {timeout:?}")))
    }

    async fn post(&self, review: &Value) -> Result<Value, Failure> {
        let mut request =
            Request::post(&self.url).header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json");
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, &*authorization.get());
        }
        let request = request.body(json::to_vec(review).into()).map_err(|why| Failure::Lasting(why.to_string()))?;
        let answer = self.client.fetch(request, MAX_ANSWER_BYTES).await.map_err(|why| {
            if why.is_lost_connection() { Failure::Passing(why.to_string()) } else { Failure::Lasting(why.to_string()) }
        })?;
        let refusal = || format!("it answered {}", answer.status());
        match answer.status().as_u16() {
            200..=206 => {}
            429 | 500.. => return Err(Failure::Passing(refusal())),
            _ => return Err(Failure::Lasting(refusal())),
        }
        let is_review = |body: &Value| {
            body.as_map().is_some()
                && body.at("kind").as_str().is_none_or(|kind| kind.is_empty() || body.at("kind") == review.at("kind"))
        };
        let body = json::parse(answer.body()).ok().filter(is_review);
        Ok(body.ok_or_else(|| Failure::Lasting("its answer is not a review in JSON".into()))?.at("status").clone())
    }
}
