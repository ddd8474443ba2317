//! Where to dial a webhook or an aggregated API that is named by a Service.

use keelson_api::Object;
use keelson_api::admissionregistration::v1::ServiceReference;
use keelson_api::core::v1::Service;
use keelson_api::discovery::v1::EndpointSlice;
use keelson_object::selector::{FieldSelector, LabelSelector};
use keelson_object::{Quoted, Status, Text};
use rand::seq::IndexedRandom;

use crate::{Collection, Filter, Registry};

pub(crate) struct ServiceTarget {
    services: Result<Collection, Status>,
    /// `None` if the cluster IP is dialled.
    slices: Option<Collection>,
    namespace: Text,
    name: Text,
    port: i64,
}

fn join(host: &str, port: i64) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

impl ServiceTarget {
    pub fn new(registry: &Registry, service: ServiceReference<'_>) -> Self {
        let slices = registry.find("discovery.k8s.io", "v1", "endpointslices");
        Self {
            services: registry.collection("v1", "services"),
            slices: slices.filter(|_| registry.endpoint_routing),
            namespace: service.namespace().into(),
            name: service.name().into(),
            port: service.port().get().unwrap_or(443),
        }
    }

    pub fn dns_name(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// A host and a port.
    pub async fn resolve(&self) -> Result<String, String> {
        let services = self.services.as_ref().map_err(Status::to_string)?;
        let found = services.lookup(&self.namespace, &self.name).await.map_err(|why| why.message)?;
        let found = found.ok_or_else(|| format!("service {} not found", Quoted(&self.name)))?;
        let (slices, port_name) = {
            let (spec, port) = (found.view::<Service<'_>>().spec(), self.port);
            let offered = spec.ports().iter().find(|offered| offered.port() == port);
            match (spec.type_().get(), spec.cluster_ip().get(), offered, &self.slices) {
                ("ExternalName", ..) => return Ok(join(spec.external_name().get(), port)),
                (_, "None", _, None) => return Err("cannot route to service with ClusterIP \"None\"".into()),
                (_, _, None, _) => {
                    return Err(format!("no service port {port} found for service {}", Quoted(&self.name)));
                }
                (_, address, _, None) => return Ok(join(address, port)),
                (_, _, Some(offered), Some(slices)) => (slices, offered.name().get()),
            }
        };
        let endpoints = self.ready_endpoints(slices, port_name).await.map_err(|why| why.message)?;
        let chosen = endpoints.choose(&mut rand::rng()).cloned();
        chosen.ok_or_else(|| format!("no endpoints available for service {}", Quoted(&self.name)))
    }

    async fn ready_endpoints(&self, slices: &Collection, port_name: &str) -> Result<Vec<String>, Status> {
        let selector = LabelSelector::parse(&format!("kubernetes.io/service-name={}", self.name));
        let filter =
            Filter::new(slices, &self.namespace, selector.map_err(Status::internal)?, &FieldSelector::default())?;
        let (slices, mut found) = (slices.objects(&filter).await?, Vec::new());
        for slice in slices.iter().map(Object::view::<EndpointSlice<'_>>) {
            let port = slice.ports().iter().find(|port| port.name().or_zero() == port_name);
            let Some(port) = port.and_then(|port| port.port().get()) else { continue };
            let ready = slice.endpoints().iter().filter(|endpoint| endpoint.conditions().ready().get() != Some(false));
            found.extend(ready.filter_map(|endpoint| Some(join(endpoint.addresses().values().next()?, port))));
        }
        Ok(found)
    }
}
