//! Which member of the cluster is asked, and which calls may be repeated on another.

use std::time::Duration;

use keelson_net::grpc::{Channel, Error};
use prost::Message;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::wire::{TXN, Txn, TxnReply};
use crate::{CommitError, StoreError};

/// How long a call looks for a member that can serve it. An election takes a second or two.
pub const PATIENCE: Duration = Duration::from_secs(8);
/// A little more than etcd itself waits for a proposal.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PAUSE: Duration = Duration::from_millis(250);

const DEADLINE_EXCEEDED: u32 = 4;
const RESOURCE_EXHAUSTED: u32 = 8;
const OUT_OF_RANGE: u32 = 11;
const UNAVAILABLE: u32 = 14;
/// Invalid argument, not found, permission denied, resource exhausted, failed precondition and unauthenticated.
const REFUSALS: [u32; 6] = [3, 5, 7, RESOURCE_EXHAUSTED, 9, 16];

/// All calls go to one member until it fails one, so that a write and the watch that reports it take the same path.
pub struct Members {
    channels: Vec<Channel>,
    chosen: watch::Sender<usize>,
}

pub fn no_answer() -> Error {
    Error::Interrupted("it did not answer in time".into())
}

/// Whether another member, or the same one later, may do better.
pub fn is_passing(error: &Error) -> bool {
    match error {
        Error::Status { code, .. } => [1, 2, DEADLINE_EXCEEDED, UNAVAILABLE].contains(code),
        Error::TooLarge(_) => false,
        Error::NotSent(_) | Error::Interrupted(_) => true,
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        match error {
            Error::Status { code: OUT_OF_RANGE, .. } => Self::Compacted,
            error => Self::Unavailable(format!("etcd: {error}")),
        }
    }
}

impl Members {
    /// Starts with a random member, so that replicas spread over them.
    pub fn new(channels: Vec<Channel>) -> Self {
        Self { chosen: watch::Sender::new(rand::random_range(0..channels.len())), channels }
    }

    pub fn chosen(&self) -> (usize, &Channel) {
        let at = *self.chosen.borrow();
        (at, &self.channels[at])
    }

    /// Moves on from a member, unless another call has done so.
    pub fn leave(&self, at: usize) {
        let next = (at + 1) % self.channels.len();
        self.chosen.send_if_modified(|chosen| *chosen == at && std::mem::replace(chosen, next) != next);
    }

    /// Waits until another member than this one is chosen.
    pub async fn left(&self, at: usize) {
        let _ = self.chosen.subscribe().wait_for(|chosen| *chosen != at).await;
    }

    /// Makes a call that does no harm if it is repeated. Each member gets `limit` to answer.
    pub async fn read<R: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        limit: Duration,
    ) -> Result<R, Error> {
        let began = Instant::now();
        loop {
            let (at, channel) = self.chosen();
            match timeout(limit, channel.call(method, request)).await.unwrap_or_else(|_| Err(no_answer())) {
                Err(error) if is_passing(&error) => self.pause(at, began, error).await?,
                outcome => return outcome,
            }
        }
    }

    /// Sends a transaction, and sends it again only if no member can have taken it.
    pub async fn write(&self, txn: &Txn) -> Result<TxnReply, CommitError> {
        let began = Instant::now();
        loop {
            let (at, channel) = self.chosen();
            let outcome = match channel.connect().await {
                Ok(()) => timeout(WRITE_TIMEOUT, channel.call(TXN, txn)).await.unwrap_or_else(|_| Err(no_answer())),
                Err(error) => Err(error),
            };
            let error = match outcome {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let is_untaken = match &error {
                Error::NotSent(_) => true,
                // A member without a leader turns a call away before it proposes anything.
                Error::Status { code: UNAVAILABLE, message } => message == "etcdserver: no leader",
                Error::Status { message, .. } if message.ends_with("database space exceeded") => {
                    return Err(CommitError::Full);
                }
                Error::Status { code, message } if REFUSALS.contains(code) => {
                    return Err(CommitError::Unavailable(message.clone()));
                }
                _ => false,
            };
            if !is_untaken {
                self.leave(at);
                return Err(CommitError::OutcomeUnknown(format!("etcd: {error}")));
            }
            self.pause(at, began, error).await.map_err(|error| CommitError::Unavailable(format!("etcd: {error}")))?;
        }
    }

    /// Leaves a member that failed, and waits before the next attempt or gives up.
    async fn pause(&self, at: usize, began: Instant, error: Error) -> Result<(), Error> {
        self.leave(at);
        if began.elapsed() >= PATIENCE {
            return Err(error);
        }
        sleep(MAX_PAUSE.min(began.elapsed() / 2)).await;
        Ok(())
    }
}
