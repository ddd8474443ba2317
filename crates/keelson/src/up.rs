//! `keelson up`: a server that needs no set-up, and a kubeconfig for it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use keelson_server::Config;
use keelson_server::config::{CertificateFiles, Storage};

use crate::Result;
use crate::flags::Flags;
use crate::pki::{Keep, Pki, certificates_only, write_private};

/// How often a running server looks at its certificates. They are renewed with a year to spare.
pub const RENEWAL_CHECKS: Duration = Duration::from_hours(24);

const PRESETS: [(&str, &str); 8] = [
    ("history", "true"),
    ("housekeeping", "true"),
    ("data-dir", "keelson-data"),
    ("bind-address", "127.0.0.1"),
    ("authorization-mode", "Node,RBAC"),
    ("allow-privileged", "true"),
    ("service-cluster-ip-range", "10.96.0.0/12"),
    ("service-account-issuer", "https://kubernetes.default.svc.cluster.local"),
];

/// The choices that only this command has.
pub struct Up {
    folder: PathBuf,
    pki_folder: PathBuf,
    extra_hosts: Vec<String>,
}

/// The files of a server that is about to start, and what it takes to make them again.
pub struct Prepared {
    up: Up,
    /// As the flags gave it.
    config: Config,
    access: Access,
}

/// A kubeconfig that lacks only the server's address.
struct Access {
    path: PathBuf,
    authority: String,
    certificate: String,
    key: Vec<u8>,
    in_memory: bool,
}

impl Up {
    /// Gives `flags` this command's defaults, and reads its own.
    pub fn from_flags(flags: &mut Flags) -> Self {
        for (name, value) in PRESETS {
            flags.preset(name, value);
        }
        let folder = flags.path("data-dir").unwrap_or_default();
        flags.preset("cert-dir", folder.join("pki").display());
        Self {
            pki_folder: flags.path("cert-dir").unwrap_or_default(),
            folder,
            extra_hosts: flags.each("tls-san", host),
        }
    }

    /// Makes or renews the files that the flags did not name, and puts them into `config`.
    pub fn ready(self, config: &mut Config) -> Result<Prepared> {
        Ok(Prepared { config: config.clone(), access: self.prepare(config)?, up: self })
    }

    fn prepare(&self, config: &mut Config) -> Result<Access> {
        let flag = if self.pki_folder.starts_with(&self.folder) { "data-dir" } else { "cert-dir" };
        let pki = Pki::open(&self.pki_folder, "ca", flag)?;
        let ca = pki.authority().certificate;
        let authority = if config.serving.identity == CertificateFiles::default() {
            config.serving.identity = pki.serving(config, &self.extra_hosts)?;
            certificates_only(&ca)?
        } else {
            certificates_only(&config.serving.identity.certificate)?
        };

        let authentication = &mut config.authentication;
        authentication.client_ca_file = Some(match &authentication.client_ca_file {
            None => ca,
            // The kubeconfig must work beside the user's own clients.
            Some(theirs) => {
                let both = self.pki_folder.join("client-ca-bundle.crt");
                write_private(&both, &(certificates_only(&ca)? + &certificates_only(theirs)?), Keep::Cheaply)?;
                both
            }
        });
        let accounts = &mut authentication.service_accounts;
        let signing_key = accounts.signing_key_file.take().map_or_else(|| pki.key("sa"), Ok)?;
        accounts.key_files.push(signing_key.clone());
        accounts.signing_key_file = Some(signing_key);

        let admin = pki.admin()?;
        Ok(Access {
            path: std::path::absolute(self.folder.join("kubeconfig"))?,
            authority,
            certificate: certificates_only(&admin.certificate)?,
            key: std::fs::read(&admin.key)?,
            in_memory: config.storage == Storage::Memory,
        })
    }
}

fn host(text: &str) -> Result<String, &'static str> {
    let name = text.to_ascii_lowercase();
    let is_label =
        |label: &str| !label.is_empty() && label.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b));
    match text.parse::<IpAddr>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) if name.strip_prefix("*.").unwrap_or(&name).split('.').all(is_label) => Ok(name),
        Err(_) => Err("give a host name or an IP address, without a scheme or a port"),
    }
}

impl Prepared {
    /// Writes the kubeconfig and says how to use it. Called once the server is ready, so that a start that fails
    /// leaves a running server's file alone.
    pub fn publish(&self, address: SocketAddr) -> Result<String> {
        self.access.publish(address)
    }

    /// Renews the certificates for as long as the server runs. It takes up the new files by itself.
    pub async fn keep_fresh(self, address: SocketAddr, period: Duration) {
        let prepared = Arc::new(self);
        loop {
            tokio::time::sleep(period).await;
            let prepared = prepared.clone();
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || prepared.renew(address)).await {
                tracing::error!("cannot renew the certificates: {error}");
            }
        }
    }

    fn renew(&self, address: SocketAddr) -> Result<()> {
        // A new authority would shut out every client that works now.
        let authority = self.up.pki_folder.join("ca.crt");
        if !authority.exists() {
            return Err(format!("{authority:?} has gone; put it back, or restart to get a new one").into());
        }
        let access = self.up.prepare(&mut self.config.clone())?;
        // The user may have changed the kubeconfig, so it is left alone while its credentials are the current ones.
        let kubeconfig = std::fs::read_to_string(&access.path).unwrap_or_default();
        if !kubeconfig.contains(&STANDARD.encode(&access.certificate)) {
            access.publish(address)?;
        }
        Ok(())
    }
}

