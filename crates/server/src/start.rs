//! Puts a server together from its configuration, and runs it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use keelson_admission::Surroundings;
use keelson_api::Profile;
use keelson_controllers::{Controllers, Facts, Remotes};
use keelson_kinds::Settings;
use keelson_net::{Listener, Live, Reloader, ServerTls};
use keelson_object::Status;
use keelson_registry::{Registry, RegistryOptions, ServiceAllocator, ServiceRanges};

use crate::access::{self, Authenticators};
use crate::audit::Audit;
use crate::components::Components;
use crate::config::{AuthorizationMode, Config, Extras};
use crate::connect::Backends;
use crate::edge::Edge;
use crate::endpoints::Documents;
use crate::exchange::Tracer;
use crate::fairness::Limiter;
use crate::pipeline::{self, State};
use crate::revocation::Revocation;
use crate::shutdown::{Load, Shutdown};
use crate::tls;

/// How long requests that are under way get to finish once the server stops.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
/// How long the last audit events of watches that were cut off are waited for.
const LAST_EVENTS: Duration = Duration::from_secs(1);

/// Why a server did not start, in one line that names the cause and the cure.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

impl StartError {
    pub(crate) fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

/// A server that is ready: its port is bound, and its default objects are in place.
pub struct Server {
    listener: Listener,
    tls: Live<ServerTls>,
    state: Arc<State>,
    controllers: Controllers,
}

impl Server {
    /// Reads the files that the configuration names, opens the store and creates what is missing in it.
    pub async fn start(config: Config) -> Result<Self, StartError> {
        Self::start_with(config, Extras::default()).await
    }

    /// The same, with more settings.
    pub async fn start_with(config: Config, extras: Extras) -> Result<Self, StartError> {
        let profile = crate::level::profile(&config)?;
        let edge = Edge::new(&extras.http)?;
        let listener = Listener::bind(config.serving.listen).map_err(StartError::new)?;
        let reloader = Reloader::default();
        let egress = crate::egress::load(extras.egress_file.as_deref(), &reloader)?;
        let reloader = reloader.with_egress(egress);
        let backends = Backends::new(&config.outbound, &extras.kubelets, &reloader)?;
        let tls = tls::serving(&config, &reloader)?;
        let revocation =
            extras.revocation_file.as_deref().map(|file| Revocation::follow(file, &reloader)).transpose()?;
        let audit = Audit::start(&extras.audit, &reloader).map_err(StartError::new)?;
        let tracer = extras.tracing_file.as_deref().map(|file| Tracer::start(file, &reloader));
        let tracer = tracer.transpose().map_err(StartError::new)?;

        let registry = open_registry(&config, &extras, profile, &reloader).await?;

        let (authorization, modes) = access::authorization(&config.authorization, &registry, &reloader).await?;
        let Authenticators { chain: authentication, service_accounts } =
            access::authentication(&config.authentication, &modes, &registry, &reloader)?;

        let advertised = SocketAddr::new(
            config.services.advertise_address.unwrap_or(listener.address().ip()),
            listener.address().port(),
        );
        let surroundings = Surroundings {
            registry: registry.clone(),
            authorization: authorization.clone(),
            options: config.admission.clone(),
            reloader: reloader.clone(),
        };
        keelson_admission::install_skipping(&surroundings, &extras.skipped_webhooks).map_err(StartError::new)?;
        let remotes = Remotes::default();
        let proxy_identity = config.outbound.proxy_identity.as_ref().map(|files| tls::identity(files, &reloader));
        let facts = Facts {
            advertised,
            authentication: access::published(&config.authentication, &reloader)?,
            proxy_identity: proxy_identity.transpose()?,
            remotes: remotes.clone(),
        };
        let failed = |status| StartError::new(format_args!("cannot create the default objects: {status}"));
        let mut controllers = furnish(&registry, &config, &extras, facts, &modes).await.map_err(failed)?;

        let documents = Documents::new(external_address(extras.http.external_host.as_deref(), advertised));
        let state = State {
            limiter: Limiter::new(extras.concurrency, &registry).await.map_err(failed)?,
            registry,
            remotes,
            backends,
            edge,
            pass_redirects: extras.http.pass_redirects,
            identity_headers: access::identity_headers(&config.authentication),
            authentication,
            revocation,
            serves_history: extras.history.is_some(),
            authorization,
            service_accounts,
            documents,
            timeouts: config.timeouts,
            audit,
            tracer,
            hidden_metrics: extras.hidden_metrics.clone(),
            started: keelson_registry::now(),
            shutdown: Shutdown::new(extras.shutdown),
        };
        if let Some(options) = &extras.housekeeping {
            let has_peers = extras.etcd.is_some();
            controllers.keep_house(crate::housekeeping::root_authority(
                options,
                &config.serving,
                has_peers,
                &reloader,
            )?);
        }
        reloader.start().map_err(|why| StartError::new(format_args!("cannot start a thread: {why}")))?;
        Ok(Self { listener, tls, state: Arc::new(state), controllers })
    }

