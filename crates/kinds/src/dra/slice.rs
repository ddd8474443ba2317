//! ResourceSlice: some of the devices in a driver's pool.

use std::collections::HashSet;

use keelson_api::Gate;
use keelson_api::resource::v1::{Device, DeviceAttribute, ResourceSlice, ResourceSliceMut, ResourceSliceSpec};

use super::gates::{Gated, drop_disabled};
use crate::core::pod::node_selector;
use crate::prelude::*;

const MAX_DEVICES: usize = 128;
/// The most attributes and capacities of one device, together.
const MAX_PROPERTIES: usize = 32;
const MAX_VALUE_BYTES: usize = 64;

/// Paths from `spec`.
const GATED: &[Gated] = &[
    (Gate::DRADeviceTaints, &[&["devices", "taints"]]),
    (
        Gate::DRAPartitionableDevices,
        &[
            &["sharedCounters"],
            &["perDeviceNodeSelection"],
            &["devices", "consumesCounters"],
            &["devices", "nodeName"],
            &["devices", "nodeSelector"],
            &["devices", "allNodes"],
        ],
    ),
    (
        Gate::DRADeviceBindingConditions,
        &[&["devices", "bindsToNode"], &["devices", "bindingConditions"], &["devices", "bindingFailureConditions"]],
    ),
    (
        Gate::DRAConsumableCapacity,
        &[&["devices", "allowMultipleAllocations"], &["devices", "capacity", "*", "requestPolicy"]],
    ),
];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Slices>("resourceslices")
        .generation()
        .returns_deleted()
        .selectable("spec.nodeName", |slice| slice.spec().node_name().or_zero().into())
        .selectable("spec.driver", |slice| slice.spec().driver().into())
        .with(|resource| {
            resource.fields.namespace = false;
            resource.fields.refusal =
                Some(|name| format!("field label not supported for resource.k8s.io/v1, Kind=ResourceSlice: {name}"));
        })
        .build()
}

struct Slices;

impl Strategy for Slices {
    type Kind = ResourceSlice<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Node", "The node that has the devices."),
        Column::text("Driver", "Their driver."),
        Column::text("Pool", "Their pool."),
        Column::AGE,
    ];

    fn prepare(mut slice: ResourceSliceMut<'_>, old: Option<ResourceSlice<'_>>, cx: &Context<'_>) {
        // A change counts even if all of it is dropped below.
        if let Some(old) = old.filter(|old| !old.spec().same(slice.view().spec())) {
            metadata::next_generation(slice.metadata(), old.metadata());
        }
        drop_disabled(slice.spec().value_mut(), old.map(|old| old.spec().as_value()), GATED, cx.profile);
    }

    fn validate(slice: ResourceSlice<'_>, old: Option<ResourceSlice<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_once(slice.metadata(), old.map(ResourceSlice::metadata), names::dns_subdomain, report);
        let (spec, pool) = (slice.spec(), slice.spec().pool());
        rules::driver_name(spec.driver(), report);
        super::names::pool(pool.name(), report);
        rules::within(pool.resource_slice_count(), 1..=i64::MAX, "must be greater than zero", report);
        rules::within(pool.generation(), 0..=i64::MAX, "must be greater than or equal to zero", report);
        if let Some(old) = old.map(ResourceSlice::spec) {
            report.immutable(pool.name(), old.pool().name());
            report.immutable(spec.driver(), old.driver());
            report.immutable(spec.node_name(), old.node_name());
        }
        validate_nodes(spec, report);
        rules::max_items(spec.devices(), MAX_DEVICES, report);
        let mut seen = HashSet::new();
        for device in spec.devices() {
            validate_device(device, report);
            report.unique(&mut seen, device.name().get(), device.name());
        }
    }

    fn row(slice: ResourceSlice<'_>, now: Time) -> Row {
        let spec = slice.spec();
        row![
            slice.metadata().name(),
            spec.node_name().or_zero(),
            spec.driver(),
            spec.pool().name(),
            age(slice.metadata(), now)
        ]
    }
}

