//! The server's side of the TLS handshake.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{aws_lc_rs, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::NoServerSessionStorage;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme,
    SupportedCipherSuite,
};
use x509_parser::certificate::X509Certificate;

use crate::serving::Serving;
use crate::signature::{self, ALGORITHMS};
use crate::{Identity, NamedIdentity};

/// A version of TLS.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TlsVersion {
    /// TLS 1.2.
    #[default]
    Tls12,
    /// TLS 1.3.
    Tls13,
}

/// What the handshake offers.
#[derive(Clone, Debug, Default)]
pub struct TlsOptions {
    /// The oldest version accepted.
    pub min_version: TlsVersion,
    /// The TLS 1.2 suites allowed, by IANA name; empty for all. As in Go, TLS 1.3's cannot be chosen.
    pub cipher_suites: Vec<String>,
    /// Offers HTTP/1.1 only.
    pub disable_http2: bool,
    /// The [`crate::TrustStore::subjects`] whose client certificates are asked for. If empty, none is.
    pub client_authorities: Vec<Vec<u8>>,
}

/// The options leave no way to shake hands.
#[derive(Debug, thiserror::Error)]
#[error("cannot set up TLS: {0}; check --tls-cipher-suites and --tls-min-version")]
pub struct TlsError(#[from] Error);

/// A server's TLS settings.
pub struct ServerTls {
    config: Arc<ServerConfig>,
    /// A client that dials an IP address sends no name.
    by_address: Vec<(IpAddr, Arc<ServerConfig>)>,
}

impl ServerTls {
    /// Settings that present `identity`, unless one of `named` is for the host that the client asks for.
    pub fn new(identity: Identity, named: &[NamedIdentity], options: &TlsOptions) -> Result<Self, TlsError> {
        let mut provider = aws_lc_rs::default_provider();
        provider.cipher_suites.retain(|suite| {
            let name = suite.suite().as_str().unwrap_or_default();
            // Go also knows the ChaCha20 suites without their hash.
            let is_named = |allowed: &String| allowed == name || Some(&**allowed) == name.strip_suffix("_SHA256");
            matches!(suite, SupportedCipherSuite::Tls13(_))
                || options.cipher_suites.is_empty()
                || options.cipher_suites.iter().any(is_named)
        });
        let versions: &[_] = match options.min_version {
            TlsVersion::Tls12 => &[&TLS13, &TLS12],
            TlsVersion::Tls13 => &[&TLS13],
        };
        let hints = options.client_authorities.iter().cloned().map(DistinguishedName::from).collect();
        let serving = Serving { named: named.to_vec(), unnamed: identity.clone(), default: identity };
        let mut config = ServerConfig::builder_with_provider(provider.into())
            .with_protocol_versions(versions)?
            .with_client_cert_verifier(Arc::new(JudgeLater { hints }))
            .with_cert_resolver(Arc::new(serving.clone()));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        config.alpn_protocols.drain(..usize::from(options.disable_http2));
        // Kubernetes clients keep their connections and do not resume sessions.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        let mut by_address = Vec::new();
        for NamedIdentity { hosts, identity } in named {
            for address in hosts.iter().filter_map(|host| host.parse().ok()) {
                let mut own = config.clone();
                own.cert_resolver = Arc::new(Serving { unnamed: identity.clone(), ..serving.clone() });
                by_address.push((address, own.into()));
            }
        }
        Ok(Self { config: config.into(), by_address })
    }

    /// The settings for a connection to the server's `address`.
    pub(crate) fn config(&self, address: IpAddr) -> Arc<ServerConfig> {
        self.by_address.iter().find(|(own, _)| *own == address).map_or(&self.config, |(_, config)| config).clone()
    }
}

/// Makes the client prove that it holds its certificate's key, and leaves the chain to authentication: an untrusted one
/// means 401 or falls through to a token, and must not fail the handshake.
#[derive(Debug)]
struct JudgeLater {
    hints: Vec<DistinguishedName>,
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Error> {
    Ok(x509_parser::parse_x509_certificate(der).map_err(|_| CertificateError::BadEncoding)?.1)
}

/// Checks a handshake signature. Unlike rustls's own check, it takes a v1 certificate.
pub(crate) fn verify_tls12(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, Error> {
    let algorithms = ALGORITHMS.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
    if signature::verify(&parse(certificate)?, algorithms, message, signed.signature()) {
        Ok(HandshakeSignatureValid::assertion())
    } else {
        Err(CertificateError::BadSignature.into())
    }
}

pub(crate) fn verify_tls13(
    message: &[u8],
    certificate: &CertificateDer<'_>,
    signed: &DigitallySignedStruct,
) -> Result<HandshakeSignatureValid, Error> {
    verify_tls13_signature_with_raw_key(message, &parse(certificate)?.public_key().raw.into(), signed, &ALGORITHMS)
}

impl ClientCertVerifier for JudgeLater {
    fn offer_client_auth(&self) -> bool {
        !self.hints.is_empty()
    }

    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.hints
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12(message, certificate, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13(message, certificate, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        ALGORITHMS.supported_schemes()
    }
}
