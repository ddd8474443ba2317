//! Parses JSON into a document.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;

use crate::map::key_order;
use crate::{MAX_DEPTH, Map, Text, Value};

/// No more repeated keys than this are reported for one document.
const MAX_REPORTED: usize = 100;

/// The text is not JSON.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

/// What a key that appears twice does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeats {
    /// The later value replaces the earlier, as in a custom resource.
    Replace,
    /// Two objects are merged, as when Go fills a struct.
    Merge,
}

/// A document, and the keys that were repeated in it.
#[derive(Debug)]
pub struct Parsed {
    /// The document.
    pub document: Value,
    /// The paths of repeated keys, such as `spec.ports[0].name`.
    pub repeated: Vec<String>,
}

/// Parses a document. Of a repeated key, the later value stays.
pub fn parse(text: &[u8]) -> Result<Value, SyntaxError> {
    parse_with(text, Repeats::Replace).map(|parsed| parsed.document)
}

/// Parses a document, and reports repeated keys.
pub fn parse_with(text: &[u8], repeats: Repeats) -> Result<Parsed, SyntaxError> {
    let text = repair_utf8(text);
    let mut reader = Reader::new(&text, repeats, &[]);
    let document = reader.document()?;
    Ok(Parsed { document, repeated: reader.repeated })
}

/// Those of `wanted` that are paths of keys in the text, in the order in which they appear there.
pub fn key_paths(text: &[u8], wanted: &[String]) -> Vec<String> {
    let text = repair_utf8(text);
    let mut reader = Reader::new(&text, Repeats::Replace, wanted);
    reader.document().map(|_| reader.found).unwrap_or_default()
}

/// Go replaces each bad byte, where Rust's lossy conversion replaces each bad sequence.
fn repair_utf8(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    Cow::Owned(text)
}

