//! What an object uses, under the names by which quotas limit it.

use keelson_api::core::v1::{ContainerMut, PersistentVolumeClaim, Pod, PodMut, Service};
use keelson_api::resource::v1::ResourceClaim;
use keelson_kinds::Resource;
use keelson_kinds::core::pod::is_finished;
use keelson_kinds::core::pod::resources::{is_extended, is_huge_pages};
use keelson_kinds::core::pod::totals::{self, Side, Totals};
use keelson_object::Quantity;

use crate::default_storage_class::class_of;
use crate::prelude::*;

const COMPUTE: [&str; 3] = ["cpu", "memory", "ephemeral-storage"];
const STORAGE_CLASS: &str = ".storageclass.storage.k8s.io/";
const DEVICE_CLASS: &str = ".deviceclass.resource.k8s.io/devices";
/// What a request for all devices is charged: the most that a claim can get.
const MAX_DEVICES: i64 = 32;
/// The core resources whose count also goes by their plain name.
const PLAINLY_COUNTED: [&str; 7] =
    ["configmaps", "persistentvolumeclaims", "pods", "replicationcontrollers", "resourcequotas", "secrets", "services"];

/// How the objects of a resource are measured, beyond being counted.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Meter {
    Pod,
    Service,
    VolumeClaim,
    DeviceClaim,
    Count,
}

impl Meter {
    /// The meter for a resource that quotas can limit.
    pub fn of(resource: &Resource) -> Option<Self> {
        Some(match (resource.group.as_str(), resource.plural.as_str()) {
            _ if !resource.namespaced || resource.storage_folder.is_none() => return None,
            ("" | "events.k8s.io", "events") => return None,
            ("", "pods") => Self::Pod,
            ("", "services") => Self::Service,
            ("", "persistentvolumeclaims") => Self::VolumeClaim,
            ("resource.k8s.io", "resourceclaims") => Self::DeviceClaim,
            _ => Self::Count,
        })
    }

    /// The meter for a write that can use more than before.
    pub fn for_write(review: &Review<'_>) -> Option<Self> {
        // As in kube-apiserver, a Namespace is counted within itself.
        let meter = if creates(review, "namespaces") { Self::Count } else { Self::of(review.collection.resource())? };
        match (review.operation, review.call.subresource.as_str(), meter) {
            (Operation::Create, "", _)
            | (Operation::Update, "", Self::Pod | Self::Service | Self::VolumeClaim)
            | (Operation::Update, "resize", Self::Pod)
            | (Operation::Update, "status", Self::VolumeClaim) => Some(meter),
            _ => None,
        }
    }

    /// Whether an update is one that is charged for. Any other must pass even while a quota is being recounted.
    pub fn minds(self, subresource: &str, new: &Object, old: &Object) -> bool {
        let differs = |part: &str, field: &str| new.at(part).at(field) != old.at(part).at(field);
        match (self, subresource) {
            (Self::Pod, "") => super::scopes::is_terminating(new.view()) != super::scopes::is_terminating(old.view()),
            (Self::VolumeClaim, "status") => {
                ["allocatedResources", "currentVolumeAttributesClassName", "modifyVolumeStatus"]
                    .iter()
                    .any(|field| differs("status", field))
            }
            _ => true,
        }
    }

    /// Whether a name in a quota is of something, other than their number, that such objects use.
    pub fn measures(self, name: &str) -> bool {
        match self {
            Self::Pod => match name.split_once('.') {
                Some(("requests", name)) => COMPUTE.contains(&name) || is_huge_pages(name) || is_extended(name),
                Some(("limits", name)) => COMPUTE.contains(&name),
                _ => COMPUTE.contains(&name) || is_huge_pages(name),
            },
            Self::Service => matches!(name, "services.nodeports" | "services.loadbalancers"),
            Self::VolumeClaim => {
                let classless = name.split_once(STORAGE_CLASS).map_or(name, |(_, rest)| rest);
                matches!(classless, "requests.storage" | "persistentvolumeclaims")
            }
            Self::DeviceClaim => name.ends_with(DEVICE_CLASS),
            Self::Count => false,
        }
    }

