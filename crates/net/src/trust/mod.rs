//! Judges a certificate chain as Go does.
//!
//! Clusters rely on three things that webpki refuses: version 1 certificates, leaves marked as authorities, and leaves
//! that are trusted by being in the bundle themselves.

mod names;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::path::Path;
use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use rustls::pki_types::CertificateDer;
use x509_parser::asn1_rs::Tag;
use x509_parser::prelude::*;

use crate::pem::{self, PemError};
use crate::signature;

const MAX_CHAIN_LENGTH: usize = 16;
const MAX_SIGNATURE_CHECKS: usize = 100;
/// Kubernetes' subject attribute for a user's UID.
const UID_ATTRIBUTE: &str = "1.3.6.1.4.1.57683.2";

/// The time in Unix seconds, as certificates count it.
pub fn unix_now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs().cast_signed())
}

/// Which end of a connection presents a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// The end that dials.
    Client,
    /// The end that listens.
    Server,
}

/// Why a chain is not trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ChainError {
    /// A certificate cannot be parsed, or there are none or too many.
    #[error("the certificate chain is malformed")]
    Malformed,
    /// No path leads to the bundle.
    #[error("the certificate is signed by an unknown authority")]
    UnknownAuthority,
    /// A certificate on the path is outside its dates.
    #[error("a certificate has expired or is not yet valid")]
    Expired,
    /// A certificate on the path is for another purpose.
    #[error("a certificate is not meant for this use")]
    WrongUsage,
    /// An issuer is no authority, or not for this name or depth.
    #[error("an issuer may not sign this certificate")]
    NotAuthorized,
    /// A certificate demands something that is not understood.
    #[error("a certificate has an unhandled critical extension")]
    CriticalExtension,
}

/// What a trusted chain says of its holder.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Verified {
    /// The subject's last common name, or empty.
    pub common_name: String,
    /// The subject's organizations, in order.
    pub organizations: Vec<String>,
    /// The subject's Kubernetes UID attributes.
    pub uids: Vec<String>,
    /// The DNS names and IP addresses that it is for.
    pub hosts: Vec<String>,
    /// The SHA-256 of the leaf, in lowercase hex.
    pub fingerprint: String,
    /// The first Unix second at which the whole path is valid.
    pub not_before: i64,
    /// The last one.
    pub not_after: i64,
}

/// A bundle of trusted certificates.
pub struct TrustStore {
    roots: Vec<CertificateDer<'static>>,
}

impl TrustStore {
    /// Reads a PEM bundle.
    pub fn load(path: &Path) -> Result<Self, PemError> {
        Ok(Self { roots: pem::certificates(path)? })
    }

    /// Reads a PEM bundle from memory; `None` if it holds no certificate.
    pub fn from_pem(bundle: &[u8]) -> Option<Self> {
        let roots: Vec<_> = rustls::pki_types::pem::PemObject::pem_slice_iter(bundle).flatten().collect();
        (!roots.is_empty()).then_some(Self { roots })
    }

    pub(crate) fn new(roots: Vec<CertificateDer<'static>>) -> Self {
        Self { roots }
    }

    /// The encoded subject of each certificate, which tells a client which of its own to present.
    pub fn subjects(&self) -> Vec<Vec<u8>> {
        self.roots.iter().filter_map(parse).map(|root| root.subject().as_raw().to_vec()).collect()
    }

    /// Looks for a path from the first certificate of `chain`, through the others, to the bundle.
    pub fn verify(&self, chain: &[CertificateDer<'_>], usage: Usage, now: i64) -> Result<Verified, ChainError> {
        let chain = (chain.len() <= MAX_CHAIN_LENGTH).then(|| chain.iter().map(parse).collect::<Option<Vec<_>>>());
        let chain = chain.flatten().ok_or(ChainError::Malformed)?;
        let (leaf, intermediates) = chain.split_first().ok_or(ChainError::Malformed)?;
        let roots: Vec<_> = self.roots.iter().filter_map(parse).collect();
        let mut search =
            Search { roots: &roots, intermediates, usage, now, path: vec![leaf], checks_left: MAX_SIGNATURE_CHECKS };
        search.check_alone(leaf)?;
        if !roots.iter().any(|root| root.as_raw() == leaf.as_raw()) {
            search.extend(leaf)?;
        }
        describe(leaf, &search.path).ok_or(ChainError::Malformed)
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Option<X509Certificate<'a>> {
    let (rest, certificate) = parse_x509_certificate(der).ok()?;
    (rest.is_empty() && certificate.extensions_map().is_ok()).then_some(certificate)
}

fn dates(certificate: &X509Certificate<'_>) -> RangeInclusive<i64> {
    certificate.validity().not_before.timestamp()..=certificate.validity().not_after.timestamp()
}

/// A depth-first search for a path, leaf first.
struct Search<'a> {
    roots: &'a [X509Certificate<'a>],
    intermediates: &'a [X509Certificate<'a>],
    usage: Usage,
    now: i64,
    path: Vec<&'a X509Certificate<'a>>,
    checks_left: usize,
}

