//! Service.
//!
//! The allocator of addresses and node ports runs before [`Strategy::prepare`], on a defaulted object:
//!
//! - It keeps `clusterIP` and `clusterIPs` in step, fills in `clusterIPs`, `ipFamilies`, `ipFamilyPolicy` and the node
//!   ports, and carries them over an update that leaves them out. Nothing here sets any of them.
//! - It calls [`validate_cluster_ips`] before it trusts those fields. The strategy calls it again with the other rules.
//! - When an update changes the type, `prepare` clears what the new type cannot have and the client left as it was.
//!   The allocator still sees those values, so it must go by [`needs_cluster_ip`], [`needs_node_ports`] and
//!   [`needs_health_check_node_port`], not by which fields are set.

mod addresses;
mod spec;
mod type_change;

pub use addresses::validate_cluster_ips;
use keelson_api::core::v1::{LoadBalancerIngress, SERVICE_PROXY_OPTIONS, Service, ServiceMut, ServiceSpec};
use keelson_api::{Gate, Profile};
use keelson_object::value;

use crate::prelude::*;
use crate::table::{joined, or_none};
use crate::{SubresourceKind, Verb, gated};

/// How long a client stays with one endpoint, unless the Service says.
const AFFINITY_SECONDS: i64 = 3 * 60 * 60;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Services>("services")
        .short_name("svc")
        .category("all")
        .stored_under("services/specs")
        .created_by_update()
        .returns_deleted()
        .selectable("spec.clusterIP", |service| service.spec().cluster_ip().into())
        .selectable("spec.type", |service| service.spec().type_().into())
        .subresource("proxy", Verb::PROXY, SubresourceKind::Connect(&SERVICE_PROXY_OPTIONS))
        .facet::<Status>()
        .build()
}

/// Whether the Service has asked for no address.
pub fn is_headless(spec: ServiceSpec<'_>) -> bool {
    spec.cluster_ips().values().eq(["None"])
}

/// Whether its type has `clusterIPs` and `ipFamilies`. A headless Service has them too.
pub fn needs_cluster_ip(spec: ServiceSpec<'_>) -> bool {
    spec.type_() != "ExternalName"
}

/// Whether its type can have node ports.
pub fn needs_node_ports(spec: ServiceSpec<'_>) -> bool {
    spec.type_() == "NodePort" || is_load_balancer(spec)
}

/// Whether it has a port at which a load balancer asks a node for local endpoints.
pub fn needs_health_check_node_port(spec: ServiceSpec<'_>) -> bool {
    is_load_balancer(spec) && spec.external_traffic_policy() == "Local"
}

fn is_load_balancer(spec: ServiceSpec<'_>) -> bool {
    spec.type_() == "LoadBalancer"
}

fn is_reached_from_outside(spec: ServiceSpec<'_>) -> bool {
    needs_node_ports(spec) || (spec.type_() == "ClusterIP" && !spec.external_ips().is_empty())
}

struct Services;

