//! The `certificates.k8s.io` group.

mod signer_name;
mod signing_request;

use crate::Resource;

pub(crate) fn resources() -> Vec<Resource> {
    vec![signing_request::resource()]
}
