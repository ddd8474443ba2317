//! The Service by which pods reach the API servers, with its Endpoints and its EndpointSlice.
//!
//! A lone server mends them as soon as they change. Replicas do so only as they renew their leases: two that differ in
//! their flags would otherwise undo each other's writes without a pause. The port is that of the last one to start.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join};
use keelson_api::Object;
use keelson_api::core::v1::{Endpoints, Service, ServiceMut};
use keelson_kinds::rules::Cidr;
use keelson_object::{Status, Value, value};
use keelson_registry::{Entry, Registry};

use crate::server_leases::{RENEWAL_PERIOD, ServerLeases};
use crate::{Controller, Watched, ensure};

/// Who keeps the endpoints of the `kubernetes` Service.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EndpointReconciler {
    /// The API servers, each listing all that hold a lease.
    #[default]
    Lease,
    /// Someone else.
    None,
}

pub(crate) struct KubernetesService {
    /// The primary range, whose first address the Service has.
    range: Option<Cidr>,
    advertised: SocketAddr,
    reconciler: EndpointReconciler,
    /// `None` if the store is this server's alone.
    leases: Option<ServerLeases>,
    has_set_port: AtomicBool,
}

fn is_ours(entry: &Entry) -> bool {
    entry.namespace() == "default" && entry.name() == "kubernetes"
}

fn metadata(labels: Value) -> Value {
    value!({"name": "kubernetes", "namespace": "default", "labels": labels})
}

impl KubernetesService {
    pub fn new(
        registry: &Registry,
        range: Option<Cidr>,
        advertised: SocketAddr,
        reconciler: EndpointReconciler,
    ) -> Self {
        let leases = registry.store().is_shared().then(|| ServerLeases::new(registry));
        Self { range, advertised, reconciler, leases, has_set_port: AtomicBool::new(false) }
    }

    async fn keep_service(&self, registry: &Registry) -> Result<(), Status> {
        let service = value!({
            "metadata": (metadata(value!({"component": "apiserver", "provider": "kubernetes"}))),
            "spec": {
                "clusterIP": (self.range.map(|range| range.first_host().to_string())),
                "ports": [{"name": "https", "port": 443, "targetPort": (self.advertised.port())}],
            },
        });
        let mend = if self.has_set_port.load(Ordering::Relaxed) { |_: &mut Object, _: &Object| () } else { mend_port };
        ensure(&registry.collection("v1", "services")?, &service, mend).await
    }

    async fn port(&self, registry: &Registry) -> Result<i64, Status> {
        let found = match self.has_set_port.load(Ordering::Relaxed) {
            true => registry.collection("v1", "endpoints")?.lookup("default", "kubernetes").await?,
            false => None,
        };
        let first = |found: Object| {
            Some(found.view::<Endpoints<'_>>().subsets().iter().next()?.ports().iter().next()?.port().get())
        };
        Ok(found.and_then(first).unwrap_or(self.advertised.port().into()))
    }

    async fn keep_endpoints(&self, registry: &Registry, is_serving: bool) -> Result<(), Status> {
        let address = self.advertised.ip();
        // No pod can reach a server on loopback, and no endpoint may have such an address.
        let is_reachable = !address.is_loopback() && !address.is_unspecified();
        let addresses = match &self.leases {
            _ if self.reconciler == EndpointReconciler::None => return Ok(()),
            Some(_) if !is_reachable => return Ok(()),
            Some(leases) => leases.hold(address, is_serving).await?,
            None => Vec::from_iter(is_reachable.then(|| address.to_string())),
        };
        let port = self.port(registry).await?;
        let ports = value!([{"name": "https", "port": port}]);
        let ips: Value = addresses.iter().map(|ip| value!({"ip": ip})).collect();
        let endpoints = value!({
            "metadata": (metadata(value!({"endpointslice.kubernetes.io/skip-mirror": "true"}))),
            "subsets": ((!addresses.is_empty()).then(|| value!([{"addresses": ips, "ports": (&ports)}]))),
        });
        // A slice has one family, which is IPv6 only if every server's is.
        let is_ipv6 = addresses.iter().all(|ip| ip.contains(':')) && (address.is_ipv6() || !addresses.is_empty());
        let in_family = addresses.iter().filter(|ip| ip.contains(':') == is_ipv6);
        let slice = value!({
            "metadata": (metadata(value!({"kubernetes.io/service-name": "kubernetes"}))),
            "addressType": (if is_ipv6 { "IPv6" } else { "IPv4" }),
            "endpoints": (in_family.map(|ip| value!({"addresses": [ip], "conditions": {"ready": true}})).collect::<Value>()),
            "ports": ports,
        });
        try_join(
            ensure(&registry.collection("v1", "endpoints")?, &endpoints, |found, wanted| {
                found.copy_member("subsets", wanted)
            }),
            ensure(&registry.collection("discovery.k8s.io/v1", "endpointslices")?, &slice, |found, wanted| {
                found.copy_member("endpoints", wanted);
                found.copy_member("ports", wanted);
            }),
        )
        .await
        .map(drop)
    }
}

impl Controller for KubernetesService {
    fn name(&self) -> &'static str {
        "the kubernetes Service"
    }

    fn watches(&self) -> &'static [Watched] {
        const ALL: &[Watched] = &[
            Watched { api_version: "v1", plural: "services", selects: is_ours },
            Watched { api_version: "v1", plural: "endpoints", selects: is_ours },
            Watched { api_version: "discovery.k8s.io/v1", plural: "endpointslices", selects: is_ours },
        ];
        if self.leases.is_some() { &[] } else { ALL }
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let (service, endpoints) = tokio::join!(self.keep_service(registry), self.keep_endpoints(registry, true));
            let outcome = service.and(endpoints);
            self.has_set_port.fetch_or(outcome.is_ok() && self.leases.is_some(), Ordering::Relaxed);
            match (outcome, &self.leases) {
                // A longer pause between attempts would let the lease run out.
                (Err(status), Some(_)) if status.code != 409 => {
                    tracing::warn!("cannot bring {} up to date: {status}", self.name());
                    Ok(Some(RENEWAL_PERIOD / 4))
                }
                (outcome, leases) => outcome.map(|()| leases.as_ref().map(|_| RENEWAL_PERIOD)),
            }
        })
    }

    fn withdraw<'a>(&'a self, registry: &'a Registry) -> Option<BoxFuture<'a, Result<(), Status>>> {
        self.leases.as_ref().map(|_| Box::pin(self.keep_endpoints(registry, false)) as _)
    }
}

fn mend_port(found: &mut Object, wanted: &Object) {
    let (mut found, wanted): (ServiceMut<'_>, Service<'_>) = (found.edit(), wanted.view());
    found.spec().type_().copy_from(wanted.spec().type_());
    found.spec().ports().copy_from(wanted.spec().ports());
}
