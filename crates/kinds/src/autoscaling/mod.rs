//! The `autoscaling` group.

mod annotation;
mod metrics;
mod table;
mod v1;
mod v2;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![v2::resource(), v1::resource()]
}
