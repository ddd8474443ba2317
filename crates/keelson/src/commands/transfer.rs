//! `keelson backup`, `restore` and `migrate`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};
use keelson_net::{ClientOptions, Identity, Trust, TrustStore, pem};
use keelson_store::EtcdOptions;
use keelson_store::transfer::{self, Cluster, Options, Place, Summary};

use crate::flags::storage::{endpoint, key_prefix};
use crate::{Result, print};

/// More than a cluster writes between two backups: eleven days at a thousand writes a second.
const DEFAULT_BUMP: u32 = 1_000_000_000;
const ETCD_FLAGS: [&str; 5] = ["etcd-servers", "etcd-prefix", "etcd-cafile", "etcd-certfile", "etcd-keyfile"];

pub fn backup(words: &[OsString]) -> Result<()> {
    let line = Line::parse("backup", words, &ETCD_FLAGS)?;
    let file = line.file()?;
    let source = match (ETCD_FLAGS.iter().any(|flag| line.has(flag)), line.has("data-dir")) {
        (true, true) => return Err("--data-dir and the flags of etcd conflict; give one source".into()),
        (true, false) => line.etcd()?,
        (false, _) => line.folder(),
    };
    let Summary { keys, to, .. } = copy(source, Place::Backup(file.clone()), line.options)?;
    print(&format!("Backed up and verified {keys} keys at revision {to} in {file:?}.\n"));
    Ok(())
}

pub fn restore(words: &[OsString]) -> Result<()> {
    let mut line = Line::parse("restore", words, &["bump-revision"])?;
    let bump = line.text("bump-revision").map_or(Some(DEFAULT_BUMP), |text| text.parse().ok().filter(|by| *by > 0));
    line.options.bump = bump.ok_or("--bump-revision takes a number from 1 to 4294967295")?;
    let Summary { keys, from, to, .. } = copy(Place::Backup(line.file()?), line.folder(), line.options)?;
    print(&format!("Restored and verified {keys} keys of revision {from}. The store is at revision {to}.\n"));
    Ok(())
}

pub fn migrate(words: &[OsString]) -> Result<()> {
    let mut line = Line::parse("migrate", words, &[&ETCD_FLAGS[..], &["to"]].concat())?;
    if let Some(word) = line.operands.first() {
        return Err(format!("stray {word:?}; see keelson migrate --help").into());
    }
    (line.options.at_rest, line.options.bump) = (true, 1);
    let (source, target) = match line.text("to").as_deref() {
        Some("etcd") => (line.folder(), line.etcd()?),
        Some("embedded") => (line.etcd()?, line.folder()),
        _ => return Err("say which way: --to etcd or --to embedded".into()),
    };
    let Summary { keys, from, to, .. } = copy(source, target, line.options)?;
    print(&format!("Migrated and verified {keys} keys. The source is unchanged.\n"));
    if line.text("to").as_deref() == Some("etcd") {
        print(&format!(
            "etcd has revisions of its own ({to}, where the store was at {from}): restart every client that watches.\n"
        ));
    }
    Ok(())
}

/// The bar is drawn only on a terminal.
fn copy(from: Place, to: Place, options: Options) -> Result<Summary> {
    let style = ProgressStyle::with_template("{msg:9} {wide_bar} {pos}/{len} keys")?;
    let bar = ProgressBar::no_length().with_style(style);
    let summary = transfer::copy(from, to, options, &|phase, done, total| {
        if done == 1 {
            bar.set_length(total);
            bar.set_message(phase);
        }
        bar.set_position(done);
    });
    bar.finish_and_clear();
    let summary = summary?;
    summary.set_aside.iter().for_each(|folder| print(&format!("The store that was there is kept in {folder:?}.\n")));
    Ok(summary)
}

/// The words after a command's name.
#[derive(Default)]
struct Line {
    operands: Vec<OsString>,
    values: BTreeMap<String, OsString>,
    options: Options,
}

impl Line {
    /// Every command takes `--data-dir` and `--force` beside its own `flags`.
    fn parse(command: &str, words: &[OsString], flags: &[&str]) -> Result<Self> {
        let (mut line, mut words) = (Self::default(), words.iter().peekable());
        while let Some(word) = words.next() {
            if !word.as_bytes().starts_with(b"-") {
                line.operands.push(word.clone());
                continue;
            }
            let mut parts = word.as_bytes().splitn(2, |byte| *byte == b'=');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).replace('_', "-");
            match (name.strip_prefix("--").unwrap_or_default(), parts.next()) {
                ("force", value @ (None | Some(b"true" | b"false"))) => line.options.replace = value != Some(b"false"),
                (name, value) if name == "data-dir" || flags.contains(&name) => {
                    let next = || words.next_if(|next| !next.as_bytes().starts_with(b"--")).map(OsString::as_os_str);
                    let value = value.map(OsStr::from_bytes).or_else(next).filter(|value| !value.is_empty());
                    let value = value.ok_or_else(|| format!("--{name} needs a value; write --{name}=VALUE"))?;
                    line.values.insert(name.into(), value.into());
                }
                _ => return Err(format!("keelson {command} does not take {word:?}; see its --help").into()),
            }
        }
        Ok(line)
    }

    fn has(&self, flag: &str) -> bool {
        self.values.contains_key(flag)
    }

    fn text(&self, flag: &str) -> Option<String> {
        self.values.get(flag).map(|value| value.to_string_lossy().into_owned())
    }

    fn path(&self, flag: &str) -> Option<&Path> {
        self.values.get(flag).map(Path::new)
    }

    fn file(&self) -> Result<PathBuf> {
        match &self.operands[..] {
            [file] if !file.is_empty() => Ok(file.into()),
            _ => Err("name one file for the backup".into()),
        }
    }

    /// That of `keelson up`, unless another is named.
    fn folder(&self) -> Place {
        Place::Folder(self.path("data-dir").unwrap_or(Path::new("keelson-data")).into())
    }

    fn etcd(&self) -> Result<Place> {
        let urls = self.text("etcd-servers").ok_or("--etcd-servers is missing; name etcd's members")?;
        let endpoints = urls.split(',').map(endpoint).collect::<Result<_, _>>();
        let mut options = EtcdOptions::new(endpoints.map_err(|cure| format!("--etcd-servers will not do; {cure}"))?);
        if let Some(prefix) = self.text("etcd-prefix") {
            options.prefix = key_prefix(&prefix).map_err(|cure| format!("--etcd-prefix will not do; {cure}"))?;
        }
        let identity = match (self.path("etcd-certfile"), self.path("etcd-keyfile")) {
            (Some(certificate), Some(key)) => Some(Identity::load(certificate, key)?),
            (None, None) => None,
            _ => return Err("--etcd-certfile and --etcd-keyfile go together".into()),
        };
        let authorities = self.path("etcd-cafile").map(pem::certificates_text).transpose()?;
        let tls = || {
            let bundle = authorities.as_ref().and_then(|text| TrustStore::from_pem(text.as_bytes()));
            let (trust, identity) = (bundle.map_or(Trust::System, Trust::Bundle), identity.clone());
            (identity.is_some() || authorities.is_some()).then(|| ClientOptions {
                trust,
                identity,
                ..Default::default()
            })
        };
        Ok(Place::Etcd(Cluster::new(&options, tls)?))
    }
}
