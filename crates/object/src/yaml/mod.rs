//! YAML as the reference reads and writes it: version 1.1, and always by way of JSON's data model.

mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

pub use read::{Parsed, RepeatedKey, SyntaxError, parse};
pub use write::to_vec;
