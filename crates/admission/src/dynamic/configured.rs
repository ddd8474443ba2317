//! The objects of a configuration resource, each compiled once for as long as it stays the same.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use keelson_registry::seams::Observer;
use keelson_registry::{Entry, Registry};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::GROUP;
use crate::prelude::*;

pub(super) struct Configured<T> {
    /// `None` if the emulated version has no such resource.
    collection: Option<Collection>,
    observed: OnceCell<()>,
    index: Arc<Index<T>>,
}

struct Index<T> {
    by_name: Mutex<BTreeMap<Text, Arc<Slot<T>>>>,
    is_empty: AtomicBool,
}

struct Slot<T> {
    entry: Arc<Entry>,
    compiled: OnceLock<Result<Arc<T>, Status>>,
}

impl<T: Send + Sync + 'static> Configured<T> {
    pub fn new(registry: &Registry, plural: &str) -> Self {
        let find = |version: &&str| registry.collection(&format!("{GROUP}/{version}"), plural).ok();
        let index = Arc::new(Index { by_name: Mutex::default(), is_empty: AtomicBool::new(true) });
        Self { collection: ["v1", "v1beta1"].iter().find_map(find), observed: OnceCell::new(), index }
    }

    /// Whether it is known that there are none. It takes no lock.
    pub fn is_empty(&self) -> bool {
        self.observed.initialized() && self.index.is_empty.load(Ordering::Acquire)
    }

    /// All of them, in the order of their names. One that cannot be read fails the whole.
    pub async fn all(&self, compile: impl Fn(&Object) -> T) -> Result<Vec<Arc<T>>, Status> {
        let observe = || async {
            match &self.collection {
                Some(collection) => collection.observe(self.index.clone()).await,
                None => Ok(()),
            }
        };
        self.observed.get_or_try_init(observe).await?;
        let slots: Vec<_> = self.index.by_name.lock().values().cloned().collect();
        let compiled = |slot: &Arc<Slot<T>>| {
            slot.compiled.get_or_init(|| slot.entry.object().map(|object| Arc::new(compile(&object)))).clone()
        };
        slots.iter().map(compiled).collect()
    }
}

impl<T: Send + Sync> Observer for Index<T> {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        let mut by_name = self.by_name.lock();
        if let Some(entry) = new {
            by_name.insert(entry.name().into(), Arc::new(Slot { entry: entry.clone(), compiled: OnceLock::new() }));
        } else if let Some(entry) = old {
            by_name.remove(entry.name());
        }
        self.is_empty.store(by_name.is_empty(), Ordering::Release);
    }
}
