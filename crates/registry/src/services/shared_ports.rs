//! Node ports among several servers: each that a write takes or gives up is also marked in the shared bitmap.

use std::time::Duration;

use keelson_api::Object;
use keelson_object::Status;

use super::bitmap::{Bitmap, Places};
use super::{ServiceAllocator, ServiceClaim, node_ports};
use crate::Freshness;

impl ServiceAllocator {
    fn places(&self, ports: impl IntoIterator<Item = i64>) -> Places {
        let range = &self.0.ranges.node_ports;
        let in_range =
            ports.into_iter().filter_map(|port| u16::try_from(port).ok()).filter(|port| range.contains(port));
        in_range.map(|port| usize::from(port - range.start())).collect()
    }

    fn held_places(&self) -> Places {
        self.places(self.0.holdings.ports())
    }

    pub(super) async fn allocate_ports(
        &self,
        claim: &mut ServiceClaim,
        dry_run: bool,
        service: &mut Object,
        old: Option<&Object>,
    ) -> Result<(), Status> {
        let range = &self.0.ranges.node_ports;
        let Some(bitmap) = self.0.port_bitmap.as_ref().filter(|_| node_ports::may_take(service)) else {
            return node_ports::allocate(range, &Places::new(), &mut claim.reserved, dry_run, service, old);
        };
        // A port that a Service has just given up on another server must not count as held here.
        self.0.services.catch_up(Freshness::Latest).await?;
        loop {
            let mut draft = bitmap.read(|| self.held_places()).await?;
            let (mut attempt, mut reserved) = (service.clone(), self.0.holdings.reservation());
            node_ports::allocate(range, &draft.taken, &mut reserved, dry_run, &mut attempt, old)?;
            let ports = reserved.ports();
            draft.taken.extend(self.places(ports.iter().copied()));
            if ports.is_empty() || draft.write().await? {
                claim.reserved.absorb(reserved);
                (claim.created.ports, *service) = (ports, attempt);
                return Ok(());
            }
        }
    }

    pub(super) async fn release_ports(&self, ports: Vec<i64>) {
        let places = self.places(ports);
        let Some(bitmap) = self.0.port_bitmap.as_ref().filter(|_| !places.is_empty()) else { return };
        if let Err(status) = bitmap.free(&places, || self.held_places()).await {
            tracing::warn!("a node port stays taken until it is repaired: {status}");
        }
    }

    /// Makes the bitmap of node ports agree with the Services, if there is one. It may ask to run again after a time.
    pub async fn repair_ports(&self) -> Result<Option<Duration>, Status> {
        let Some(bitmap) = &self.0.port_bitmap else { return Ok(None) };
        self.repair_bitmap(bitmap, || self.held_places()).await
    }

    pub(super) async fn repair_bitmap(
        &self,
        bitmap: &Bitmap,
        held: impl Fn() -> Places,
    ) -> Result<Option<Duration>, Status> {
        loop {
            // The bitmap first: a place is marked before its Service is stored, and cleared after that is gone.
            let mut draft = bitmap.read(Places::new).await?;
            self.0.services.catch_up(Freshness::Latest).await?;
            self.0.services.cache().await?.snapshot("")?;
            let again = draft.repair(&held());
            if draft.write().await? {
                return Ok(again);
            }
        }
    }
}
