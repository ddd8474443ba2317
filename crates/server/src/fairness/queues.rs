//! The queues of one priority level. Each flow is dealt a few and joins the shortest, so that a busy flow fills only
//! its own; the queue that has had the least service goes next.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use tokio::sync::oneshot;

use super::levels::Grant;

/// What a request is charged for each seat when it starts. The charge is corrected when it ends.
const ESTIMATE_SECONDS: f64 = 0.003;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Queuing {
    pub queues: usize,
    pub hand_size: usize,
    pub length_limit: usize,
}

pub(super) struct Waiter {
    pub grant: Grant,
    pub wake: oneshot::Sender<()>,
}

#[derive(Default)]
pub(super) struct Queues {
    /// Only those with a request that waits or runs.
    active: HashMap<usize, Queue>,
    /// The service, in seat-seconds, of the queue that was served last. A queue that wakes up starts from here.
    clock: f64,
    waiting: usize,
}

struct Queue {
    waiters: VecDeque<Waiter>,
    /// The seats of those that wait and those that run.
    load: usize,
    service: f64,
}

/// The distinct queues that a flow may use.
fn hand(how: Queuing, mut flow: u64) -> Vec<usize> {
    let mut dealt = Vec::with_capacity(how.hand_size);
    for left in (1..=how.queues as u64).rev().take(how.hand_size) {
        let mut card = (flow % left) as usize;
        flow /= left;
        // It counts among the cards that are left, so it steps over each one that is gone.
        let mut place = 0;
        while dealt.get(place).is_some_and(|gone| *gone <= card) {
            (card, place) = (card + 1, place + 1);
        }
        dealt.insert(place, card);
    }
    dealt
}

impl Queues {
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    pub fn length(&self, queue: usize) -> usize {
        self.active.get(&queue).map_or(0, |queue| queue.waiters.len())
    }

    pub fn choose(&self, how: Queuing, flow: u64) -> usize {
        let load = |queue: &usize| self.active.get(queue).map_or(0, |queue| queue.load);
        hand(how, flow).into_iter().min_by_key(load).unwrap_or(0)
    }

    fn join(&mut self, grant: Grant) -> &mut Queue {
        let fresh = Queue { waiters: VecDeque::new(), load: 0, service: self.clock };
        let queue = self.active.entry(grant.queue).or_insert(fresh);
        queue.load += grant.seats;
        queue
    }

    /// Takes a request that need not wait. Without rivals, nobody has credit or debt.
    pub fn start(&mut self, grant: Grant) {
        let clock = self.clock;
        self.join(grant).service = clock + ESTIMATE_SECONDS * grant.seats as f64;
    }

    pub fn push(&mut self, waiter: Waiter) {
        self.waiting += 1;
        self.join(waiter.grant).waiters.push_back(waiter);
    }

    /// The request whose turn it is.
    pub fn next(&self) -> Option<Grant> {
        let heads = self.active.values().filter_map(|queue| Some((queue.service, queue.waiters.front()?.grant)));
        heads.min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.id.cmp(&b.1.id))).map(|head| head.1)
    }

    /// Starts that request.
    pub fn pop(&mut self) -> Option<Waiter> {
        let grant = self.next()?;
        let queue = self.active.get_mut(&grant.queue)?;
        self.clock = self.clock.max(queue.service);
        queue.service += ESTIMATE_SECONDS * grant.seats as f64;
        self.waiting -= 1;
        queue.waiters.pop_front()
    }

    /// Removes a request if it still waits, and tells whether it did.
    pub fn withdraw(&mut self, grant: Grant) -> bool {
        let Some(queue) = self.active.get_mut(&grant.queue) else { return false };
        let Ok(place) = queue.waiters.binary_search_by_key(&grant.id, |waiter| waiter.grant.id) else { return false };
        queue.waiters.remove(place);
        self.waiting -= 1;
        self.release(grant, 0.0);
        true
    }

    pub fn finish(&mut self, grant: Grant, ran_for: Duration) {
        self.release(grant, (ran_for.as_secs_f64() - ESTIMATE_SECONDS) * grant.seats as f64);
    }

    fn release(&mut self, grant: Grant, correction: f64) {
        let Some(queue) = self.active.get_mut(&grant.queue) else { return };
        queue.service += correction;
        queue.load -= grant.seats;
        if queue.load == 0 {
            self.active.remove(&grant.queue);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_hand_of_distinct_queues_is_equally_likely() {
        let mut seen = BTreeMap::<_, usize>::new();
        for flow in 0..6 * 5 * 4 {
            *seen.entry(hand(Queuing { queues: 6, hand_size: 3, length_limit: 1 }, flow)).or_default() += 1;
        }
        assert_eq!(seen.len(), 20);
        assert!(seen.iter().all(|(hand, times)| *times == 6 && hand.is_sorted_by(|a, b| a < b) && hand[2] < 6));
    }
}
