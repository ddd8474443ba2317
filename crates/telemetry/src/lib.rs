//! What the server tells about itself: [`metrics`] for the whole process, and the [`Trail`] of one request.

pub mod metrics;
mod trail;

pub use trail::{AuditLevel, Step, Trail};
