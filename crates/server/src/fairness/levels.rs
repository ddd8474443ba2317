//! Priority levels: how the server's seats are shared out, lent and taken back.
//!
//! A level always gets its own seats at once. It borrows those that others may lend and are not using at that moment,
//! so until a borrower's requests end, the server may run more than its limit by at most what was lent.

use std::collections::BTreeMap;
use std::time::Duration;

use keelson_api::Object;
use keelson_api::flowcontrol::v1::PriorityLevelConfiguration;
use keelson_object::Text;
use tokio::sync::oneshot;

use super::queues::{Queues, Queuing, Waiter};

/// What a level's object and the server's limit make of it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Shape {
    pub is_exempt: bool,
    pub nominal: usize,
    pub lendable: usize,
    /// The most with borrowed seats.
    pub ceiling: usize,
    /// `None` refuses what cannot run at once.
    pub queuing: Option<Queuing>,
}

impl Shape {
    pub fn of_all(levels: &[Object], seats: Option<usize>) -> Vec<(Text, Self)> {
        let count = |number: i64| usize::try_from(number).unwrap_or(0);
        let specs = || levels.iter().map(|level| (level.name(), level.view::<PriorityLevelConfiguration<'_>>().spec()));
        let shares: Vec<_> = specs()
            .map(|(_, spec)| {
                let (limited, exempt) = (spec.limited().or_zero(), spec.exempt().or_zero());
                count(
                    limited
                        .nominal_concurrency_shares()
                        .get()
                        .or(exempt.nominal_concurrency_shares().get())
                        .unwrap_or(0),
                )
            })
            .collect();
        let (all_shares, total) = (shares.iter().sum::<usize>().max(1), seats.unwrap_or(0));
        let shapes = specs().zip(shares).map(|((name, spec), shares)| {
            let (limited, nominal) = (spec.limited().or_zero(), total.saturating_mul(shares).div_ceil(all_shares));
            let part = |percent: i64| (nominal.saturating_mul(count(percent)) + 50) / 100;
            let queuing = limited.limit_response().queuing().some().map(|queuing| Queuing {
                queues: count(queuing.queues().get()).max(1),
                hand_size: count(queuing.hand_size().get()).max(1),
                length_limit: count(queuing.queue_length_limit().get()),
            });
            let shape = Self {
                is_exempt: spec.type_() == "Exempt" || seats.is_none(),
                nominal,
                lendable: limited
                    .lendable_percent()
                    .get()
                    .or(spec.exempt().or_zero().lendable_percent().get())
                    .map_or(0, part),
                ceiling: nominal + limited.borrowing_limit_percent().get().map_or(total, part),
                queuing,
            };
            (name.into(), shape)
        });
        shapes.collect()
    }

    /// One request may not take so much of a level that its flows cannot share it.
    fn widest(&self) -> usize {
        (self.nominal * 15).div_ceil(100).min(self.nominal / self.queuing.map_or(1, |queuing| queuing.hand_size)).max(1)
    }
}

#[derive(Default)]
struct Level {
    shape: Shape,
    /// Its object is gone, and it stays only for the requests that it has.
    is_retired: bool,
    running: usize,
    queues: Queues,
}

/// What a request holds or waits for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Grant {
    pub id: u64,
    pub queue: usize,
    pub seats: usize,
}

pub(super) enum Arrival {
    Running(Grant),
    Waiting(Grant, oneshot::Receiver<()>),
    Refused(&'static str),
}

#[derive(Default)]
pub(super) struct Levels {
    by_name: BTreeMap<Text, Level>,
    arrivals: u64,
    waiting: usize,
}

impl Levels {
    pub fn reshape(&mut self, shapes: Vec<(Text, Shape)>) {
        self.by_name.retain(|_, level| {
            level.is_retired = true;
            level.running > 0 || level.queues.waiting() > 0
        });
        for (name, shape) in shapes {
            let level = self.by_name.entry(name).or_default();
            (level.shape, level.is_retired) = (shape, false);
        }
        self.dispatch();
    }

    pub fn shapes(&self) -> impl Iterator<Item = (&Text, Shape)> {
        self.by_name.iter().filter(|(_, level)| !level.is_retired).map(|(name, level)| (name, level.shape))
    }

    pub fn arrive(&mut self, name: &Text, flow: u64, seats: usize) -> Arrival {
        self.arrivals += 1;
        let Some(level) = self.by_name.get(name) else { return Arrival::Refused("concurrency-limit") };
        let (queuing, seats) = (level.shape.queuing, seats.min(level.shape.widest()));
        let may_run = level.queues.waiting() == 0 && self.has_room(level, seats);
        let grant = Grant { id: self.arrivals, queue: queuing.map_or(0, |how| level.queues.choose(how, flow)), seats };
        let Some(level) = self.by_name.get_mut(name) else { return Arrival::Refused("concurrency-limit") };
        match queuing {
            _ if may_run => {
                level.running += seats;
                level.queues.start(grant);
                Arrival::Running(grant)
            }
            None => Arrival::Refused("concurrency-limit"),
            Some(how) if level.queues.length(grant.queue) >= how.length_limit => Arrival::Refused("queue-full"),
            Some(_) => {
                let (wake, turn) = oneshot::channel();
                level.queues.push(Waiter { grant, wake });
                self.waiting += 1;
                self.dispatch();
                Arrival::Waiting(grant, turn)
            }
        }
    }

