//! The `batch` group.

mod cron_job;
mod indexes;
mod job;
mod job_policies;
mod job_spec;
mod job_status;
mod schedule;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![cron_job::resource(), job::resource()]
}
