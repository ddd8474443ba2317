//! Parses Go's syntax straight into the engine's own representation.

use regex_syntax::hir::{Class, ClassUnicode, Dot, Hir, Look, Repetition};

use super::class::range;
use super::{RegexError, error};

pub(super) const TOO_LARGE: &str = "expression too large";
const MAX_REPEAT: u32 = 1000;
/// The engine's compiler recurses, so this is lower than Go's 1,000.
const MAX_HEIGHT: usize = 250;
/// Enough for `\pL{1000}`. It bounds both a compiled pattern and the work of parsing one.
const MAX_RANGES: usize = 1_000_000;

/// A part of a pattern, and its size once repetitions are written out.
pub(super) struct Node {
    pub hir: Hir,
    pub atoms: usize,
    pub ranges: usize,
    height: usize,
    /// The product of the counts of the repetitions that lie inside one another.
    copies: u32,
}

impl Node {
    fn atom(hir: Hir, ranges: usize) -> Self {
        Self { hir, atoms: 1, ranges: ranges.max(1), height: 1, copies: 1 }
    }

    fn class(class: ClassUnicode) -> Self {
        let ranges = class.ranges().len();
        Self::atom(Hir::class(Class::Unicode(class)), ranges)
    }

    fn join(mut parts: Vec<Node>, join: fn(Vec<Hir>) -> Hir) -> Self {
        if parts.len() == 1 {
            return parts.remove(0);
        }
        Self {
            atoms: parts.iter().map(|part| part.atoms).sum(),
            ranges: 1 + parts.iter().map(|part| part.ranges).sum::<usize>(),
            height: 1 + parts.iter().map(|part| part.height).max().unwrap_or(0),
            copies: parts.iter().map(|part| part.copies).max().unwrap_or(1),
            hir: join(parts.into_iter().map(|part| part.hir).collect()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Flags {
    pub ignores_case: bool,
    multi_line: bool,
    dot_takes_newline: bool,
    is_lazy: bool,
}

/// A group whose `)` has not come yet, or the whole pattern.
#[derive(Default)]
struct Group {
    alternatives: Vec<Node>,
    sequence: Vec<Node>,
    outer_flags: Flags,
}

impl Group {
    fn end_alternative(&mut self) {
        self.alternatives.push(Node::join(std::mem::take(&mut self.sequence), Hir::concat));
    }

    fn close(mut self) -> Node {
        self.end_alternative();
        Node::join(self.alternatives, Hir::alternation)
    }
}

pub(super) struct Parser<'a> {
    pattern: &'a str,
    pub rest: &'a str,
    pub flags: Flags,
    group: Group,
    outer: Vec<Group>,
    effort: &'a mut usize,
}

/// Adds the work that it does to `effort`, even if it fails.
pub(super) fn parse(pattern: &str, effort: &mut usize) -> Result<Node, RegexError> {
    let mut parser =
        Parser { pattern, rest: pattern, flags: Flags::default(), group: Group::default(), outer: Vec::new(), effort };
    parser.spend(pattern.len())?;
    let mut repetition = None;
    while !parser.rest.is_empty() {
        let start = parser.rest;
        match parser.counts() {
            Some(counts) => parser.repeat(counts, start, repetition.replace(start))?,
            None => {
                repetition = None;
                parser.piece()?;
            }
        }
    }
    if !parser.outer.is_empty() {
        return error("missing closing )", pattern);
    }
    let node = std::mem::take(&mut parser.group).close();
    parser.bounded(node)
}

impl<'a> Parser<'a> {
    pub fn spend(&mut self, effort: usize) -> Result<(), RegexError> {
        *self.effort += effort;
        if *self.effort > MAX_RANGES { error(TOO_LARGE, self.pattern) } else { Ok(()) }
    }

    pub fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    pub fn take(&mut self) -> Option<char> {
        let first = self.rest.chars().next()?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    /// What has been read since `start` was the rest.
    pub fn since<'t>(&self, start: &'t str) -> &'t str {
        &start[..start.len() - self.rest.len()]
    }

    fn bounded(&self, node: Node) -> Result<Node, RegexError> {
        match node {
            _ if node.height > MAX_HEIGHT => error("expression nests too deeply", self.pattern),
            _ if node.ranges > MAX_RANGES => error(TOO_LARGE, self.pattern),
            _ => Ok(node),
        }
    }

    fn push(&mut self, node: Node) -> Result<(), RegexError> {
        self.bounded(node).map(|node| self.group.sequence.push(node))
    }

    fn push_literal(&mut self, code_point: u32) -> Result<(), RegexError> {
        let class = self.finish_class(range(code_point, code_point), false)?;
        self.push(Node::class(class))
    }

    fn piece(&mut self) -> Result<(), RegexError> {
        let (start, Flags { multi_line, dot_takes_newline, .. }) = (self.rest, self.flags);
        let looks = [
            ("^", if multi_line { Look::StartLF } else { Look::Start }),
            ("$", if multi_line { Look::EndLF } else { Look::End }),
            ("\\A", Look::Start),
            ("\\z", Look::End),
            ("\\b", Look::WordAscii),
            ("\\B", Look::WordAsciiNegate),
        ];
        if let Some((_, look)) = looks.iter().find(|(text, _)| self.eat(text)) {
            self.push(Node::atom(Hir::look(*look), 1))
        } else if self.eat(".") {
            self.push(Node::atom(Hir::dot(if dot_takes_newline { Dot::AnyChar } else { Dot::AnyCharExceptLF }), 8))
        } else if self.eat("(") {
            self.open(start)
        } else if self.eat("|") {
            self.group.end_alternative();
            Ok(())
        } else if self.eat(")") {
            let Some(outer) = self.outer.pop() else { return error("unexpected )", self.pattern) };
            let group = std::mem::replace(&mut self.group, outer);
            self.flags = group.outer_flags;
            self.push(group.close())
        } else if self.eat("[") {
            self.bracketed(start).and_then(|class| self.push(Node::class(class)))
        } else if self.eat("\\Q") {
            let text;
            (text, self.rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
            text.chars().try_for_each(|c| self.push_literal(c.into()))
        } else if let Some(class) = self.class_escape()? {
            self.push(Node::class(class))
        } else {
            self.code_point().and_then(|code_point| self.push_literal(code_point))
        }
    }

    /// What follows `(`. No group captures, since nothing reads captures.
    fn open(&mut self, start: &'a str) -> Result<(), RegexError> {
        let outer_flags = self.flags;
        if self.rest.len() > 2 && (self.eat("?<") || (self.rest.len() > 3 && self.eat("?P<"))) {
            let Some((name, rest)) = self.rest.split_once('>') else { return error("invalid named capture", start) };
            self.rest = rest;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return error("invalid named capture", self.since(start));
            }
        } else if self.eat("?") && !self.read_flags(start)? {
            return Ok(());
        }
        if self.outer.len() >= MAX_REPEAT as usize {
            return error("expression nests too deeply", self.pattern);
        }
        self.outer.push(std::mem::replace(&mut self.group, Group { outer_flags, ..Group::default() }));
        Ok(())
    }

    /// Reads `i-s:` or `i-s)`, and tells whether it opens a group.
    fn read_flags(&mut self, start: &str) -> Result<bool, RegexError> {
        let mut sets = true;
        loop {
            let is_complete = !self.since(start).ends_with('-');
            match self.take() {
                Some('i') => self.flags.ignores_case = sets,
                Some('m') => self.flags.multi_line = sets,
                Some('s') => self.flags.dot_takes_newline = sets,
                Some('U') => self.flags.is_lazy = sets,
                Some('-') if sets => sets = false,
                Some(end @ (':' | ')')) if is_complete => return Ok(end == ':'),
                _ => return error("invalid or unsupported Perl syntax", self.since(start)),
            }
        }
    }

    /// The least and most of a repetition, if one comes next. A `{` that starts none stands for itself.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let simple = [("*", (0, None)), ("+", (1, None)), ("?", (0, Some(1)))];
        if let Some((_, counts)) = simple.iter().find(|(text, _)| self.eat(text)) {
            return Some(*counts);
        }
        let inner = self.rest.strip_prefix('{')?;
        let (counts, rest) = inner.split_at(inner.find(|c: char| !c.is_ascii_digit() && c != ',')?);
        let number = |digits: &str| {
            let is_number = digits == "0" || (digits.starts_with(|c| matches!(c, '1'..='9')) && !digits.contains(','));
            is_number.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (min, max) = counts.split_once(',').unwrap_or((counts, counts));
        let counts = (number(min)?, if max.is_empty() { None } else { Some(number(max)?) });
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    /// `previous` is where the piece before starts, if that is a repetition too.
    fn repeat(
        &mut self,
        (min, max): (u32, Option<u32>),
        start: &str,
        previous: Option<&str>,
    ) -> Result<(), RegexError> {
        let count = max.unwrap_or(min);
        if count > MAX_REPEAT || count < min {
            return error("invalid repeat count", self.since(start));
        }
        let greedy = self.eat("?") == self.flags.is_lazy;
        if let Some(previous) = previous {
            return error("invalid nested repetition operator", self.since(previous));
        }
        let Some(node) = self.group.sequence.pop() else {
            return error("missing argument to repetition operator", self.since(start));
        };
        let times = count.max(1);
        let copies = if max == Some(0) { 1 } else { node.copies * times };
        if copies > MAX_REPEAT {
            return error("invalid repeat count", self.since(start));
        }
        let hir = Hir::repetition(Repetition { min, max, greedy, sub: Box::new(node.hir) });
        let (atoms, ranges) = (node.atoms * times as usize, (node.ranges + 1) * times as usize);
        self.push(Node { hir, atoms, ranges, height: node.height + 1, copies })
    }
}
