//! The documents in which the API describes itself, built from [`keelson_kinds::Resource`]s. No I/O and no clock.

pub mod discovery;
pub mod spec;

use sha2::{Digest, Sha256};

/// A digest of a document, for an ETag or a URL.
pub fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02X}")).collect()
}
