//! Certificates, requests for them and keys, as objects carry them. No message shows their contents.

use aws_lc_rs::signature::{
    self as sig, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, UnparsedPublicKey, VerificationAlgorithm,
};
use keelson_object::{Quoted, base64};
use x509_parser::certification_request::X509CertificationRequest;
use x509_parser::prelude::FromDer;

/// Each kind of signature by its OID, and the algorithms for the keys that can make it.
const SIGNATURES: &[(&str, &[&dyn VerificationAlgorithm])] = &[
    ("1.2.840.113549.1.1.5", &[&sig::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY]),
    (
        "1.2.840.113549.1.1.10",
        &[&sig::RSA_PSS_2048_8192_SHA256, &sig::RSA_PSS_2048_8192_SHA384, &sig::RSA_PSS_2048_8192_SHA512],
    ),
    ("1.2.840.113549.1.1.11", &[&sig::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY]),
    ("1.2.840.113549.1.1.12", &[&sig::RSA_PKCS1_2048_8192_SHA384]),
    ("1.2.840.113549.1.1.13", &[&sig::RSA_PKCS1_1024_8192_SHA512_FOR_LEGACY_USE_ONLY]),
    (
        "1.2.840.10045.4.3.2",
        &[&sig::ECDSA_P256_SHA256_ASN1, &sig::ECDSA_P384_SHA256_ASN1, &sig::ECDSA_P521_SHA256_ASN1],
    ),
    (
        "1.2.840.10045.4.3.3",
        &[&sig::ECDSA_P256_SHA384_ASN1, &sig::ECDSA_P384_SHA384_ASN1, &sig::ECDSA_P521_SHA384_ASN1],
    ),
    (
        "1.2.840.10045.4.3.4",
        &[&sig::ECDSA_P256_SHA512_ASN1, &sig::ECDSA_P384_SHA512_ASN1, &sig::ECDSA_P521_SHA512_ASN1],
    ),
    ("1.3.101.112", &[&sig::ED25519]),
];

struct Block {
    label: String,
    has_headers: bool,
    der: Vec<u8>,
}

/// The well-formed PEM blocks in a text. Anything around them is skipped.
fn blocks(text: &[u8]) -> Vec<Block> {
    let text = String::from_utf8_lossy(text);
    let (mut found, mut open) = (Vec::new(), None);
    for line in text.lines().map(str::trim_end) {
        let marker = |word: &str| line.strip_prefix(word)?.strip_suffix("-----");
        if let Some(label) = marker("-----BEGIN ") {
            open = Some((label, false, String::new()));
        } else if let Some(end) = marker("-----END ") {
            if let Some((label, has_headers, body)) = open.take().filter(|(label, ..)| *label == end) {
                found.extend(base64::decode(&body).map(|der| Block { label: label.into(), has_headers, der }));
            }
        } else if let Some((_, has_headers, body)) = &mut open {
            match body.is_empty() && line.contains(':') {
                true => *has_headers = true,
                false => body.extend(line.split_ascii_whitespace()),
            }
        }
    }
    found
}

/// A PKCS#10 request, signed by its own key.
pub(crate) fn check_request(pem: &[u8]) -> Result<(), &'static str> {
    let first = blocks(pem).into_iter().next().filter(|block| block.label == "CERTIFICATE REQUEST");
    let block = first.ok_or("PEM block type must be CERTIFICATE REQUEST")?;
    let request = match X509CertificationRequest::from_der(&block.der) {
        Ok(([], request)) => request,
        Ok(_) => return Err("asn1: syntax error: trailing data"),
        Err(_) => return Err("asn1: syntax error: malformed certificate request"),
    };
    let (oid, info) = (request.signature_algorithm.algorithm.to_id_string(), &request.certification_request_info);
    let algorithms = SIGNATURES.iter().find(|signature| signature.0 == oid).map(|signature| signature.1);
    let algorithms = algorithms.ok_or("x509: cannot verify signature: algorithm unimplemented")?;
    let verifies = |algorithm: &&'static dyn VerificationAlgorithm| {
        let key = UnparsedPublicKey::new(*algorithm, &info.subject_pki.subject_public_key.data);
        key.verify(info.raw, &request.signature_value.data).is_ok()
    };
    match algorithms.iter().any(verifies) {
        true => Ok(()),
        false if oid.starts_with("1.2.840.113549") => Err("crypto/rsa: verification error"),
        false if oid.starts_with("1.2.840.10045") => Err("x509: ECDSA verification failure"),
        false => Err("x509: Ed25519 verification failure"),
    }
}

/// Whether a bundle holds a certificate that can be read.
pub fn holds_certificate(pem: &[u8]) -> bool {
    blocks(pem)
        .iter()
        .any(|block| block.label == "CERTIFICATE" && x509_parser::parse_x509_certificate(&block.der).is_ok())
}

