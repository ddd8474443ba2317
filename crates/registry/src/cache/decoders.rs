//! Decodes the records of a large load on several cores.

use std::sync::Arc;
use std::sync::mpsc::{SyncSender, TrySendError, sync_channel};
use std::thread::{Builder, JoinHandle, available_parallelism};

use keelson_store::Record;
use parking_lot::Mutex;

const BATCH_RECORDS: usize = 64;
const BATCH_BYTES: usize = 256 << 10;
/// A load with fewer batches is not worth a thread.
const BATCHES_ALONE: usize = 4;
const MAX_HELPERS: usize = 7;

type Queue = SyncSender<Vec<Record>>;
type Work = Arc<dyn Fn(Vec<Record>) + Send + Sync>;

/// Hands batches to threads of its own, and does them itself when those are behind.
pub(super) struct Decoders {
    work: Work,
    batch: Vec<Record>,
    batch_bytes: usize,
    batches: usize,
    helpers: Option<(Queue, Vec<JoinHandle<()>>)>,
}

impl Decoders {
    pub fn new(work: impl Fn(Vec<Record>) + Send + Sync + 'static) -> Self {
        Self { work: Arc::new(work), batch: Vec::new(), batch_bytes: 0, batches: 0, helpers: None }
    }

    pub fn push(&mut self, record: Record) {
        self.batch_bytes += record.value.len();
        self.batch.push(record);
        if self.batch.len() < BATCH_RECORDS && self.batch_bytes < BATCH_BYTES {
            return;
        }
        (self.batch_bytes, self.batches) = (0, self.batches + 1);
        if self.batches == BATCHES_ALONE {
            self.start_helpers();
        }
        let batch = std::mem::take(&mut self.batch);
        let refused = match &self.helpers {
            Some((queue, _)) => queue.try_send(batch),
            None => Err(TrySendError::Full(batch)),
        };
        if let Err(TrySendError::Full(batch) | TrySendError::Disconnected(batch)) = refused {
            (self.work)(batch);
        }
    }

    fn start_helpers(&mut self) {
        let count = MAX_HELPERS.min(available_parallelism().map_or(0, |cores| cores.get() - 1));
        let (queue, batches) = sync_channel(2 * count);
        let batches = Arc::new(Mutex::new(batches));
        let start = |_| {
            let (batches, work) = (batches.clone(), self.work.clone());
            let run = move || std::iter::from_fn(|| batches.lock().recv().ok()).for_each(&*work);
            // As much stack as the runtime's threads have, for the deepest object.
            Builder::new().name("decoder".into()).stack_size(16 << 20).spawn(run).ok()
        };
        self.helpers = Some((queue, (0..count).filter_map(start).collect()));
    }

    /// Whether [`Self::finish`] has nothing to do.
    pub fn is_done(&self) -> bool {
        self.batch.is_empty() && self.helpers.is_none()
    }

    /// Blocks until every record is done. Tells whether they all were.
    pub fn finish(&mut self) -> bool {
        (self.work)(std::mem::take(&mut self.batch));
        let threads = self.helpers.take().map(|(_, threads)| threads);
        threads.into_iter().flatten().all(|thread| thread.join().is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_record_is_done_once() {
        for count in [0, 1, 64, 5000] {
            let done = Arc::new(Mutex::new(Vec::new()));
            let seen = done.clone();
            let mut decoders =
                Decoders::new(move |batch| seen.lock().extend(batch.iter().map(|record| record.revision)));
            (0..count).for_each(|revision| decoders.push(Record { key: "k".into(), revision, value: "v".into() }));
            assert!(decoders.finish());
            done.lock().sort_unstable();
            assert_eq!(*done.lock(), Vec::from_iter(0..count));
        }
    }
}
