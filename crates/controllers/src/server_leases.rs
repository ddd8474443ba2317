//! The addresses of all API servers on one etcd. Each keeps a key there that expires unless it is renewed.

use std::net::IpAddr;
use std::time::Duration;

use keelson_api::core::v1::{ENDPOINTS, Endpoints};
use keelson_object::{Status, value};
use keelson_registry::{Record, Records, Registry};

pub(crate) const RENEWAL_PERIOD: Duration = Duration::from_secs(10);
const LIFETIME: Duration = Duration::from_secs(15);

pub(crate) struct ServerLeases(Records);

impl ServerLeases {
    pub fn new(registry: &Registry) -> Self {
        Self(registry.records("masterleases", "Endpoints", &ENDPOINTS))
    }

    /// Renews or ends the lease of an address, and returns every address that then has one.
    pub async fn hold(&self, address: IpAddr, is_held: bool) -> Result<Vec<String>, Status> {
        let name = address.to_string();
        loop {
            let (ours, others): (Vec<_>, Vec<_>) =
                self.0.read().await?.into_iter().partition(|lease| lease.name == name);
            let generation = ours.first().map_or(0, |lease| lease.object.meta().generation().get()).saturating_add(1);
            let lease = value!({"metadata": {"generation": generation}, "subsets": [{"addresses": [{"ip": (&name)}]}]});
            let (expected, lease) = (ours.first().map(|lease| lease.revision), is_held.then_some(&lease));
            if (expected.is_none() && !is_held)
                || self.0.swap(&name, expected, lease, is_held.then_some(LIFETIME)).await?
            {
                let mut all: Vec<_> = others.iter().filter_map(address_of).chain(is_held.then_some(name)).collect();
                all.sort_unstable();
                return Ok(all);
            }
        }
    }
}

fn address_of(lease: &Record) -> Option<String> {
    let subset = lease.object.view::<Endpoints<'_>>().subsets().iter().next()?;
    Some(subset.addresses().iter().next()?.ip().to_string()).filter(|ip| !ip.is_empty())
}
