//! The Service by which pods reach this server, with its Endpoints and its EndpointSlice.

use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join3};
use keelson_api::Object;
use keelson_api::core::v1::{Service, ServiceMut};
use keelson_kinds::rules::Cidr;
use keelson_object::{Status, value};
use keelson_registry::{Entry, Registry};

use crate::{Controller, Watched, ensure};

pub(crate) struct KubernetesService {
    /// The primary range, whose first address the Service has.
    pub range: Option<Cidr>,
    pub advertised: SocketAddr,
}

fn is_ours(entry: &Entry) -> bool {
    entry.namespace() == "default" && entry.name() == "kubernetes"
}

impl Controller for KubernetesService {
    fn name(&self) -> &'static str {
        "the kubernetes Service"
    }

    fn watches(&self) -> &'static [Watched] {
        &[
            Watched { api_version: "v1", plural: "services", selects: is_ours },
            Watched { api_version: "v1", plural: "endpoints", selects: is_ours },
            Watched { api_version: "discovery.k8s.io/v1", plural: "endpointslices", selects: is_ours },
        ]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        let metadata = |labels| value!({"name": "kubernetes", "namespace": "default", "labels": labels});
        let (address, port) = (self.advertised.ip(), self.advertised.port());
        let service = value!({
            "metadata": (metadata(value!({"component": "apiserver", "provider": "kubernetes"}))),
            "spec": {
                "clusterIP": (self.range.map(|range| range.first_host().to_string())),
                "ports": [{"name": "https", "port": 443, "targetPort": port}],
            },
        });
        // No pod can reach a server on loopback, and no endpoint may have such an address.
        let reachable = (!address.is_loopback() && !address.is_unspecified()).then(|| address.to_string());
        let ports = value!([{"name": "https", "port": port}]);
        let endpoints = value!({
            "metadata": (metadata(value!({"endpointslice.kubernetes.io/skip-mirror": "true"}))),
            "subsets": (reachable.as_ref().map(|ip| value!([{"addresses": [{"ip": ip}], "ports": (&ports)}]))),
        });
        let slice = value!({
            "metadata": (metadata(value!({"kubernetes.io/service-name": "kubernetes"}))),
            "addressType": (if address.is_ipv4() { "IPv4" } else { "IPv6" }),
            "endpoints": (reachable.as_ref().map(|ip| value!([{"addresses": [ip], "conditions": {"ready": true}}]))),
            "ports": ports,
        });
        Box::pin(async move {
            try_join3(
                ensure(&registry.collection("v1", "services")?, &service, mend_port),
                ensure(&registry.collection("v1", "endpoints")?, &endpoints, |found, wanted| {
                    found.copy_member("subsets", wanted)
                }),
                ensure(&registry.collection("discovery.k8s.io/v1", "endpointslices")?, &slice, |found, wanted| {
                    found.copy_member("endpoints", wanted);
                    found.copy_member("ports", wanted);
                }),
            )
            .await
            .map(|_| None)
        })
    }
}

fn mend_port(found: &mut Object, wanted: &Object) {
    let (mut found, wanted): (ServiceMut<'_>, Service<'_>) = (found.edit(), wanted.view());
    found.spec().type_().copy_from(wanted.spec().type_());
    found.spec().ports().copy_from(wanted.spec().ports());
}