impl Access {
    fn publish(&self, mut address: SocketAddr) -> Result<String> {
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let [authority, certificate, key] =
            [self.authority.as_bytes(), self.certificate.as_bytes(), &self.key].map(|pem| STANDARD.encode(pem));
        let kubeconfig = format!(
            "\
apiVersion: v1
kind: Config
current-context: keelson
clusters:
- name: keelson
  cluster:
    server: \"https://{address}\"
    certificate-authority-data: {authority}
users:
- name: keelson-admin
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
contexts:
- name: keelson
  context:
    cluster: keelson
    user: keelson-admin
"
        );
        write_private(&self.path, &kubeconfig, Keep::Cheaply)?;
        let note = if self.in_memory { " (objects are in memory, and lost at exit)" } else { "" };
        let path = shell_word(&self.path.to_string_lossy());
        Ok(format!(
            "keelson is ready at https://{address}{note}\n\n  export KUBECONFIG={path}\n  kubectl get namespaces\n\n"
        ))
    }
}

fn shell_word(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;
    use std::path::Path;

    use keelson_net::Usage;
    use keelson_net::issue::{Authority, Subject};

    use super::*;

    const ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 6443);

    fn up(folder: &Path, extra: &[&str]) -> Result<String> {
        prepared(folder, extra)?.publish(ADDRESS)
    }

    /// Gives the administrator a certificate that is about to expire, and returns its key.
    fn age_admin(pki: &Path) -> String {
        let lifetime = Duration::from_hours(48);
        let subject = Subject { common_name: "old", organization: None, hosts: &[], usage: Usage::Client, lifetime };
        let old = Authority::load(&pki.join("ca.crt"), &pki.join("ca.key")).unwrap().issue(subject).unwrap();
        fs::write(pki.join("admin.crt"), &old.certificate).unwrap();
        fs::write(pki.join("admin.key"), &old.key).unwrap();
        old.key
    }

    fn prepared(folder: &Path, extra: &[&str]) -> Result<Prepared> {
        let words = ["up", "--data-dir", folder.to_str().unwrap()];
        let mut flags = Flags::parse(words.iter().chain(extra).map(Into::into));
        let up = Up::from_flags(&mut flags);
        let mut config = flags.config();
        assert_eq!(flags.mistakes, [""; 0]);
        up.ready(&mut config)
    }

    #[test]
    fn a_second_run_changes_nothing_and_every_file_is_private() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("it's here");
        assert!(up(&folder, &[]).unwrap().contains(r"/it'\''s here/kubeconfig'"));
        let files =
            ["kubeconfig", "pki/ca.key", "pki/sa.key", "pki/admin.key", "pki/apiserver.key"].map(|f| folder.join(f));
        let contents = || files.each_ref().map(|file| fs::read(file).unwrap());
        let before = contents();
        up(&folder, &[]).unwrap();
        assert!(contents() == before);
        assert_eq!(files.map(|file| fs::metadata(file).unwrap().permissions().mode() & 0o777), [0o600; 5]);
    }

    #[test]
    fn a_certificate_is_renewed_when_it_is_old_broken_or_lacks_a_host() {
        let folder = tempfile::tempdir().unwrap();
        let file = |name: &str| folder.path().join("pki").join(name);
        let read = |name| fs::read_to_string(file(name)).unwrap();
        up(folder.path(), &[]).unwrap();
        let (ca, serving) = (read("ca.crt"), read("apiserver.crt"));

        let old_key = age_admin(&file(""));
        up(folder.path(), &["--tls-san=Api.Example.com"]).unwrap();
        assert!(read("admin.key") != old_key && read("apiserver.crt") != serving);

        fs::write(file("admin.key"), "").unwrap();
        up(folder.path(), &[]).unwrap();
        assert!(read("admin.key").contains("PRIVATE KEY"));
        assert_eq!(read("ca.crt"), ca);
    }

    #[tokio::test]
    async fn a_running_server_renews_an_old_certificate_and_its_kubeconfig() {
        let folder = tempfile::tempdir().unwrap();
        let kubeconfig = || fs::read_to_string(folder.path().join("kubeconfig")).unwrap();
        let running = prepared(folder.path(), &[]).unwrap();
        running.publish(ADDRESS).unwrap();
        let edited = kubeconfig() + "# mine\n";
        fs::write(folder.path().join("kubeconfig"), &edited).unwrap();
        running.renew(ADDRESS).unwrap();
        assert!(kubeconfig() == edited);

        age_admin(&folder.path().join("pki"));
        tokio::spawn(running.keep_fresh(ADDRESS, Duration::from_millis(1)));
        keelson_testkit::until("it is rewritten", async || Ok((kubeconfig() != edited).then_some(()))).await.unwrap();
        assert!(kubeconfig().contains(&STANDARD.encode(fs::read(folder.path().join("pki/admin.key")).unwrap())));
    }

    #[test]
    fn a_broken_authority_is_reported_and_kept() {
        let folder = tempfile::tempdir().unwrap();
        up(folder.path(), &[]).unwrap();
        let ca = folder.path().join("pki/ca.crt");
        fs::write(&ca, "oops").unwrap();
        assert!(up(folder.path(), &[]).unwrap_err().to_string().contains("ca.crt"));
        assert_eq!(fs::read_to_string(ca).unwrap(), "oops");
    }
}
