//! The core group, served at `/api/v1`.

mod config_map;
mod endpoints;
mod namespace;
pub mod persistent_volume_claim;
pub mod pod;
mod pod_template;
mod replication_controller;
mod secret;
pub mod service;
mod service_account;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        config_map::resource(),
        namespace::resource(),
        pod::resource(),
        pod_template::resource(),
        replication_controller::resource(),
        endpoints::resource(),
        persistent_volume_claim::resource(),
        secret::resource(),
        service::resource(),
        service_account::resource(),
    ]
}
