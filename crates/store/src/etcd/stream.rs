//! One watch on one member, which can tell how far it has got.
//!
//! Keys outside a prefix move the revision without an event, so the watch asks for progress. Before 3.4.31 and 3.5.13
//! the answer can overtake events. There the watch reads all keys instead: every revision then has an event.

use std::time::Duration;

use keelson_net::grpc::{Channel, Error, Receiver, Sender};
use smol_str::SmolStr;
use tokio::time::timeout;

use super::members::{PATIENCE, is_passing, no_answer};
use super::wire::{self, Event, StatusReply, WatchCreate, WatchReply, WatchRequest};
use crate::{Revision, StoreError};

const OPEN_TIMEOUT: Duration = Duration::from_secs(5);
/// How often a replay asks how far it has got.
const REPLAY_ASKS: Duration = Duration::from_millis(20);

pub struct Stream {
    requests: Sender<WatchRequest>,
    replies: Receiver<WatchReply>,
    prefix: SmolStr,
    trusts_progress: bool,
}

/// The events under the prefix since the last batch, which are all that there are up to a revision.
pub struct Batch {
    pub events: Vec<(SmolStr, Event)>,
    pub revision: Revision,
}

/// What states no version, as kine may, is no old etcd.
fn reports_progress_in_order(version: &str) -> bool {
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    !matches!(numbers[..], [3, ..=3, ..] | [3, 4, ..=30, ..] | [3, 5, ..=12, ..])
}

impl Stream {
    pub async fn open(
        channel: &Channel,
        prefix: &str,
        after: Revision,
        with_previous: bool,
    ) -> Result<Self, StoreError> {
        let open = async {
            let trusts_progress = match channel.call::<StatusReply>(wire::STATUS, &()).await {
                Ok(status) => reports_progress_in_order(&status.version),
                Err(error) if is_passing(&error) => return Err(error.into()),
                // Only recent versions keep their status from a user who is not root.
                Err(_) => true,
            };
            let (key, range_end) = wire::span(if trusts_progress { prefix } else { "" });
            let create = WatchCreate {
                key,
                range_end,
                start_revision: after + 1,
                progress_notify: true,
                prev_kv: with_previous,
            };
            let (requests, replies) = channel.stream(wire::WATCH).await?;
            requests.send(&WatchRequest { create: Some(create), progress: None }).await?;
            let mut stream = Self { requests, replies, prefix: prefix.into(), trusts_progress };
            stream.reply().await.map(|_| stream)
        };
        timeout(OPEN_TIMEOUT, open).await.unwrap_or_else(|_| Err(no_answer().into()))
    }

    async fn reply(&mut self) -> Result<WatchReply, StoreError> {
        match self.replies.next().await?.ok_or_else(|| Error::Interrupted("it ended the watch".into()))? {
            reply if reply.compact_revision != 0 => Err(StoreError::Compacted),
            reply if reply.canceled => {
                let cure =
                    if self.trusts_progress { "" } else { "; before 3.5.13, keelson must be able to read all keys" };
                Err(Error::Interrupted(format!("it cancelled the watch: {:?}{cure}", reply.cancel_reason)).into())
            }
            reply => Ok(reply),
        }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Batch, StoreError> {
        loop {
            let reply = self.reply().await?;
            // The header of a reply with events can be ahead of them.
            let revision = match reply.events.last() {
                Some(last) => last.kv.mod_revision,
                None if self.trusts_progress && !reply.created => reply.header.revision,
                None => continue,
            };
            let ours = reply.events.into_iter().filter(|event| event.kv.key.starts_with(self.prefix.as_bytes()));
            let events = ours.map(|event| (String::from_utf8_lossy(&event.kv.key).into(), event)).collect();
            return Ok(Batch { events, revision });
        }
    }

    /// Gives `take` each event up to a revision that etcd has reached, from a stream that was opened `after` another.
    pub async fn replay(
        mut self,
        after: Revision,
        up_to: Revision,
        mut take: impl FnMut(SmolStr, Event) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let mut reached = after;
        let replay = async {
            while reached < up_to {
                self.ask_for_progress().await;
                let Ok(batch) = timeout(REPLAY_ASKS, self.next()).await else { continue };
                let Batch { events, revision } = batch?;
                let mut wanted = events.into_iter().filter(|(_, event)| event.kv.mod_revision <= up_to);
                wanted.try_for_each(|(key, event)| take(key, event))?;
                reached = revision;
            }
            Ok(())
        };
        timeout(PATIENCE, replay).await.unwrap_or_else(|_| Err(no_answer().into()))
    }

    /// Asks for a batch even if it is empty. A member that is still catching up does not answer.
    pub async fn ask_for_progress(&mut self) {
        if self.trusts_progress {
            // A stream that has ended says so in `next`, and one that is not being read has enough requests.
            let _ =
                timeout(Duration::ZERO, self.requests.send(&WatchRequest { create: None, progress: Some(()) })).await;
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn progress_is_trusted_from_the_releases_that_fixed_it() {
        for version in ["3.4.31", "3.5.13", "3.6.0-rc.1", "4.0.0", ""] {
            assert!(super::reports_progress_in_order(version), "{version}");
        }
        for version in ["3.3.27", "3.4.30", "3.5.0-beta.4", "3.5.12"] {
            assert!(!super::reports_progress_in_order(version), "{version}");
        }
    }
}