enum Step {
    Key(Text),
    Index(usize),
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    repeats: Repeats,
    path: Vec<Step>,
    repeated: Vec<String>,
    wanted: &'a [String],
    found: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, repeats: Repeats, wanted: &'a [String]) -> Self {
        Self { text, at: 0, repeats, path: Vec::new(), repeated: Vec::new(), wanted, found: Vec::new() }
    }

    fn document(&mut self) -> Result<Value, SyntaxError> {
        let value = self.value()?;
        self.token().map_or(Ok(value), |_| Err(self.unexpected("after top-level value")))
    }

    fn peek(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not white space.
    fn token(&mut self) -> Option<u8> {
        while matches!(self.peek(), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.at += 1;
        }
        self.peek()
    }

    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    fn eat_token(&mut self, byte: u8) -> bool {
        self.token();
        self.eat(byte)
    }

    #[cold]
    fn unexpected(&self, context: &str) -> SyntaxError {
        let shown = match self.peek() {
            None => return SyntaxError("unexpected end of JSON input".into()),
            Some(b'\'') => "\\'".into(),
            Some(b'"') => "\"".into(),
            Some(byte) => crate::Quoted(&char::from(byte).to_string()).to_string().replace('"', ""),
        };
        SyntaxError(format!("invalid character '{shown}' {context}"))
    }

    fn value(&mut self) -> Result<Value, SyntaxError> {
        match self.token() {
            Some(b'{' | b'[') if self.path.len() >= MAX_DEPTH => Err(self.unexpected("exceeded max depth")),
            Some(b'{') => self.object(),
            Some(b'[') => self.array(),
            Some(b'"') => self.string().map(Value::Str),
            Some(b'-' | b'0'..=b'9') => self.number(),
            Some(b't') => self.literal("true", Value::Bool(true)),
            Some(b'f') => self.literal("false", Value::Bool(false)),
            Some(b'n') => self.literal("null", Value::Null),
            _ => Err(self.unexpected("looking for beginning of value")),
        }
    }

    fn literal(&mut self, word: &str, value: Value) -> Result<Value, SyntaxError> {
        match word.bytes().find(|byte| !self.eat(*byte)) {
            Some(byte) => Err(self.unexpected(&format!("in literal {word} (expecting '{}')", char::from(byte)))),
            None => Ok(value),
        }
    }

    fn array(&mut self) -> Result<Value, SyntaxError> {
        self.at += 1;
        let mut items = Vec::new();
        let mut more = !self.eat_token(b']');
        while more {
            self.path.push(Step::Index(items.len()));
            items.push(self.value()?);
            self.path.pop();
            more = self.separator(b']', "after array element")?;
        }
        Ok(items.into())
    }

    fn object(&mut self) -> Result<Value, SyntaxError> {
        self.at += 1;
        let mut entries = Vec::new();
        let mut more = !self.eat_token(b'}');
        while more {
            if self.token() != Some(b'"') {
                return Err(self.unexpected("looking for beginning of object key string"));
            }
            let key = self.string()?;
            if !self.eat_token(b':') {
                return Err(self.unexpected("after object key"));
            }
            self.path.push(Step::Key(key));
            if !self.wanted.is_empty() {
                self.note_if_wanted();
            }
            let value = self.value()?;
            if let Some(Step::Key(key)) = self.path.pop() {
                entries.push((key, value));
            }
            more = self.separator(b'}', "after object key:value pair")?;
        }
        entries.sort_by(|a, b| key_order(&a.0, &b.0));
        if entries.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            entries = self.fold_repeats(entries);
        }
        Ok(Map::from_entries(entries).into())
    }

    /// Whether another item follows.
    fn separator(&mut self, close: u8, context: &str) -> Result<bool, SyntaxError> {
        let more = self.eat_token(b',');
        if more || self.eat(close) { Ok(more) } else { Err(self.unexpected(context)) }
    }

    #[cold]
    fn fold_repeats(&mut self, sorted: Vec<(Text, Value)>) -> Vec<(Text, Value)> {
        let mut folded = Vec::new();
        for run in sorted.chunk_by(|a, b| a.0 == b.0) {
            if run.len() > 1 && self.repeated.len() < MAX_REPORTED {
                self.path.push(Step::Key(run[0].0.clone()));
                self.repeated.push(self.printed_path());
                self.path.pop();
            }
            let merged = if self.repeats == Repeats::Merge { run } else { &run[run.len() - 1..] };
            folded.push((run[0].0.clone(), merge(&merged.iter().map(|entry| &entry.1).collect::<Vec<_>>())));
        }
        folded
    }

    #[cold]
    fn note_if_wanted(&mut self) {
        let Some(Step::Key(key)) = self.path.last() else { return };
        let pending = |path: &String| path.ends_with(key.as_str()) && !self.found.contains(path);
        if self.wanted.iter().any(pending) {
            let path = self.printed_path();
            if self.wanted.contains(&path) && !self.found.contains(&path) {
                self.found.push(path);
            }
        }
    }

    fn printed_path(&self) -> String {
        let mut path = String::new();
        for step in &self.path {
            let _ = match step {
                Step::Key(key) if path.is_empty() => write!(path, "{key}"),
                Step::Key(key) => write!(path, ".{key}"),
                Step::Index(index) => write!(path, "[{index}]"),
            };
        }
        path
    }

    fn digits(&mut self, context: &str) -> Result<(), SyntaxError> {
        let start = self.at;
        while matches!(self.peek(), Some(b'0'..=b'9')) {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(self.unexpected(context)) }
    }

    fn number(&mut self) -> Result<Value, SyntaxError> {
        let start = self.at;
        self.eat(b'-');
        if !self.eat(b'0') {
            self.digits("in numeric literal")?;
        }
        if self.eat(b'.') {
            self.digits("after decimal point in numeric literal")?;
        }
        if self.eat(b'e') || self.eat(b'E') {
            let _ = self.eat(b'+') || self.eat(b'-');
            self.digits("in exponent of numeric literal")?;
        }
        let literal = &self.text[start..self.at];
        if let Ok(integer) = literal.parse() {
            return Ok(Value::Int(integer));
        }
        match literal.parse::<f64>() {
            Ok(float) if float.is_finite() => Ok(Value::Float(float)),
            _ => Err(SyntaxError(format!("json: cannot unmarshal number {literal} into Go value of type float64"))),
        }
    }

    fn string(&mut self) -> Result<Text, SyntaxError> {
        self.at += 1;
        let mut unescaped = String::new();
        loop {
            let rest = &self.text[self.at..];
            let run = plain_run(rest.as_bytes());
            self.at += run;
            if self.eat(b'"') {
                return Ok(if unescaped.is_empty() { rest[..run].into() } else { (unescaped + &rest[..run]).into() });
            }
            if !self.eat(b'\\') {
                return Err(self.unexpected("in string literal"));
            }
            unescaped.push_str(&rest[..run]);
            unescaped.push(self.escape()?);
        }
    }

    fn escape(&mut self) -> Result<char, SyntaxError> {
        if self.eat(b'u') {
            return self.code_point();
        }
        let known = self.peek().and_then(|byte| br#""\/bfnrt"#.iter().position(|letter| *letter == byte));
        let at = known.ok_or_else(|| self.unexpected("in string escape code"))?;
        self.at += 1;
        Ok(char::from(b"\"\\/\x08\x0c\n\r\t"[at]))
    }

    fn code_point(&mut self) -> Result<char, SyntaxError> {
        let first = self.hex()?;
        let after_first = self.at;
        if (0xd800..0xdc00).contains(&first) && self.eat(b'\\') && self.eat(b'u') {
            let second = self.hex()?;
            if let Some(Ok(pair)) = char::decode_utf16([first, second]).next() {
                return Ok(pair);
            }
        }
        self.at = after_first;
        Ok(char::from_u32(first.into()).unwrap_or(char::REPLACEMENT_CHARACTER))
    }

    fn hex(&mut self) -> Result<u16, SyntaxError> {
        (0..4).try_fold(0, |unit, _| {
            let digit = self.peek().and_then(|byte| char::from(byte).to_digit(16));
            let digit = digit.ok_or_else(|| self.unexpected("in \\u hexadecimal character escape"))?;
            self.at += 1;
            Ok(unit << 4 | digit as u16)
        })
    }
}