    /// All that an object of a resource uses.
    pub fn usage(self, resource: &Resource, object: &Object) -> Totals {
        let counts = count_names(resource).map(|name| (name, 1.into()));
        if self == Self::Pod && is_finished(object.view()) {
            return counts.take(1).collect();
        }
        let mut usage = counts.collect();
        match self {
            Self::Pod => of_pod(object, &mut usage),
            Self::Service => of_service(object.view(), &mut usage),
            Self::VolumeClaim => of_volume_claim(object, &mut usage),
            Self::DeviceClaim => of_device_claim(object.view(), &mut usage),
            Self::Count => {}
        }
        usage
    }
}

/// The names under which objects are counted. The first counts them for as long as they are stored.
pub(super) fn count_names(resource: &Resource) -> impl Iterator<Item = Text> {
    let is_plain = resource.group.is_empty() && PLAINLY_COUNTED.contains(&resource.plural.as_str());
    [format!("count/{}", resource.name()).into()].into_iter().chain(is_plain.then(|| resource.plural.clone()))
}

fn of_pod(pod: &Object, usage: &mut Totals) {
    let pod = with_held_resources(pod);
    for (side, prefix) in [(Side::Requests, "requests"), (Side::Limits, "limits")] {
        for (name, amount) in totals::of_pod(pod.view::<Pod<'_>>().spec(), side) {
            let plain = Some(name.clone()).filter(|name| side == Side::Requests && !name.contains('/'));
            let names = plain.into_iter().chain([format!("{prefix}.{name}").into()]);
            usage.extend(names.filter(|name| Meter::Pod.measures(name)).map(|name| (name, amount)));
        }
    }
}

/// A container that is being shrunk still holds what its status says.
fn with_held_resources(pod: &Object) -> Object {
    let status = pod.view::<Pod<'_>>().status();
    let statuses = status.container_statuses().iter().chain(status.init_container_statuses());
    let held: std::collections::HashMap<_, _> =
        statuses.filter_map(|status| Some((status.name().get(), status.resources().some()?))).collect();
    let mut raised = pod.clone();
    let raise = |mut container: ContainerMut<'_>| {
        let Some(held) = held.get(container.view().name().get()).copied() else { return };
        for side in [Side::Requests, Side::Limits] {
            let own = side.of(container.view().resources());
            let more = side.of(held).iter().filter(|(name, amount)| own.lookup(name) < Some(amount.get()));
            let more: Vec<_> = more.map(|(name, amount)| (name, amount.get())).collect();
            let mut resources = container.resources();
            if side == Side::Requests { resources.requests() } else { resources.limits() }.extend(more);
        }
    };
    if !held.is_empty() {
        keelson_kinds::core::pod::edit_containers(&mut raised.edit::<PodMut<'_>>().spec(), raise);
    }
    raised
}

fn of_service(service: Service<'_>, usage: &mut Totals) {
    let (spec, balanced) = (service.spec(), service.spec().type_() == "LoadBalancer");
    let every_port =
        spec.type_() == "NodePort" || (balanced && spec.allocate_load_balancer_node_ports().get() != Some(false));
    let node_ports = spec.ports().iter().filter(|port| every_port || (balanced && port.node_port() != 0)).count();
    usage.insert("services.nodeports".into(), (node_ports as i64).into());
    usage.insert("services.loadbalancers".into(), i64::from(balanced).into());
}

fn of_volume_claim(object: &Object, usage: &mut Totals) {
    let claim: PersistentVolumeClaim<'_> = object.view();
    let requested = claim.spec().resources().requests().at("storage").get();
    let size = claim.status().allocated_resources().at("storage").get().max(requested).round_up(0);
    usage.insert("requests.storage".into(), size);
    if let Some(class) = class_of(object).filter(|class| !class.is_empty()) {
        usage.insert(format!("{class}{STORAGE_CLASS}requests.storage").into(), size);
        usage.insert(format!("{class}{STORAGE_CLASS}persistentvolumeclaims").into(), 1.into());
    }
}

/// A request with alternatives is charged, in each class, the most that it could get there.
fn of_device_claim(claim: ResourceClaim<'_>, usage: &mut Totals) {
    for request in claim.spec().devices().requests() {
        let mut most = Totals::new();
        for option in request.first_available().iter().chain(request.exactly().some().map(View::cast)) {
            let count =
                Quantity::from(if option.allocation_mode() == "All" { MAX_DEVICES } else { option.count().get() });
            let own = most.entry(format!("{}{DEVICE_CLASS}", option.device_class_name()).into()).or_default();
            *own = count.max(*own);
        }
        super::demand::add(usage, most);
    }
}
