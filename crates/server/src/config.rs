//! Everything that can be chosen about a server, as plain values. Files are named here and read at start.

mod operation;

use std::net::IpAddr;
use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

pub use keelson_admission::Options as Admission;
pub use keelson_auth::WebhookOptions;
pub use keelson_auth::authn::{OidcOptions, ProxyHeaders, ServiceAccountOptions};
pub use keelson_auth::authz::Mode as AuthorizationMode;
pub use keelson_controllers::EndpointReconciler;
pub use keelson_kinds::rules::Cidr;
use keelson_net::{ListenOptions, TlsOptions};
pub use keelson_store::{EtcdEndpoint, EtcdOptions, Retention};

pub use self::operation::{
    Audit, AuditDelivery, AuditLog, AuditMode, AuditWebhook, Batching, Concurrency, Shutdown, Truncation,
};

/// The settings of one server.
#[derive(Clone, Debug)]
pub struct Config {
    /// The HTTPS port.
    pub serving: Serving,
    /// Where objects are kept.
    pub storage: Storage,
    /// Which credentials are accepted.
    pub authentication: Authentication,
    /// Who may do what.
    pub authorization: Authorization,
    /// Which admission plugins run, and their settings.
    pub admission: Admission,
    /// Addresses and ports for Services.
    pub services: Services,
    /// How the server reaches kubelets and extension servers.
    pub outbound: Outbound,
    /// How long requests may last.
    pub timeouts: Timeouts,
    /// How long Events are kept.
    pub event_ttl: Duration,
    /// Whether pods may have privileged containers.
    pub allow_privileged: bool,
    /// The Kubernetes version to behave as, such as `1.31`; `None` for the newest.
    pub emulated_version: Option<String>,
    /// Feature gates by name, in the order given. The names are not checked here.
    pub feature_gates: Vec<(String, bool)>,
}

/// The settings that a server can do without. Start from the default and set fields, since more may be added.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Extras {
    /// The housekeeping controllers, if they are to run. Readiness does not wait for them.
    pub housekeeping: Option<Housekeeping>,
    /// How kubelets are reached, besides what [`Outbound`] says.
    pub kubelets: Kubelets,
    /// How many requests may run at once.
    pub concurrency: Concurrency,
    /// What is audited.
    pub audit: Audit,
    /// A TracingConfiguration.
    pub tracing_file: Option<PathBuf>,
    /// The names of the metrics that are left out.
    pub hidden_metrics: Vec<String>,
    /// What happens after the signal to stop.
    pub shutdown: Shutdown,
    /// Whether a Service is dialled at one of its endpoints, and not at its cluster IP.
    pub endpoint_routing: bool,
    /// An EgressSelectorConfiguration.
    pub egress_file: Option<PathBuf>,
    /// An etcd, which takes the place of [`Config::storage`].
    pub etcd: Option<Etcd>,
    /// How objects are written to either store.
    pub encoding: Encoding,
    /// Who keeps the endpoints of the `kubernetes` Service.
    pub endpoint_reconciler: EndpointReconciler,
    /// What is said to browsers and load balancers.
    pub http: Http,
    /// Built-in APIs to turn on or off, by the keys of `--runtime-config`.
    pub runtime_config: Vec<(String, bool)>,
    /// Whether a delete ignores its propagation policy, for a cluster that has no garbage collector.
    pub ignore_propagation: bool,
    /// Whether the history API is served, and what the embedded store keeps for it.
    pub history: Option<Retention>,
    /// CRLs and serial numbers of client certificates.
    pub revocation_file: Option<PathBuf>,
    /// The admission webhooks that are not called: `WEBHOOK` or `CONFIGURATION/WEBHOOK`, with `*` for any.
    pub skipped_webhooks: Vec<String>,
}

/// What is said to browsers and load balancers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Http {
    /// Regular expressions for the origins whose pages may call the server.
    pub cors_origins: Vec<String>,
    /// The parts of the Strict-Transport-Security header; with none it is not sent.
    pub hsts_directives: Vec<String>,
    /// The share of HTTP/2 requests after which the client is asked to connect anew.
    pub goaway_chance: f64,
    /// The host, perhaps with a port, in the URLs that the server gives out; `None` for the advertised address.
    pub external_host: Option<String>,
    /// Whether a redirect from an aggregated API server reaches the client.
    pub pass_redirects: bool,
}

/// How kubelets are reached.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Kubelets {
    /// The authorities of their certificates; without any, those are not checked.
    pub authority_file: Option<PathBuf>,
    /// The port of a node that states none; `None` for 10250.
    pub default_port: Option<u16>,
    /// The time limit for connecting; `None` for 30 seconds.
    pub connect_timeout: Option<Duration>,
    /// The limit for each direction of an upgraded connection.
    pub max_bytes_per_second: Option<NonZeroU64>,
}

/// A PEM certificate chain and its key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CertificateFiles {
    /// The chain, leaf first.
    pub certificate: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

