//! The `coordination.k8s.io` group.

mod lease;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![lease::resource()]
}
