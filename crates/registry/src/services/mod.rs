//! Gives Services their cluster IPs and node ports.
//!
//! An address is taken by creating the IPAddress object of that name, so the store decides between rivals. What is in
//! use is also known from the stored Services themselves, which is all that node ports need.

mod addresses;
mod carry_over;
mod families;
mod holdings;
mod node_ports;

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use holdings::{Holding, Holdings, Reservation};
use keelson_api::Object;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_kinds::rules::Cidr;
use keelson_object::{FieldError, Map, Qualified, Status, Value};

use crate::seams::{Allocator, Claim};
use crate::{Call, Collection, Registry};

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
    services: Collection,
    addresses: Collection,
    cidrs: Collection,
    endpoints: Collection,
}

/// What one write has taken, and what it will give up.
struct ServiceClaim {
    allocator: ServiceAllocator,
    /// The namespace and name of the Service.
    owner: [String; 2],
    reserved: Reservation,
    created: Vec<IpAddr>,
    given_up: Vec<IpAddr>,
}

fn invalid(service: &Object, errors: &[FieldError]) -> Status {
    Status::invalid(Qualified { group: "", name: "Service" }, service.name(), errors)
}

impl ServiceAllocator {
    /// Makes the registry's Services allocate from these ranges.
    pub async fn install(registry: &Registry, ranges: ServiceRanges) -> Result<Self, Status> {
        let allocator = Self(Arc::new(Parts {
            ranges,
            holdings: Arc::default(),
            services: registry.collection("v1", "services")?,
            addresses: registry.collection("networking.k8s.io/v1", "ipaddresses")?,
            cidrs: registry.collection("networking.k8s.io/v1", "servicecidrs")?,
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
        node_ports::allocate(&self.0.ranges.node_ports, &mut claim.reserved, call.dry_run, service, old)?;
        let kept = addresses::held_by(service);
        claim.given_up =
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
                created: Vec::new(),
                given_up: Vec::new(),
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
        if stored && !created.is_empty() {
            let by_family = created.iter().map(|address| (families::family_of(*address), address.to_string()));
            let addresses = Value::from(by_family.collect::<Map>());
            tracing::info!(service = owner.join("/"), clusterIPs.json = %addresses, "allocated clusterIPs");
        }
        Box::pin(async move {
            allocator.release_addresses([&owner[0], &owner[1]], if stored { given_up } else { created }).await;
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
