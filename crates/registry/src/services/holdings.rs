//! The addresses and ports that stored Services hold, and that writes under way have reserved.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::net::IpAddr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{addresses, node_ports};
use crate::Entry;
use crate::seams::Observer;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Holding {
    Address(IpAddr),
    Port(i64),
}

impl Holding {
    fn port(&self) -> Option<i64> {
        if let Self::Port(port) = self { Some(*port) } else { None }
    }
}

/// Counts the holders of each: a reservation and the Service that it was for overlap for a moment.
#[derive(Default)]
pub(super) struct Holdings(Mutex<HashMap<Holding, usize>>);

/// What one write has set aside. Dropping it gives that back.
pub(super) struct Reservation {
    holdings: Arc<Holdings>,
    held: Vec<Holding>,
}

impl Holdings {
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { holdings: self.clone(), held: Vec::new() }
    }

    pub fn ports(&self) -> Vec<i64> {
        self.0.lock().keys().filter_map(Holding::port).collect()
    }

    pub fn addresses(&self) -> Vec<IpAddr> {
        let address = |holding: &Holding| if let Holding::Address(address) = holding { Some(*address) } else { None };
        self.0.lock().keys().filter_map(address).collect()
    }

    fn give_back(&self, held: impl IntoIterator<Item = Holding>) {
        let mut counts = self.0.lock();
        for holding in held {
            if let Slot::Occupied(mut count) = counts.entry(holding) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
    }
}

impl Reservation {
    pub fn ports(&self) -> Vec<i64> {
        self.held.iter().filter_map(Holding::port).collect()
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.held.append(&mut other.held);
    }

    /// Sets something aside, and tells whether it was free. A dry run keeps nobody else from having it.
    pub fn take(&mut self, holding: Holding, dry_run: bool) -> bool {
        let mut counts = self.holdings.0.lock();
        let Slot::Vacant(free) = counts.entry(holding) else { return false };
        if !dry_run {
            free.insert(1);
            self.held.push(holding);
        }
        true
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.holdings.give_back(self.held.drain(..));
    }
}

fn held_by(entry: Option<&Arc<Entry>>) -> Vec<Holding> {
    let Some(Ok(service)) = entry.map(|entry| entry.object()) else { return Vec::new() };
    let ports = node_ports::held_by(&service).into_iter().map(Holding::Port);
    addresses::held_by(&service).into_iter().map(Holding::Address).chain(ports).collect()
}

impl Observer for Holdings {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        // The new ones first, so that what both hold is never free.
        for holding in held_by(new) {
            *self.0.lock().entry(holding).or_default() += 1;
        }
        self.give_back(held_by(old));
    }
}
