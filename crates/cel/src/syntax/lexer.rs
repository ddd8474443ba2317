//! Splits source text into tokens, and decodes string literals.

use crate::issues::Issues;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// An operator, a bracket or a keyword.
    Symbol,
    Name,
    /// A name in backticks, which Kubernetes does not enable.
    QuotedName,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    End,
}

#[derive(Clone, Copy)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

impl Token<'_> {
    pub fn is(&self, symbol: &str) -> bool {
        self.kind == Kind::Symbol && self.text == symbol
    }
}

/// The tokens, of which the last is the end. Text that is no token is reported and skipped.
pub(super) fn tokens<'a>(source: &'a str, issues: &mut Issues) -> Vec<Token<'a>> {
    let (mut tokens, mut at) = (Vec::new(), 0);
    loop {
        let rest = source[at..].trim_start_matches([' ', '\t', '\r', '\n', '\x0c']);
        at = source.len() - rest.len();
        if rest.is_empty() {
            tokens.push(Token { kind: Kind::End, text: "<EOF>", at });
            return tokens;
        }
        if rest.starts_with("//") {
            at += rest.find('\n').unwrap_or(rest.len());
            continue;
        }
        at += match token(rest.as_bytes()) {
            Ok((kind, length)) => {
                tokens.push(Token { kind, text: &rest[..length], at });
                length
            }
            Err(good) => {
                let length = good + rest[good..].chars().next().map_or(0, char::len_utf8);
                issues.report(at, format!("Syntax error: token recognition error at: '{}'", &rest[..length]));
                length
            }
        };
    }
}

fn run(text: &[u8], from: usize, belongs: impl Fn(&u8) -> bool) -> usize {
    from + text.iter().skip(from).take_while(|byte| belongs(byte)).count()
}

/// The kind and length of the first token, or how many bytes could still have become one.
fn token(text: &[u8]) -> Result<(Kind, usize), usize> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    match text {
        [b'=' | b'!' | b'<' | b'>', b'=', ..] | [b'&', b'&', ..] | [b'|', b'|', ..] => Ok((Kind::Symbol, 2)),
        [b'=' | b'&' | b'|', ..] => Err(1),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Ok(number(text)),
        [b'"' | b'\'', ..] => string(text),
        [b'`', ..] => match run(text, 1, |byte| is_word(byte) || b".-/ ".contains(byte)) {
            end if end > 1 && text.get(end) == Some(&b'`') => Ok((Kind::QuotedName, end + 1)),
            end => Err(end),
        },
        [first, ..] if b"<>[]{}().,-!?:+*/%".contains(first) => Ok((Kind::Symbol, 1)),
        [first, ..] if is_word(first) => string(text).or_else(|_| {
            let end = run(text, 0, is_word);
            let is_keyword = matches!(&text[..end], b"in" | b"true" | b"false" | b"null");
            Ok((if is_keyword { Kind::Symbol } else { Kind::Name }, end))
        }),
        _ => Err(0),
    }
}

fn number(text: &[u8]) -> (Kind, usize) {
    let is_hex = matches!(text, [b'0', b'x', digit, ..] if digit.is_ascii_hexdigit());
    let whole = if is_hex { run(text, 2, u8::is_ascii_hexdigit) } else { run(text, 0, u8::is_ascii_digit) };
    let mut end = whole;
    if !is_hex {
        if let [b'.', b'0'..=b'9', ..] = text[end..] {
            end = run(text, end + 1, u8::is_ascii_digit);
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = text[end..] {
            end = run(text, end + 2, u8::is_ascii_digit);
        }
    }
    match text.get(end) {
        _ if end > whole => (Kind::Double, end),
        Some(b'u' | b'U') => (Kind::Uint, end + 1),
        _ => (Kind::Int, end),
    }
}

/// The opening of a string: `b`, `r`, and one or three quotes.
struct Opening {
    is_bytes: bool,
    is_raw: bool,
    prefix: usize,
    quotes: usize,
}

fn opening(text: &[u8]) -> Option<Opening> {
    let is_bytes = matches!(text.first(), Some(b'b' | b'B'));
    let is_raw = matches!(text.get(usize::from(is_bytes)), Some(b'r' | b'R'));
    let prefix = usize::from(is_bytes) + usize::from(is_raw);
    let quote = *text.get(prefix).filter(|byte| matches!(byte, b'"' | b'\''))?;
    Some(Opening { is_bytes, is_raw, prefix, quotes: if text[prefix..].starts_with(&[quote; 3]) { 3 } else { 1 } })
}

fn string(text: &[u8]) -> Result<(Kind, usize), usize> {
    let Opening { is_bytes, is_raw, prefix, quotes } = opening(text).ok_or(0_usize)?;
    let mut at = prefix + quotes;
    while !text[at..].starts_with(&text[prefix..prefix + quotes]) {
        at += match text.get(at) {
            None => return Err(at),
            Some(b'\r' | b'\n') if quotes == 1 => return Err(at),
            Some(b'\\') if !is_raw => escape(&text[at..]).map_err(|good| at + good)?.1,
            Some(_) => 1,
        };
    }
    Ok((if is_bytes { Kind::Bytes } else { Kind::String }, at + quotes))
}

/// The value and length of an escape, or how many of its bytes are good.
fn escape(text: &[u8]) -> Result<(u32, usize), usize> {
    let (start, end, radix) = match text.get(1) {
        Some(b'x' | b'X') => (2, 4, 16),
        Some(b'u') => (2, 6, 16),
        Some(b'U') => (2, 10, 16),
        Some(b'0'..=b'3') => (1, 4, 8),
        letter => {
            let at = b"abfnrtv\"'\\?`".iter().position(|known| Some(known) == letter).ok_or(1_usize)?;
            return Ok((b"\x07\x08\x0c\n\r\t\x0b\"'\\?`"[at].into(), 2));
        }
    };
    let digit = |at: usize| text.get(at).and_then(|byte| char::from(*byte).to_digit(radix)).ok_or(at);
    (start..end).try_fold(0, |value, at| Ok(value * radix + digit(at)?)).map(|value| (value, end))
}

/// The content of a string or bytes token.
pub(super) fn unquote(token: &str) -> Result<Vec<u8>, &'static str> {
    const INVALID: &str = "unable to unescape string";
    let Opening { is_bytes, is_raw, prefix, quotes } = opening(token.as_bytes()).ok_or(INVALID)?;
    let content = token[prefix + quotes..token.len() - quotes].replace("\r\n", "\n").replace('\r', "\n");
    let (mut out, mut rest) = (Vec::new(), content.as_bytes());
    while let [first, ..] = rest {
        let (value, length) = if *first == b'\\' && !is_raw { escape(rest).map_err(|_| INVALID)? } else { (0, 1) };
        match length {
            1 => out.push(*first),
            6.. if is_bytes => return Err(INVALID),
            _ if is_bytes => out.push(value as u8),
            _ => out.extend(char::from_u32(value).ok_or("invalid unicode code point")?.to_string().bytes()),
        }
        rest = &rest[length..];
    }
    Ok(out)
}
