//! The Lease by which other servers of the cluster know that this one is there, and the removal of expired ones.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::coordination::v1::Lease;
use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_object::{Status, names, value};
use keelson_registry::{Call, Collection, Filter, Registry, new_uid, now};
use sha2::{Digest, Sha256};

use crate::{Controller, Watched, ensure};

const LABEL: &str = "apiserver.kubernetes.io/identity";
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
                "labels": {LABEL: "kube-apiserver", "kubernetes.io/hostname": host},
            },
            "spec": {"holderIdentity": (&self.holder), "leaseDurationSeconds": LEASE_SECONDS, "renewTime": (now())},
        });
        Box::pin(async move {
            let leases = registry.collection("coordination.k8s.io/v1", "leases")?;
            ensure(&leases, &lease, |found, wanted| found.copy_member("spec", wanted)).await?;
            collect_expired(&leases).await.map(|()| Some(RENEWAL_PERIOD))
        })
    }
}

async fn collect_expired(leases: &Collection) -> Result<(), Status> {
    for lease in leases.objects(&Filter::namespace("kube-system")).await? {
        if lease.meta().labels().lookup(LABEL) == Some("kube-apiserver") && has_expired(&lease) {
            let unless_renewed = value!({"preconditions": {"resourceVersion": (lease.meta().resource_version())}});
            let options = Object::conform(&DELETE_OPTIONS, &unless_renewed).map_err(Status::internal)?.0;
            let deleted = leases.delete(&Call::internal(lease.namespace(), lease.name()), &options).await;
            deleted.map(drop).or_else(|status| if matches!(status.code, 404 | 409) { Ok(()) } else { Err(status) })?;
        }
    }
    Ok(())
}

fn has_expired(lease: &Object) -> bool {
    let spec = lease.view::<Lease<'_>>().spec();
    let term = spec.renew_time().get().zip(spec.lease_duration_seconds().get());
    term.is_none_or(|(renewed, seconds)| renewed.plus_seconds(seconds) < now())
}
