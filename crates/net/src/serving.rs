//! Chooses the serving certificate by the name that a client asks for.

use std::fmt;
use std::sync::Arc;

use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::extensions::GeneralName;

use crate::Identity;

/// A serving certificate for particular hosts.
#[derive(Clone)]
pub struct NamedIdentity {
    /// DNS names, perhaps with `*` as their first label, and IP addresses. If empty, the certificate's DNS names.
    pub hosts: Vec<String>,
    /// The certificate.
    pub identity: Identity,
}

impl NamedIdentity {
    fn is_for(&self, host: &str) -> bool {
        if !self.hosts.is_empty() {
            return self.hosts.iter().any(|own| own.eq_ignore_ascii_case(host));
        }
        let key = self.identity.0.get();
        let Some(Ok((_, leaf))) = key.cert.first().map(|der| x509_parser::parse_x509_certificate(der)) else {
            return false;
        };
        let alternatives = leaf.subject_alternative_name().ok().flatten().into_iter();
        let alternatives = alternatives.flat_map(|names| &names.value.general_names);
        let common = leaf.subject().iter_common_name().filter_map(|name| name.as_str().ok());
        alternatives
            .filter_map(|name| if let GeneralName::DNSName(name) = name { Some(*name) } else { None })
            .chain(common)
            .any(|own| own.eq_ignore_ascii_case(host))
    }
}

#[derive(Clone)]
pub(crate) struct Serving {
    pub named: Vec<NamedIdentity>,
    /// For a client that asks for no name.
    pub unnamed: Identity,
    /// For one that asks for an unknown name.
    pub default: Identity,
}

impl Serving {
    /// An exact name goes before a wildcard, and then an earlier certificate before a later one.
    fn choose(&self, host: Option<&str>) -> &Identity {
        let Some(host) = host else { return &self.unnamed };
        let find = |host: &str| self.named.iter().find(|named| named.is_for(host));
        let found = find(host).or_else(|| find(&format!("*.{}", host.split_once('.')?.1)));
        found.map_or(&self.default, |named| &named.identity)
    }
}

impl fmt::Debug for Serving {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Serving")
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.choose(hello.server_name()).0.get())
    }
}