/// Whom a request for a certificate names.
pub struct RequestSubject {
    /// The common name; the last, if there are several.
    pub common_name: String,
    /// The organizations.
    pub organizations: Vec<String>,
}

/// The subject of a PKCS#10 request, unless some of it cannot be read.
pub fn request_subject(pem: &[u8]) -> Option<RequestSubject> {
    let block = blocks(pem).into_iter().next().filter(|block| block.label == "CERTIFICATE REQUEST")?;
    let subject = X509CertificationRequest::from_der(&block.der).ok()?.1.certification_request_info.subject;
    let text = |attribute: &x509_parser::x509::AttributeTypeAndValue<'_>| attribute.as_str().ok().map(str::to_owned);
    Some(RequestSubject {
        common_name: subject.iter_common_name().last().map_or(Some(String::new()), text)?,
        organizations: subject.iter_organization().map(text).collect::<Option<_>>()?,
    })
}

/// One or more certificates, and no other blocks.
pub(crate) fn check_certificates(pem: &[u8]) -> Result<(), String> {
    let blocks = blocks(pem);
    if blocks.is_empty() {
        return Err("must contain at least one CERTIFICATE PEM block".into());
    }
    blocks.iter().try_for_each(|block| match block {
        _ if block.label != "CERTIFICATE" => {
            Err(format!("only CERTIFICATE PEM blocks are allowed, found {}", Quoted(&block.label)))
        }
        _ if block.has_headers => Err("no PEM block headers are permitted".into()),
        _ if block.der.is_empty() => Err("found CERTIFICATE PEM block containing 0 certificates".into()),
        _ => {
            x509_parser::parse_x509_certificate(&block.der).map(drop).map_err(|_| "x509: malformed certificate".into())
        }
    })
}

/// A certificate and its private key.
pub(crate) fn check_key_pair(certificate: &[u8], key: &[u8]) -> Result<(), String> {
    const SWITCHED: &str = "tls: failed to find certificate PEM data in certificate input, but did find a private key; PEM inputs may have been switched";
    let is_key = |block: &Block| block.label == "PRIVATE KEY" || block.label.ends_with(" PRIVATE KEY");
    let labels = |blocks: &[Block]| blocks.iter().map(|block| &*block.label).collect::<Vec<_>>().join(" ");
    let (certificates, keys) = (blocks(certificate), blocks(key));
    let leaf = certificates.iter().find(|block| block.label == "CERTIFICATE").ok_or_else(|| match &certificates[..] {
        [] => "tls: failed to find any PEM data in certificate input".into(),
        [only] if is_key(only) => SWITCHED.into(),
        others => format!(
            "tls: failed to find \"CERTIFICATE\" PEM block in certificate input after skipping PEM blocks of the following types: [{}]",
            labels(others)
        ),
    })?;
    let key = keys.iter().find(|block| is_key(block)).ok_or_else(|| match &keys[..] {
        [] => "tls: failed to find any PEM data in key input".into(),
        [only] if only.label == "CERTIFICATE" => "tls: found a certificate rather than a key in the PEM for the private key".into(),
        others => format!(
            "tls: failed to find PEM block with type ending in \"PRIVATE KEY\" in key input after skipping PEM blocks of the following types: [{}]",
            labels(others)
        ),
    })?;
    let (_, leaf) = x509_parser::parse_x509_certificate(&leaf.der).map_err(|_| "x509: malformed certificate")?;
    match public_key(&key.der) {
        Some(public) if public != *leaf.public_key().subject_public_key.data => {
            Err("tls: private key does not match public key".into())
        }
        // A well-formed key of another size or curve gets the benefit of the doubt.
        None if x509_parser::asn1_rs::Sequence::from_der(&key.der).is_err() => {
            Err("tls: failed to parse private key".into())
        }
        _ => Ok(()),
    }
}

fn public_key(private: &[u8]) -> Option<Vec<u8>> {
    fn of(pair: impl KeyPair) -> Vec<u8> {
        pair.public_key().as_ref().to_vec()
    }
    let curves = [
        &sig::ECDSA_P256_SHA256_ASN1_SIGNING,
        &sig::ECDSA_P384_SHA384_ASN1_SIGNING,
        &sig::ECDSA_P521_SHA512_ASN1_SIGNING,
    ];
    let elliptic = curves.into_iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, private).ok().map(of));
    elliptic
        .or_else(|| RsaKeyPair::from_pkcs8(private).or_else(|_| RsaKeyPair::from_der(private)).ok().map(of))
        .or_else(|| Ed25519KeyPair::from_pkcs8(private).ok().map(of))
}