    /// Ends a request, whether it ran or still waits.
    pub fn leave(&mut self, name: &Text, grant: Grant, ran_for: Duration) {
        let Some(level) = self.by_name.get_mut(name) else { return };
        if level.queues.withdraw(grant) {
            self.waiting -= 1;
        } else {
            level.running -= grant.seats;
            level.queues.finish(grant, ran_for);
        }
        self.dispatch();
    }

    fn has_room(&self, level: &Level, seats: usize) -> bool {
        let (shape, wanted) = (level.shape, level.running + seats);
        // A request may have become too wide for its level while it waited.
        if shape.is_exempt || wanted <= shape.nominal || (level.running == 0 && shape.nominal > 0) {
            return true;
        }
        let (mut lent, mut borrowed) = (0, wanted - shape.nominal);
        for other in self.by_name.values().filter(|other| !std::ptr::eq(*other, level) && !other.is_retired) {
            if other.queues.waiting() == 0 {
                lent += other.shape.lendable.min(other.shape.nominal.saturating_sub(other.running));
            }
            if !other.shape.is_exempt {
                borrowed += other.running.saturating_sub(other.shape.nominal);
            }
        }
        wanted <= shape.ceiling && borrowed <= lent
    }

    /// Starts all that can run. The level that is least above its own share borrows first.
    fn dispatch(&mut self) {
        while self.waiting > 0 {
            let ready = self
                .by_name
                .iter()
                .filter(|(_, level)| level.queues.next().is_some_and(|grant| self.has_room(level, grant.seats)));
            let neediest = ready.min_by_key(|(_, level)| level.running * 1000 / level.shape.nominal.max(1));
            let name = neediest.map(|(name, _)| name.clone());
            let Some(level) = name.and_then(|name| self.by_name.get_mut(&name)) else { return };
            let Some(Waiter { grant, wake }) = level.queues.pop() else { return };
            level.running += grant.seats;
            self.waiting -= 1;
            // One that has just given up will leave as if it had run.
            let _ = wake.send(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUEUING: Option<Queuing> = Some(Queuing { queues: 64, hand_size: 1, length_limit: 4 });

    fn levels(shapes: &[(&str, usize, usize, usize, Option<Queuing>)]) -> Levels {
        let mut levels = Levels::default();
        let shapes = shapes.iter().map(|&(name, nominal, lendable, ceiling, queuing)| {
            (name.into(), Shape { is_exempt: false, nominal, lendable, ceiling, queuing })
        });
        levels.reshape(shapes.collect());
        levels
    }

    fn how_many_run(levels: &mut Levels, name: &str) -> usize {
        (0..100).take_while(|_| matches!(levels.arrive(&name.into(), 0, 1), Arrival::Running(_))).count()
    }

    #[test]
    fn a_level_borrows_what_others_lend_and_they_still_get_their_own() {
        let mut levels = levels(&[("a", 2, 0, 50, None), ("b", 10, 6, 10, None), ("c", 2, 0, 50, None)]);
        assert_eq!(["a", "c", "b"].map(|name| how_many_run(&mut levels, name)), [8, 2, 10]);
    }

    #[test]
    fn a_borrowing_limit_holds_and_a_level_without_seats_runs_nothing() {
        let mut levels = levels(&[("a", 2, 0, 3, None), ("b", 10, 10, 10, None), ("jail", 0, 0, 0, None)]);
        assert_eq!(["a", "jail"].map(|name| how_many_run(&mut levels, name)), [3, 0]);
    }

    #[test]
    fn a_quiet_flow_goes_ahead_of_a_busy_one() {
        let (mut levels, name) = (levels(&[("a", 1, 0, 1, QUEUING)]), Text::from("a"));
        let Arrival::Running(first) = levels.arrive(&name, 1, 1) else { panic!("the level is empty") };
        let mut busy: Vec<_> = (0..5).map(|_| levels.arrive(&name, 1, 1)).collect();
        assert!(matches!(busy.pop(), Some(Arrival::Refused("queue-full"))));
        let Arrival::Waiting(_, mut quiet) = levels.arrive(&name, 2, 1) else { panic!("it has a queue of its own") };
        levels.leave(&name, first, Duration::from_millis(50));
        assert!(quiet.try_recv().is_ok());
        assert!(busy.iter_mut().all(|one| matches!(one, Arrival::Waiting(_, turn) if turn.is_empty())));
    }

    #[test]
    fn one_that_gives_up_frees_its_place_and_a_deleted_level_drains() {
        let (mut levels, name) = (levels(&[("a", 1, 0, 1, QUEUING)]), Text::from("a"));
        let [Arrival::Running(first), Arrival::Waiting(second, _), Arrival::Waiting(third, mut turn)] =
            [(); 3].map(|()| levels.arrive(&name, 1, 1))
        else {
            panic!("one runs and two wait")
        };
        levels.reshape(Vec::new());
        levels.leave(&name, second, Duration::ZERO);
        assert!(turn.try_recv().is_err());
        levels.leave(&name, first, Duration::ZERO);
        assert!(turn.try_recv().is_ok());
        levels.leave(&name, third, Duration::ZERO);
        levels.reshape(Vec::new());
        assert!(levels.by_name.is_empty() && levels.waiting == 0);
    }
}
