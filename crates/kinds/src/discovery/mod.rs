//! The `discovery.k8s.io` group.

mod beta;
mod endpoint_slice;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    let slices = endpoint_slice::resource();
    let beta = beta::version_of(&slices);
    vec![slices, beta]
}
