//! The types of the Kubernetes API as generated tables and typed views, and the version profiles.
//!
//! `core::v1::POD` is the table for a Pod, `core::v1::Pod` its view and `core::v1::PodMut` its editor; see
//! [`keelson_object::view`]. This crate holds no behaviour of any kind: no defaults and no validation.

mod gates;
#[rustfmt::skip]
#[allow(missing_docs, reason = "Kubernetes documents each type and field under the same name")]
#[allow(clippy::should_implement_trait, reason = "a JSON schema has a field named `not`")]
mod generated;
mod levels;
mod object;
mod profile;
mod vocabulary;

pub use gates::{Gate, Stage, Support};
pub use generated::*;
use keelson_object::schema::StructType;
pub use object::Object;
pub use profile::Profile;

/// The kinds of one API group at one version.
#[derive(Debug)]
pub struct Package {
    /// The API group; empty for the core group.
    pub group: &'static str,
    /// The version.
    pub version: &'static str,
    /// The structs that have an `apiVersion` and a `kind`, sorted by name.
    pub kinds: &'static [&'static StructType],
}

/// Splits an `apiVersion` into its group and version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

/// The table for a built-in kind, whether or not it is served.
pub fn find_kind(api_version: &str, kind: &str) -> Option<&'static StructType> {
    let wanted = split_api_version(api_version);
    let package = PACKAGES.iter().find(|package| (package.group, package.version) == wanted)?;
    package.kinds.iter().copied().find(|ty| ty.short_name() == kind)
}
