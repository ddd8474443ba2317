//! The `autoscaling` group.

mod v2;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![v2::resource()]
}
