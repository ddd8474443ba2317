//! The audit log: one event a line, in a file that is set aside when it is full.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use futures_util::future::BoxFuture;
use keelson_object::time::Time;
use keelson_registry::now;
use parking_lot::Mutex;

use crate::config::AuditLog;
use crate::outbox::Destination;

pub(super) struct LogFile(Arc<Mutex<Writer>>);

struct Writer {
    settings: AuditLog,
    /// `None` after a failure, so that the next write opens it again.
    file: Option<File>,
    /// Held while old logs are compressed and removed.
    tidying: Arc<Mutex<()>>,
}

fn append_to(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().create(true).append(true).mode(0o600).open(path)
}

impl LogFile {
    pub fn open(settings: AuditLog) -> Result<Self, String> {
        let opened = (settings.path != Path::new("-")).then(|| append_to(&settings.path)).transpose();
        let file = opened
            .map_err(|why| format!("--audit-log-path: cannot write {:?}: {why}; check its folder", settings.path))?;
        Ok(Self(Arc::new(Mutex::new(Writer { settings, file, tidying: Arc::default() }))))
    }
}

impl Destination for LogFile {
    fn send(&mut self, events: Vec<Bytes>) -> BoxFuture<'_, bool> {
        let (writer, count) = (self.0.clone(), events.len());
        Box::pin(async move {
            let written = tokio::task::spawn_blocking(move || writer.lock().write(&events)).await;
            written.map_err(io::Error::other).flatten().inspect_err(|why| super::lose("log", count, why)).is_ok()
        })
    }
}

impl Writer {
    fn write(&mut self, events: &[Bytes]) -> io::Result<()> {
        let mut lines = events.join(&b'\n');
        lines.push(b'\n');
        let path = &self.settings.path;
        if path == Path::new("-") {
            return io::stdout().write_all(&lines);
        }
        let mut file = self.file.take().map_or_else(|| append_to(path), Ok)?;
        let mut size = file.metadata()?.len();
        if size > 0 && size + lines.len() as u64 > self.settings.max_bytes {
            (file, size) = (self.rotate()?, 0);
        }
        // Half a line would spoil the one after it too.
        file.write_all(&lines).inspect_err(|_| drop(file.set_len(size)))?;
        self.file = Some(file);
        Ok(())
    }

    fn rotate(&self) -> io::Result<File> {
        let names = Names::of(&self.settings.path);
        let mut backup = names.at(now());
        while backup.exists() || with_gz(&backup).exists() {
            backup = names.at(now());
        }
        fs::rename(&self.settings.path, backup)
            .or_else(|why| if why.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(why) })?;
        let (settings, tidying) = (self.settings.clone(), self.tidying.clone());
        tokio::task::spawn_blocking(move || {
            let _one_at_a_time = tidying.lock();
            if let Err(why) = tidy(&settings) {
                tracing::warn!("cannot compress or remove old audit logs: {why}");
            }
        });
        append_to(&self.settings.path)
    }
}

/// Old logs are named like `audit-2025-01-31T10-00-00.000.log`.
struct Names {
    folder: PathBuf,
    prefix: String,
    suffix: String,
}

fn with_gz(path: &Path) -> PathBuf {
    path.with_added_extension("gz")
}

impl Names {
    fn of(log: &Path) -> Self {
        Self {
            folder: Path::new(".").join(log.parent().unwrap_or(log)),
            prefix: format!("{}-", log.file_stem().unwrap_or_default().display()),
            suffix: log.extension().map(|extension| format!(".{}", extension.display())).unwrap_or_default(),
        }
    }

    fn at(&self, time: Time) -> PathBuf {
        let stamp: String = time.to_micro_text().replace(':', "-").chars().take(23).collect();
        self.folder.join([self.prefix.as_str(), &stamp, &self.suffix].concat())
    }

    /// When a file was set aside, if it is an old log.
    fn time_of(&self, name: &str) -> Option<Time> {
        let stamp = name.trim_end_matches(".gz").strip_prefix(&self.prefix)?.strip_suffix(&self.suffix)?;
        let (day, hour) = stamp.split_once('T')?;
        Time::parse_micro(&format!("{day}T{}000Z", hour.replace('-', ":"))).ok()
    }
}

fn tidy(settings: &AuditLog) -> io::Result<()> {
    let names = Names::of(&settings.path);
    let dated = |entry: fs::DirEntry| Some((names.time_of(entry.file_name().to_str()?)?, entry.path()));
    let mut backups: Vec<_> = fs::read_dir(&names.folder)?.flatten().filter_map(dated).collect();
    backups.sort_by(|a, b| b.1.cmp(&a.1));
    for (newer, (time, path)) in backups.iter().enumerate() {
        let is_old = settings.max_age.is_some_and(|age| now().seconds_since(*time) > age.as_secs().cast_signed());
        if is_old || settings.max_backups.is_some_and(|most| newer >= most) {
            fs::remove_file(path)?;
        } else if settings.compress && path.extension().is_none_or(|extension| extension != "gz") {
            let packed = File::options().create(true).write(true).truncate(true).mode(0o600).open(with_gz(path))?;
            let mut encoder = GzEncoder::new(packed, Compression::fast());
            io::copy(&mut File::open(path)?, &mut encoder)?;
            encoder.finish()?.sync_all()?;
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::{AuditDelivery, AuditMode};

    #[tokio::test]
    async fn full_logs_are_set_aside_and_only_the_newest_stay() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["audit-2001-01-01T00-00-00.000.log", "audit-notes.log"] {
            fs::write(folder.path().join(name), "old").unwrap();
        }
        let settings = AuditLog {
            path: folder.path().join("audit.log"),
            max_bytes: 10,
            max_backups: Some(2),
            max_age: Some(Duration::from_hours(24)),
            compress: true,
            is_legacy: false,
            delivery: AuditDelivery { mode: AuditMode::Blocking, truncation: None },
        };
        let mut log = LogFile::open(settings.clone()).unwrap();
        for line in ["first", "second", "third", "fourth"] {
            assert!(log.send(vec![line.into()]).await);
        }
        let tidying = log.0.lock().tidying.clone();
        let _alone = tidying.lock();
        tidy(&settings).unwrap();
        let mut paths: Vec<_> = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        let read = |path: &PathBuf| match path.extension().is_some_and(|extension| extension == "gz") {
            true => io::read_to_string(flate2::read::GzDecoder::new(File::open(path).unwrap())).unwrap(),
            false => fs::read_to_string(path).unwrap(),
        };
        assert_eq!(paths.iter().map(read).collect::<Vec<_>>(), ["second\n", "third\n", "old", "fourth\n"]);
    }
}
