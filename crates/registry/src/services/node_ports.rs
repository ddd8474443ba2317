//! Node ports. One number serves every protocol of a Service, and only one Service.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use keelson_api::Object;
use keelson_api::core::v1::{Service, ServiceMut, ServiceSpec};
use keelson_kinds::core::service::{needs_health_check_node_port, needs_node_ports};
use keelson_object::{FieldError, Status};

use super::bitmap::Places;
use super::{Holding, Reservation, candidates, invalid};

/// Whether a port that states no node port is given one.
pub(super) fn draws_node_ports(spec: ServiceSpec<'_>) -> bool {
    needs_node_ports(spec)
        && (spec.type_() == "NodePort" || spec.allocate_load_balancer_node_ports().get() != Some(false))
}

pub(super) fn may_take(service: &Object) -> bool {
    needs_node_ports(service.view::<Service<'_>>().spec())
}

/// A change of type or traffic policy drops ports only after they are claimed, so those do not count.
pub(super) fn held_by(service: &Object) -> HashSet<i64> {
    let spec = service.view::<Service<'_>>().spec();
    let ports = spec.ports().iter().filter(|_| needs_node_ports(spec)).map(|port| port.node_port().get());
    let health_check = needs_health_check_node_port(spec).then(|| spec.health_check_node_port().get());
    ports.chain(health_check).filter(|port| *port != 0).collect()
}

/// A dry run draws no real ports. It counts on from the last port that it took, or else from this one.
const DRY_RUN_BASE: i64 = 32_768;

struct Pool<'a> {
    range: &'a RangeInclusive<u16>,
    /// The places in the range that the shared bitmap has as taken.
    marked: &'a Places,
    reserved: &'a mut Reservation,
    dry_run: bool,
    /// What this write has taken so far.
    taken: HashSet<i64>,
    /// The port that it took last.
    last: i64,
}

impl Pool<'_> {
    fn take(&mut self, port: i64) -> Result<(), String> {
        if !self.dry_run && !u16::try_from(port).is_ok_and(|port| self.range.contains(&port)) {
            let (first, last) = (self.range.start(), self.range.end());
            return Err(format!("provided port is not in the valid range. The range of valid ports is {first}-{last}"));
        }
        self.last = port;
        let place = usize::try_from(port.saturating_sub((*self.range.start()).into()));
        let is_marked = place.is_ok_and(|place| self.marked.contains(&place));
        let was_free = !is_marked && self.reserved.take(Holding::Port(port), self.dry_run) && self.taken.insert(port);
        if was_free { Ok(()) } else { Err("provided port is already allocated".into()) }
    }

    fn take_any(&mut self, what: &str) -> Result<i64, Status> {
        if self.dry_run {
            self.last = (self.last.saturating_add(1)..).find(|port| self.taken.insert(*port)).unwrap_or_default();
            return Ok(self.last);
        }
        let size = self.range.len() as u128;
        let mut ports =
            candidates(size, (size / 32).clamp(16, 128)).map(|offset| i64::from(*self.range.start()) + offset as i64);
        ports
            .find(|port| self.take(*port).is_ok())
            .ok_or_else(|| Status::internal(format_args!("failed to allocate a {what}: range is full")))
    }
}

/// Takes the node ports that a Service states and did not hold, and draws those that it leaves open.
pub(super) fn allocate(
    range: &RangeInclusive<u16>,
    marked: &Places,
    reserved: &mut Reservation,
    dry_run: bool,
    service: &mut Object,
    old: Option<&Object>,
) -> Result<(), Status> {
    let mut pool = Pool { range, marked, reserved, dry_run, taken: HashSet::new(), last: DRY_RUN_BASE };
    let (spec, old) = (service.view::<Service<'_>>().spec(), old.map(|old| old.view::<Service<'_>>().spec()));
    let mut numbers: Vec<_> = spec.ports().iter().map(|port| port.node_port().get()).collect();
    if needs_node_ports(spec) {
        let mut held: HashSet<_> =
            old.into_iter().flat_map(|old| old.ports()).map(|port| port.node_port().get()).collect();
        // On create, the protocols of one port share a node port.
        let stated = spec.ports().iter().rev().filter(|port| old.is_none() && port.node_port() != 0);
        let mut shared: HashMap<_, _> = stated.map(|port| (port.port().get(), port.node_port().get())).collect();
        let mut taken_for = HashSet::new();
        for (at, (port, number)) in spec.ports().iter().zip(&mut numbers).enumerate() {
            let port = port.port().get();
            if *number == 0 && draws_node_ports(spec) {
                *number = shared.get(&port).copied().unwrap_or(0);
                if *number == 0 {
                    *number = pool.take_any("nodePort")?;
                    shared.extend(old.is_none().then_some((port, *number)));
                    taken_for.insert((port, *number));
                    held.extend(old.map(|_| *number));
                }
            }
            let is_new = if old.is_some() { held.insert(*number) } else { taken_for.insert((port, *number)) };
            if *number != 0 && is_new {
                let refused = |why| {
                    invalid(service, &[FieldError::invalid(format_args!("spec.ports[{at}].nodePort"), *number, why)])
                };
                pool.take(*number).map_err(refused)?;
            }
        }
    }
    let mut health_check = spec.health_check_node_port().get();
    if needs_health_check_node_port(spec) && !old.is_some_and(needs_health_check_node_port) {
        let refused = |why| {
            Status::internal(format_args!("failed to allocate requested HealthCheck NodePort {health_check}: {why}"))
        };
        health_check = if health_check == 0 {
            pool.take_any("HealthCheck NodePort 0")?
        } else {
            pool.take(health_check).map_err(refused).map(|()| health_check)?
        };
    }
    let mut service: ServiceMut<'_> = service.edit();
    service.spec().health_check_node_port().set(health_check);
    service.spec().ports().into_iter().zip(numbers).for_each(|(mut port, number)| port.node_port().set(number));
    Ok(())
}
