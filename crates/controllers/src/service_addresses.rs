//! The default ServiceCIDR, which publishes `--service-cluster-ip-range`, and the repair of what Services hold.

use std::time::Duration;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::networking::v1::{ServiceCIDR, ServiceCIDRMut};
use keelson_object::{Status, Value, value};
use keelson_registry::{Call, Collection, Edit, Registry, ServiceAllocator, now};

use crate::{Controller, Watched, ensure};

const NAME: &str = "kubernetes";
/// A crash is mended at the next start. This is for a record that someone deletes, or a release that failed.
const REPAIR_PERIOD: Duration = Duration::from_secs(600);
/// Among replicas a start mends nothing, since what looks left behind may be another's write under way.
const SHARED_REPAIR_PERIOD: Duration = Duration::from_secs(180);

pub(crate) struct ServiceAddresses {
    allocator: ServiceAllocator,
    /// `None` if the profile has no ServiceCIDRs.
    cidrs: Option<Collection>,
}

impl ServiceAddresses {
    pub fn new(registry: &Registry, allocator: ServiceAllocator) -> Self {
        Self { allocator, cidrs: registry.collection("networking.k8s.io/v1", "servicecidrs").ok() }
    }
}

impl Controller for ServiceAddresses {
    fn name(&self) -> &'static str {
        "the addresses of Services"
    }

    fn watches(&self) -> &'static [Watched] {
        if self.cidrs.is_none() {
            return &[];
        }
        &[Watched {
            api_version: "networking.k8s.io/v1",
            plural: "servicecidrs",
            selects: |entry| entry.name() == NAME,
        }]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let Self { allocator, cidrs } = self;
            if let Some(cidrs) = cidrs {
                let ranges: Value = allocator.ranges().cluster_ips.iter().map(ToString::to_string).collect();
                ensure(cidrs, &value!({"metadata": {"name": NAME}, "spec": {"cidrs": ranges}}), add_second_family)
                    .await?;
                cidrs.update(&Call::internal("", NAME).through("status"), Edit::With(&mark_ready)).await?;
            }
            let (records, addresses, ports) =
                tokio::join!(allocator.repair(), allocator.repair_address_bitmaps(), allocator.repair_ports());
            let period = if registry.store().is_shared() { SHARED_REPAIR_PERIOD } else { REPAIR_PERIOD };
            records.and(Ok(addresses?.or(ports?).or(Some(period))))
        })
    }
}

/// A cluster can gain a second family. Any other difference from the flag is for its operator to resolve.
fn add_second_family(found: &mut Object, wanted: &Object) {
    let [stored, stated] =
        [&*found, wanted].map(|cidr| cidr.view::<ServiceCIDR<'_>>().spec().cidrs().values().collect::<Vec<_>>());
    if stated.starts_with(&stored) {
        found.copy_member("spec", wanted);
    } else {
        tracing::warn!(
            "the ServiceCIDR {NAME} has {stored:?}, and stays in force; delete it to use --service-cluster-ip-range {stated:?}"
        );
    }
}

fn mark_ready(cidr: &mut Object) -> Result<(), Status> {
    let ready = value!({"type": "Ready", "status": "True", "lastTransitionTime": (now()), "message": "Kubernetes default Service CIDR is ready"});
    if !cidr.meta().deletion_timestamp().is_set() {
        cidr.edit::<ServiceCIDRMut<'_>>().status().conditions().default_items([ready]);
    }
    Ok(())
}
