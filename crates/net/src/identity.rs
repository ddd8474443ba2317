//! A certificate chain together with its private key.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::CertificateDer;
use rustls::sign::CertifiedKey;
use x509_parser::parse_x509_certificate;

use crate::pem::{self, PemError};

/// What one end of a TLS connection presents.
#[derive(Clone)]
pub struct Identity(pub(crate) Arc<CertifiedKey>);

impl Identity {
    /// Reads a chain, leaf first, and the leaf's key. They may share a file.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, PemError> {
        let chain = pem::certificates(certificate)?;
        let signer = any_supported_type(&pem::private_key(key)?).map_err(|_| PemError::NoKey(key.into()))?;
        // rustls has this check too, but its parser refuses version 1 certificates.
        let leaf = chain.first().and_then(|leaf| parse_x509_certificate(leaf).ok());
        match (leaf, signer.public_key()) {
            (Some((_, leaf)), Some(public)) if leaf.public_key().raw == public.as_ref() => {}
            _ => return Err(PemError::Mismatch { certificate: certificate.into(), key: key.into() }),
        }
        Ok(Self(Arc::new(CertifiedKey::new(chain, signer))))
    }

    /// The certificates, leaf first.
    pub fn chain(&self) -> &[CertificateDer<'static>] {
        &self.0.cert
    }
}
