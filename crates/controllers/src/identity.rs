//! The Lease by which other servers of the cluster know that this one is there.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_object::{Status, names, value};
use keelson_registry::{Registry, new_uid, now};
use sha2::{Digest, Sha256};

use crate::{Controller, Watched, ensure};

const LEASE_SECONDS: u32 = 3600;
/// Far less often than kube-apiserver does, so that an idle server leaves the disk alone.
const RENEWAL_PERIOD: Duration = Duration::from_secs(300);

pub(crate) struct IdentityLease {
    host: String,
    name: String,
    holder: String,
}

impl IdentityLease {
    pub fn new() -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let name = lease_name(&host);
        Self { holder: format!("{name}_{}", new_uid()), host, name }
    }
}

/// The name that kube-apiserver has on the same host, so that one takes over the other's Lease.
fn lease_name(host: &str) -> String {
    let mut digest = Sha256::new();
    for part in [host, "kube-apiserver"] {
        digest.update((part.len() as u16).to_be_bytes());
        digest.update(part);
    }
    let bits = digest.finalize()[..16].iter().fold(0_u128, |bits, byte| bits << 8 | u128::from(*byte));
    let base32 = (0..26).map(|at| char::from(b"abcdefghijklmnopqrstuvwxyz234567"[(bits << (5 * at) >> 123) as usize]));
    "apiserver-".chars().chain(base32).collect()
}

impl Controller for IdentityLease {
    fn name(&self) -> &'static str {
        "the identity Lease"
    }

    fn watches(&self) -> &'static [Watched] {
        &[]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        let host = if names::label_value(&self.host).is_empty() { self.host.as_str() } else { "" };
        let lease = value!({
            "metadata": {
                "name": (&self.name),
                "namespace": "kube-system",
                "labels": {"apiserver.kubernetes.io/identity": "kube-apiserver", "kubernetes.io/hostname": host},
            },
            "spec": {"holderIdentity": (&self.holder), "leaseDurationSeconds": LEASE_SECONDS, "renewTime": (now())},
        });
        Box::pin(async move {
            let leases = registry.collection("coordination.k8s.io/v1", "leases")?;
            ensure(&leases, &lease, |found, wanted| found.copy_member("spec", wanted))
                .await
                .map(|()| Some(RENEWAL_PERIOD))
        })
    }
}
