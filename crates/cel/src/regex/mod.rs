//! Regular expressions in Go's syntax, which differs from Rust's in many corners.
//!
//! A search takes time in proportion to the text and the pattern, and patterns are bounded in size and depth.

mod class;
mod parse;

use std::ops::Range;

use regex_automata::meta;
use regex_automata::nfa::thompson::WhichCaptures;

/// A pattern is malformed or too large. The text is Go's.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("error parsing regexp: {rule}: `{part}`")]
pub struct RegexError {
    rule: &'static str,
    part: String,
}

fn error<T>(rule: &'static str, part: &str) -> Result<T, RegexError> {
    Err(RegexError { rule, part: part.into() })
}

/// A compiled pattern. It is cheap to clone, and threads may share it.
#[derive(Clone, Debug)]
pub struct Regex {
    engine: meta::Regex,
    steps_per_byte: usize,
}

impl Regex {
    /// Compiles a pattern.
    pub fn new(pattern: &str) -> Result<Self, RegexError> {
        Self::metered(pattern, &mut |_| true)
    }

    /// Checks a pattern as [`Regex::new`] does, without building it.
    pub fn check(pattern: &str) -> Result<(), RegexError> {
        parse::parse(pattern, &mut 0).map(drop)
    }

    /// Compiles a pattern if `afford` grants the units of work that it takes.
    pub(crate) fn metered(pattern: &str, afford: &mut dyn FnMut(usize) -> bool) -> Result<Self, RegexError> {
        let mut effort = 0;
        let parsed = parse::parse(pattern, &mut effort);
        if !afford(200 + 4 * effort + parsed.as_ref().map_or(0, |node| 16 * node.ranges)) {
            return error(parse::TOO_LARGE, pattern);
        }
        let node = parsed?;
        let config = meta::Config::new().nfa_size_limit(None).which_captures(WhichCaptures::Implicit);
        match meta::Builder::new().configure(config).build_from_hir(&node.hir) {
            Ok(engine) => Ok(Self { engine, steps_per_byte: node.atoms }),
            Err(_) => error(parse::TOO_LARGE, pattern),
        }
    }

    /// Whether the pattern matches anywhere in the text.
    pub fn is_match(&self, text: &str) -> bool {
        self.engine.is_match(text)
    }

    /// The memory that the pattern holds, for those who keep many.
    pub fn memory_bytes(&self) -> usize {
        self.engine.memory_usage()
    }

    /// The most steps that a search takes for each byte of text, for those who bound their work.
    pub fn steps_per_byte(&self) -> usize {
        self.steps_per_byte.max(1)
    }

    pub(crate) fn find_all(&self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.engine.find_iter(text).map(|found| found.range())
    }
}
