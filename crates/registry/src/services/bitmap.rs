//! The record of a range that kube-apiserver keeps under `ranges/`: one bit for each number, set while it is taken.
//!
//! It is what decides between replicas. It knows places in a range, so it serves for ports and for addresses alike.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use keelson_api::core::v1::RANGE_ALLOCATION;
use keelson_object::{Status, base64, value};
use keelson_store::Revision;
use tokio::sync::{Mutex, MutexGuard};

use super::LEAK_GRACE;
use crate::{Records, Registry};

pub(super) type Places = BTreeSet<usize>;

pub(super) struct Bitmap {
    records: Records,
    name: &'static str,
    /// As the record states it, such as `30000-32767`.
    range: String,
    /// Since when each place has been taken with no holder. Holding it keeps this server from racing itself.
    unheld: Mutex<HashMap<usize, Instant>>,
}

/// The bitmap as it was read, to be changed and written back.
pub(super) struct Draft<'a> {
    bitmap: &'a Bitmap,
    unheld: MutexGuard<'a, HashMap<usize, Instant>>,
    revision: Option<Revision>,
    /// `None` if there was no record of this range.
    stored: Option<Places>,
    pub taken: Places,
}

/// The bytes are one big-endian number without leading zeros.
fn decode(bytes: &[u8]) -> Places {
    let bits = |(at, byte): (usize, u8)| (0..8).filter(move |bit| byte >> bit & 1 == 1).map(move |bit| at * 8 + bit);
    bytes.iter().copied().rev().enumerate().flat_map(bits).collect()
}

fn encode(places: &Places) -> Vec<u8> {
    let mut bytes = vec![0; places.last().map_or(0, |last| last / 8 + 1)];
    places.iter().for_each(|place| bytes[place / 8] |= 1 << (place % 8));
    bytes.reverse();
    bytes
}

impl Bitmap {
    pub fn new(registry: &Registry, name: &'static str, range: String) -> Self {
        let records = registry.records("ranges", "RangeAllocation", &RANGE_ALLOCATION);
        Self { records, name, range, unheld: Mutex::default() }
    }

    /// Reads the record. If there is none for this range, it starts from what is `held`.
    pub async fn read(&self, held: impl FnOnce() -> Places) -> Result<Draft<'_>, Status> {
        let unheld = self.unheld.lock().await;
        let record = self.records.read().await?.into_iter().find(|record| record.name == self.name);
        let of_this_range = record.as_ref().filter(|record| record.object.text_at("range") == self.range);
        let stored = of_this_range
            .and_then(|record| base64::decode(record.object.text_at("data")).ok())
            .map(|bytes| decode(&bytes));
        let taken = stored.clone().unwrap_or_else(held);
        Ok(Draft { bitmap: self, unheld, revision: record.map(|record| record.revision), stored, taken })
    }

    /// Clears places in the record.
    pub async fn free(&self, places: &Places, held: impl Fn() -> Places) -> Result<(), Status> {
        loop {
            let mut draft = self.read(&held).await?;
            draft.taken.retain(|place| !places.contains(place));
            if draft.write().await? {
                return Ok(());
            }
        }
    }
}

impl Draft<'_> {
    /// Takes what is held, and frees what has long been taken with no holder. Returns when to look at the rest again.
    pub fn repair(&mut self, held: &Places) -> Option<Duration> {
        let Self { unheld, taken, .. } = self;
        unheld.retain(|place, _| taken.contains(place) && !held.contains(place));
        taken.retain(|place| {
            held.contains(place) || unheld.entry(*place).or_insert_with(Instant::now).elapsed() < LEAK_GRACE
        });
        taken.extend(held);
        (taken.len() > held.len()).then_some(LEAK_GRACE)
    }

    /// Tells whether it was stored; if not, another server wrote first.
    pub async fn write(mut self) -> Result<bool, Status> {
        if self.stored.as_ref() == Some(&self.taken) {
            return Ok(true);
        }
        let Bitmap { records, name, range, .. } = self.bitmap;
        let record = value!({"range": range, "data": (base64::encode(encode(&self.taken)))});
        let is_stored = records.swap(name, self.revision, Some(&record), None).await?;
        self.unheld.retain(|place, _| !is_stored || self.taken.contains(place));
        Ok(is_stored)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_place_is_the_lowest_bit_of_the_last_byte() {
        for (places, bytes) in [(&[][..], &[][..]), (&[9], &[2, 0]), (&[0, 7, 16], &[1, 0, 0x81])] {
            let places = Places::from_iter(places.iter().copied());
            assert_eq!((&encode(&places)[..], &decode(bytes)), (bytes, &places));
        }
    }
}