/// The HTTPS port.
#[derive(Clone, Debug)]
pub struct Serving {
    /// The address and connection limits.
    pub listen: ListenOptions,
    /// The serving certificate.
    pub identity: CertificateFiles,
    /// Certificates for particular hosts, each with those hosts; with none, for the names that it holds.
    pub named_identities: Vec<(CertificateFiles, Vec<String>)>,
    /// The handshake. The server fills in `client_authorities` from the bundles that it loads.
    pub tls: TlsOptions,
}

/// Where objects are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The embedded store, in this folder.
    Folder(PathBuf),
    /// The same, for tests: writes do not wait for the disk, so a power cut can damage it.
    UnsyncedFolder(PathBuf),
    /// The embedded store, lost at exit.
    Memory,
}

/// The etcd that objects are kept in.
#[derive(Clone, Debug)]
pub struct Etcd {
    /// Its members, and how it is used.
    pub options: EtcdOptions,
    /// The authorities of its certificates.
    pub ca_file: Option<PathBuf>,
    /// The certificate shown to it.
    pub identity: Option<CertificateFiles>,
    /// The built-in resources that are in other clusters.
    pub overrides: Vec<EtcdOverride>,
}

/// A built-in resource that has an etcd of its own.
#[derive(Clone, Debug)]
pub struct EtcdOverride {
    /// Its group.
    pub group: String,
    /// Its plural.
    pub plural: String,
    /// The members.
    pub endpoints: Vec<EtcdEndpoint>,
}

/// How objects are written to the store.
#[derive(Clone, Debug, Default)]
pub struct Encoding {
    /// Whether built-in kinds are JSON instead of protobuf.
    pub json: bool,
    /// An EncryptionConfiguration.
    pub encryption_file: Option<PathBuf>,
    /// Whether that is read again when it changes.
    pub reloads_encryption: bool,
}

/// Which credentials are accepted.
#[derive(Clone, Debug, Default)]
pub struct Authentication {
    /// Whether a request without credentials acts as `system:anonymous`.
    pub anonymous: bool,
    /// Whether that was stated, which rules out that `config_file` has a say in it.
    pub anonymous_is_stated: bool,
    /// An AuthenticationConfiguration.
    pub config_file: Option<PathBuf>,
    /// An OpenID provider, if there is no such file.
    pub oidc: Option<OidcOptions>,
    /// The service that is asked about tokens of no other kind.
    pub token_webhook: Option<WebhookOptions>,
    /// The authorities of client certificates.
    pub client_ca_file: Option<PathBuf>,
    /// Static tokens.
    pub token_file: Option<PathBuf>,
    /// Whether bootstrap tokens are accepted.
    pub bootstrap_tokens: bool,
    /// A proxy that names the user in headers.
    pub front_proxy: Option<FrontProxy>,
    /// Service-account tokens.
    pub service_accounts: ServiceAccountOptions,
}

/// A proxy that names the user in headers.
#[derive(Clone, Debug, Default)]
pub struct FrontProxy {
    /// The authorities of the proxy's certificate.
    pub client_ca_file: PathBuf,
    /// Which proxies are believed, and in which headers.
    pub headers: ProxyHeaders,
}

/// Who may do what.
#[derive(Clone, Debug)]
pub struct Authorization {
    /// The authorizers, in order.
    pub modes: Vec<AuthorizationMode>,
    /// An AuthorizationConfiguration, which takes the place of `modes` and `webhook`.
    pub config_file: Option<PathBuf>,
    /// The policies of ABAC.
    pub policy_file: Option<PathBuf>,
    /// The service that the Webhook mode asks.
    pub webhook: Option<WebhookOptions>,
}

/// Addresses and ports for Services.
#[derive(Clone, Debug)]
pub struct Services {
    /// The primary range of cluster IPs, then at most one of the other family.
    pub cluster_ip_ranges: Vec<Cidr>,
    /// The node ports.
    pub node_ports: RangeInclusive<u16>,
    /// The address behind the `kubernetes` Service; `None` if neither it nor a bind address was chosen.
    pub advertise_address: Option<IpAddr>,
}

/// How the server reaches kubelets and extension servers.
#[derive(Clone, Debug, Default)]
pub struct Outbound {
    /// The certificate shown to kubelets.
    pub kubelet_identity: Option<CertificateFiles>,
    /// The types of node address to dial, best first.
    pub kubelet_address_types: Vec<String>,
    /// The certificate shown to extension servers.
    pub proxy_identity: Option<CertificateFiles>,
}

/// The controllers that collect garbage, and furnish and empty namespaces.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Housekeeping {
    /// What pods are to trust; `None` for the issuers that follow the serving certificate in its file, or else itself.
    pub root_ca_file: Option<PathBuf>,
}

/// How long requests may last.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The limit for anything but watches and streams.
    pub request: Duration,
    /// A watch without a limit of its own lasts between this and twice this.
    pub min_watch: Duration,
}
