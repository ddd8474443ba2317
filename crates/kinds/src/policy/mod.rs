//! The `policy` group.

mod disruption_budget;
mod eviction;

pub(crate) use eviction::Evictions;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![disruption_budget::resource()]
}