/// The nodes that can reach the devices are stated in exactly one way.
fn validate_nodes(spec: ResourceSliceSpec<'_>, report: &mut Report) {
    const ONE: &str = "exactly one of `nodeName`, `nodeSelector`, `allNodes`, `perDeviceNodeSelection` is required";
    let mut stated = Vec::new();
    match spec.node_name().some() {
        Some(name) if name.is_empty() => report.invalid(name, "must be either unset or set to a non-empty string"),
        Some(name) => {
            stated.push("`nodeName`");
            report.spelling(name, names::dns_subdomain);
        }
        None => {}
    }
    if let Some(selector) = spec.node_selector().some() {
        stated.push("`nodeSelector`");
        node_selector::selector(selector, false, report);
        if selector.node_selector_terms().len() != 1 {
            report.invalid(selector.node_selector_terms(), "must have exactly one node selector term");
        }
    }
    for (flag, name) in
        [(spec.all_nodes(), "`allNodes`"), (spec.per_device_node_selection(), "`perDeviceNodeSelection`")]
    {
        match flag.get() {
            Some(true) => stated.push(name),
            Some(false) => report.invalid(flag, "must be either unset or set to true"),
            None => {}
        }
    }
    match stated.len() {
        0 => report.required(spec, ONE),
        1 => {}
        _ => report.invalid_value(
            spec,
            format!("{{{}}}", stated.join(", ")),
            format_args!("{ONE}, but multiple fields are set"),
        ),
    }
}

fn validate_device(device: Device<'_>, report: &mut Report) {
    report.spelling(device.name(), names::dns_label);
    let count = device.attributes().len() + device.capacity().len();
    if count > MAX_PROPERTIES {
        let detail = format!("the total number of attributes and capacities must not exceed {MAX_PROPERTIES}");
        report.invalid_value(device, count, detail);
    }
    for (name, attribute) in device.attributes().iter() {
        let shown = shortened(name);
        let at = device.attributes().place().key(&shown);
        super::names::attribute(name, at, report);
        validate_attribute(attribute.reported_at(at), report);
    }
    for name in device.capacity().keys() {
        super::names::attribute(name, device.capacity().place().key(&shortened(name)), report);
    }
}

/// A key that is too long to be valid loses its middle in a path.
fn shortened(key: &str) -> String {
    const MAX_KEY_BYTES: usize = 63 + 1 + 32;
    const KEPT: usize = MAX_KEY_BYTES - "...".len();
    if key.len() <= MAX_KEY_BYTES {
        return key.into();
    }
    format!(
        "{}...{}",
        &key[..key.floor_char_boundary(KEPT.div_ceil(2))],
        &key[key.ceil_char_boundary(key.len() - KEPT / 2)..]
    )
}

fn validate_attribute(attribute: DeviceAttribute<'_>, report: &mut Report) {
    for text in [attribute.string(), attribute.version()] {
        rules::max_bytes(text.or_zero(), MAX_VALUE_BYTES, report);
    }
    if let Some(version) = attribute.version().some().filter(|version| !is_semantic_version(version)) {
        report.invalid(version, "must be a string compatible with semver.org spec 2.0.0");
    }
    match attribute.as_node().members().count() {
        0 => report.required(attribute, "exactly one value must be specified"),
        1 => {}
        _ => report.invalid(attribute, "exactly one value must be specified"),
    }
}

fn is_semantic_version(text: &str) -> bool {
    let is_word =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_unpadded = |part: &str| is_word(part) && !(is_digits(part) && part.len() > 1 && part.starts_with('0'));
    let (rest, build) = text.split_once('+').unwrap_or((text, "0"));
    let (release, preview) = rest.split_once('-').unwrap_or((rest, "0"));
    release.split('.').count() == 3
        && release.split('.').all(|part| is_digits(part) && is_unpadded(part))
        && preview.split('.').all(is_unpadded)
        && build.split('.').all(is_word)
}
