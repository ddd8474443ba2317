//! Values that follow their files, so that certificates and configuration change without a restart.
//!
//! Files are polled, by their metadata alone. Unlike notifications, that sees a swapped symbolic link on any file system.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::Egress;

const POLL: Duration = Duration::from_secs(2);
/// How long changed files must lie still. Half of a file can be valid, and allow more than the whole.
const SETTLE: Duration = Duration::from_millis(250);

/// The current version of a value. Clones share it.
pub struct Live<T>(Arc<Slot<T>>);

struct Slot<T> {
    value: ArcSwap<T>,
    replaced: Arc<Notify>,
}

impl<T> Live<T> {
    /// The value as it is now.
    pub fn get(&self) -> Arc<T> {
        self.0.value.load_full()
    }

    /// Wakes one waiter when the value is replaced.
    pub fn replaced(&self) -> Arc<Notify> {
        self.0.replaced.clone()
    }
}

impl<T> Clone for Live<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// A value that never changes.
impl<T> From<T> for Live<T> {
    fn from(value: T) -> Self {
        Self(Arc::new(Slot { value: ArcSwap::from_pointee(value), replaced: Arc::default() }))
    }
}

/// For each file that exists: its inode, its size, and when the inode last changed.
type Stamps = Vec<Option<(u64, u64, i64, i64)>>;

fn stamps(files: &[PathBuf]) -> Stamps {
    let stamp = |file: std::fs::Metadata| (file.ino(), file.size(), file.ctime(), file.ctime_nsec());
    files.iter().map(|file| file.metadata().ok().map(stamp)).collect()
}

struct Watch {
    files: Vec<PathBuf>,
    seen: Stamps,
    tried: Stamps,
    is_wanted: Box<dyn Fn() -> bool + Send>,
    reload: Box<dyn Fn() -> Result<(), String> + Send>,
}

impl Watch {
    fn check(&mut self) {
        let now = stamps(&self.files);
        if now == self.seen && now != self.tried {
            self.tried.clone_from(&now);
            match (self.reload)() {
                Ok(()) => tracing::info!("reloaded {:?}", self.files),
                Err(why) => tracing::error!("cannot reload {:?}, so the last good version stays: {why}", self.files),
            }
        }
        self.seen = now;
    }
}

/// Keeps [`Live`] values up to date for as long as they are held. Clones share the work.
#[derive(Clone, Default)]
pub struct Reloader(Arc<Mutex<Vec<Watch>>>, Egress);

impl Reloader {
    /// Sets the routes for the clients that files describe, however much later those are loaded.
    pub fn with_egress(self, egress: Egress) -> Self {
        Self(self.0, egress)
    }

    /// The routes that such a client must take.
    pub fn egress(&self) -> &Egress {
        &self.1
    }

    /// Loads a value now, and again when one of `files` changes. `load` is given the version that is in force, which
    /// stays so if it fails.
    pub fn follow<T: Send + Sync + 'static>(
        &self,
        files: Vec<PathBuf>,
        load: impl Fn(Option<&T>) -> Result<T, String> + Send + 'static,
    ) -> Result<Live<T>, String> {
        let seen = stamps(&files);
        let live = Live::from(load(None)?);
        let (slot, held) = (Arc::downgrade(&live.0), Arc::downgrade(&live.0));
        let reload = Box::new(move || {
            if let Some(slot) = slot.upgrade() {
                slot.value.store(Arc::new(load(Some(&slot.value.load_full()))?));
                slot.replaced.notify_one();
            }
            Ok(())
        });
        let is_wanted = Box::new(move || held.strong_count() > 0);
        self.0.lock().push(Watch { files, tried: seen.clone(), seen, is_wanted, reload });
        Ok(live)
    }

    /// Polls on a thread of its own, where a slow disk holds up no request. It ends once no value is held.
    pub fn start(self) -> std::io::Result<()> {
        let run = move || {
            while let Some(pause) = self.check() {
                std::thread::sleep(pause);
            }
        };
        std::thread::Builder::new().name("reload".into()).spawn(run).map(drop)
    }

    /// Looks at every file once, and says when to look again.
    fn check(&self) -> Option<Duration> {
        // Unlocked while loading, since a file can name others to follow.
        let mut watches = std::mem::take(&mut *self.0.lock());
        watches.retain(|watch| (watch.is_wanted)());
        watches.iter_mut().for_each(Watch::check);
        let mut all = self.0.lock();
        all.append(&mut watches);
        all.iter().map(|watch| if watch.seen == watch.tried { POLL } else { SETTLE }).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_settled_change_is_loaded_and_a_bad_one_is_not() {
        let (file, reloader) = (tempfile::NamedTempFile::new().unwrap(), Reloader::default());
        let path = file.path().to_owned();
        std::fs::write(&path, "1").unwrap();
        let load = move |_: Option<&u32>| std::fs::read_to_string(&path).unwrap().parse().map_err(|_| "bad".to_owned());
        let live = reloader.follow(vec![file.path().into()], load).unwrap();
        for (text, before, after) in [("22", 1, 22), ("bad", 22, 22), ("4444", 22, 4444)] {
            std::fs::write(&file, text).unwrap();
            assert_eq!((reloader.check(), *live.get()), (Some(SETTLE), before));
            assert_eq!((reloader.check(), *live.get()), (Some(POLL), after));
        }
        drop(live);
        assert_eq!(reloader.check(), None);
    }
}
