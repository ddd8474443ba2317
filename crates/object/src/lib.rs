//! The one data model that built-in and custom resources share, and its codecs.
//!
//! A [`Value`] is used in two ways. A *document* is what a client sent: absent, null and zero all differ. An *object*
//! holds exactly the fields that Go would print for it, in maps that know their [`schema::StructType`].
//! [`conform`] is the only way from the first to the second; every object is also a valid document.
//!
//! This crate knows no Kubernetes kind, does no I/O and reads no clock.

pub mod base64;
mod conform;
mod field_error;
pub mod json;
mod map;
pub mod names;
pub mod protobuf;
mod quantity;
mod quote;
pub mod schema;
pub mod selector;
mod status;
pub mod time;
mod value;
pub mod view;
pub mod yaml;

pub use conform::{ConformError, Conformed, conform};
pub use field_error::{FieldError, FieldErrorKind};
pub use map::{Entries, Map};
pub use quantity::{Quantity, QuantityError, QuantityFormat};
pub use quote::Quoted;
pub use status::{Cause, Details, Qualified, Status};
pub use value::{List, MAX_DEPTH, Text, Value};
