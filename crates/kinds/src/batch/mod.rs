//! The `batch` group.

mod cron_job;
mod job;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![cron_job::resource(), job::resource()]
}
