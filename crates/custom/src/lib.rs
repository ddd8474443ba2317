//! CustomResourceDefinitions, and the rules of the resources that they define.
//!
//! [`definitions`] is the resource of the definitions themselves. [`versions`] turns one definition into resources that
//! the registry serves like any other, and [`status`] works out the conditions that a controller writes. This crate does
//! no I/O and reads no clock.

mod definition;
mod field_path;
mod json_path;
mod schema;
mod served;
mod sharing;
mod trail;

pub use definition::outline::Outline;
pub use definition::{CLEANUP_FINALIZER, resource as definitions, status};
pub use served::{CustomVersion, Source, versions};
