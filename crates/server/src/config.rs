//! Everything that can be chosen about a server, as plain values. Files are named here and read at start.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use keelson_net::{ListenOptions, TlsOptions};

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
    /// Changes to the default set of admission plugins.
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
    /// The handshake. The server fills in `client_authorities` from the bundles that it loads.
    pub tls: TlsOptions,
}

/// Where objects are kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage {
    /// The embedded store, in this folder.
    Folder(PathBuf),
    /// The embedded store, lost at exit.
    Memory,
}

/// Which credentials are accepted.
#[derive(Clone, Debug, Default)]
pub struct Authentication {
    /// Whether a request without credentials acts as `system:anonymous`.
    pub anonymous: bool,
    /// The authorities of client certificates.
    pub client_ca_file: Option<PathBuf>,
    /// Static tokens.
    pub token_file: Option<PathBuf>,
    /// Whether bootstrap tokens are accepted.
    pub bootstrap_tokens: bool,
    /// A proxy that names the user in headers.
    pub front_proxy: Option<FrontProxy>,
    /// Service-account tokens.
    pub service_accounts: ServiceAccounts,
}

/// A proxy that names the user in headers.
#[derive(Clone, Debug, Default)]
pub struct FrontProxy {
    /// The authorities of the proxy's certificate.
    pub client_ca_file: PathBuf,
    /// The common names that it may have; empty for any.
    pub allowed_names: Vec<String>,
    /// Headers for the user's name.
    pub username_headers: Vec<String>,
    /// Headers for the user's UID.
    pub uid_headers: Vec<String>,
    /// Headers for the groups.
    pub group_headers: Vec<String>,
    /// Prefixes of the headers for extras.
    pub extra_header_prefixes: Vec<String>,
}

/// Service-account tokens.
#[derive(Clone, Debug, Default)]
pub struct ServiceAccounts {
    /// The accepted issuers. The first is that of new tokens.
    pub issuers: Vec<String>,
    /// The audiences that mean this server; empty for the first issuer.
    pub audiences: Vec<String>,
    /// Keys that verify tokens.
    pub key_files: Vec<PathBuf>,
    /// The key that signs them.
    pub signing_key_file: Option<PathBuf>,
}

/// Who may do what.
#[derive(Clone, Debug)]
pub struct Authorization {
    /// The authorizers, in order.
    pub modes: Vec<AuthorizationMode>,
}

/// An authorizer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AuthorizationMode {
    /// Allows everything.
    AlwaysAllow,
    /// Allows nothing.
    AlwaysDeny,
    /// What a kubelet needs.
    Node,
    /// Roles and bindings.
    Rbac,
}

/// Changes to the default set of admission plugins.
#[derive(Clone, Debug, Default)]
pub struct Admission {
    /// Plugins to add.
    pub enable: Vec<String>,
    /// Plugins to leave out.
    pub disable: Vec<String>,
}

/// Addresses and ports for Services.
#[derive(Clone, Debug)]
pub struct Services {
    /// The primary range of cluster IPs, then at most one of the other family.
    pub cluster_ip_ranges: Vec<IpRange>,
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

/// How long requests may last.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The limit for anything but watches and streams.
    pub request: Duration,
    /// A watch without a limit of its own lasts between this and twice this.
    pub min_watch: Duration,
}

/// A block of addresses in CIDR notation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IpRange {
    /// The lowest address: its host bits are zero.
    pub network: IpAddr,
    /// The number of leading bits that are fixed.
    pub prefix_len: u8,
}

impl IpRange {
    /// The address after the network's own, which the `kubernetes` Service takes.
    pub fn first_host(self) -> IpAddr {
        match self.network {
            IpAddr::V4(network) => Ipv4Addr::from_bits(network.to_bits() | 1).into(),
            IpAddr::V6(network) => Ipv6Addr::from_bits(network.to_bits() | 1).into(),
        }
    }

    /// The number of bits that vary.
    pub fn host_bits(self) -> u8 {
        (if self.network.is_ipv4() { 32u8 } else { 128 }).saturating_sub(self.prefix_len)
    }
}

impl FromStr for IpRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (address, prefix_len) = text.split_once('/')?;
            let prefix_len: u8 = prefix_len.parse().ok()?;
            let mask = !u128::MAX.unbounded_shr(prefix_len.into());
            let network = match address.parse().ok()? {
                IpAddr::V4(v4) if prefix_len <= 32 => Ipv4Addr::from_bits(v4.to_bits() & (mask >> 96) as u32).into(),
                IpAddr::V6(v6) if prefix_len <= 128 => Ipv6Addr::from_bits(v6.to_bits() & mask).into(),
                _ => return None,
            };
            Some(Self { network, prefix_len })
        };
        parse().ok_or("give a range such as 10.96.0.0/12")
    }
}

impl fmt::Display for IpRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.network, self.prefix_len)
    }
}
