//! Prints values as block YAML, with the reference's order, quoting and line folding.

use std::cmp::Ordering;

use super::scalar;
use crate::{Map, Value};

/// A line is folded at the first space after this column.
const WIDTH: usize = 80;
/// A longer key needs a `?` and a line of its own.
const MAX_SIMPLE_KEY_BYTES: usize = 128;
/// Deeper levels are written on one line, or a small document could print as gigabytes.
const MAX_INDENT: usize = 128;

/// The value as a YAML document.
pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut writer = Writer::default();
    writer.node(value, 0, Place::Root);
    writer.line(0);
    writer.out.into_bytes()
}

/// What stands before a node on its line.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    /// `key:`, after which a collection starts a new line.
    AfterKey,
    /// `-`, `?` or `:`, after which a collection goes on in the same line.
    AfterMark,
}

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
}

#[derive(Default)]
struct Writer {
    out: String,
    column: usize,
}

impl Writer {
    fn put(&mut self, text: &str) {
        self.out.push_str(text);
        self.column += text.chars().count();
    }

    /// Moves to a column of a fresh line.
    fn line(&mut self, indent: usize) {
        if self.column > 0 {
            self.out.push('\n');
        }
        self.out.extend(std::iter::repeat_n(' ', indent));
        self.column = indent;
    }

    /// Writes a node whose own lines are indented by `indent`.
    fn node(&mut self, value: &Value, indent: usize, place: Place) {
        let is_block =
            indent < MAX_INDENT && (!value.items().is_empty() || value.as_map().is_some_and(|map| !map.is_empty()));
        let on_new_line = is_block && place == Place::AfterKey;
        if place != Place::Root && !on_new_line {
            self.put(" ");
        }
        match value {
            Value::List(items) if is_block => {
                let indent = if on_new_line { indent - 2 } else { indent };
                for (index, item) in items.iter().enumerate() {
                    if index > 0 || on_new_line {
                        self.line(indent);
                    }
                    self.put("-");
                    self.node(item, indent + 2, Place::AfterMark);
                }
            }
            Value::Map(map) if is_block => self.entries(map, indent, on_new_line),
            Value::Str(text) if indent < MAX_INDENT => self.string(text, style_of(text), Some(indent.max(2))),
            _ => self.flow(value),
        }
    }

    fn entries(&mut self, map: &Map, indent: usize, on_new_line: bool) {
        let mut entries = Vec::from_iter(map);
        entries.sort_by(|a, b| natural_order(a.0, b.0));
        for (index, (key, value)) in entries.into_iter().enumerate() {
            if index > 0 || on_new_line {
                self.line(indent);
            }
            let style = if key == "<<" { Style::DoubleQuoted } else { style_of(key) };
            let simple = key.len() <= MAX_SIMPLE_KEY_BYTES && !key.contains(['\n', '\r']);
            if simple {
                self.string(key, style, None);
            } else {
                self.put("? ");
                self.string(key, style, Some(indent + 2));
                self.line(indent);
            }
            self.put(":");
            self.node(value, indent + 2, if simple { Place::AfterKey } else { Place::AfterMark });
        }
    }

    fn flow(&mut self, value: &Value) {
        match value {
            Value::Str(text) => self.string(text, Style::DoubleQuoted, None),
            Value::Float(number) => match scalar::through_json(*number) {
                Value::Int(whole) => self.put(&whole.to_string()),
                _ if (0.0..u64::MAX as f64).contains(number) && number.fract() == 0.0 => self.put(&number.to_string()),
                _ => self.put(&scalar::general(format!("{number:e}"), number.to_string())),
            },
            Value::List(items) => {
                self.put("[");
                for (index, item) in items.iter().enumerate() {
                    self.put(if index > 0 { ", " } else { "" });
                    self.flow(item);
                }
                self.put("]");
            }
            Value::Map(map) => {
                self.put("{");
                for (index, (key, value)) in map.iter().enumerate() {
                    self.put(if index > 0 { ", ? " } else { "? " });
                    self.string(key, Style::DoubleQuoted, None);
                    self.put(": ");
                    self.flow(value);
                }
                self.put("}");
            }
            Value::Null | Value::Bool(_) | Value::Int(_) => self.put(&value.to_string()),
        }
    }

