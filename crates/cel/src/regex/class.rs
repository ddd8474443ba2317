//! Escapes and classes of characters.

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::parse::Parser;
use super::{RegexError, error};

const BAD_RANGE: &str = "invalid character class range";
/// Each class by the first and last characters of its ranges.
const POSIX: [(&str, &[u8]); 14] = [
    ("alnum", b"09AZaz"),
    ("alpha", b"AZaz"),
    ("ascii", b"\0\x7f"),
    ("blank", b"\t\t  "),
    ("cntrl", b"\0\x1f\x7f\x7f"),
    ("digit", b"09"),
    ("graph", b"!~"),
    ("lower", b"az"),
    ("print", b" ~"),
    ("punct", b"!/:@[`{~"),
    ("space", b"\t\r  "),
    ("upper", b"AZ"),
    ("word", b"09AZ__az"),
    ("xdigit", b"09AFaf"),
];

fn ascii(bounds: &[u8]) -> ClassUnicode {
    ClassUnicode::new(bounds.chunks(2).map(|pair| ClassUnicodeRange::new(pair[0].into(), pair[1].into())))
}

/// The characters among these code points, which may be surrogates.
pub(super) fn range(low: u32, high: u32) -> ClassUnicode {
    let (low, high) = (char::from_u32(low).unwrap_or('\u{e000}'), char::from_u32(high).unwrap_or('\u{d7ff}'));
    ClassUnicode::new((low <= high).then(|| ClassUnicodeRange::new(low, high)))
}

/// A general category by its short name, or a script.
fn unicode(name: &str) -> Option<ClassUnicode> {
    let is_spelt_right = name.starts_with(|c: char| c.is_ascii_uppercase())
        && name.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
        && !name.ends_with(|c: char| name.len() > 1 && c.is_ascii_uppercase());
    let lookup = |property: &str| match regex_syntax::parse(&format!("\\p{{{property}={name}}}")).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => str::from_utf8(&only.0).ok()?.chars().next().map(|c| range(c.into(), c.into())),
        _ => None,
    };
    match name {
        _ if !is_spelt_right => None,
        "Any" => Some(range(0, char::MAX.into())),
        "Cs" => Some(ClassUnicode::empty()),
        _ => lookup("sc").or_else(|| lookup("gc").filter(|_| name.len() <= 2)),
    }
}

impl Parser<'_> {
    /// Applies `(?i)`, and then a negation.
    pub(super) fn finish_class(
        &mut self,
        mut class: ClassUnicode,
        is_negated: bool,
    ) -> Result<ClassUnicode, RegexError> {
        self.spend(class.ranges().len())?;
        if self.flags.ignores_case {
            self.spend(class.iter().map(|range| range.len() / 16).sum())?;
            class.case_fold_simple();
        }
        if is_negated {
            class.negate();
        }
        Ok(class)
    }

    /// `\d`, `\pL` and their like, if one comes next.
    pub(super) fn class_escape(&mut self) -> Result<Option<ClassUnicode>, RegexError> {
        let start = self.rest;
        let [b'\\', letter, ..] = start.as_bytes() else { return Ok(None) };
        let (class, length, mut is_negated) = match letter.to_ascii_lowercase() {
            b'd' => (ascii(b"09"), 2, false),
            b's' => (ascii(b"\t\n\x0c\r  "), 2, false),
            b'w' => (ascii(b"09AZ__az"), 2, false),
            b'p' => {
                let (name, length) = match start[2..].strip_prefix('{').map(|rest| rest.split_once('}')) {
                    Some(Some((name, _))) => (name, name.len() + 4),
                    Some(None) => return error(BAD_RANGE, start),
                    None => (&start[2..start.ceil_char_boundary(3)], start.ceil_char_boundary(3)),
                };
                let Some(class) = unicode(name.strip_prefix('^').unwrap_or(name)) else {
                    return error(BAD_RANGE, &start[..length]);
                };
                (class, length, name.starts_with('^'))
            }
            _ => return Ok(None),
        };
        is_negated ^= letter.is_ascii_uppercase();
        self.rest = &start[length..];
        self.finish_class(class, is_negated).map(Some)
    }

    /// `[:alpha:]`, if one comes next.
    fn posix_class(&mut self) -> Result<Option<ClassUnicode>, RegexError> {
        let start = self.rest;
        let Some(inner) = start.strip_prefix("[:") else { return Ok(None) };
        self.spend(inner.find(":]").unwrap_or(inner.len()) / 32)?;
        let Some((name, rest)) = inner.split_once(":]") else { return Ok(None) };
        self.rest = rest;
        match POSIX.iter().find(|class| class.0 == name.strip_prefix('^').unwrap_or(name)) {
            Some((_, bounds)) => self.finish_class(ascii(bounds), name.starts_with('^')).map(Some),
            None => error(BAD_RANGE, self.since(start)),
        }
    }

    /// What follows `[`. A `]` that comes first, and a `-` that makes no range, stand for themselves.
    pub(super) fn bracketed(&mut self, start: &str) -> Result<ClassUnicode, RegexError> {
        let (is_negated, mut ranges, mut is_first) = (self.eat("^"), Vec::new(), true);
        while std::mem::take(&mut is_first) || !self.eat("]") {
            let item = self.rest;
            let class = match self.posix_class()? {
                Some(class) => Some(class),
                None => self.class_escape()?,
            };
            let class = match class {
                Some(class) => class,
                None => {
                    let low = self.class_char(start)?;
                    let is_range = self.rest.len() > 1 && !self.rest.starts_with("-]") && self.eat("-");
                    let high = if is_range { self.class_char(start)? } else { low };
                    if high < low {
                        return error(BAD_RANGE, self.since(item));
                    }
                    self.finish_class(range(low, high), false)?
                }
            };
            ranges.extend(class.iter().copied());
        }
        let mut class = ClassUnicode::new(ranges);
        if is_negated {
            class.negate();
        }
        Ok(class)
    }

    fn class_char(&mut self, class: &str) -> Result<u32, RegexError> {
        if self.rest.is_empty() { error("missing closing ]", class) } else { self.code_point() }
    }

    /// One character, escaped or not.
    pub(super) fn code_point(&mut self) -> Result<u32, RegexError> {
        let start = self.rest;
        if !self.eat("\\") {
            return Ok(self.take().unwrap_or_default().into());
        }
        let Some(first) = self.take() else { return error("trailing backslash at end of expression", "") };
        let is_octal = |c: char| c.is_digit(8);
        let value = match first {
            // A single digit would be a backreference.
            '0'..='7' if first == '0' || self.rest.starts_with(is_octal) => {
                self.rest = &self.rest[self.rest.chars().take(2).take_while(|c| is_octal(*c)).count()..];
                u32::from_str_radix(&self.since(start)[1..], 8).ok()
            }
            'x' => self.hex(),
            _ if first.is_ascii() && !first.is_ascii_alphanumeric() => Some(first.into()),
            _ => "a_tnvfr".find(first).map(|at| at as u32 + 7),
        };
        value.map_or_else(|| error("invalid escape sequence", self.since(start)), Ok)
    }

    fn hex(&mut self) -> Option<u32> {
        if !self.eat("{") {
            let (high, low) = (self.take()?, self.take()?);
            return Some(high.to_digit(16)? * 16 + low.to_digit(16)?);
        }
        let mut value = self.take()?.to_digit(16)?;
        while !self.eat("}") {
            value = Some(value * 16 + self.take()?.to_digit(16)?).filter(|value| *value <= char::MAX.into())?;
        }
        Some(value)
    }
}
