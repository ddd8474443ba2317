//! The `policy` group.

mod disruption_budget;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![disruption_budget::resource()]
}
