//! JSON as Go reads and writes it.
//!
//! The reader is our own because clients can see how Go's behaves: broken UTF-8 and lone surrogates become U+FFFD,
//! repeated keys are reported by path, and syntax errors have Go's words.

mod read;
mod write;

pub(crate) use read::plain_run;
pub use read::{Parsed, Repeats, SyntaxError, key_paths, parse, parse_with};
pub use write::{indent, to_message, to_vec, write, write_float, write_sorted, write_string};