impl Search<'_> {
    /// Completes the path that ends in `child`.
    fn extend(&mut self, child: &X509Certificate<'_>) -> Result<(), ChainError> {
        let mut failure = ChainError::UnknownAuthority;
        let roots = self.roots.iter().map(|root| (root, true));
        for (issuer, is_root) in roots.chain(self.intermediates.iter().map(|other| (other, false))) {
            if issuer.subject().as_raw() != child.issuer().as_raw()
                || self.path.iter().any(|used| used.as_raw() == issuer.as_raw())
            {
                continue;
            }
            self.checks_left = self.checks_left.checked_sub(1).ok_or(failure)?;
            if !signature::signed(issuer, child) {
                continue;
            }
            let allowed = self.check_alone(issuer).and_then(|()| self.check_as_issuer(issuer, is_root));
            self.path.push(issuer);
            match allowed.and_then(|()| if is_root { Ok(()) } else { self.extend(issuer) }) {
                Ok(()) => return Ok(()),
                Err(error) => failure = error,
            }
            self.path.pop();
        }
        Err(failure)
    }

    /// The rules for every certificate on the path.
    fn check_alone(&self, certificate: &X509Certificate<'_>) -> Result<(), ChainError> {
        use ParsedExtension as E;
        if !dates(certificate).contains(&self.now) {
            return Err(ChainError::Expired);
        }
        for extension in certificate.extensions() {
            match extension.parsed_extension() {
                E::ExtendedKeyUsage(uses) => {
                    let named = if self.usage == Usage::Client { uses.client_auth } else { uses.server_auth };
                    if !named && !uses.any {
                        return Err(ChainError::WrongUsage);
                    }
                }
                E::NameConstraints(constraints) if names::understood(constraints) => {}
                E::BasicConstraints(_) | E::KeyUsage(_) | E::SubjectAlternativeName(_) => {}
                E::CertificatePolicies(_) | E::CRLDistributionPoints(_) => {}
                E::ParseError { .. } => return Err(ChainError::Malformed),
                _ if extension.critical => return Err(ChainError::CriticalExtension),
                _ => {}
            }
        }
        Ok(())
    }

    fn check_as_issuer(&self, issuer: &X509Certificate<'_>, is_root: bool) -> Result<(), ChainError> {
        let intermediates_below = self.path.len() - 1;
        let is_authority = match issuer.basic_constraints().ok().flatten().map(|extension| extension.value) {
            Some(limits) => {
                limits.ca && limits.path_len_constraint.is_none_or(|most| intermediates_below <= most as usize)
            }
            // A version 1 certificate has no way to say so, which only the bundle can make up for.
            None => is_root && issuer.version() != X509Version::V3,
        };
        let may_sign = issuer.key_usage().ok().flatten().is_none_or(|usage| usage.value.key_cert_sign());
        let names_fit = issuer.name_constraints().ok().flatten().is_none_or(|constraints| {
            self.path
                .iter()
                .flat_map(|below| alternative_names(below))
                .all(|name| names::allow(constraints.value, name))
        });
        if is_authority && may_sign && names_fit { Ok(()) } else { Err(ChainError::NotAuthorized) }
    }
}

fn alternative_names<'a>(certificate: &'a X509Certificate<'a>) -> &'a [GeneralName<'a>] {
    certificate.subject_alternative_name().ok().flatten().map_or(&[], |names| &names.value.general_names)
}

fn text(attribute: &AttributeTypeAndValue<'_>) -> Option<String> {
    let value = attribute.attr_value();
    match value.tag() {
        Tag::T61String => Some(value.data.iter().copied().map(char::from).collect()),
        Tag::BmpString => {
            let units = value.data.as_chunks().0.iter().copied().map(u16::from_be_bytes);
            char::decode_utf16(units).map(Result::ok).collect()
        }
        _ => attribute.as_str().ok().map(str::to_owned),
    }
}

fn host(name: &GeneralName<'_>) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(|address| address.to_string())
        }
        _ => None,
    }
}

fn describe(leaf: &X509Certificate<'_>, path: &[&X509Certificate<'_>]) -> Option<Verified> {
    let subject = leaf.subject();
    let uids = subject.iter_attributes().filter(|attribute| attribute.attr_type().to_id_string() == UID_ATTRIBUTE);
    Some(Verified {
        common_name: subject.iter_common_name().last().map_or(Some(String::new()), text)?,
        organizations: subject.iter_organization().map(text).collect::<Option<_>>()?,
        uids: uids.map(text).collect::<Option<_>>()?,
        hosts: alternative_names(leaf).iter().filter_map(host).collect(),
        fingerprint: digest(&SHA256, leaf.as_raw()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect(),
        not_before: path.iter().map(|certificate| *dates(certificate).start()).max()?,
        not_after: path.iter().map(|certificate| *dates(certificate).end()).min()?,
    })
}