impl Strategy for Services {
    type Kind = Service<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Type", "How the service is exposed."),
        Column::text("Cluster-IP", "Its address inside the cluster."),
        Column::text("External-IP", "Its addresses outside the cluster."),
        Column::text("Port(s)", "Its ports, each with its node port."),
        Column::AGE,
        Column::text("Selector", "The labels of the pods behind it.").wide(),
    ];

    fn default(mut service: ServiceMut<'_>, profile: &Profile) {
        let mut spec = service.spec();
        spec.type_().default_to("ClusterIP");
        spec.session_affinity().default_to("None");
        match spec.view().session_affinity().get() {
            "None" => spec.session_affinity_config().clear(),
            "ClientIP" => {
                spec.session_affinity_config()
                    .ensure()
                    .client_ip()
                    .ensure()
                    .timeout_seconds()
                    .default_to(AFFINITY_SECONDS);
            }
            _ => {}
        }
        for mut port in spec.ports() {
            port.protocol().default_to("TCP");
            if port.view().target_port().is_zero() {
                let number = port.view().port().get();
                port.target_port().set(number);
            }
        }
        if is_reached_from_outside(spec.view()) {
            spec.external_traffic_policy().default_to("Cluster");
        }
        if needs_cluster_ip(spec.view()) {
            spec.internal_traffic_policy().default_to("Cluster");
        }
        if is_load_balancer(spec.view()) {
            spec.allocate_load_balancer_node_ports().default_to(true);
            for mut ingress in service.status().load_balancer().ingress() {
                if !ingress.view().ip().is_empty() && profile.has(Gate::LoadBalancerIPMode) {
                    ingress.ip_mode().default_to("VIP");
                }
            }
        }
    }

    fn prepare(mut service: ServiceMut<'_>, old: Option<Service<'_>>, cx: &Context<'_>) {
        gated::drop_hidden(&mut service, old, &[(Gate::ServiceTrafficDistribution, &["spec.trafficDistribution"])], cx);
        if let Some(old) = old {
            type_change::clear_leftovers(service.spec(), old.spec());
            if !is_load_balancer(service.view().spec()) {
                service.status().load_balancer().clear();
            }
        }
    }

    fn validate(service: Service<'_>, old: Option<Service<'_>>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate_once(service.metadata(), old.map(Service::metadata), names::dns_1035_label, report);
        if let Some(old) = old {
            addresses::validate_update(service.spec(), old.spec(), report);
            spec::validate_update(service.spec(), old.spec(), report);
        }
        spec::validate(service, cx.profile, report);
    }

    fn warn(service: Service<'_>, _: Option<Service<'_>>, _: &Context<'_>, report: &mut Report) {
        spec::warn(service, report);
    }

    fn canonicalize(mut service: ServiceMut<'_>) {
        if !needs_cluster_ip(service.view().spec()) {
            service.spec().internal_traffic_policy().clear();
        }
    }

    fn row(service: Service<'_>, now: Time) -> Row {
        let spec = service.spec();
        let ports = spec.ports().iter().map(|port| match port.node_port().get() {
            ..=0 => format!("{}/{}", port.port(), port.protocol()),
            node_port => format!("{}:{node_port}/{}", port.port(), port.protocol()),
        });
        row![
            service.metadata().name(),
            spec.type_(),
            spec.cluster_ips().values().next().unwrap_or("<none>"),
            external_addresses(service),
            or_none(joined(ports)),
            age(service.metadata(), now),
            rules::print_labels(spec.selector()),
        ]
    }
}

fn external_addresses(service: Service<'_>) -> Value {
    let spec = service.spec();
    match spec.type_().get() {
        "ExternalName" => spec.external_name().into(),
        "LoadBalancer" => {
            let balancers = crate::networking::balancer_addresses(service.status().load_balancer().ingress());
            let all = joined(balancers.into_iter().chain(spec.external_ips().values()));
            if all.is_empty() { value!("<pending>") } else { all.into() }
        }
        _ => or_none(joined(spec.external_ips().values())),
    }
}

struct Status;

impl Facet for Status {
    type Kind = Service<'static>;

    fn prepare(mut service: ServiceMut<'_>, old: Service<'_>, cx: &Context<'_>) {
        gated::drop_hidden(
            &mut service,
            Some(old),
            &[(Gate::LoadBalancerIPMode, &["status.loadBalancer.ingress.ipMode"])],
            cx,
        );
    }

    fn validate(service: Service<'_>, old: Service<'_>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(service.metadata(), old.metadata(), report);
        let ingress = service.status().load_balancer().ingress();
        if is_load_balancer(service.spec()) || cx.profile.has(Gate::AllowServiceLBStatusOnNonLB) {
            report.check(ingress, |ingress, report| validate_ingress(ingress, cx.profile, report));
        } else if !ingress.is_empty() {
            report.forbidden(ingress, "may only be used when `spec.type` is 'LoadBalancer'");
        }
    }

    fn warn(service: Service<'_>, _: Service<'_>, _: &Context<'_>, report: &mut Report) {
        for ingress in service.status().load_balancer().ingress() {
            rules::warn_ip(ingress.ip().reported_at(ingress), report);
        }
    }
}

fn validate_ingress(ingress: LoadBalancerIngress<'_>, profile: &Profile, report: &mut Report) {
    crate::networking::validate_balancer_address(ingress, report);
    match (ingress.ip().is_empty(), ingress.ip_mode().some()) {
        (false, None) if profile.has(Gate::LoadBalancerIPMode) => {
            report.required(ingress.ip_mode(), "must be specified when `ip` is set")
        }
        (true, Some(mode)) => report.forbidden(mode, "may not be specified when `ip` is not set"),
        (false, Some(mode)) => _ = report.one_of(mode, &["Proxy", "VIP"]),
        (_, None) => {}
    }
}
