//! A folder of certificates and keys that keelson makes for itself and renews.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use keelson_net::issue::{self, Authority, Subject};
use keelson_net::{Identity, TrustStore, Usage, pem, unix_now};
use keelson_server::Config;
use keelson_server::config::CertificateFiles;

use crate::Result;

const YEAR: Duration = Duration::from_hours(365 * 24);
const AUTHORITY_YEARS: u32 = 20;
/// Apple's systems refuse serving certificates that last much longer.
const LEAF_YEARS: u32 = 2;
const SERVICE_NAMES: [&str; 4] =
    ["kubernetes", "kubernetes.default", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"];

/// Whether a file must survive a power cut. What the next start can make again need not.
#[derive(Clone, Copy, PartialEq)]
pub enum Keep {
    Durably,
    Cheaply,
}

/// Replaces `path` in one step with a file that only its owner can read.
pub fn write_private(path: &Path, text: &str, keep: Keep) -> Result<()> {
    let draft = path.with_added_extension("new");
    let write = || -> io::Result<()> {
        // A leftover draft could have another mode.
        let _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
        file.write_all(text.as_bytes())?;
        if keep == Keep::Durably {
            file.sync_all()?;
        }
        fs::rename(&draft, path)
    };
    // A restart on a full disk must still get as far as serving reads.
    let is_there = || fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes());
    write().or_else(|error| if is_there() { Ok(()) } else { Err(error) }).map_err(|error| {
        format!("cannot write {path:?}: {error}; check its folder's permissions and free space").into()
    })
}

/// The certificates of a PEM file, without any key that shares it.
pub fn certificates_only(path: &Path) -> Result<String> {
    Ok(pem::certificates_text(path)?)
}

/// The folder, locked against another start that would fill it at the same moment.
pub struct Pki {
    folder: PathBuf,
    lock: File,
    authority_name: &'static str,
}

impl Pki {
    /// Opens the folder, and makes an authority if it has none. One that is there is never replaced.
    pub fn open(folder: &Path, authority_name: &'static str, flag: &str) -> Result<Self> {
        let open = || -> io::Result<File> {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let lock = File::open(folder)?;
            lock.lock().map(|()| lock)
        };
        let lock = open().map_err(|error| format!("cannot use {folder:?}: {error}; choose another --{flag}"))?;
        let pki = Self { folder: folder.into(), lock, authority_name };
        let files = pki.authority();
        if !files.certificate.exists() {
            let (_, issued) = Authority::generate("keelson-ca", YEAR * AUTHORITY_YEARS)?;
            write_private(&files.key, &issued.key, Keep::Durably)?;
            write_private(&files.certificate, &issued.certificate, Keep::Durably)?;
        }
        Ok(pki)
    }

    fn files(&self, name: &str) -> CertificateFiles {
        let [certificate, key] = ["crt", "key"].map(|extension| self.folder.join(name).with_extension(extension));
        CertificateFiles { certificate, key }
    }

    pub fn authority(&self) -> CertificateFiles {
        self.files(self.authority_name)
    }

    /// A private key without a certificate, made once.
    pub fn key(&self, name: &str) -> Result<PathBuf> {
        let path = self.files(name).key;
        if !path.exists() {
            write_private(&path, &issue::private_key()?, Keep::Durably)?;
            self.lock.sync_all()?;
        }
        Ok(path)
    }

    /// A serving certificate for every name by which `config`'s server is reached, and for `extra_hosts`.
    pub fn serving(&self, config: &Config, extra_hosts: &[String]) -> Result<CertificateFiles> {
        let addresses = config.services.cluster_ip_ranges.iter().map(|range| range.first_host());
        let addresses = addresses.chain(config.services.advertise_address).chain([config.serving.listen.address.ip()]);
        let mut hosts: Vec<_> = addresses.filter(|ip| !ip.is_unspecified()).map(|ip| ip.to_string()).collect();
        hosts.extend(["localhost", "127.0.0.1", "::1"].into_iter().chain(SERVICE_NAMES).map(String::from));
        hosts.extend_from_slice(extra_hosts);
        hosts.sort();
        hosts.dedup();
        self.leaf("apiserver", "keelson", None, &hosts, Usage::Server)
    }

    /// A client certificate that may do anything.
    pub fn admin(&self) -> Result<CertificateFiles> {
        self.leaf("admin", "keelson-admin", Some("system:masters"), &[], Usage::Client)
    }

    /// Keeps the pair that is there if it is whole, names every host and has a year to live.
    fn leaf(
        &self,
        name: &str,
        common_name: &str,
        organization: Option<&str>,
        hosts: &[String],
        usage: Usage,
    ) -> Result<CertificateFiles> {
        let (files, ca) = (self.files(name), self.authority());
        let trust = TrustStore::load(&ca.certificate)?;
        let check = || -> Result<_> {
            Ok(trust.verify(&Identity::load(&files.certificate, &files.key)?.chain(), usage, unix_now())?)
        };
        let renew_before = unix_now() + YEAR.as_secs().cast_signed();
        if check().is_ok_and(|old| old.not_after > renew_before && hosts.iter().all(|host| old.hosts.contains(host))) {
            return Ok(files);
        }
        let subject = Subject { common_name, organization, hosts, usage, lifetime: YEAR * LEAF_YEARS };
        let issued = Authority::load(&ca.certificate, &ca.key)?.issue(subject)?;
        // With the authority appended, a client can trust the server from this one file.
        let chain = issued.certificate + &certificates_only(&ca.certificate)?;
        write_private(&files.key, &issued.key, Keep::Cheaply)?;
        write_private(&files.certificate, &chain, Keep::Cheaply)?;
        check().map_err(|error| {
            format!(
                "the authority {:?} is unusable: {error}; check the clock, or remove it to get a new one",
                ca.certificate
            )
        })?;
        Ok(files)
    }
}

/// Gives a server that was started without a certificate the one in `folder`, generating it if need be.
pub fn default_serving(folder: &Path, config: &Config) -> Result<CertificateFiles> {
    let files = CertificateFiles { certificate: folder.join("apiserver.crt"), key: folder.join("apiserver.key") };
    let authority_name = "apiserver-ca";
    if files.certificate.exists() && !folder.join(authority_name).with_extension("crt").exists() {
        // Somebody else put it there, so it is not ours to renew.
        return Ok(files);
    }
    Pki::open(folder, authority_name, "cert-dir")?.serving(config, &[])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_cannot_be_written_will_do_if_it_has_the_text_already() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("kubeconfig");
        write_private(&path, "same", Keep::Cheaply).unwrap();
        fs::create_dir(path.with_added_extension("new")).unwrap();
        assert!(write_private(&path, "same", Keep::Cheaply).is_ok());
        assert!(write_private(&path, "other", Keep::Cheaply).is_err());
    }
}
