//! The `resource.k8s.io` group: dynamic allocation of devices.

mod claim;
mod claim_status;
mod device_class;
pub mod environment;
mod gates;
mod names;
mod requests;
mod slice;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![device_class::resource(), claim::resource(), claim::template_resource(), slice::resource()]
}
