//! The `apiregistration.k8s.io` group.

mod api_service;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![api_service::resource()]
}
