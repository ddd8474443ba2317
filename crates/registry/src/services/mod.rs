//! Gives Services their cluster IPs and node ports.
//!
//! An address is taken by creating the IPAddress object of that name, so the store decides between rivals. What is in
//! use is also known from the stored Services themselves, which is all that the node ports of a lone server need.
//! Replicas also keep a bitmap of those. Before 1.33 there are no IPAddress objects, and addresses are treated as ports are.

mod addresses;
mod bitmap;
mod carry_over;
mod families;
mod holdings;
mod node_ports;
mod shared_addresses;
mod shared_ports;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use bitmap::Bitmap;
use futures_util::future::BoxFuture;
use holdings::{Holding, Holdings, Reservation};
use keelson_api::Object;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_kinds::rules::Cidr;
use keelson_object::{FieldError, Map, Qualified, Status, Value};

use crate::seams::{Allocator, Claim};
use crate::{Call, Collection, Registry};

/// What is taken with no Service may be for a write under way on another server, which ends well within this time.
const LEAK_GRACE: Duration = Duration::from_secs(150);

/// What Services are allocated from.
#[derive(Clone, Debug)]
pub struct ServiceRanges {
    /// One range of addresses for each family, the primary one first. ServiceCIDR objects can add more of the same.
    pub cluster_ips: Vec<Cidr>,
    /// The node ports.
    pub node_ports: RangeInclusive<u16>,
}

/// The allocator for Services. Cheap to clone.
#[derive(Clone)]
pub struct ServiceAllocator(Arc<Parts>);

struct Parts {
    ranges: ServiceRanges,
    holdings: Arc<Holdings>,
    /// `None` if the store is this server's alone.
    port_bitmap: Option<Bitmap>,
    address_bitmaps: Vec<(addresses::Usable, Bitmap)>,
    services: Collection,
    /// Both `None` if the profile has no such resources.
    addresses: Option<Collection>,
    cidrs: Option<Collection>,
    endpoints: Collection,
}

/// What one write has taken, and what it will give up.
struct ServiceClaim {
    allocator: ServiceAllocator,
    /// The namespace and name of the Service.
    owner: [String; 2],
    reserved: Reservation,
    created: Recorded,
    given_up: Recorded,
}

/// What the store has a record of, apart from the Service.
#[derive(Default)]
struct Recorded {
    addresses: Vec<IpAddr>,
    ports: Vec<i64>,
}

fn invalid(service: &Object, errors: &[FieldError]) -> Status {
    Status::invalid(Qualified { group: "", name: "Service" }, service.name(), errors)
}

impl ServiceAllocator {
    /// Makes the registry's Services allocate from these ranges.
    pub async fn install(registry: &Registry, ranges: ServiceRanges) -> Result<Self, Status> {
        let ports = format!("{}-{}", ranges.node_ports.start(), ranges.node_ports.end());
        let allocator = Self(Arc::new(Parts {
            port_bitmap: registry.store().is_shared().then(|| Bitmap::new(registry, "servicenodeports", ports)),
            address_bitmaps: shared_addresses::bitmaps(registry, &ranges.cluster_ips),
            ranges,
            holdings: Arc::default(),
            services: registry.collection("v1", "services")?,
            addresses: registry.collection("networking.k8s.io/v1", "ipaddresses").ok(),
            cidrs: registry.collection("networking.k8s.io/v1", "servicecidrs").ok(),
            endpoints: registry.collection("v1", "endpoints")?,
        }));
        allocator.0.services.observe(allocator.0.holdings.clone()).await?;
        allocator.0.services.allocate_with(Arc::new(allocator.clone()));
        Ok(allocator)
    }

    /// The ranges that it was given.
    pub fn ranges(&self) -> &ServiceRanges {
        &self.0.ranges
    }

    async fn fill(
        &self,
        claim: &mut ServiceClaim,
        call: &Call,
        service: &mut Object,
        old: Option<&Object>,
    ) -> Result<(), Status> {
        carry_over::carry_over(service, old);
        families::settle(&self.0.ranges.cluster_ips, service, old).map_err(|errors| invalid(service, &errors))?;
        self.allocate_addresses(claim, call.dry_run, service, old).await?;
        self.allocate_ports(claim, call.dry_run, service, old).await?;
        let kept = addresses::held_by(service);
        claim.given_up.ports =
            (&old.map(node_ports::held_by).unwrap_or_default() - &node_ports::held_by(service)).into_iter().collect();
        claim.given_up.addresses =
            old.into_iter().flat_map(addresses::held_by).filter(|address| !kept.contains(address)).collect();
        Ok(())
    }
}

impl Allocator for ServiceAllocator {
    fn claim<'a>(
        &'a self,
        call: &'a Call,
        service: &'a mut Object,
        old: Option<&'a Object>,
    ) -> BoxFuture<'a, Result<Box<dyn Claim>, Status>> {
        Box::pin(async move {
            let (owner, reserved) =
                ([service.namespace(), service.name()].map(String::from), self.0.holdings.reservation());
            let mut claim = Box::new(ServiceClaim {
                allocator: self.clone(),
                owner,
                reserved,
                created: Recorded::default(),
                given_up: Recorded::default(),
            });
            match self.fill(&mut claim, call, service, old).await {
                Ok(()) => Ok(claim as Box<dyn Claim>),
                Err(status) => {
                    claim.settle(false).await;
                    Err(status)
                }
            }
        })
    }

    fn release<'a>(&'a self, service: &'a Object) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            self.release_addresses([service.namespace(), service.name()], addresses::held_by(service)).await;
            self.release_ports(node_ports::held_by(service).into_iter().collect()).await;
            let call = Call::internal(service.namespace(), service.name());
            if let Some(status) = self
                .0
                .endpoints
                .delete(&call, &Object::empty(&DELETE_OPTIONS))
                .await
                .err()
                .filter(|status| status.code != 404)
            {
                tracing::warn!("the Endpoints of a deleted Service are left behind: {status}");
            }
        })
    }
}

impl Claim for ServiceClaim {
    fn settle(self: Box<Self>, stored: bool) -> BoxFuture<'static, ()> {
        let Self { allocator, owner, reserved, created, given_up } = *self;
        if stored && !created.addresses.is_empty() {
            let by_family =
                created.addresses.iter().map(|address| (families::family_of(*address), address.to_string()));
            let addresses = Value::from(by_family.collect::<Map>());
            tracing::info!(service = owner.join("/"), clusterIPs.json = %addresses, "allocated clusterIPs");
        }
        Box::pin(async move {
            let Recorded { addresses, ports } = if stored { given_up } else { created };
            allocator.release_addresses([&owner[0], &owner[1]], addresses).await;
            allocator.release_ports(ports).await;
            drop(reserved);
        })
    }
}

/// Every place in a range of `size`, in the order in which to try them: from a random one on, and the lowest `reserved`
/// last. Those are left for Services that ask for a certain one.
fn candidates(size: u128, reserved: u128) -> impl Iterator<Item = u128> {
    let band = |first: u128, count: u128| {
        let start = rand::random::<u128>().checked_rem(count).unwrap_or(0);
        (start..count).chain(0..start).map(move |offset| first + offset)
    };
    let reserved = if size > reserved { reserved } else { 0 };
    band(reserved, size - reserved).chain(band(0, reserved))
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_place_is_tried_once_and_the_reserved_ones_last() {
        let mut tried: Vec<_> = super::candidates(40, 16).collect();
        assert!(tried[..24].iter().all(|place| *place >= 16));
        tried.sort_unstable();
        assert_eq!(tried, Vec::from_iter(0..40));
    }
}
