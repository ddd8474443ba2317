//! Cluster IPs among servers before 1.34: each address that a write takes or gives up is marked in a shared bitmap.

use std::net::IpAddr;
use std::time::Duration;

use keelson_api::Gate;
use keelson_kinds::rules::Cidr;
use keelson_object::Status;

use super::ServiceAllocator;
use super::addresses::Usable;
use super::bitmap::{Bitmap, Places};
use crate::Registry;

/// The records of the primary range and of the secondary one.
const NAMES: [&str; 2] = ["serviceips", "secondaryserviceips"];

/// A bitmap for each range, if the store is shared and the profile has them.
pub(super) fn bitmaps(registry: &Registry, ranges: &[Cidr]) -> Vec<(Usable, Bitmap)> {
    let are_kept = registry.store().is_shared() && !registry.profile().has(Gate::DisableAllocatorDualWrite);
    let bitmap = |(range, name): (&Cidr, _)| {
        (Usable::in_bitmap(*range), Bitmap::new(registry, name, range.network().to_string()))
    };
    ranges.iter().zip(NAMES).filter(|_| are_kept).map(bitmap).collect()
}

impl ServiceAllocator {
    fn bitmap_of(&self, address: IpAddr) -> Option<(Usable, &Bitmap, usize)> {
        self.0.address_bitmaps.iter().find_map(|(range, bitmap)| Some((*range, bitmap, range.place_of(address)?)))
    }

    fn held_in(&self, range: Usable) -> Places {
        self.0.holdings.addresses().into_iter().filter_map(|address| range.place_of(address)).collect()
    }

    /// Marks an address that the caller has reserved, and tells whether it was free.
    pub(super) async fn mark_address(&self, address: IpAddr) -> Result<bool, Status> {
        let Some((range, bitmap, place)) = self.bitmap_of(address) else { return Ok(true) };
        loop {
            let mut draft = bitmap.read(|| &self.held_in(range) - &Places::from([place])).await?;
            if !draft.taken.insert(place) {
                return Ok(false);
            }
            if draft.write().await? {
                return Ok(true);
            }
        }
    }

    pub(super) async fn unmark_address(&self, address: IpAddr) -> Result<(), Status> {
        let Some((range, bitmap, place)) = self.bitmap_of(address) else { return Ok(()) };
        bitmap.free(&Places::from([place]), || self.held_in(range)).await
    }

    /// Makes the bitmaps of cluster IPs agree with the Services, if there are any. It may ask to run again after a time.
    pub async fn repair_address_bitmaps(&self) -> Result<Option<Duration>, Status> {
        let mut again = None;
        for (range, bitmap) in &self.0.address_bitmaps {
            again = again.or(self.repair_bitmap(bitmap, || self.held_in(*range)).await?);
        }
        Ok(again)
    }
}
