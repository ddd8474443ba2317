//! A server that an API object tells keelson to call: a conversion or admission webhook, or an aggregated API.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HOST, USER_AGENT};
use http::{HeaderValue, Request, Uri};
use keelson_api::admissionregistration::v1::WebhookClientConfig;
use keelson_net::{Client, ClientOptions, Identity, Live, Trust, TrustStore};
use keelson_object::view::View;
use keelson_object::{Quoted, Value, json};

use crate::Registry;
use crate::service_target::ServiceTarget;

/// Room for a batch of converted objects.
const MAX_ANSWER_BYTES: usize = 256 << 20;
/// How much of a refusal's body its error quotes.
const MAX_QUOTED_BYTES: usize = 2048;

/// Where a webhook is, and the connections to it. Keep one for as long as its configuration stays the same.
pub struct Webhook {
    /// The host and port by which it is known: those of its URL, or the DNS name of its Service.
    authority: String,
    path: String,
    service: Option<ServiceTarget>,
    /// A configuration that cannot be used fails each call, so that a failure policy can judge that.
    client: Result<Client, String>,
    authorization: Option<Live<HeaderValue>>,
}

/// Why a webhook gave no usable answer.
#[derive(Clone, Debug, PartialEq)]
pub struct WebhookError {
    /// The HTTP status, if it answered with one that is no success.
    pub code: Option<u16>,
    /// What went wrong, in the reference's words.
    pub message: String,
}

impl std::fmt::Display for WebhookError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for WebhookError {}

impl From<String> for WebhookError {
    fn from(message: String) -> Self {
        Self { code: None, message }
    }
}

impl Webhook {
    /// The webhook of a `clientConfig`. That of another API group can be [cast](View::cast) to this one.
    pub fn new(registry: &Registry, config: WebhookClientConfig<'_>, identity: Option<Identity>) -> Self {
        let trust = match config.ca_bundle().is_zero() {
            true => Some(Trust::System),
            false => TrustStore::from_pem(&config.ca_bundle().get()).map(Trust::Bundle),
        };
        Self::trusting(registry, config, trust, identity)
    }

    /// The same, but it accepts any certificate.
    pub fn unverified(registry: &Registry, config: WebhookClientConfig<'_>, identity: Option<Identity>) -> Self {
        Self::trusting(registry, config, Some(Trust::Anyone), identity)
    }

    fn trusting(
        registry: &Registry,
        config: WebhookClientConfig<'_>,
        trust: Option<Trust>,
        identity: Option<Identity>,
    ) -> Self {
        let service = config.service().some().map(|service| ServiceTarget::new(registry, service));
        let server_name = service.as_ref().map(ServiceTarget::dns_name);
        let path = match config.service().some() {
            Some(service) => service.path().or_zero().get(),
            None => split_url(config.url().or_zero().get()).1,
        };
        let dialer = if service.is_some() { &registry.egress.cluster } else { &registry.egress.control_plane };
        let client = trust
            .ok_or_else(|| "unable to load root certificates: unable to parse bytes as PEM block".to_owned())
            .and_then(|trust| {
                Client::new(ClientOptions { trust, identity, server_name, http2: false }).map_err(|why| why.to_string())
            })
            .map(|client| client.through(dialer));
        Self { authority: Self::authority_of(config), path: clean_path(path), service, client, authorization: None }
    }

    /// The same webhook, which is sent this `Authorization` header.
    pub fn authorized(self, authorization: Option<Live<HeaderValue>>) -> Self {
        Self { authorization, ..self }
    }

    /// The `host:port` that a `clientConfig` names, by which an identity is chosen for it. A URL may have no port.
    pub fn authority_of(config: WebhookClientConfig<'_>) -> String {
        match config.service().some() {
            Some(service) => {
                format!("{}.{}.svc:{}", service.name(), service.namespace(), service.port().get().unwrap_or(443))
            }
            None => split_url(config.url().or_zero().get()).0.to_owned(),
        }
    }

