//! The ways to change part of an object: JSON patch, merge patch, strategic merge patch and server-side apply, and the
//! `managedFields` that every write keeps up for the last of them.
//!
//! Results are documents that share every untouched subtree with their input; the caller conforms them.
//! This crate knows no Kubernetes kind, does no I/O and reads no clock.

mod compare;
mod fields;
mod go;
mod managed;
mod patch;
mod schema;
mod walk;

pub use fields::Scope;
pub use managed::{Convert, FieldManager, ScaleFields, check_managed_fields, equal_but_for_times};
pub use patch::{json_patch, json_patch_unknown_fields, merge_patch, strategic_merge_patch};
pub use schema::{Property, Scalar, Schema};
