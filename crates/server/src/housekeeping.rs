//! What housekeeping tells pods to trust.

use std::path::Path;

use keelson_controllers::RootAuthority;
use keelson_net::{Reloader, pem};

use crate::StartError;
use crate::config::{Housekeeping, Serving};

pub(crate) fn root_authority(
    options: &Housekeeping,
    serving: &Serving,
    has_peers: bool,
    reloader: &Reloader,
) -> Result<RootAuthority, StartError> {
    let (file, read): (_, fn(&Path) -> _) = match options.root_ca_file.clone() {
        Some(file) => (file, pem::certificates_text),
        None => (serving.identity.certificate.clone(), issuers),
    };
    let bundle = reloader.follow(vec![file.clone()], move |_| read(&file).map_err(|why| why.to_string()));
    Ok(RootAuthority { bundle: bundle.map_err(StartError::new)?, has_peers })
}

/// The certificates that follow the first in a file. If it is alone it will do, since Go trusts a leaf in a bundle.
fn issuers(chain: &Path) -> Result<String, pem::PemError> {
    let mut text = pem::certificates_text(chain)?;
    let second = text.match_indices("-----BEGIN").nth(1).map_or(0, |(at, _)| at);
    Ok(text.split_off(second))
}
