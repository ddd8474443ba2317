//! What every store must do, and what the embedded one adds.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod behaviour;
mod embedded;
