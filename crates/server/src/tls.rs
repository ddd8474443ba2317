//! The certificates that the server presents and asks for. All of them follow their files.

use keelson_net::{Identity, Live, NamedIdentity, Reloader, ServerTls, TlsOptions, TrustStore};

use crate::StartError;
use crate::config::{CertificateFiles, Config};

pub(crate) fn identity(files: &CertificateFiles, reloader: &Reloader) -> Result<Identity, StartError> {
    Identity::follow(reloader, &files.certificate, &files.key).map_err(StartError::new)
}

pub(crate) fn serving(config: &Config, reloader: &Reloader) -> Result<Live<ServerTls>, StartError> {
    let default = identity(&config.serving.identity, reloader)?;
    let mut named = Vec::new();
    for (files, hosts) in &config.serving.named_identities {
        named.push(NamedIdentity { hosts: hosts.clone(), identity: identity(files, reloader)? });
    }
    let (bundles, options) = (crate::access::bundle_files(&config.authentication), config.serving.tls.clone());
    let settings = reloader.follow(bundles.clone(), move |_| {
        let mut client_authorities = Vec::new();
        for file in &bundles {
            client_authorities.extend(TrustStore::load(file).map_err(|why| why.to_string())?.subjects());
        }
        let options = TlsOptions { client_authorities, ..options.clone() };
        ServerTls::new(default.clone(), &named, &options).map_err(|why| why.to_string())
    });
    settings.map_err(StartError::new)
}
