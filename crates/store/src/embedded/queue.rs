//! The bounded queue between callers and the writer thread, with a lane of its own for urgent writes.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use tokio::sync::{Semaphore, oneshot};

use super::CLOSED;
use crate::{CommitError, Revision, Write};

const LANE_BYTES: usize = 16 << 20;
const GROUP_BYTES_PER_LANE: usize = 2 << 20;
/// The least that a write counts for, which bounds their number too.
const MIN_WRITE_BYTES: usize = 8 << 10;

pub type Reply = oneshot::Sender<Result<Revision, CommitError>>;

pub struct Queue {
    /// The bytes left in each lane. The urgent lane is the first.
    room: [Semaphore; 2],
    waiting: Mutex<Waiting>,
    arrival: Condvar,
}

#[derive(Default)]
struct Waiting {
    lanes: [VecDeque<(Write, Reply)>; 2],
    closed: bool,
}

fn cost_bytes(write: &Write) -> usize {
    write.value.as_ref().map_or(0, |value| value.len()).clamp(MIN_WRITE_BYTES, LANE_BYTES)
}

impl Queue {
    pub fn new() -> Self {
        Self { room: [(); 2].map(|()| Semaphore::new(LANE_BYTES)), waiting: Mutex::default(), arrival: Condvar::new() }
    }

    pub async fn submit(&self, write: Write) -> Result<Revision, CommitError> {
        let closed = || CommitError::Unavailable(CLOSED.into());
        let lane = usize::from(!write.urgent);
        // The writer gives the room back, since a write stays queued when its caller leaves.
        self.room[lane].acquire_many(cost_bytes(&write) as u32).await.map_err(|_| closed())?.forget();
        let (reply, outcome) = oneshot::channel();
        {
            let mut waiting = self.waiting.lock();
            if waiting.closed {
                return Err(closed());
            }
            waiting.lanes[lane].push_back((write, reply));
        }
        self.arrival.notify_one();
        outcome.await.unwrap_or_else(|_| Err(CommitError::OutcomeUnknown("the writer stopped".into())))
    }

    /// Takes the next group, waiting up to `patience` for its first write. False once closed and drained.
    pub fn take(&self, patience: Option<Duration>, writes: &mut Vec<Write>, replies: &mut Vec<Reply>) -> bool {
        let mut waiting = self.waiting.lock();
        if waiting.lanes.iter().all(VecDeque::is_empty) {
            match patience {
                _ if waiting.closed => return false,
                Some(patience) => drop(self.arrival.wait_for(&mut waiting, patience)),
                None => self.arrival.wait(&mut waiting),
            }
        }
        // Each lane has a share of every group, so neither starves the other.
        for (lane, room) in waiting.lanes.iter_mut().zip(&self.room) {
            let mut bytes = 0;
            while bytes < GROUP_BYTES_PER_LANE
                && let Some((write, reply)) = lane.pop_front()
            {
                bytes += cost_bytes(&write);
                writes.push(write);
                replies.push(reply);
            }
            room.add_permits(bytes);
        }
        true
    }

    pub fn close(&self) {
        self.waiting.lock().closed = true;
        self.room.iter().for_each(Semaphore::close);
        self.arrival.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn an_urgent_write_passes_a_full_queue_and_the_rest_wait_for_room() {
        let queue = Queue::new();
        let capacity = LANE_BYTES / MIN_WRITE_BYTES;
        for _ in 0..capacity + 5 {
            assert!(queue.submit(Write::default()).now_or_never().is_none());
        }
        assert!(queue.submit(Write { urgent: true, ..Write::default() }).now_or_never().is_none());

        queue.close();
        let (mut writes, mut replies) = (Vec::new(), Vec::new());
        while queue.take(None, &mut writes, &mut replies) {}
        assert!(writes[0].urgent);
        assert_eq!(writes.len(), capacity + 1);
    }
}