    /// Without an indent for further lines, the string stays on one.
    fn string(&mut self, text: &str, style: Style, indent: Option<usize>) {
        let quote = match style {
            Style::Literal => return self.literal(text, indent.unwrap_or_default()),
            Style::Plain => "",
            Style::SingleQuoted => "'",
            Style::DoubleQuoted => "\"",
        };
        self.put(quote);
        for (at, c) in text.char_indices() {
            if c == ' ' && self.column > WIDTH && at > 0 && at + 1 < text.len() && !text[..at].ends_with(' ') {
                let before_space = text[at + 1..].starts_with(' ');
                if let Some(indent) = indent.filter(|_| !before_space || style == Style::DoubleQuoted) {
                    self.line(indent);
                    self.put(if before_space { "\\" } else { "" });
                    continue;
                }
            }
            match (style, c) {
                (Style::SingleQuoted, '\'') => self.put("''"),
                (Style::DoubleQuoted, _) if matches!(c, '"' | '\\') || !is_printable(c) => self.put(&escape(c)),
                _ => {
                    self.out.push(c);
                    self.column += 1;
                }
            }
        }
        self.put(quote);
    }

    fn literal(&mut self, text: &str, indent: usize) {
        self.put(if text.starts_with([' ', '\n']) { "|2" } else { "|" });
        self.put(match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        });
        self.line(0);
        for line in text.split_terminator('\n') {
            if !line.is_empty() {
                self.line(indent);
                self.out.push_str(line);
            }
            self.out.push('\n');
            self.column = 0;
        }
    }
}

/// Characters that only YAML 1.1 takes for line breaks are escaped too, so that every reader agrees on them.
fn is_printable(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{a0}'..='\u{fffd}') && !matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}')
}

fn escape(c: char) -> String {
    match c {
        '"' | '\\' => format!("\\{c}"),
        '\x07'..='\r' => format!("\\{}", char::from(b"abtnvfr"[c as usize - 7])),
        '\0' => "\\0".into(),
        '\x1b' => "\\e".into(),
        '\u{85}' => "\\N".into(),
        '\u{2028}' => "\\L".into(),
        '\u{2029}' => "\\P".into(),
        _ => match u32::from(c) {
            code @ ..=0xff => format!("\\x{code:02X}"),
            code @ ..=0xffff => format!("\\u{code:04X}"),
            code => format!("\\U{code:08X}"),
        },
    }
}

fn style_of(text: &str) -> Style {
    if text.contains(|c| c != '\n' && !is_printable(c)) {
        Style::DoubleQuoted
    } else if text.contains('\n') {
        if text.ends_with(' ') || text.contains(" \n") { Style::DoubleQuoted } else { Style::Literal }
    } else if scalar::resolve(text).is_some() || scalar::is_timestamp(text) || scalar::is_sexagesimal(text) {
        Style::DoubleQuoted
    } else if looks_like_syntax(text) {
        Style::SingleQuoted
    } else {
        Style::Plain
    }
}

fn looks_like_syntax(text: &str) -> bool {
    text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || text.ends_with([' ', ':'])
        || matches!(text, "-" | "?")
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.contains(": ")
        || text.contains(" #")
}

/// The reference's order of keys: other characters, then runs of digits by their value, then letters.
fn natural_order(a: &str, b: &str) -> Ordering {
    fn pieces(mut rest: &str) -> impl Iterator<Item = (u8, usize, &str, usize)> {
        std::iter::from_fn(move || {
            let first = rest.chars().next()?;
            let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
            let piece;
            (piece, rest) = rest.split_at(digits.max(first.len_utf8()));
            let number = piece.trim_start_matches('0');
            Some(match digits {
                0 => (if first.is_alphabetic() { 2 } else { 0 }, 0, piece, 0),
                _ => (1, number.len(), number, digits),
            })
        })
    }
    pieces(a).cmp(pieces(b))
}
