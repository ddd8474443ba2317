//! The status of a ResourceClaim: what it was given, who uses that, and what the drivers report.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::resource::v1::{
    AllocatedDeviceStatus, AllocationResult, DeviceRequestAllocationResult, NetworkDeviceData, ResourceClaim,
    ResourceClaimMut, ResourceClaimStatus,
};
use keelson_object::value;

use super::gates::{Gated, drop_disabled};
use super::requests::{MAX_ITEMS, RequestNames};

use crate::core::pod::node_selector;
use crate::prelude::*;

const MAX_CONSUMERS: usize = 256;
const MAX_CONFIGURATIONS: usize = 64;
const MAX_CONDITIONS: usize = 8;
const MAX_ADDRESSES: usize = 16;

/// Paths from `status`.
const GATED: &[Gated] = &[
    (Gate::DRAResourceClaimDeviceStatus, &[&["devices"]]),
    (Gate::DRAAdminAccess, &[&["allocation", "devices", "results", "adminAccess"]]),
    (
        Gate::DRAConsumableCapacity,
        &[
            &["allocation", "devices", "results", "shareID"],
            &["allocation", "devices", "results", "consumedCapacity"],
            &["devices", "shareID"],
        ],
    ),
    (
        Gate::DRADeviceBindingConditions,
        &[
            &["allocation", "allocationTimestamp"],
            &["allocation", "devices", "results", "bindingConditions"],
            &["allocation", "devices", "results", "bindingFailureConditions"],
        ],
    ),
];

pub(super) struct Status;

impl Facet for Status {
    type Kind = ResourceClaim<'static>;

    fn prepare(mut claim: ResourceClaimMut<'_>, old: ResourceClaim<'_>, cx: &Context<'_>) {
        metadata::keep_for_status(claim.metadata(), old.metadata());
        let mut status = claim.status();

        // What a driver reported about a device goes when the device is given back.
        let released = &allocated(old.status()) - &allocated(status.view());
        status.devices().retain(|device| !released.contains(&identity(View::of(device))));
        drop_disabled(status.value_mut(), Some(old.status().as_value()), GATED, cx.profile);
    }

    fn validate(claim: ResourceClaim<'_>, old: ResourceClaim<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(claim.metadata(), old.metadata(), report);
        let (status, before) = (claim.status(), old.status());
        validate_consumers(status, before, claim.metadata().deletion_timestamp().is_set(), report);
        let (allocated, mut seen) = (allocated(status), HashSet::new());
        for device in status.devices() {
            let identity = identity(device.cast());
            let shown = || value!({"Driver": (device.driver()), "Pool": (device.pool()), "Device": (device.device()), "ShareID": ""});
            if !allocated.contains(&identity) {
                report.invalid_value(device, shown(), "must be an allocated device in the claim");
            }
            if !seen.insert(identity) {
                report.duplicate_value(device.place().child("deviceID"), shown());
            }
            validate_device(device, report);
        }
        match status.allocation().some() {
            Some(allocation) if before.allocation().is_set() => report.immutable(allocation, before.allocation()),
            Some(allocation) => validate_allocation(allocation, &RequestNames::of(claim.spec().devices()), report),
            None => {}
        }
    }
}

fn identity(device: DeviceRequestAllocationResult<'_>) -> [keelson_object::Text; 4] {
    [device.driver(), device.pool(), device.device(), device.share_id().or_zero()].map(Into::into)
}

fn allocated(status: ResourceClaimStatus<'_>) -> HashSet<[keelson_object::Text; 4]> {
    status.allocation().or_zero().devices().results().iter().map(identity).collect()
}

fn validate_device_name(device: DeviceRequestAllocationResult<'_>, report: &mut Report) {
    rules::driver_name(device.driver(), report);
    super::names::pool(device.pool(), report);
    report.spelling(device.device(), names::dns_label);
}

fn validate_consumers(
    status: ResourceClaimStatus<'_>,
    old: ResourceClaimStatus<'_>,
    deleted: bool,
    report: &mut Report,
) {
    let consumers = status.reserved_for();
    rules::max_items(consumers, MAX_CONSUMERS, report);
    let mut seen = HashSet::new();
    for consumer in consumers {
        [consumer.resource(), consumer.name(), consumer.uid()].into_iter().for_each(|field| _ = report.require(field));
        report.unique(&mut seen, consumer.uid().get(), consumer.uid());
    }
    if !consumers.is_empty() && !status.allocation().is_set() {
        report.forbidden(consumers, "may not be specified when `allocated` is not set");
    } else if deleted {
        old.reserved_for().iter().for_each(|consumer| _ = seen.remove(consumer.uid().get()));
        if !seen.is_empty() {
            report.forbidden(
                consumers,
                "new entries may not be added while `deallocationRequested` or `deletionTimestamp` are set",
            );
        }
    }
}

fn validate_allocation(allocation: AllocationResult<'_>, requests: &RequestNames<'_>, report: &mut Report) {
    let devices = allocation.devices();
    rules::max_items(devices.results(), MAX_ITEMS, report);
    for result in devices.results() {
        requests.validate(result.request(), report);
        validate_device_name(result, report);
    }
    rules::max_items(devices.config(), MAX_CONFIGURATIONS, report);
    for configuration in devices.config() {
        rules::required_choice(configuration.source(), &["FromClaim", "FromClass"], report);
        requests.validate_all(configuration.requests(), report);
        super::names::configuration(configuration.cast(), report);
    }
    report.check(allocation.node_selector(), |selector, report| node_selector::selector(selector, false, report));
}

fn validate_device(device: AllocatedDeviceStatus<'_>, report: &mut Report) {
    validate_device_name(device.cast(), report);
    rules::max_items(device.conditions(), MAX_CONDITIONS, report);
    rules::conditions(device.conditions(), report);
    report.check(device.data(), super::names::driver_data);
    report.check(device.network_data(), validate_network);
}

fn validate_network(network: NetworkDeviceData<'_>, report: &mut Report) {
    rules::max_bytes(network.interface_name(), 256, report);
    rules::max_bytes(network.hardware_address(), 128, report);
    rules::max_items(network.ips(), MAX_ADDRESSES, report);
    let mut seen = HashSet::new();
    for address in network.ips() {
        report.spelling(address, rules::interface_address);
        report.unique(&mut seen, address.get(), address);
    }
}
