//! The `scheduling.k8s.io` group.

mod priority_class;

pub use priority_class::SYSTEM_CLASSES;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![priority_class::resource()]
}
