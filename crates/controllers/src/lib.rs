//! What the server keeps in place by itself. Each controller runs once before the server is ready, and again when
//! something that it looks after changes; only replicas poll.

mod aggregation;
mod condition;
mod config_maps;
mod custom_resources;
mod flow_control;
mod housekeeping;
mod identity;
mod keep;
mod kubernetes_service;
mod local_api_services;
mod namespaces;
mod priority_classes;
mod server_leases;
mod service_addresses;

use std::net::SocketAddr;

pub use aggregation::{Catalogue, Remote, Remotes};
use condition::Condition;
pub use config_maps::{AuthenticationInfo, RequestHeaderInfo};
pub use housekeeping::RootAuthority;
use keelson_object::Status;
use keelson_registry::{Registry, ServiceAllocator};
pub use keep::{Controller, Controllers, Watched, ensure};
pub use kubernetes_service::EndpointReconciler;
pub use local_api_services::priorities;

/// What the controllers must know about this server.
pub struct Facts {
    /// Where clients in the cluster reach it.
    pub advertised: SocketAddr,
    /// How it authenticates clients.
    pub authentication: keelson_net::Live<AuthenticationInfo>,
    /// The certificate that it presents to aggregated API servers.
    pub proxy_identity: Option<keelson_net::Identity>,
    /// Where to publish the aggregated APIs.
    pub remotes: Remotes,
}

/// Puts the default objects in place, and returns the controllers that keep them there.
pub async fn bootstrap(registry: &Registry, allocator: ServiceAllocator, facts: Facts) -> Result<Controllers, Status> {
    bootstrap_with(registry, allocator, facts, EndpointReconciler::default()).await
}

/// The same, with a choice of who keeps the endpoints of the `kubernetes` Service.
pub async fn bootstrap_with(
    registry: &Registry,
    allocator: ServiceAllocator,
    facts: Facts,
    reconciler: EndpointReconciler,
) -> Result<Controllers, Status> {
    let mut running = Controllers::new(registry.clone());
    let service_ip = allocator.ranges().cluster_ips.first().copied();
    // Those that start together share their commits. The second round needs the namespaces and the address range.
    running
        .start(vec![
            Box::new(custom_resources::CustomResources::new(registry).await?),
            Box::new(namespaces::SystemNamespaces),
            Box::new(priority_classes::SystemPriorityClasses),
            Box::new(service_addresses::ServiceAddresses::new(registry, allocator)),
        ])
        .await?;
    running
        .start(vec![
            Box::new(kubernetes_service::KubernetesService::new(registry, service_ip, facts.advertised, reconciler)),
            Box::new(flow_control::FlowControlObjects),
            Box::new(local_api_services::LocalApiServices::default()),
            Box::new(aggregation::Aggregation::new(facts.remotes, facts.proxy_identity)),
            Box::new(identity::IdentityLease::new()),
            Box::new(config_maps::SystemConfigMaps(facts.authentication)),
        ])
        .await?;
    Ok(running)
}
