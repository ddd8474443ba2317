//! Signature checks with rustls's algorithms, on certificates that its own parser may refuse.

use std::sync::LazyLock;

use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::SignatureVerificationAlgorithm;
use x509_parser::asn1_rs::{Any, FromDer};
use x509_parser::certificate::X509Certificate;

/// As in Go, nothing based on SHA-1 or MD5 is among them.
pub static ALGORITHMS: LazyLock<WebPkiSupportedAlgorithms> =
    LazyLock::new(|| aws_lc_rs::default_provider().signature_verification_algorithms);

/// The contents of one member of a DER sequence.
fn member(sequence: &[u8], index: usize) -> Option<&[u8]> {
    let mut rest = Any::from_der(sequence).ok()?.1.data;
    for _ in 0..index {
        rest = Any::from_der(rest).ok()?.0;
    }
    Some(Any::from_der(rest).ok()?.1.data)
}

/// Whether `signer`'s key made `signature`, by the first of `algorithms` that suits the key.
pub fn verify<'a>(
    signer: &X509Certificate<'_>,
    algorithms: impl IntoIterator<Item = &'a &'static dyn SignatureVerificationAlgorithm>,
    message: &[u8],
    signature: &[u8],
) -> bool {
    let key = signer.public_key();
    let kind = member(key.raw, 0);
    algorithms
        .into_iter()
        .find(|algorithm| kind == Some(algorithm.public_key_alg_id().as_ref()))
        .is_some_and(|algorithm| algorithm.verify_signature(&key.subject_public_key.data, message, signature).is_ok())
}

/// Whether `issuer`'s key signed `certificate`.
pub fn signed(issuer: &X509Certificate<'_>, certificate: &X509Certificate<'_>) -> bool {
    let named = member(certificate.as_raw(), 1);
    let algorithms = ALGORITHMS.all.iter().filter(|algorithm| named == Some(algorithm.signature_alg_id().as_ref()));
    verify(issuer, algorithms, certificate.tbs_certificate.as_ref(), &certificate.signature_value.data)
}
