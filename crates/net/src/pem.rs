//! Certificates and private keys from PEM files, however an editor saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// Why a file gave no certificate or key. It never quotes the file's contents.
#[derive(Debug, thiserror::Error)]
pub enum PemError {
    /// The file could not be read.
    #[error("cannot read {0:?}: {1}; check the path and its permissions")]
    Unreadable(PathBuf, io::Error),
    /// The file holds no certificate, or a broken one.
    #[error("{0:?} holds no valid certificate; give a whole PEM file with a BEGIN CERTIFICATE block")]
    NoCertificate(PathBuf),
    /// The file holds no private key that can be used.
    #[error(
        "{0:?} holds no usable private key; give an unencrypted PEM key: RSA (2048 to 8192 bits), ECDSA or Ed25519"
    )]
    NoKey(PathBuf),
    /// The key is not the one that the first certificate names.
    #[error("the key in {key:?} does not belong to the first certificate in {certificate:?}; give a matching pair")]
    Mismatch {
        /// The certificate file.
        certificate: PathBuf,
        /// The key file.
        key: PathBuf,
    },
}

/// The file's text without byte-order marks (joined files have several), carriage returns or indentation.
fn read(path: &Path) -> Result<String, PemError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes))
        .map_err(|error| PemError::Unreadable(path.into(), error))?;
    let text = String::from_utf8_lossy(&bytes).replace('\u{feff}', "");
    Ok(text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
}

/// The label and the bytes of each block in the file.
pub fn blocks(path: &Path) -> Result<Vec<(String, Vec<u8>)>, PemError> {
    let text = read(path)?;
    Ok(x509_parser::pem::Pem::iter_from_buffer(text.as_bytes())
        .map_while(Result::ok)
        .map(|block| (block.label, block.contents))
        .collect())
}

/// Every certificate in the file, in order: at least one.
pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, PemError> {
    CertificateDer::pem_slice_iter(read(path)?.as_bytes())
        .map(|der| der.ok().filter(|der| x509_parser::parse_x509_certificate(der).is_ok()))
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
        .ok_or_else(|| PemError::NoCertificate(path.into()))
}

/// The certificates of a file as PEM, written afresh: the file may hold a key too.
pub fn certificates_text(path: &Path) -> Result<String, PemError> {
    let mut text = String::new();
    for certificate in certificates(path)? {
        let lines: String = certificate.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
        text += &format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n");
    }
    Ok(text)
}

/// The first private key in the file: PKCS#1, SEC1 or PKCS#8.
pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, PemError> {
    PrivateKeyDer::from_pem_slice(read(path)?.as_bytes()).map_err(|_| PemError::NoKey(path.into()))
}