/// The number of bytes before the first quote, backslash or control, found eight at a time.
#[inline]
pub(crate) fn plain_run(text: &[u8]) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    // Sets the top bit of the first byte that is under the limit. A borrow can mark later bytes too, but no earlier one.
    let under = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
    let (words, tail) = text.as_chunks::<8>();
    for (at, word) in words.iter().map(|word| u64::from_le_bytes(*word)).enumerate() {
        let equal = |byte: u8| under(word ^ (ONES * u64::from(byte)), 1);
        let marks = under(word, 0x20) | equal(b'"') | equal(b'\\');
        if marks != 0 {
            return 8 * at + marks.trailing_zeros() as usize / 8;
        }
    }
    8 * words.len() + tail.iter().take_while(|byte| !matches!(**byte, b'"' | b'\\' | ..0x20)).count()
}

/// The last value or, if several maps come last, their union.
fn merge(values: &[&Value]) -> Value {
    let maps = values.iter().rev().take_while(|value| value.as_map().is_some()).count();
    if maps < 2 {
        return values.last().copied().cloned().unwrap_or_default();
    }
    let mut by_key = BTreeMap::<&Text, Vec<&Value>>::new();
    for (key, value) in values[values.len() - maps..].iter().filter_map(|value| value.as_map()).flatten() {
        by_key.entry(key).or_default().push(value);
    }
    by_key.into_iter().map(|(key, values)| (key.clone(), merge(&values))).collect::<Map>().into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value;

    #[test]
    fn broken_text_becomes_replacement_characters() {
        let parsed = parse(b"[\"\\ud83d\\ude00\", \"\\ud83dx\", \"\\ud83d\\u0041\", \"a\xe2\x80b\"]").unwrap();
        assert_eq!(parsed, value!(["😀", "\u{fffd}x", "\u{fffd}A", "a\u{fffd}\u{fffd}b"]));
    }

    #[test]
    fn only_plain_integers_that_fit_are_integers() {
        let parsed = parse(b"[1, -0, 1.0, 1e2, 9223372036854775808]").unwrap();
        assert_eq!(parsed, value!([1, 0, 1.0, 100.0, 9223372036854775808.0]));
    }

    #[test]
    fn repeated_keys_are_reported_and_merged_on_request() {
        let text = br#"{"a":[{"x":1,"x":2}],"m":{"p":1},"m":{"q":2}}"#;
        let merged = parse_with(text, Repeats::Merge).unwrap();
        assert_eq!(merged.document, value!({"a": [{"x": 2}], "m": {"p": 1, "q": 2}}));
        assert_eq!(merged.repeated, ["a[0].x", "m"]);
        assert_eq!(parse(text).unwrap().at("m"), &value!({"q": 2}));
    }

    #[test]
    fn key_paths_come_in_the_order_of_the_text() {
        assert_eq!(key_paths(br#"{"z":1,"b":{"a":1}}"#, &["b.a".into(), "z".into()]), ["z", "b.a"]);
    }

    #[test]
    fn errors_have_the_words_of_go() {
        for (text, message) in [
            ("{", "unexpected end of JSON input"),
            ("{\"a\":1,}", "invalid character '}' looking for beginning of object key string"),
            ("{} x", "invalid character 'x' after top-level value"),
            ("[01]", "invalid character '1' after array element"),
            ("\"a\nb\"", "invalid character '\\n' in string literal"),
            ("nul1", "invalid character '1' in literal null (expecting 'l')"),
        ] {
            assert_eq!(parse(text.as_bytes()).unwrap_err().to_string(), message);
        }
    }

    #[test]
    fn nesting_is_bounded() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse(nested(MAX_DEPTH).as_bytes()).is_ok());
        assert!(parse(nested(MAX_DEPTH + 1).as_bytes()).is_err());
    }

    #[test]
    fn a_plain_run_ends_at_its_first_quote_backslash_or_control() {
        for (byte, at) in (0..=u8::MAX).flat_map(|byte| (0..19).map(move |at| (byte, at))) {
            for filler in [b' ', b'#', b']', 0xff] {
                let mut text = [filler; 19];
                text[at] = byte;
                assert_eq!(plain_run(&text), if matches!(byte, b'"' | b'\\' | ..0x20) { at } else { 19 });
            }
        }
    }
}
