//! A certificate chain together with its private key.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::aws_lc_rs::sign::any_supported_type;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SigningKey};
use x509_parser::parse_x509_certificate;

use crate::pem::{self, PemError};
use crate::{Live, Reloader};

/// What one end of a TLS connection presents.
#[derive(Clone)]
pub struct Identity(pub(crate) Live<CertifiedKey>);

impl Identity {
    /// Reads a chain, leaf first, and the leaf's key. They may share a file.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, PemError> {
        Ok(Self(read(certificate, key)?.into()))
    }

    /// The same, and again whenever the files change.
    pub fn follow(reloader: &Reloader, certificate: &Path, key: &Path) -> Result<Self, String> {
        let files = [certificate.to_owned(), key.to_owned()];
        reloader.follow(files.to_vec(), move |_| read(&files[0], &files[1]).map_err(|why| why.to_string())).map(Self)
    }

    /// From PEM in memory; `None` unless that is a chain and its key.
    pub fn from_pem(certificate: &[u8], key: &[u8]) -> Option<Self> {
        let chain = CertificateDer::pem_slice_iter(certificate).collect::<Result<_, _>>().ok()?;
        let signer = any_supported_type(&PrivateKeyDer::from_pem_slice(key).ok()?).ok()?;
        Some(Self(pair(chain, signer)?.into()))
    }

    /// The certificates, leaf first.
    pub fn chain(&self) -> Vec<CertificateDer<'static>> {
        self.0.get().cert.clone()
    }
}

fn read(certificate: &Path, key: &Path) -> Result<CertifiedKey, PemError> {
    let chain = pem::certificates(certificate)?;
    let signer = any_supported_type(&pem::private_key(key)?).map_err(|_| PemError::NoKey(key.into()))?;
    pair(chain, signer).ok_or_else(|| PemError::Mismatch { certificate: certificate.into(), key: key.into() })
}

/// rustls has this check too, but its parser refuses version 1 certificates.
fn pair(chain: Vec<CertificateDer<'static>>, signer: Arc<dyn SigningKey>) -> Option<CertifiedKey> {
    let belongs = parse_x509_certificate(chain.first()?).ok()?.1.public_key().raw == signer.public_key()?.as_ref();
    belongs.then(|| CertifiedKey::new(chain, signer))
}
