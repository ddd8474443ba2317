//! The core group, served at `/api/v1`.

mod config_map;
mod namespace;
pub mod pod;
mod pod_template;
mod replication_controller;
mod secret;
mod service_account;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        config_map::resource(),
        namespace::resource(),
        pod::resource(),
        pod_template::resource(),
        replication_controller::resource(),
        secret::resource(),
        service_account::resource(),
    ]
}
