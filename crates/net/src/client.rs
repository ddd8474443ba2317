//! Outbound HTTP, to webhooks and other servers. Connections are kept and shared; redirects are never followed.

use std::error::Error;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arc_swap::ArcSwap;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, OtherError, SignatureScheme};
use tower_service::Service;

use crate::egress::{Connector, Socket};
use crate::signature::ALGORITHMS;
use crate::{Dialer, Identity, TrustStore, Usage, tls, unix_now};

const IDLE_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_IDLE_PER_HOST: usize = 25;

/// The body of a request that is streamed.
pub type OutboundBody = BoxBody<Bytes, Box<dyn Error + Send + Sync>>;

/// Whose certificates a client accepts.
#[derive(Default)]
pub enum Trust {
    /// The machine's authorities.
    #[default]
    System,
    /// These alone.
    Bundle(TrustStore),
    /// Any, for the places where the API itself says not to verify.
    Anyone,
}

/// How a client connects.
#[derive(Default)]
pub struct ClientOptions {
    /// Whose certificates it accepts.
    pub trust: Trust,
    /// The certificate that it presents.
    pub identity: Option<Identity>,
    /// The name that the server's certificate must have, if that is not the host in the URL.
    pub server_name: Option<String>,
    /// Whether to offer HTTP/2. Upgrades need HTTP/1.1, and so does spreading calls over a Service's backends.
    pub http2: bool,
}

/// A request got no answer. The message holds every cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct CallError(String);

impl CallError {
    /// Whether an open connection ended before the answer, so that another attempt may well succeed.
    pub fn is_lost_connection(&self) -> bool {
        ["reset", "connection closed", "roken pipe"].iter().any(|sign| self.0.contains(sign))
    }

    pub(crate) fn new(error: &dyn Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| (*error).source()).map(ToString::to_string);
        // hyper and rustls wrap the causes in words that say nothing.
        let causes = causes.filter(|cause| !cause.starts_with("client error"));
        Self(causes.map(|cause| cause.trim_start_matches("other error: ").to_owned()).collect::<Vec<_>>().join(": "))
    }
}

/// An HTTP and HTTPS client. Clones share its connections. It sets no time limit on a request: the caller does.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

type Pool = hyper_util::client::legacy::Client<HttpsConnector<Connector>, OutboundBody>;

struct Shared {
    trust: Arc<Trust>,
    identity: Option<Identity>,
    server_name: Option<String>,
    http2: bool,
    dialer: Dialer,
    /// The connections, once there are any, and the certificate that they present.
    pool: ArcSwap<(Option<Arc<CertifiedKey>>, Option<Pool>)>,
}

impl Client {
    /// A client with no connections yet.
    pub fn new(options: ClientOptions) -> Result<Self, CallError> {
        let ClientOptions { trust, identity, server_name, http2 } = options;
        let (dialer, pool) = Default::default();
        let client = Self(Arc::new(Shared { trust: trust.into(), identity, server_name, http2, dialer, pool }));
        client.connector(None)?;
        Ok(client)
    }

    /// A client with the same settings, whose connections `dialer` makes.
    pub fn through(self, dialer: &Dialer) -> Self {
        let Shared { trust, identity, server_name, http2, .. } = &*self.0;
        let (trust, identity, server_name) = (trust.clone(), identity.clone(), server_name.clone());
        Self(Arc::new(Shared {
            trust,
            identity,
            server_name,
            http2: *http2,
            dialer: dialer.clone(),
            pool: ArcSwap::default(),
        }))
    }

    fn certificate(&self) -> Option<Arc<CertifiedKey>> {
        self.0.identity.as_ref().map(|identity| identity.0.get())
    }

    /// A new certificate gets new connections: a busy one would otherwise present the old until that had expired.
    fn pool(&self) -> Result<Pool, CallError> {
        let certificate = self.certificate();
        if let (presented, Some(pool)) = &**self.0.pool.load()
            && presented.as_ref().map(Arc::as_ptr) == certificate.as_ref().map(Arc::as_ptr)
        {
            return Ok(pool.clone());
        }
        let pool = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_PER_HOST)
            .build(self.connector(certificate.clone())?);
        self.0.pool.store(Arc::new((certificate, Some(pool.clone()))));
        Ok(pool)
    }

    fn connector(&self, certificate: Option<Arc<CertifiedKey>>) -> Result<HttpsConnector<Connector>, CallError> {
        let options = &*self.0;
        let config = tls_config(options.trust.clone(), certificate).map_err(|error| CallError::new(&error))?;
        let tcp = Connector(options.dialer.clone());
        let mut builder = HttpsConnectorBuilder::new().with_tls_config(config).https_or_http();
        if let Some(name) = options.server_name.clone() {
            builder = builder.with_server_name_resolver(FixedServerNameResolver::new(
                name.try_into().map_err(|error| CallError::new(&error))?,
            ));
        }
        Ok(if options.http2 {
            builder.enable_all_versions().wrap_connector(tcp)
        } else {
            builder.enable_http1().wrap_connector(tcp)
        })
    }

    /// A connection of its own to the host of a URL, with TLS if that is `https`.
    pub(crate) async fn open(&self, url: http::Uri) -> std::io::Result<impl Socket + use<>> {
        let mut connector = self.connector(self.certificate()).map_err(std::io::Error::other)?;
        connector.call(url).await.map(TokioIo::new).map_err(std::io::Error::other)
    }

    /// Sends a request, and returns once the head of the response is there.
    pub async fn send(&self, request: Request<OutboundBody>) -> Result<Response<Incoming>, CallError> {
        self.pool()?.request(request).await.map_err(|error| CallError::new(&error))
    }

    /// Sends a request and reads the whole response, which may have at most `max_bytes`.
    pub async fn fetch(&self, request: Request<Bytes>, max_bytes: usize) -> Result<Response<Bytes>, CallError> {
        let (head, body) =
            self.send(request.map(|body| Full::new(body).map_err(Into::into).boxed())).await?.into_parts();
        let body = Limited::new(body, max_bytes).collect().await.map_err(|error| CallError::new(&*error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

pub(crate) fn tls_config(
    trust: Arc<Trust>,
    certificate: Option<Arc<CertifiedKey>>,
) -> Result<ClientConfig, rustls::Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let versions = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let verifying = versions.dangerous().with_custom_certificate_verifier(trust);
    Ok(match certificate {
        Some(certificate) => verifying.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certificate))),
        None => verifying.with_no_client_auth(),
    })
}

impl std::fmt::Debug for Trust {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Trust")
    }
}

/// Chains are judged as Go judges them: a webhook's `caBundle` is often its own self-signed certificate.
impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        static SYSTEM: LazyLock<TrustStore> =
            LazyLock::new(|| TrustStore::new(rustls_native_certs::load_native_certs().certs));
        let store = match self {
            Self::System => &SYSTEM,
            Self::Bundle(store) => store,
            Self::Anyone => return Ok(ServerCertVerified::assertion()),
        };
        let chain: Vec<_> = std::iter::once(leaf).chain(intermediates).cloned().collect();
        store
            .verify(&chain, Usage::Server, unix_now())
            .map_err(|error| rustls::Error::Other(OtherError(Arc::new(error))))?;
        rustls::client::verify_server_name(&ParsedCertificate::try_from(leaf)?, name)
            .map(|()| ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        tls::verify_tls12(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        tls::verify_tls13(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
