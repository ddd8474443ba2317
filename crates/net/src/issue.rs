//! Makes certificate authorities, certificates and keys, all on P-256.

use std::path::Path;
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};

use crate::pem::{self, PemError};
use crate::{Identity, Usage, unix_now};

/// Certificates start this far in the past, for peers whose clocks are behind.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// A certificate or key could not be made.
#[derive(Debug, thiserror::Error)]
#[error("cannot make a certificate: {0}")]
pub struct IssueError(#[from] rcgen::Error);

/// A new certificate and its key, as PEM.
pub struct Issued {
    /// The certificate.
    pub certificate: String,
    /// The private key, in PKCS#8.
    pub key: String,
}

/// What a new certificate says.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// A client's user name.
    pub common_name: &'a str,
    /// A client's group.
    pub organization: Option<&'a str>,
    /// A server's DNS names and IP addresses.
    pub hosts: &'a [String],
    /// Which end of a connection may present it.
    pub usage: Usage,
    /// How long it lasts from now.
    pub lifetime: Duration,
}

/// A certificate authority whose key is at hand.
pub struct Authority(Issuer<'static, KeyPair>);

impl Authority {
    /// A new self-signed authority, and its files.
    pub fn generate(common_name: &str, lifetime: Duration) -> Result<(Self, Issued), IssueError> {
        let key = KeyPair::generate()?;
        let mut params = params(common_name, None, &[], lifetime)?;
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        let issued = Issued { certificate: params.self_signed(&key)?.pem(), key: key.serialize_pem() };
        Ok((Self(Issuer::new(params, key)), issued))
    }

    /// Reads an authority's certificate and key.
    pub fn load(certificate: &Path, key: &Path) -> Result<Self, PemError> {
        let identity = Identity::load(certificate, key)?;
        let pair = KeyPair::try_from(&pem::private_key(key)?).map_err(|_| PemError::NoKey(key.into()))?;
        let issuer = identity.chain().first().and_then(|der| Issuer::from_ca_cert_der(der, pair).ok());
        issuer.map(Self).ok_or_else(|| PemError::NoCertificate(certificate.into()))
    }

    /// A certificate for a new key.
    pub fn issue(&self, subject: Subject<'_>) -> Result<Issued, IssueError> {
        let key = KeyPair::generate()?;
        let mut params = params(subject.common_name, subject.organization, subject.hosts, subject.lifetime)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages.push(match subject.usage {
            Usage::Client => ExtendedKeyUsagePurpose::ClientAuth,
            Usage::Server => ExtendedKeyUsagePurpose::ServerAuth,
        });
        Ok(Issued { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

/// The public half of a private key, both as PEM.
pub fn public_key(private_key: &str) -> Result<String, IssueError> {
    Ok(KeyPair::from_pem(private_key)?.public_key_pem())
}

/// A new private key, as PKCS#8 PEM.
pub fn private_key() -> Result<String, IssueError> {
    Ok(KeyPair::generate()?.serialize_pem())
}

fn params(
    common_name: &str,
    organization: Option<&str>,
    hosts: &[String],
    lifetime: Duration,
) -> Result<CertificateParams, IssueError> {
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name = DistinguishedName::new();
    if let Some(organization) = organization {
        params.distinguished_name.push(DnType::OrganizationName, organization);
    }
    params.distinguished_name.push(DnType::CommonName, common_name);
    let now = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(unix_now().cast_unsigned());
    (params.not_before, params.not_after) = (now - CLOCK_SKEW, now + lifetime);
    params.key_usages.push(KeyUsagePurpose::DigitalSignature);
    Ok(params)
}
