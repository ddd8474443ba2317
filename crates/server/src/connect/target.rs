//! Where a pod, a service or a node leads.

use std::net::IpAddr;

use keelson_api::Object;
use keelson_api::core::v1::{Endpoints, Node, Pod, Service};
use keelson_kinds::rules::parse_ip;
use keelson_net::Client;
use keelson_object::{Quoted, Status, Text};
use rand::seq::SliceRandom;

use super::Visit;

/// A server, and the client that may talk to it.
pub(super) struct Target {
    pub client: Client,
    pub is_kubelet: bool,
    scheme: &'static str,
    host: String,
    port: Option<u16>,
}

impl Target {
    pub fn authority(&self) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        self.port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"))
    }

    pub fn url(&self, path_and_query: &str) -> Result<http::Uri, Status> {
        let url = http::Uri::builder().scheme(self.scheme).authority(self.authority()).path_and_query(path_and_query);
        url.build().map_err(|why| Status::bad_request(format_args!("cannot address the backend: {why}")))
    }
}

/// The name in the URL of a proxy: `name`, `name:port` or `scheme:name:port`.
#[derive(Debug, PartialEq)]
struct Id<'a> {
    scheme: &'static str,
    name: &'a str,
    port: &'a str,
}

impl<'a> Id<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (scheme, name, port) = match text.splitn(4, ':').collect::<Vec<_>>()[..] {
            [name] => ("http", name, ""),
            [name, port] | ["" | "http", name, port] => ("http", name, port),
            ["https", name, port] => ("https", name, port),
            _ => return None,
        };
        (!name.is_empty()).then_some(Self { scheme, name, port })
    }
}

/// Whoever can write a status could otherwise reach the server's own machine, or a cloud's metadata service.
fn is_proxyable(address: IpAddr) -> bool {
    let address = address.to_canonical();
    let is_local = match address {
        IpAddr::V4(address) => address.is_link_local() || address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_local || address.is_loopback() || address.is_unspecified() || address.is_multicast())
}

fn not_allowed() -> Status {
    Status::bad_request("address not allowed")
}

/// The container that a request means.
pub(super) fn container(pod: &Object, wanted: &str) -> Result<Text, Status> {
    let (spec, pod) = (pod.view::<Pod<'_>>().spec(), pod.name());
    let regular = spec.init_containers().iter().chain(spec.containers()).map(|container| container.name().get());
    let all: Vec<_> = regular.chain(spec.ephemeral_containers().iter().map(|one| one.name().get())).collect();
    match (wanted, spec.containers().get(0).filter(|_| spec.containers().len() == 1)) {
        ("", Some(only)) => Ok(only.name().into()),
        ("", None) => {
            Err(format!("a container name must be specified for pod {pod}, choose one of: [{}]", all.join(" ")))
        }
        _ if all.contains(&wanted) => Ok(wanted.into()),
        _ => Err(format!("container {wanted} is not valid for pod {pod}")),
    }
    .map_err(Status::bad_request)
}

/// The address and port of the first type that a node has.
fn kubelet_address(node: &Object, types: &[String]) -> Result<(String, Option<u16>), Status> {
    let status = node.view::<Node<'_>>().status();
    let addresses = || status.addresses().iter();
    let Some(found) = types.iter().find_map(|wanted| addresses().find(|one| one.type_() == wanted.as_str())) else {
        let known: Vec<_> = addresses().map(|one| format!("{{{} {}}}", one.type_(), one.address())).collect();
        let known = known.join(" ");
        return Err(Status::unclassified(format_args!("no preferred addresses found; known addresses: [{known}]")));
    };
    // A node writes its own addresses, and one like `a@b` would be checked as one host and dialled as another.
    let host = parse_ip(&found.address()).map_or_else(|| found.address().to_string(), |ip| ip.to_string());
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if !is_name && host.parse::<IpAddr>().is_err() {
        return Err(Status::unclassified(format_args!("the node's address {} is not a host", Quoted(&host))));
    }
    let port = u16::try_from(status.daemon_endpoints().kubelet_endpoint().port().get()).ok();
    Ok((host, port.filter(|port| *port > 0)))
}

/// An address of a Service that claims to be a pod's.
struct Endpoint {
    pod: Text,
    address: Text,
    port: u16,
}

fn endpoints_of(endpoints: &Object, port_name: &str) -> Vec<Endpoint> {
    let mut all = Vec::new();
    for subset in endpoints.view::<Endpoints<'_>>().subsets() {
        let port = subset.ports().iter().find(|port| port.name() == port_name);
        let Some(port) = port.and_then(|port| u16::try_from(port.port().get()).ok()) else { continue };
        all.extend(subset.addresses().iter().filter_map(|address| {
            let owner = address.target_ref().some().filter(|owner| owner.namespace() == endpoints.namespace())?;
            Some(Endpoint { pod: owner.name().into(), address: address.ip().into(), port })
        }));
    }
    all.shuffle(&mut rand::rng());
    all
}

fn has_address(pod: &Object, address: &str) -> bool {
    pod.view::<Pod<'_>>().status().pod_ips().iter().any(|own| own.ip() == address)
}

