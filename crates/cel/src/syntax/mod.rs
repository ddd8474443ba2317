//! Turns source text into a tree.

mod lexer;
mod macros;
mod parser;

pub(crate) use parser::parse;