    /// The address that it listens on.
    pub fn address(&self) -> SocketAddr {
        self.listener.address()
    }

    /// Serves until `shutdown` completes. Then it ends watches, lets other requests finish and closes the store.
    pub async fn run_until(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, tls, state, controllers } = self;
        let stop = async {
            shutdown.await;
            tokio::join!(state.shutdown.announce(), controllers.withdraw());
            if state.shutdown.is_refusing() {
                state.shutdown.drain(&[Load::Read, Load::Write], state.timeouts.request).await;
            }
            state.registry.end_watches();
            state.backends.end_logs();
        };
        let shared = state.clone();
        listener
            .serve(
                tls,
                // Boxed, so that a watch does not keep the room that its request took.
                move |request, peer| Box::pin(pipeline::handle(shared.clone(), request, peer)),
                stop,
                SHUTDOWN_GRACE + state.shutdown.settings.watch_grace,
            )
            .await;
        // A write runs to its end even when its connection is gone.
        state.shutdown.drain(&[Load::Write], state.timeouts.request).await;
        let _ = tokio::time::timeout(SHUTDOWN_GRACE, flush(&state)).await;
        drop(controllers);
        state.registry.storage().close().await;
    }
}

async fn open_registry(
    config: &Config,
    extras: &Extras,
    profile: Profile,
    reloader: &Reloader,
) -> Result<Registry, StartError> {
    let storage = crate::storage::open(&config.storage, extras, reloader).await?;
    let key_prefix =
        extras.etcd.as_ref().map_or(RegistryOptions::default().key_prefix, |etcd| etcd.options.prefix.clone());
    let settings = Settings { allow_privileged: config.allow_privileged };
    let registry =
        Registry::over(storage, RegistryOptions { profile, settings, event_ttl: config.event_ttl, key_prefix })
            .with_egress(reloader.egress().clone())
            .with_endpoint_routing(extras.endpoint_routing);
    crate::level::check_store(&registry).await?;
    let registry = crate::runtime_config::apply(registry, &extras.runtime_config)?;
    if extras.ignore_propagation {
        registry.ignore_propagation();
    }
    Ok(registry)
}

/// Creates the objects that a server must have, and starts the loops that keep them.
async fn furnish(
    registry: &Registry,
    config: &Config,
    extras: &Extras,
    facts: Facts,
    modes: &[AuthorizationMode],
) -> Result<Controllers, Status> {
    registry.collection("v1", "componentstatuses")?.read_from(Arc::new(Components(registry.store().clone())));
    let ranges = ServiceRanges {
        cluster_ips: config.services.cluster_ip_ranges.clone(),
        node_ports: config.services.node_ports.clone(),
    };
    let allocator = ServiceAllocator::install(registry, ranges).await?;
    let controllers =
        keelson_controllers::bootstrap_with(registry, allocator, facts, extras.endpoint_reconciler).await?;
    // A webhook that is down can refuse these writes, and must not keep the server from starting.
    if modes.contains(&AuthorizationMode::Rbac)
        && let Err(status) = keelson_auth::authz::reconcile_default_roles(registry).await
    {
        tracing::error!("cannot restore the default roles and bindings: {status}");
    }
    Ok(controllers)
}

async fn flush(state: &State) {
    if let Some(audit) = &state.audit {
        state.shutdown.drain(&[Load::Read, Load::Watch], LAST_EVENTS).await;
        audit.flush().await;
    }
    if let Some(tracer) = &state.tracer {
        tracer.flush().await;
    }
}

/// The host and port by which clients know the server.
fn external_address(host: Option<&str>, advertised: SocketAddr) -> String {
    match host.map(|host| (host, host.trim_matches(['[', ']']).parse())) {
        None => advertised.to_string(),
        Some((_, Ok(address))) => SocketAddr::new(address, advertised.port()).to_string(),
        Some((host, _)) if host.contains(':') => host.into(),
        Some((host, _)) => format!("{host}:{}", advertised.port()),
    }
}

#[cfg(test)]
mod tests;
