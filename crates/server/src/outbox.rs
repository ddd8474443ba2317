//! A bounded queue of encoded records, which a task of its own sends on in batches.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use crate::config::Batching;

/// The most that waits, whatever the number of records.
const MAX_QUEUED_BYTES: u32 = 128 << 20;

/// Where records go.
pub(crate) trait Destination: Send + 'static {
    /// Sends one batch, and tells whether it arrived.
    fn send(&mut self, records: Vec<Bytes>) -> BoxFuture<'_, bool>;
}

pub(crate) struct Outbox {
    queue: mpsc::Sender<Item>,
    room: Arc<Semaphore>,
    hurry: Arc<Notify>,
}

struct Item {
    /// Empty for one that only waits for those before it.
    record: Bytes,
    sent: Option<oneshot::Sender<bool>>,
    _room: OwnedSemaphorePermit,
}

fn weight(record: &Bytes) -> u32 {
    u32::try_from(record.len()).map_or(MAX_QUEUED_BYTES, |size| size.min(MAX_QUEUED_BYTES))
}

impl Outbox {
    pub fn start(destination: impl Destination, batching: Batching, max_batch_bytes: usize) -> Self {
        let ((queue, items), hurry) = (mpsc::channel(batching.buffer.max(1)), Arc::new(Notify::new()));
        tokio::spawn(run(items, destination, batching, max_batch_bytes, hurry.clone()));
        Self { queue, room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES as usize)), hurry }
    }

    /// Queues a record, unless the queue is full.
    pub fn offer(&self, record: Bytes) -> bool {
        let Ok(room) = self.room.clone().try_acquire_many_owned(weight(&record)) else { return false };
        self.queue.try_send(Item { record, sent: None, _room: room }).is_ok()
    }

    /// Waits until a record is sent, and tells whether it arrived.
    pub async fn deliver(&self, record: Bytes) -> bool {
        let Ok(room) = self.room.clone().acquire_many_owned(weight(&record)).await else { return false };
        let (sent, outcome) = oneshot::channel();
        self.queue.send(Item { record, sent: Some(sent), _room: room }).await.is_ok() && outcome.await == Ok(true)
    }

    /// Waits until all that is queued has been sent. From now on, batches are not throttled.
    pub async fn flush(&self) {
        self.hurry.notify_one();
        self.deliver(Bytes::new()).await;
    }
}

async fn run(
    mut items: mpsc::Receiver<Item>,
    mut destination: impl Destination,
    mut batching: Batching,
    max_bytes: usize,
    hurry: Arc<Notify>,
) {
    // When the next batch would be due if they were evenly spaced.
    let (mut due, mut held_over) = (Instant::now(), None);
    loop {
        let first = if held_over.is_some() { held_over.take() } else { items.recv().await };
        let Some(first) = first else { return };
        let (mut bytes, mut deadline) = (first.record.len(), Instant::now() + batching.max_wait);
        let mut batch = vec![first];
        while batch.len() < batching.max_size {
            if batch.last().is_some_and(|item| item.sent.is_some()) {
                deadline = Instant::now();
            }
            let next = match items.try_recv() {
                Err(_) if deadline > Instant::now() => {
                    tokio::time::timeout_at(deadline, items.recv()).await.ok().flatten()
                }
                next => next.ok(),
            };
            let Some(next) = next else { break };
            bytes += next.record.len();
            if bytes > max_bytes {
                held_over = Some(next);
                break;
            }
            batch.push(next);
        }
        if let Some((interval, burst)) = batching.throttle {
            due = due.max(Instant::now()) + interval;
            let allowed = due.checked_sub(interval.saturating_mul(burst)).unwrap_or_else(Instant::now);
            tokio::select! {
                biased;
                () = hurry.notified() => batching.throttle = None,
                () = sleep_until(allowed) => {}
            }
        }
        let records: Vec<_> =
            batch.iter().map(|item| item.record.clone()).filter(|record| !record.is_empty()).collect();
        let arrived = records.is_empty() || destination.send(records).await;
        for waiting in batch.into_iter().filter_map(|item| item.sent) {
            let _ = waiting.send(arrived);
        }
    }
}

impl Batching {
    /// For senders that wait: a batch is whatever has queued up meanwhile.
    pub(crate) const AT_ONCE: Self = Self { buffer: 1024, max_size: 1024, max_wait: Duration::ZERO, throttle: None };
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Destination for mpsc::UnboundedSender<(Instant, usize)> {
        fn send(&mut self, records: Vec<Bytes>) -> BoxFuture<'_, bool> {
            Box::pin(std::future::ready(Self::send(self, (Instant::now(), records.len())).is_ok()))
        }
    }

    /// The second and the size of each batch.
    async fn batches(batching: Batching, max_bytes: usize, records: usize) -> Vec<(u64, usize)> {
        let ((sender, mut sent), began) = (mpsc::unbounded_channel(), Instant::now());
        let outbox = Outbox::start(sender, batching, max_bytes);
        let mut left = (0..records).filter(|_| outbox.offer(Bytes::from_static(b"12345"))).count();
        let mut seen = Vec::new();
        while left > 0 {
            let (at, size) = sent.recv().await.unwrap();
            seen.push(((at - began).as_secs(), size));
            left -= size;
        }
        seen
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_goes_when_it_is_full_or_has_waited_and_no_faster_than_the_throttle() {
        let plain = Batching { buffer: 7, max_size: 3, max_wait: Duration::from_secs(30), throttle: None };
        assert_eq!(batches(plain, 1000, 20).await, [(0, 3), (0, 3), (30, 1)]);
        assert_eq!(batches(plain, 12, 4).await, [(0, 2), (30, 2)]);
        let throttled = Batching { max_size: 1, throttle: Some((Duration::from_secs(5), 2)), ..plain };
        assert_eq!(batches(throttled, 1000, 4).await, [(0, 1), (0, 1), (5, 1), (10, 1)]);
    }
}
