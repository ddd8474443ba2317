//! The `events.k8s.io` group.

mod event;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![event::resource()]
}
