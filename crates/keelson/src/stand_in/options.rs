//! etcd's command line, as far as a stand-in can honour it.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;

use crate::Result;

pub const HELP: &str = "\
keelson, standing in for etcd. It answers /health, and has a keelson server keep its objects in the data folder.
It does not serve etcd's API.

  --data-dir string             The data folder.
  --listen-client-urls strings  Where to listen (default http://localhost:2379).
  --unsafe-no-fsync             Writes do not wait for the disk.

Flags for TLS, authentication and clusters of several members are refused. Others have no effect.
";

/// Parts of the names of flags that promise protection, or data from elsewhere.
const REFUSED: [&str; 8] = ["cert", "key-file", "ca-file", "tls", "auth", "discovery", "config-file", "proxy"];

pub struct Options {
    pub folder: PathBuf,
    /// For each URL, the addresses that it stands for.
    pub listen: Vec<Vec<SocketAddr>>,
    pub fsync: bool,
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let (mut folder, mut urls, mut fsync) = (None, "http://localhost:2379", true);
        let words = words.iter().map(|word| word.to_str().ok_or_else(|| format!("{word:?} is not UTF-8")));
        let mut words = words.collect::<Result<Vec<_>, _>>()?.into_iter().peekable();
        while let Some(word) = words.next() {
            let flag = word.strip_prefix('-').ok_or_else(|| format!("stray {word:?}; see etcd --help"))?;
            let flag = flag.trim_start_matches('-');
            let (name, value) = flag.split_once('=').map_or_else(
                || (flag, words.next_if(|next| !next.starts_with('-'))),
                |(name, value)| (name, Some(value)),
            );
            match (name, value) {
                ("data-dir", value) => folder = value.filter(|value| !value.is_empty()),
                ("listen-client-urls", value) => urls = value.unwrap_or_default(),
                ("unsafe-no-fsync", value) => {
                    fsync = !matches!(value, None | Some("1" | "t" | "T" | "true" | "TRUE" | "True"))
                }
                _ if REFUSED.iter().any(|part| name.contains(part))
                    || (name == "initial-cluster" && value.is_some_and(|members| members.contains(','))) =>
                {
                    let name = name.escape_debug();
                    return Err(format!("--{name} needs a real etcd; this is keelson, standing in for one").into());
                }
                _ => {}
            }
        }
        let listen = urls.split(',').map(|url| {
            super::addresses(url)
                .ok_or_else(|| format!("--listen-client-urls cannot be {url:?}; give http://ADDRESS:PORT"))
        });
        Ok(Self {
            listen: listen.collect::<Result<_, _>>()?,
            folder: std::path::absolute(folder.ok_or("--data-dir is missing; name a folder for the data")?)?,
            fsync,
        })
    }
}
