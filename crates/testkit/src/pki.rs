//! Certificates for the servers that keelson calls in tests.

use std::fs;
use std::time::Duration;

use anyhow::Result;
use keelson_net::Usage;
use keelson_net::issue::{Authority, Subject};
use tempfile::TempDir;

/// An authority, and a server and a client certificate from it, in files.
pub struct Pki(TempDir);

impl Pki {
    /// Writes `ca.pem`, and `server.pem` and `client.pem` with their keys. The server is `127.0.0.1`.
    pub fn generate() -> Result<Self> {
        let (folder, lifetime) = (tempfile::tempdir()?, Duration::from_hours(24));
        let (authority, own) = Authority::generate("backend-ca", lifetime)?;
        fs::write(folder.path().join("ca.pem"), own.certificate)?;
        for (common_name, usage) in [("server", Usage::Server), ("client", Usage::Client)] {
            let hosts = &["127.0.0.1".to_owned()];
            let issued = authority.issue(Subject { common_name, organization: None, hosts, usage, lifetime })?;
            fs::write(folder.path().join(format!("{common_name}.pem")), issued.certificate + &issued.key)?;
        }
        Ok(Self(folder))
    }

    /// The path of a file in its folder, which a test may use for others too.
    pub fn file(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }
}