    /// Its client, for a request that [`Self::post`] cannot make. Address that with [`Self::aim`].
    pub fn client(&self) -> Result<&Client, WebhookError> {
        self.client.as_ref().map_err(|why| why.clone().into())
    }

    /// Addresses a request to a path and query on this server, wherever its Service leads at present.
    pub async fn aim<B>(&self, request: &mut Request<B>, path_and_query: &str) -> Result<(), WebhookError> {
        let dialled = match &self.service {
            Some(service) => &service.resolve().await?,
            None => &self.authority,
        };
        let uri = Uri::builder().scheme("https").authority(dialled.as_str()).path_and_query(path_and_query).build();
        *request.uri_mut() = uri.map_err(|why| why.to_string())?;
        let host = HeaderValue::from_str(&self.authority).map_err(|why| why.to_string())?;
        request.headers_mut().insert(HOST, host);
        Ok(())
    }

    /// Posts JSON, and returns the JSON of a successful answer.
    pub async fn post(&self, body: impl Into<Bytes>, timeout: Duration) -> Result<Value, WebhookError> {
        let target = format!("{}?timeout={}s", self.path, timeout.as_millis().div_ceil(1000));
        let failed = |why: &dyn std::fmt::Display| format!("Post \"https://{}{target}\": {why}", self.authority);
        let client = self.client()?;
        let mut request = Request::post("/")
            .header(CONTENT_TYPE, "application/json")
            .header(ACCEPT, "application/json, */*")
            .header(USER_AGENT, "kube-apiserver-admission")
            .body(body.into())
            .map_err(|why| failed(&why))?;
        request
            .headers_mut()
            .extend(self.authorization.iter().map(|header| (AUTHORIZATION, HeaderValue::clone(&header.get()))));
        let call = async {
            self.aim(&mut request, &target).await.map_err(|why| failed(&why))?;
            client.fetch(request, MAX_ANSWER_BYTES).await.map_err(|why| failed(&why))
        };
        let answer = tokio::time::timeout(timeout, call).await.map_err(|_| failed(&"context deadline exceeded"))??;
        match answer.status().as_u16() {
            200..=206 => json::parse(answer.body())
                .map_err(|why| format!("couldn't get version/kind; json parse error: {why}").into()),
            code => Err(WebhookError { code: Some(code), message: refusal(code, answer.body()) }),
        }
    }
}

/// The authority and the path of a valid webhook URL.
fn split_url(url: &str) -> (&str, &str) {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest.split(['?', '#']).next().unwrap_or_default();
    rest.split_at(rest.find('/').unwrap_or(rest.len()))
}

/// Drops repeated slashes and dot segments, and escapes what a request line cannot hold. A final slash stays.
fn clean_path(path: &str) -> String {
    keelson_net::escape_percent(&keelson_net::resolve_dots(path), b"/%!$&'()*+,;=:@")
}

fn refusal(code: u16, body: &[u8]) -> String {
    let status = json::parse(body).unwrap_or_default();
    if let (Some("Status"), Some(message)) = (status.at("kind").as_str(), status.at("message").as_str()) {
        return message.into();
    }
    let text = String::from_utf8_lossy(&body[..body.len().min(MAX_QUOTED_BYTES)]);
    match code {
        400 => "the server rejected our request for an unknown reason".into(),
        401 => "the server has asked for the client to provide credentials".into(),
        403 => text.trim().into(),
        404 => "the server could not find the requested resource".into(),
        405 => "the server does not allow this method on the requested resource".into(),
        429 => "the server has received too many requests and has asked us to try again later".into(),
        503 => "the server is currently unable to handle the request".into(),
        500.. => format!("an error on the server ({}) has prevented the request from succeeding", Quoted(text.trim())),
        _ => format!("the server responded with the status code {code} but did not return more information"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_cleaned() {
        let cleaned = ["", "//", "//a//b", "/a/./c/../b/", "/a b"].map(clean_path);
        assert_eq!(cleaned, ["/", "/", "/a/b", "/a/b/", "/a%20b"]);
    }
}
