//! Collects what is wrong with an expression, and shows each issue under its line of source.

use std::fmt::Write;

const MAX_ISSUES: usize = 100;
const MAX_MESSAGE_BYTES: usize = 16384;
const MAX_SNIPPET_BYTES: usize = 16384;

#[derive(Default)]
pub(crate) struct Issues {
    /// With the offset in the source, unless the issue concerns all of it.
    kept: Vec<(Option<usize>, String)>,
    dropped: usize,
}

impl Issues {
    pub fn report(&mut self, at: impl Into<Option<usize>>, message: impl AsRef<str>) {
        let message = message.as_ref();
        if self.kept.len() < MAX_ISSUES {
            self.kept.push((at.into(), message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into()));
        } else {
            self.dropped += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn render(mut self, source: &str) -> String {
        self.kept.sort_by_key(|issue| issue.0);
        let mut shown: Vec<_> = self.kept.iter().map(|(at, message)| show(source, *at, message)).collect();
        if self.dropped > 0 {
            shown.push(format!("{} more errors were truncated", self.dropped));
        }
        shown.join("\n")
    }
}

fn show(source: &str, at: Option<usize>, message: &str) -> String {
    let Some((before, after)) = at.and_then(|at| source.split_at_checked(at)) else {
        return format!("ERROR: <input>:-1:0: {message}");
    };
    let left = before.rsplit('\n').next().unwrap_or_default();
    let right = after.split('\n').next().unwrap_or_default();
    let (line, column) = (before.matches('\n').count() + 1, left.chars().count() + usize::from(!source.is_empty()));
    let mut shown = format!("ERROR: <input>:{line}:{column}: {message}");
    if !source.is_empty() && left.len() + right.len() <= MAX_SNIPPET_BYTES {
        let dots: String = left.chars().map(|c| if c.is_ascii() { '.' } else { '\u{ff0e}' }).collect();
        let caret = if right.starts_with(|c: char| !c.is_ascii()) { '\u{ff3e}' } else { '^' };
        let _ = write!(shown, "\n | {}\n | {dots}{caret}", [left, right].concat().replace('\t', " "));
    }
    shown
}
