//! TLS, certificates and the HTTPS listener. This crate knows nothing of Kubernetes requests or users.

mod backlog;
mod client;
mod egress;
pub mod grpc;
mod identity;
pub mod issue;
mod listener;
mod peer;
pub mod pem;
mod reload;
mod revocation;
mod serving;
mod signature;
mod tls;
mod trust;
mod url;

pub use client::{CallError, Client, ClientOptions, OutboundBody, Trust};
pub use egress::{Dialer, Egress, Proxy};
pub use identity::Identity;
pub use listener::{BindError, ListenOptions, Listener};
pub use peer::Peer;
pub use reload::{Live, Reloader};
pub use revocation::Revocations;
pub use rustls::pki_types::CertificateDer;
pub use serving::NamedIdentity;
pub use tls::{ServerTls, TlsError, TlsOptions, TlsVersion};
pub use trust::{ChainError, TrustStore, Usage, Verified, unix_now};
pub use url::{escape_percent, resolve_dots, unescape_percent};
