//! Which Kubernetes the server is being.

use crate::Gate;
use crate::gates::GATES;

/// A minor version and its feature gates. Nothing else compares version numbers.
#[derive(Clone, Debug)]
pub struct Profile {
    minor: u8,
    patch: u8,
    enabled: [bool; GATES.len()],
}

/// Kubernetes 1.34 with its default gates.
impl Default for Profile {
    fn default() -> Self {
        Self { minor: 34, patch: 3, enabled: std::array::from_fn(|at| GATES[at].3) }
    }
}

impl Profile {
    /// The minor version: 34 for Kubernetes 1.34.
    pub fn minor(&self) -> u8 {
        self.minor
    }

    /// The release that is matched, such as `v1.34.3`.
    pub fn release(&self) -> String {
        format!("v1.{}.{}", self.minor, self.patch)
    }

    /// Whether a feature is on.
    pub fn has(&self, gate: Gate) -> bool {
        self.enabled[gate as usize]
    }
}
