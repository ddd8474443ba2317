//! An HTTPS service on loopback that stands in for a webhook.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use keelson_net::issue::{Authority, Subject};
use keelson_net::{Identity, ListenOptions, Listener, Peer, ServerTls, TlsOptions, TrustStore, Usage};
use keelson_object::{Value, base64, json, value};
use tokio::task::JoinSet;

/// A request that a [`Mock`] got.
#[derive(Clone)]
pub struct Received {
    /// The headers.
    pub headers: http::HeaderMap,
    /// Whether it came with a client certificate.
    pub has_certificate: bool,
    /// The body, as JSON.
    pub body: Value,
}

/// A running service. Dropping this stops it.
pub struct Mock {
    url: String,
    authority: String,
    received: Arc<Mutex<Vec<Received>>>,
    _task: JoinSet<()>,
}

impl Mock {
    /// Answers each request with what `answer` makes of its body.
    pub fn start<F: Future<Output = Value> + Send + 'static>(
        answer: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Result<Self> {
        let (day, hosts) = (Duration::from_hours(24), ["127.0.0.1".to_owned()]);
        let (authority, own) = Authority::generate("mock-ca", day)?;
        let subject =
            Subject { common_name: "mock", organization: None, hosts: &hosts, usage: Usage::Server, lifetime: day };
        let issued = authority.issue(subject)?;
        let identity =
            Identity::from_pem(issued.certificate.as_bytes(), issued.key.as_bytes()).context("a bad pair")?;
        let client_authorities =
            TrustStore::from_pem(own.certificate.as_bytes()).context("a bad authority")?.subjects();
        let tls = ServerTls::new(identity, &[], &TlsOptions { client_authorities, ..TlsOptions::default() })?;
        let listener = Listener::bind(ListenOptions::new(([127, 0, 0, 1], 0).into()))?;
        let (url, received) = (format!("https://{}/", listener.address()), Arc::<Mutex<Vec<_>>>::default());
        let shared = Arc::new((answer, received.clone()));
        let handler = move |request: http::Request<_>, peer: Arc<Peer>| {
            let shared = shared.clone();
            async move {
                let (head, body) = request.into_parts();
                let bytes = BodyExt::collect(body).await.map(|all| all.to_bytes()).unwrap_or_default();
                let (body, has_certificate) = (json::parse(&bytes).unwrap_or_default(), !peer.chain().is_empty());
                if let Ok(mut received) = shared.1.lock() {
                    received.push(Received { headers: head.headers, has_certificate, body: body.clone() });
                }
                http::Response::new(shared.0(body).await.to_string())
            }
        };
        let mut task = JoinSet::new();
        task.spawn(listener.serve(tls.into(), handler, std::future::pending(), Duration::ZERO));
        Ok(Self { url, authority: own.certificate, received, _task: task })
    }

    /// The `clientConfig` of a webhook that leads here.
    pub fn client_config(&self) -> Value {
        value!({"url": (&self.url), "caBundle": (base64::encode(&self.authority))})
    }

    /// Writes a kubeconfig that leads here into a folder.
    pub fn kubeconfig(&self, folder: &Path) -> Result<PathBuf> {
        let cluster = value!({"server": (&self.url), "certificate-authority-data": (base64::encode(&self.authority))});
        let config = value!({
            "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "mock"}}],
            "clusters": [{"name": "mock", "cluster": cluster}],
        });
        let path = folder.join("mock.kubeconfig");
        std::fs::write(&path, config.to_string())?;
        Ok(path)
    }

    /// The requests so far, with those that are not yet answered.
    pub fn received(&self) -> Vec<Received> {
        self.received.lock().map(|received| received.clone()).unwrap_or_default()
    }
}
