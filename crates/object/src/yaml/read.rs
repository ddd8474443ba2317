//! Builds a document from the events of a YAML parser.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt;

use base64::Engine;
use granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::scalar::{self, Scalar};
use crate::{MAX_DEPTH, Map, Quoted, Text, Value};

/// No more repeated keys than this are reported for one document.
const MAX_REPORTED: usize = 100;
/// What aliases and merges may add to a document, in the units of [`Node::weight`].
const MAX_COPIED_WEIGHT: usize = 16 << 20;
/// The weight of a node apart from its text.
const NODE_WEIGHT: usize = 16;

/// The text is not YAML, or has no equivalent in JSON. The reference puts `error converting YAML to JSON: ` in front.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct SyntaxError(String);

fn fault(why: impl fmt::Display) -> SyntaxError {
    SyntaxError(format!("yaml: {why}"))
}

/// A key that was set again. It prints as the reference's `line 7: key "k" already set in map`.
#[derive(Clone, Debug, PartialEq)]
pub struct RepeatedKey {
    /// The line of the later value, from 1.
    pub line: usize,
    /// The key.
    pub key: Text,
}

impl fmt::Display for RepeatedKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: key {} already set in map", self.line, Quoted(&self.key))
    }
}

/// A document, and the keys that were repeated in it.
#[derive(Debug)]
pub struct Parsed {
    /// The document; null if the text holds none.
    pub document: Value,
    /// Keys that were set twice, by a merge too. The later value stays.
    pub repeated: Vec<RepeatedKey>,
}

impl Parsed {
    /// What the reference's strict reader says about the repeated keys, if there are any.
    pub fn strict_error(&self) -> Option<String> {
        let lines: String = self.repeated.iter().map(|key| format!("\n  {key}")).collect();
        (!lines.is_empty()).then(|| format!("yaml: unmarshal errors:{lines}"))
    }
}

/// Parses the first document of a text in UTF-8 or, after a byte order mark, UTF-16.
pub fn parse(bytes: &[u8]) -> Result<Parsed, SyntaxError> {
    let text = decode(bytes)?;
    let options = granit_parser::options! {
        emit_comments: false,
        emit_unresolved_aliases: true,
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        flow_nesting_limit: MAX_DEPTH + 1,
        block_nesting_limit: MAX_DEPTH + 1,
    };
    let mut builder = Builder::default();
    for event in Parser::new_from_str_with_options(text.strip_prefix('\u{feff}').unwrap_or(&text), options) {
        let (event, span) =
            event.map_err(|error| fault(format!("line {}: {}", error.marker().line(), error.info())))?;
        builder.accept(event, span.start.line())?;
        if builder.root.is_some() {
            break;
        }
    }
    Ok(Parsed { document: builder.root.unwrap_or_default(), repeated: builder.repeated })
}

fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, SyntaxError> {
    let utf16 = |unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit))
            .collect::<Result<Cow<'_, str>, _>>()
            .map_err(|_| fault("invalid low surrogate area")),
        _ => Err(fault("incomplete UTF-16 character")),
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ => Cow::Borrowed(str::from_utf8(bytes).map_err(|error| match bytes[error.valid_up_to()] {
            0x80..0xc0 | 0xf8.. => fault("invalid leading UTF-8 octet"),
            _ if error.error_len().is_none() => fault("incomplete UTF-8 octet sequence"),
            _ => fault("invalid trailing UTF-8 octet"),
        })?),
    };
    let forbidden =
        |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\u{85}') || matches!(c, '\u{fffe}' | '\u{ffff}');
    if text.contains(forbidden) { Err(fault("control characters are not allowed")) } else { Ok(text) }
}

/// A finished node. A scalar keeps its YAML type until it is known to be a key or a value.
#[derive(Clone)]
struct Node {
    content: Content,
    /// A measure of the memory that the node would take if it shared nothing.
    weight: usize,
    height: usize,
}

#[derive(Clone)]
enum Content {
    Scalar(Scalar),
    /// An unquoted `<<`.
    Merge,
    Collection(Value),
}

impl Content {
    fn into_value(self) -> Result<Value, SyntaxError> {
        Ok(match self {
            Self::Collection(value) => value,
            Self::Merge => "<<".into(),
            Self::Scalar(Scalar::Null) => Value::Null,
            Self::Scalar(Scalar::Bool(flag)) => flag.into(),
            Self::Scalar(Scalar::Int(number)) => number.into(),
            Self::Scalar(Scalar::Str(text)) => text.into(),
            Self::Scalar(Scalar::Float(number)) if number.is_finite() => scalar::through_json(number),
            Self::Scalar(Scalar::Float(number)) => {
                return Err(SyntaxError(format!("json: unsupported value: {number:+}").replace("inf", "Inf")));
            }
        })
    }

    fn into_key(self) -> Result<Text, SyntaxError> {
        Ok(match self {
            Self::Collection(value) => return Err(fault(format!("invalid map key: an {}", value.type_name()))),
            Self::Scalar(Scalar::Null) => return Err(SyntaxError("unsupported map key: null".into())),
            Self::Merge => "<<".into(),
            Self::Scalar(Scalar::Str(text)) => text,
            Self::Scalar(Scalar::Bool(flag)) => flag.to_string().into(),
            Self::Scalar(Scalar::Int(number)) => number.to_string().into(),
            // The reference prints a key with single precision.
            Self::Scalar(Scalar::Float(number)) => match number as f32 {
                key if key.is_finite() => scalar::general(format!("{key:e}"), key.to_string()).into(),
                key => key.to_string().replace("inf", ".inf").replace("NaN", ".nan").into(),
            },
        })
    }
}

