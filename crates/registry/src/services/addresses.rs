//! Cluster IPs: choosing one, recording it as an IPAddress, and mending those records.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use keelson_api::Object;
use keelson_api::core::v1::{Service, ServiceMut};
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_api::networking::v1::{IPAddress, ServiceCIDR};
use keelson_kinds::core::service::{is_headless, needs_cluster_ip};
use keelson_kinds::rules::{Cidr, parse_ip};
use keelson_object::view::View;
use keelson_object::{FieldError, Status, Text, value};

use super::families::family_of;
use super::{Holding, LEAK_GRACE, ServiceAllocator, ServiceClaim, candidates, invalid};
use crate::{Call, Collection, Filter};

const MANAGED_BY: &str = "ipaddress.kubernetes.io/managed-by";
const ALLOCATOR: &str = "ipallocator.k8s.io";

pub(super) fn held_by(service: &Object) -> Vec<IpAddr> {
    let spec = service.view::<Service<'_>>().spec();
    // A Service from before dual stack has no list.
    let stated = spec.cluster_ips().values().chain(spec.cluster_ips().is_empty().then(|| spec.cluster_ip().get()));
    stated.filter(|_| needs_cluster_ip(spec)).filter_map(parse_ip).collect()
}

/// The addresses of a network that a Service can have: not the first, nor the last in IPv4.
#[derive(Clone, Copy)]
pub(super) struct Usable {
    network: Cidr,
    count: u128,
}

impl Usable {
    fn of(range: Cidr) -> Self {
        let last = u128::MAX.unbounded_shr(128 - u32::from(range.host_bits()));
        Self { network: range.network(), count: last.saturating_sub(range.address.is_ipv4().into()) }
    }

    /// A bitmap covers only the start of a large IPv6 network.
    pub fn in_bitmap(range: Cidr) -> Self {
        let all = Self::of(range);
        Self { count: if range.address.is_ipv6() { all.count.min(u16::MAX.into()) } else { all.count }, ..all }
    }

    pub fn place_of(self, address: IpAddr) -> Option<usize> {
        let bits = |address| match address {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        self.contains(address).then(|| (bits(address) - bits(self.nth(0))) as usize)
    }

    fn nth(self, offset: u128) -> IpAddr {
        match self.network.address {
            IpAddr::V4(first) => Ipv4Addr::from_bits(first.to_bits() + 1 + offset as u32).into(),
            IpAddr::V6(first) => Ipv6Addr::from_bits(first.to_bits() + 1 + offset).into(),
        }
    }

    fn contains(self, address: IpAddr) -> bool {
        self.count > 0 && (self.nth(0)..=self.nth(self.count - 1)).contains(&address)
    }

    fn in_random_order(self) -> impl Iterator<Item = IpAddr> {
        candidates(self.count, (self.count / 16).clamp(16, 256)).map(move |offset| self.nth(offset))
    }
}

/// The namespace and name of the Service that an IPAddress of ours is for.
fn owner_of(record: &Object) -> Option<[&str; 2]> {
    let parent = record.view::<IPAddress<'_>>().spec().parent_ref().some()?;
    let is_ours = record.meta().labels().lookup(MANAGED_BY) == Some(ALLOCATOR)
        && parent.group().is_empty()
        && parent.resource() == "services";
    is_ours.then(|| [parent.namespace().get(), parent.name().get()])
}

impl ServiceAllocator {
    /// Gives the Service an address in each of its families that it had none in.
    pub(super) async fn allocate_addresses(
        &self,
        claim: &mut ServiceClaim,
        dry_run: bool,
        service: &mut Object,
        old: Option<&Object>,
    ) -> Result<(), Status> {
        let (families, mut addresses, had): (Vec<Text>, Vec<Text>, usize) = {
            let (spec, old) = (service.view::<Service<'_>>().spec(), old.map(|old| old.view::<Service<'_>>().spec()));
            if !needs_cluster_ip(spec) || is_headless(spec) || old.is_some_and(is_headless) {
                return Ok(());
            }
            let had = old.filter(|old| needs_cluster_ip(*old)).map_or(0, |old| old.cluster_ips().len().max(1));
            (
                spec.ip_families().iter().map(Text::from).collect(),
                spec.cluster_ips().iter().map(Text::from).collect(),
                had,
            )
        };
        for (at, family) in families.iter().enumerate().skip(had) {
            let ranges = self.ranges_for(family).await?;
            let Some(address) = addresses.get(at).and_then(|stated| parse_ip(stated)) else {
                addresses.push(self.take_any(claim, dry_run, &ranges).await?.to_string().into());
                continue;
            };
            let fault = if !ranges.iter().any(|range| range.contains(address)) {
                match ranges.first().filter(|_| self.0.cidrs.is_none()) {
                    Some(Usable { network, .. }) => format!(
                        "the provided IP ({address}) is not in the valid range. The range of valid IPs is {network}"
                    ),
                    None => "the provided network does not match the current range".into(),
                }
            } else if !dry_run && !self.take(claim, address).await? {
                "provided IP is already allocated".into()
            } else {
                continue;
            };
            let why = format!("failed to allocate IP {}: {fault}", addresses[at]);
            return Err(invalid(service, &[FieldError::invalid("spec.clusterIPs", addresses, why)]));
        }
        let mut service: ServiceMut<'_> = service.edit();
        service.spec().cluster_ip().default_to(addresses.first().cloned().unwrap_or_default());
        service.spec().cluster_ips().set_value(addresses);
        Ok(())
    }

