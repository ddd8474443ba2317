//! The `networking.k8s.io` group.

mod ingress;
mod ingress_class;
mod ip_address;
mod network_policy;
mod service_cidr;

pub(crate) use ingress::{balancer_addresses, validate_balancer_address};

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        ingress::resource(),
        ingress_class::resource(),
        ip_address::resource(),
        network_policy::resource(),
        service_cidr::resource(),
    ]
}
