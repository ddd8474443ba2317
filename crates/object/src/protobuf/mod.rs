//! Kubernetes protobuf, driven by the schema tables, byte for byte as the reference writes it.

mod decode;
mod encode;
pub mod envelope;
pub mod metadata;
mod plan;
mod transcode;
pub mod wire;

pub use decode::{Origin, decode};
pub use encode::encode;
pub use transcode::transcode;
pub use wire::WireError;

/// The claims in a StatefulSet always state their `apiVersion` and `kind`, for which protobuf has no fields.
fn holds_typed_claims(field: &crate::schema::Field) -> bool {
    field.name == "volumeClaimTemplates"
}
