//! Who a request is from ([`authn`]) and whether they may make it ([`authz`]). Both fail closed.

pub mod authn;
pub mod authz;
pub mod config_file;
mod expression;
mod impersonation;
mod jwt;
mod webhook;

pub use impersonation::impersonate;
pub use keelson_kinds::{ANONYMOUS, AUTHENTICATED, MASTERS, UNAUTHENTICATED, User};
pub use webhook::{Credentials, Endpoint, Keyring, UserClient, WebhookOptions};
