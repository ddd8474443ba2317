//! Whether the server behind an APIService can be reached.

use std::sync::Arc;
use std::time::Duration;

use keelson_api::Object;
use keelson_api::apiregistration::v1::APIService;
use keelson_api::core::v1::Service;
use keelson_object::{Quoted, Status, Text};
use keelson_registry::{PatchKind, Registry, Webhook};
use keelson_telemetry::metrics::{Counter, Family};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::catalogue::{self, Catalogue};
use super::{API_VERSION, Remote, Remotes};
use crate::Condition;

static OUTAGES: Family<Counter, 2> = Family::new(
    "aggregator_unavailable_apiservice_total",
    ["name", "reason"],
    "Times that an aggregated API became unavailable.",
);

pub(super) const MANAGER: &str = "kube-apiserver";
const PROBE_PERIOD: Duration = Duration::from_secs(30);
const FIRST_RETRY: Duration = Duration::from_millis(100);

fn condition(status: &'static str, reason: &'static str, message: impl ToString) -> Condition {
    Condition { type_: "Available", status, reason, message: message.to_string() }
}

pub(super) fn local() -> Condition {
    condition("True", "Local", "Local APIServices are always available")
}

/// Follows one APIService.
pub(super) struct Watcher {
    pub registry: Registry,
    pub remotes: Remotes,
    pub name: Text,
    pub remote: Remote,
    /// The probe asks only whether something answers. Requests and discovery check who that is.
    pub unverified: Arc<Webhook>,
}

impl Watcher {
    /// Looks at the Service whenever it is poked, and probes the backend when that is due.
    pub async fn run(mut self, poke: Arc<Notify>) {
        let (mut due, mut retry) = (Instant::now(), FIRST_RETRY);
        let mut probed = Err(String::new());
        loop {
            let checked = async {
                let api_services = self.registry.collection(API_VERSION, "apiservices")?;
                let Some(api_service) = api_services.lookup("", &self.name).await? else { return Ok(()) };
                let fault = self.service_fault(&api_service).await?;
                let probes = fault.is_none() && Instant::now() >= due;
                if probes {
                    probed = catalogue::get(&self.unverified, &format!("/{}", self.remote.path())).await.map(drop);
                    (due, retry) = if probed.is_ok() {
                        (Instant::now() + PROBE_PERIOD, FIRST_RETRY)
                    } else {
                        (Instant::now() + retry, PROBE_PERIOD.min(retry * 2))
                    };
                } else if fault.is_some() {
                    (due, retry) = (Instant::now(), FIRST_RETRY);
                }
                let waits_for_poke = fault.is_some();
                let verdict = fault.unwrap_or_else(|| match &probed {
                    Ok(()) => condition("True", "Passed", "all checks passed"),
                    Err(why) => condition(
                        "False",
                        "FailedDiscoveryCheck",
                        format_args!("failing or missing response from {why}"),
                    ),
                });
                if self.remote.available && verdict.status != "True" {
                    OUTAGES.with([&self.name, verdict.reason]).inc();
                }
                self.publish(verdict.status == "True", probes).await;
                verdict.report(&api_services, &api_service, MANAGER, PatchKind::Merge).await?;
                if waits_for_poke {
                    poke.notified().await;
                }
                Ok::<_, Status>(())
            };
            if let Err(status) = checked.await {
                tracing::warn!("cannot check the APIService {}: {status}", self.name);
                tokio::time::sleep(PROBE_PERIOD).await;
            }
            let _ = tokio::time::timeout_at(due.max(Instant::now() + Duration::from_millis(10)), poke.notified()).await;
        }
    }

    async fn publish(&mut self, available: bool, refresh: bool) {
        let before = self.remote.catalogue.clone();
        let catalogue = match available {
            true if refresh => Catalogue::fetch(&self.remote).await.unwrap_or_else(|why| {
                tracing::warn!("cannot read the discovery of the APIService {}: {why}", self.name);
                before.stale()
            }),
            true => return,
            false => before.stale(),
        };
        if available != self.remote.available || catalogue != *before {
            (self.remote.available, self.remote.catalogue) = (available, Arc::new(catalogue));
            let is_ours = |other: &&mut Remote| Arc::ptr_eq(&other.backend, &self.remote.backend);
            self.remotes.change(|all| all.iter_mut().filter(is_ours).for_each(|ours| *ours = self.remote.clone()));
        }
    }

    /// What is wrong with the Service or its endpoints, if anything.
    async fn service_fault(&self, api_service: &Object) -> Result<Option<Condition>, Status> {
        let (namespace, name, port) = {
            let target = api_service.view::<APIService<'_>>().spec().service().or_zero();
            (target.namespace().get(), target.name().get(), target.port().or_zero().get())
        };
        let named = format!("service/{name} in {}", Quoted(namespace));
        let fault = |reason, message: String| Ok(Some(condition("False", reason, message)));
        let Some(service) = self.registry.collection("v1", "services")?.lookup(namespace, name).await? else {
            return fault("ServiceNotFound", format!("{named} is not present"));
        };
        if service.view::<Service<'_>>().spec().type_() != "ClusterIP" {
            return Ok(None);
        }
        let ports = service
            .view::<Service<'_>>()
            .spec()
            .ports()
            .iter()
            .find(|offered| offered.port() == port)
            .map(|offered| offered.name().get());
        let Some(port_name) = ports else {
            return fault("ServicePortError", format!("{named} is not listening on port {port}"));
        };
        let slices = self.registry.collection("discovery.k8s.io/v1", "endpointslices")?;
        match slices.ready_endpoints(namespace, name, port_name).await? {
            None => fault("EndpointsNotFound", format!("cannot find endpointslices for {named}")),
            Some(ready) if ready.is_empty() => fault(
                "MissingEndpoints",
                format!("endpointslices for {named} have no addresses with port name {}", Quoted(port_name)),
            ),
            _ => Ok(None),
        }
    }
}