    /// The ranges of a family whose ServiceCIDR is ready and is not being deleted, or without those the flag's.
    async fn ranges_for(&self, family: &str) -> Result<Vec<Usable>, Status> {
        let Some(cidrs) = &self.0.cidrs else {
            let of_family = self.0.ranges.cluster_ips.iter().filter(|range| family_of(range.address) == family);
            return Ok(of_family.copied().map(Usable::in_bitmap).collect());
        };
        let objects = cidrs.objects(&Filter::default()).await?;
        let in_use = objects.iter().map(Object::view::<ServiceCIDR<'_>>).filter(|cidr| {
            let unready = cidr
                .status()
                .conditions()
                .iter()
                .any(|condition| condition.type_() == "Ready" && condition.status() != "True");
            !unready && cidr.metadata().deletion_timestamp().is_zero()
        });
        let ranges = in_use.flat_map(|cidr| cidr.spec().cidrs().values()).filter_map(Cidr::parse);
        Ok(ranges.filter(|range| family_of(range.address) == family).map(Usable::of).collect())
    }

    async fn take_any(&self, claim: &mut ServiceClaim, dry_run: bool, ranges: &[Usable]) -> Result<IpAddr, Status> {
        for range in ranges {
            // A dry run shows an address that no Service can have, so that nobody relies on it.
            if dry_run {
                return Ok(range.network.address);
            }
            for address in range.in_random_order() {
                if self.take(claim, address).await? {
                    return Ok(address);
                }
            }
        }
        Err(Status::internal("failed to allocate a serviceIP: range is full"))
    }

    /// Tells whether the address was free.
    async fn take(&self, claim: &mut ServiceClaim, address: IpAddr) -> Result<bool, Status> {
        let taken = claim.reserved.take(Holding::Address(address), false)
            && self.mark_address(address).await?
            && self.record(address, [&claim.owner[0], &claim.owner[1]]).await?;
        claim.created.addresses.extend(taken.then_some(address));
        Ok(taken)
    }

    /// Creates an IPAddress, and tells whether there was none of that name.
    async fn record(&self, address: IpAddr, [namespace, name]: [&str; 2]) -> Result<bool, Status> {
        let Some(records) = &self.0.addresses else { return Ok(true) };
        // A Service whose name cannot be recorded is refused by its own rules, in better words.
        let name = if keelson_object::names::dns_1035_label(name).is_empty() { name } else { "invalid" };
        let record = value!({
            "metadata": {"name": (address.to_string()), "labels": {"ipaddress.kubernetes.io/ip-family": (family_of(address)), MANAGED_BY: ALLOCATOR}},
            "spec": {"parentRef": {"resource": "services", "namespace": namespace, "name": name}},
        });
        match Box::pin(records.create_document(&Call::internal("", ""), &record)).await {
            Ok(_) => Ok(true),
            Err(status) if status.code == 409 => Ok(false),
            Err(status) => Err(Status::internal(format_args!("failed to allocate a serviceIP: {status}"))),
        }
    }

    async fn erase(records: &Collection, record: &Object) -> Result<(), Status> {
        let only_this = value!({"preconditions": {"uid": (record.meta().uid())}});
        let options = Object::conform(&DELETE_OPTIONS, &only_this).map_err(Status::internal)?.0;
        let erased = Box::pin(records.delete(&Call::internal("", record.name()), &options)).await;
        erased.map(drop).or_else(|status| if matches!(status.code, 404 | 409) { Ok(()) } else { Err(status) })
    }

    pub(super) async fn release_addresses(&self, owner: [&str; 2], addresses: Vec<IpAddr>) {
        for address in addresses {
            let released = async {
                self.unmark_address(address).await?;
                let Some(records) = &self.0.addresses else { return Ok(()) };
                let record = records.lookup("", &address.to_string()).await?;
                let is_theirs = |record: &Object| {
                    owner_of(record).is_some_and(|found| found == owner || found == [owner[0], "invalid"])
                };
                if let Some(record) = record.filter(is_theirs) { Self::erase(records, &record).await } else { Ok(()) }
            };
            if let Err(status) = released.await {
                tracing::warn!("the cluster IP {address} stays taken until the next repair: {status}");
            }
        }
    }

    /// Deletes the IPAddresses that a crash left without a Service, and recreates those that a Service lacks.
    pub async fn repair(&self) -> Result<(), Status> {
        let Some(records) = &self.0.addresses else { return Ok(()) };
        let mut owners = HashMap::new();
        for service in self.0.services.objects(&Filter::default()).await? {
            owners.extend(
                held_by(&service)
                    .into_iter()
                    .map(|address| (address, [service.namespace(), service.name()].map(String::from))),
            );
        }
        for record in records.objects(&Filter::default()).await? {
            let Some(address) = parse_ip(record.name()) else { continue };
            // Holding it keeps a write from taking it meanwhile. One that has taken it already keeps its record.
            let mut reserved = self.0.holdings.reservation();
            let settled = record.meta().creation_timestamp().get().plus_seconds(LEAK_GRACE.as_secs().cast_signed());
            if owners.remove(&address).is_none()
                && (!self.0.services.family.backend.store.is_shared() || settled < crate::now())
                && owner_of(&record).is_some()
                && reserved.take(Holding::Address(address), false)
            {
                Self::erase(records, &record).await?;
                tracing::info!("released the cluster IP {address}, which no Service has");
            }
        }
        for (address, [namespace, name]) in owners {
            self.record(address, [&namespace, &name]).await?;
        }
        Ok(())
    }
}
