//! Keeps one copy of what many definitions have in common, for as long as any of them uses it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

/// Values by the digest of what they are built from.
pub struct Shared<T>(Mutex<Table<T>>);

struct Table<T> {
    values: BTreeMap<[u8; 32], Weak<T>>,
    /// The number of entries at which those of dropped values are next cleared out.
    sweep_at: usize,
}

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Table { values: BTreeMap::new(), sweep_at: 0 }))
    }

    pub fn get_or_build(&self, source: &[u8], build: impl FnOnce() -> T) -> Arc<T> {
        let key = Sha256::digest(source).into();
        if let Some(found) = self.0.lock().values.get(&key).and_then(Weak::upgrade) {
            return found;
        }
        let built = Arc::new(build());
        let mut table = self.0.lock();
        if table.values.len() >= table.sweep_at {
            table.values.retain(|_, value| value.strong_count() > 0);
            table.sweep_at = table.values.len() * 2 + 16;
        }
        table.values.insert(key, Arc::downgrade(&built));
        built
    }
}
