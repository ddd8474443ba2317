//! The core group, served at `/api/v1`.

mod config_map;
mod namespace;
mod secret;
mod service_account;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![config_map::resource(), namespace::resource(), secret::resource(), service_account::resource()]
}