impl Visit<'_> {
    /// The kubelet that runs a pod; `None` if the pod has no node yet.
    pub(super) async fn kubelet_of(&self, pod: &Object) -> Result<Option<Target>, Status> {
        let node = Text::from(pod.view::<Pod<'_>>().spec().node_name());
        if node.is_empty() { Ok(None) } else { self.kubelet(&node).await.map(Some) }
    }

    async fn kubelet(&self, node: &str) -> Result<Target, Status> {
        let backends = &self.state.backends;
        let (host, port) = kubelet_address(&self.find("nodes", node).await?, &backends.address_types)?;
        let (client, port) = (Client::clone(&backends.kubelet.get()), port.or(Some(backends.kubelet_port)));
        Ok(Target { client, is_kubelet: true, scheme: "https", host, port })
    }

    fn workload(&self, id: &Id<'_>, host: String, port: Option<u16>) -> Target {
        Target { client: self.state.backends.workload.clone(), is_kubelet: false, scheme: id.scheme, host, port }
    }

    /// Where the `proxy` of the object in the URL leads.
    pub(super) async fn proxied(&self) -> Result<Target, Status> {
        let kind = self.collection.resource().singular.as_str();
        let invalid = || Status::bad_request(format_args!("invalid {kind} request {}", Quoted(&self.call.name)));
        let id = Id::parse(&self.call.name).ok_or_else(invalid)?;
        let port = || Some(id.port).filter(|port| !port.is_empty()).map(str::parse).transpose().map_err(|_| invalid());
        match kind {
            "pod" => self.pod(&id, port()?).await,
            "node" => self.node(&id, port()?).await,
            _ => self.service(&id).await,
        }
    }

    async fn pod(&self, id: &Id<'_>, port: Option<u16>) -> Result<Target, Status> {
        let pod = self.find("pods", id.name).await?;
        let pod: Pod<'_> = pod.view();
        let first_port = pod.spec().containers().iter().find_map(|container| container.ports().get(0));
        let port = port.or_else(|| first_port?.container_port().get().try_into().ok());
        let address = parse_ip(&pod.status().pod_ip()).filter(|ip| is_proxyable(*ip)).ok_or_else(not_allowed)?;
        Ok(self.workload(id, address.to_string(), port))
    }

    /// Only the kubelet's own port is shown the server's certificate.
    async fn node(&self, id: &Id<'_>, port: Option<u16>) -> Result<Target, Status> {
        let kubelet = self.kubelet(id.name).await?;
        let mut addresses = tokio::net::lookup_host((kubelet.host.clone(), 0))
            .await
            .map_err(|why| Status::bad_request(format_args!("lookup {}: {why}", kubelet.host)))?;
        if !addresses.all(|address| is_proxyable(address.ip())) {
            return Err(not_allowed());
        }
        Ok(if port.is_none() || port == kubelet.port { kubelet } else { self.workload(id, kubelet.host, port) })
    }

    /// Whoever can write Endpoints can list any address, so one counts only if a pod in the namespace has it.
    async fn service(&self, id: &Id<'_>) -> Result<Target, Status> {
        let mut port_name = Text::from(id.port);
        if let Ok(number) = id.port.parse::<i64>() {
            let service = self.find("services", id.name).await?;
            let port = service.view::<Service<'_>>().spec().ports().iter().find(|port| port.port() == number);
            let missing = || format!("no service port {number} found for service {}", Quoted(id.name));
            port_name = port.ok_or_else(|| Status::unavailable(missing()))?.name().into();
        }
        let (endpoints, pods) = (self.find("endpoints", id.name).await?, self.state.registry.collection("v1", "pods")?);
        for Endpoint { pod, address, port } in endpoints_of(&endpoints, &port_name) {
            if pods.lookup(&self.call.namespace, &pod).await?.is_some_and(|pod| has_address(&pod, &address))
                && let Some(address) = parse_ip(&address).filter(|address| is_proxyable(*address))
            {
                return Ok(self.workload(id, address.to_string(), Some(port)));
            }
        }
        let named = if endpoints.view::<Endpoints<'_>>().subsets().is_empty() { id.name } else { &self.call.name };
        Err(Status::unavailable(format_args!("no endpoints available for service {}", Quoted(named))))
    }
}

#[cfg(test)]
mod tests {
    use keelson_api::core::v1::NODE;
    use keelson_object::value;

    use super::*;

    #[test]
    fn a_name_may_carry_a_scheme_and_a_port() {
        assert_eq!(Id::parse("web"), Some(Id { scheme: "http", name: "web", port: "" }));
        assert_eq!(Id::parse("https:web:"), Some(Id { scheme: "https", name: "web", port: "" }));
        assert_eq!(Id::parse("https:80"), Some(Id { scheme: "http", name: "https", port: "80" }));
        assert_eq!([":80", "ftp:web:21", "http:web:80:1"].map(Id::parse), [None, None, None]);
    }

    #[test]
    fn only_addresses_of_other_machines_are_proxied() {
        let allowed = |text: &str| is_proxyable(text.parse().unwrap());
        assert_eq!(["10.244.0.2", "fd00::2"].map(allowed), [true; 2]);
        for text in "127.0.0.2 ::1 ::ffff:127.0.0.1 0.0.0.0 :: 169.254.0.1 fe80::1 224.0.0.1 255.255.255.255".split(' ')
        {
            assert!(!allowed(text), "{text}");
        }
    }

    #[test]
    fn a_kubelet_is_dialled_at_the_best_type_of_address() {
        let document = value!({"status": {"addresses": [
            {"type": "Hostname", "address": "node"},
            {"type": "InternalIP", "address": "fd00::0002"},
            {"type": "ExternalDNS", "address": "a@b"},
        ]}});
        let node = Object::conform(&NODE, &document).unwrap().0;
        let best = |types: [&str; 2]| kubelet_address(&node, &types.map(String::from)).map(|found| found.0).ok();
        assert_eq!(best(["InternalIP", "Hostname"]).unwrap(), "fd00::2");
        assert_eq!(best(["ExternalIP", "Hostname"]).unwrap(), "node");
        assert_eq!(best(["ExternalDNS", "Hostname"]), None);
    }
}