/// A collection whose end has not come yet.
struct Open {
    children: Children,
    anchor: usize,
    line: usize,
    weight: usize,
    height: usize,
}

enum Children {
    Items(Vec<Value>),
    /// With the key that waits for its value.
    Entries(BTreeMap<Text, Value>, Option<Content>),
}

#[derive(Default)]
struct Builder {
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    copied_weight: usize,
    repeated: Vec<RepeatedKey>,
    root: Option<Value>,
}

impl Builder {
    fn accept(&mut self, event: Event<'_>, line: usize) -> Result<(), SyntaxError> {
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let content = scalar_content(&value, matches!(style, ScalarStyle::Plain { .. }), tag.as_deref())?;
                self.finish(Node { content, weight: NODE_WEIGHT + value.len(), height: 0 }, anchor_id, line)
            }
            Event::SequenceStart { anchor_id, .. } => self.begin(Children::Items(Vec::new()), anchor_id, line),
            Event::MappingStart { anchor_id, .. } => {
                self.begin(Children::Entries(BTreeMap::new(), None), anchor_id, line)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Open { children, anchor, line, weight, height }) = self.open.pop() else { return Ok(()) };
                let content = Content::Collection(match children {
                    Children::Items(items) => items.into(),
                    Children::Entries(entries, _) => Map::from_entries(entries.into_iter().collect()).into(),
                });
                self.finish(Node { content, weight, height }, anchor, line)
            }
            Event::Alias { anchor_id, .. } => {
                let node = self.anchors.get(&anchor_id).ok_or_else(|| fault("anchor value contains itself"))?.clone();
                charge(&mut self.copied_weight, node.weight)?;
                self.check_depth(node.height)?;
                self.finish(node, 0, line)
            }
            Event::UnresolvedAlias { name, .. } => Err(fault(format!("unknown anchor '{name}' referenced"))),
            _ => Ok(()),
        }
    }

    fn check_depth(&self, added: usize) -> Result<(), SyntaxError> {
        if self.open.len() + added > MAX_DEPTH {
            Err(fault(format!("exceeded max depth of {MAX_DEPTH}")))
        } else {
            Ok(())
        }
    }

    fn begin(&mut self, children: Children, anchor: usize, line: usize) -> Result<(), SyntaxError> {
        self.check_depth(1)?;
        self.open.push(Open { children, anchor, line, weight: NODE_WEIGHT, height: 1 });
        Ok(())
    }

    /// Hands a node to its parent.
    fn finish(&mut self, node: Node, anchor: usize, line: usize) -> Result<(), SyntaxError> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            self.root = Some(node.content.into_value()?);
            return Ok(());
        };
        parent.weight += node.weight;
        parent.height = parent.height.max(node.height + 1);
        let (entries, waiting) = match &mut parent.children {
            Children::Items(items) => return node.content.into_value().map(|item| items.push(item)),
            Children::Entries(entries, waiting) => (entries, waiting),
        };
        let mut set = |key: Text, value| {
            if entries.insert(key.clone(), value).is_some() && self.repeated.len() < MAX_REPORTED {
                self.repeated.push(RepeatedKey { line, key });
            }
        };
        match waiting.take() {
            None => *waiting = Some(node.content),
            // Unlike the standard, the reference lets a merge replace the keys above it.
            Some(Content::Merge) => {
                let sources = node.content.into_value()?;
                for source in sources.as_list().unwrap_or(std::slice::from_ref(&sources)).iter().rev() {
                    let source = source.as_map();
                    let source =
                        source.ok_or_else(|| fault("map merge requires map or sequence of maps as the value"))?;
                    charge(&mut self.copied_weight, source.len() * NODE_WEIGHT)?;
                    source.iter().for_each(|(key, value)| set(key.clone(), value.clone()));
                }
            }
            Some(key) => set(key.into_key()?, node.content.into_value()?),
        }
        Ok(())
    }
}

fn charge(copied_weight: &mut usize, weight: usize) -> Result<(), SyntaxError> {
    *copied_weight += weight;
    if *copied_weight > MAX_COPIED_WEIGHT { Err(fault("document contains excessive aliasing")) } else { Ok(()) }
}

fn scalar_content(text: &str, plain: bool, tag: Option<&Tag>) -> Result<Content, SyntaxError> {
    let string = || Scalar::Str(text.into());
    let kind = tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:").unwrap_or_default());
    Ok(Content::Scalar(match kind.as_deref() {
        None if plain && text == "<<" => return Ok(Content::Merge),
        Some("merge") if text == "<<" => return Ok(Content::Merge),
        None if plain => scalar::resolve(text).unwrap_or_else(string),
        Some("binary") => {
            let bytes = base64::prelude::BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
            let bytes = bytes.map_err(|_| fault("!!binary value contains invalid base64 data"))?;
            Scalar::Str(String::from_utf8_lossy(&bytes).into())
        }
        Some("timestamp") if scalar::is_timestamp(text) => string(),
        Some(wanted @ ("null" | "bool" | "int" | "float" | "timestamp")) => {
            let resolved = scalar::resolve(text).unwrap_or_else(string);
            let found = match resolved {
                Scalar::Null => "null",
                Scalar::Bool(_) => "bool",
                Scalar::Int(_) => "int",
                Scalar::Float(_) => "float",
                Scalar::Str(_) => "str",
            };
            if found != wanted && (found, wanted) != ("int", "float") {
                return Err(fault(format!("cannot decode !!{found} `{text}` as a !!{wanted}")));
            }
            resolved
        }
        _ => string(),
    }))
}
