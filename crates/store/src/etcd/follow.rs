//! The one watch that feeds every cache. It outlives the members that serve it.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Shared;
use super::members::PATIENCE;
use super::stream::{Batch, Stream};
use crate::{Change, Revision, StoreError};

/// How long a reader waits for an event that is likely on its way, before progress is asked for.
const FIRST_ASK: Duration = Duration::from_millis(1);
const LATER_ASKS: Duration = Duration::from_millis(25);
/// A watch that brings nothing for this long while a reader waits is opened anew, on another member if there is one.
const STALL: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(100);

pub async fn run(shared: Arc<Shared>, first: Stream, mut at: usize) {
    let (mut stream, mut complained) = (Ok(first), false);
    loop {
        let ended = match stream {
            Ok(stream) => {
                if std::mem::take(&mut complained) {
                    tracing::info!("watching etcd again, at {}", shared.members.chosen().1.address());
                }
                tokio::select! {
                    error = shared.follow(stream) => Err(error),
                    () = shared.members.left(at) => Ok(()),
                }
            }
            Err(error) => Err(error),
        };
        let ended = if ended == Err(StoreError::Compacted) { shared.start_over().await } else { ended };
        if let Err(error) = ended {
            if !std::mem::replace(&mut complained, true) {
                tracing::warn!("the watch on etcd has ended, and is being opened again: {error}");
            }
            shared.members.leave(at);
            sleep(RETRY).await;
        }
        let channel;
        (at, channel) = shared.members.chosen();
        stream = Stream::open(channel, &shared.prefix, shared.published(), false).await;
    }
}

impl Shared {
    pub(super) fn published(&self) -> Revision {
        *self.published.borrow()
    }

    /// Waits until the feeds have a revision that etcd is known to have reached.
    pub(super) async fn reach(&self, revision: Revision) -> Result<(), StoreError> {
        if self.published() >= revision {
            return Ok(());
        }
        self.wanted.send_if_modified(|wanted| *wanted < revision && std::mem::replace(wanted, revision) < revision);
        let reached =
            timeout(PATIENCE, async { self.published.subscribe().wait_for(|at| *at >= revision).await.is_ok() });
        reached.await.map(drop).map_err(|_| StoreError::Unavailable("the watch on etcd has fallen behind".into()))
    }

    async fn follow(&self, mut stream: Stream) -> StoreError {
        let mut wanted = self.wanted.subscribe();
        // While a reader waits: since when nothing has come, and when to ask next.
        let mut waiting: Option<(Instant, Instant)> = None;
        loop {
            let is_behind = *wanted.borrow_and_update() > self.published();
            waiting = is_behind.then(|| waiting.unwrap_or_else(|| (Instant::now(), Instant::now() + FIRST_ASK)));
            tokio::select! {
                biased;
                batch = stream.next() => match batch {
                    Ok(batch) if batch.revision > self.published() => {
                        self.publish(batch);
                        waiting = None;
                    }
                    Ok(_) => {}
                    Err(error) => return error,
                },
                _ = wanted.changed(), if !is_behind => {}
                () = async { sleep_until(waiting.map_or_else(Instant::now, |(_, ask)| ask)).await }, if is_behind => {
                    if waiting.is_some_and(|(since, _)| since.elapsed() > STALL) {
                        return StoreError::Unavailable("etcd sends no events".into());
                    }
                    stream.ask_for_progress().await;
                    waiting = waiting.map(|(since, _)| (since, Instant::now() + LATER_ASKS));
                }
            }
        }
    }

    fn publish(&self, batch: Batch) {
        let change = |(key, event): (smol_str::SmolStr, super::wire::Event)| {
            let value = (!event.is_delete).then_some(event.kv.value);
            let echo = value.as_ref().and_then(|value| self.echoes.find(&key, value));
            Change { key, revision: event.kv.mod_revision, value, echo }
        };
        let changes: Vec<_> = batch.events.into_iter().map(change).collect();
        let feeds = self.feeds.lock();
        for feed in feeds.iter() {
            feed.publish(&changes);
            feed.advance(batch.revision);
        }
        self.published.send_replace(batch.revision);
    }

    /// The changes that were missed have been compacted away. Readers wait until the feeds have read everything anew.
    async fn start_over(&self) -> Result<(), StoreError> {
        tracing::warn!("etcd has compacted changes that this server had yet to see, so it reads its objects again");
        let revision = self.head().await?;
        let feeds = self.feeds.lock().clone();
        for feed in feeds {
            feed.start_over().await?;
        }
        self.publish(Batch { events: Vec::new(), revision });
        Ok(())
    }
}
