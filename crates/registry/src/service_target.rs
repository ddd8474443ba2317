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
        let endpoints =
            slices.ready_endpoints(&self.namespace, &self.name, port_name).await.map_err(|why| why.message)?;
        let chosen = endpoints.unwrap_or_default().choose(&mut rand::rng()).cloned();
        chosen.ok_or_else(|| format!("no endpoints available for service {}", Quoted(&self.name)))
    }
}

impl Collection {
    /// Of the EndpointSlices: the ready addresses of a Service, each with the port of this name. `None` if the Service
    /// has no slices.
    pub async fn ready_endpoints(
        &self,
        namespace: &str,
        service: &str,
        port_name: &str,
    ) -> Result<Option<Vec<String>>, Status> {
        let selector = LabelSelector::parse(&format!("kubernetes.io/service-name={service}"));
        let filter = Filter::new(self, namespace, selector.map_err(Status::internal)?, &FieldSelector::default())?;
        let (slices, mut found) = (self.objects(&filter).await?, Vec::new());
        for slice in slices.iter().map(Object::view::<EndpointSlice<'_>>) {
            let port = slice.ports().iter().find(|port| port.name().or_zero() == port_name);
            let Some(port) = port.and_then(|port| port.port().get()) else { continue };
            let ready = slice.endpoints().iter().filter(|endpoint| endpoint.conditions().ready().get() != Some(false));
            found.extend(ready.filter_map(|endpoint| Some(join(endpoint.addresses().values().next()?, port))));
        }
        Ok((!slices.is_empty()).then_some(found))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use keelson_object::value;
    use keelson_object::view::View;
    use keelson_store::{EmbeddedStore, Limits};

    use super::*;
    use crate::Call;

    #[tokio::test]
    async fn endpoint_routing_finds_a_ready_address_and_the_target_port() {
        let registry =
            Registry::new(Arc::new(EmbeddedStore::in_memory(Limits::default()).unwrap()), Default::default());
        let create = async |version, plural, document| {
            let collection = registry.collection(version, plural).unwrap();
            collection.create_document(&Call::internal("n", ""), &document).await.unwrap();
        };
        let resolve = async |by_endpoints| {
            let reference = value!({"namespace": "n", "name": "hook"});
            ServiceTarget::new(&registry.clone().with_endpoint_routing(by_endpoints), View::of(&reference))
                .resolve()
                .await
        };
        let spec =
            value!({"clusterIP": "10.96.0.9", "clusterIPs": ["10.96.0.9"], "ports": [{"name": "tls", "port": 443}]});
        create("v1", "services", value!({"metadata": {"name": "hook"}, "spec": spec})).await;
        assert_eq!(resolve(true).await.unwrap_err(), "no endpoints available for service \"hook\"");
        let slice = value!({
            "metadata": {"name": "a", "labels": {"kubernetes.io/service-name": "hook"}}, "addressType": "IPv6",
            "ports": [{"name": "other", "port": 1}, {"name": "tls", "port": 9443}],
            "endpoints": [{"addresses": ["2001:db8::1"], "conditions": {"ready": false}}, {"addresses": ["2001:db8::2"]}],
        });
        create("discovery.k8s.io/v1", "endpointslices", slice).await;
        assert_eq!(
            [resolve(true).await.unwrap(), resolve(false).await.unwrap()],
            ["[2001:db8::2]:9443", "10.96.0.9:443"]
        );
    }
}
