//! The core group, served at `/api/v1`.

mod binding;
mod component_status;
mod config_map;
mod endpoints;
pub(crate) mod event;
mod limit_range;
mod namespace;
mod node;
pub(crate) mod persistent_volume;
pub mod persistent_volume_claim;
pub mod pod;
mod pod_template;
mod replication_controller;
mod resource_quota;
mod secret;
pub mod service;
mod service_account;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        binding::resource(),
        component_status::resource(),
        config_map::resource(),
        endpoints::resource(),
        event::resource(),
        limit_range::resource(),
        namespace::resource(),
        node::resource(),
        persistent_volume::resource(),
        persistent_volume_claim::resource(),
        pod::resource(),
        pod_template::resource(),
        replication_controller::resource(),
        resource_quota::resource(),
        secret::resource(),
        service::resource(),
        service_account::resource(),
    ]
}
