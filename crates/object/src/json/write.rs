//! Prints values as JSON, with Go's escapes, floats and field order.

use std::io::Write;

use crate::schema::StructType;
use crate::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
enum Structs {
    InDeclaredOrder,
    Sorted,
    /// As the reference's internal types print, having no JSON tags: every field, by its Go name.
    Internal,
}

/// Appends compact JSON. Structs print their fields in Go's order, and maps sorted.
pub fn write(out: &mut Vec<u8>, value: &Value) {
    write_value(out, value, Structs::InDeclaredOrder);
}

/// Appends compact JSON with every key sorted, as a custom resource prints.
pub fn write_sorted(out: &mut Vec<u8>, value: &Value) {
    write_value(out, value, Structs::Sorted);
}

/// Compact JSON, as [`write`] appends it.
pub fn to_vec(value: &Value) -> Vec<u8> {
    let mut out = Vec::new();
    write(&mut out, value);
    out
}

/// A value as a validation message shows it.
pub fn to_message(value: &Value) -> String {
    let mut out = Vec::new();
    write_value(&mut out, value, Structs::Internal);
    String::from_utf8_lossy(&out).into_owned()
}

fn write_value(out: &mut Vec<u8>, value: &Value, structs: Structs) {
    match value {
        Value::Null => out.extend_from_slice(b"null"),
        Value::Bool(flag) => out.extend_from_slice(if *flag { b"true" } else { b"false" }),
        Value::Int(number) => out.extend_from_slice(itoa::Buffer::new().format(*number).as_bytes()),
        Value::Float(number) => write_float(out, *number),
        Value::Str(text) => write_string(out, text.as_bytes()),
        Value::List(items) => {
            out.push(b'[');
            for (index, item) in items.iter().enumerate() {
                if index > 0 {
                    out.push(b',');
                }
                write_value(out, item, structs);
            }
            out.push(b']');
        }
        Value::Map(map) => write_map(out, map, structs),
    }
}

fn write_map(out: &mut Vec<u8>, map: &Map, structs: Structs) {
    if let Some(text) = map.json_text() {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'{');
    let start = out.len();
    let mut entry = |key: &str, value: &Value| {
        if out.len() > start {
            out.push(b',');
        }
        write_string(out, key.as_bytes());
        out.push(b':');
        write_value(out, value, structs);
    };
    match map.struct_type().filter(|_| structs != Structs::Sorted) {
        None => map.iter().for_each(|(key, value)| entry(key, value)),
        Some(ty) => {
            let internal = structs == Structs::Internal && has_internal_twin(ty);
            for &index in ty.json_order {
                let field = &ty.fields[usize::from(index)];
                match (map.field(ty, index), internal) {
                    (Some(value), false) => entry(&field.name, value),
                    (None, false) => {}
                    (Some(value), true) => entry(field.go_name, value),
                    (None, true) => entry(field.go_name, &if field.pointer { Value::Null } else { field.ty.zero() }),
                }
            }
        }
    }
    out.push(b'}');
}

fn has_internal_twin(ty: &StructType) -> bool {
    !ty.name.starts_with("io.k8s.apimachinery.")
}

/// Appends a float in the shortest form that reads back, with an exponent only when it is very large or small.
pub fn write_float(out: &mut Vec<u8>, number: f64) {
    let _ = match number.abs() {
        1e21.. => write!(out, "{}", format!("{number:e}").replace('e', "e+")),
        size if size != 0.0 && size < 1e-6 => write!(out, "{number:e}"),
        _ => write!(out, "{number}"),
    };
}

/// Whether a byte may need an escape: a control, one of `"&<>\`, or 0xE2, which opens U+2028 and U+2029. It has no
/// branch, so that it vectorises.
const fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte | 4 == b'&') | (byte | 2 == b'>') | (byte == b'\\') | (byte == 0xe2)
}

/// Most text needs no escape, so it is checked a block at a time. The blocks at its two ends may overlap.
#[inline(always)]
fn is_plain(text: &[u8]) -> bool {
    fn plain<const N: usize>(block: &[u8; N]) -> bool {
        block.iter().fold(0, |any, byte| any | u8::from(is_special(*byte))) == 0
    }
    if let Some(last) = text.last_chunk::<16>() {
        text.as_chunks::<16>().0.iter().all(plain) && plain(last)
    } else if let (Some(first), Some(last)) = (text.first_chunk::<8>(), text.last_chunk::<8>()) {
        plain(first) & plain(last)
    } else {
        !text.iter().any(|byte| SPECIAL[usize::from(*byte)])
    }
}

/// [`is_special`], for one byte at a time.
static SPECIAL: [bool; 256] = {
    let mut special = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        special[byte] = is_special(byte as u8);
        byte += 1;
    }
    special
};

/// Appends UTF-8 text as a JSON string, safe to embed in HTML as Go's is.
pub fn write_string(out: &mut Vec<u8>, text: &[u8]) {
    out.push(b'"');
    if is_plain(text) {
        out.extend_from_slice(text);
    } else {
        write_escaped(out, text);
    }
    out.push(b'"');
}

#[inline(never)]
fn write_escaped(out: &mut Vec<u8>, mut text: &[u8]) {
    out.reserve(text.len());
    while let Some(run) = text.iter().position(|byte| SPECIAL[usize::from(*byte)]) {
        out.extend_from_slice(&text[..run]);
        let mut used = 1;
        match text[run..] {
            [byte @ (b'"' | b'\\'), ..] => out.extend_from_slice(&[b'\\', byte]),
            [byte @ (8..=10 | 12 | 13), ..] => out.extend_from_slice(&[b'\\', b"btn_fr"[usize::from(byte) - 8]]),
            [0xe2, 0x80, last @ (0xa8 | 0xa9), ..] => {
                out.extend_from_slice(if last == 0xa8 { b"\\u2028" } else { b"\\u2029" });
                used = 3;
            }
            [0xe2, ..] => out.push(0xe2),
            _ => drop(write!(out, "\\u{:04x}", text[run])),
        }
        text = &text[run + used..];
    }
    out.extend_from_slice(text);
}

/// Lays compact JSON out over lines, indented by two spaces.
pub fn indent(compact: &[u8]) -> Vec<u8> {
    /// Deeper levels are not indented further, or a small document could print as gigabytes.
    const MAX_LEVELS: usize = 64;
    let mut out = Vec::with_capacity(compact.len() * 2);
    let new_line = |out: &mut Vec<u8>, depth: usize| {
        out.push(b'\n');
        out.resize(out.len() + 2 * depth.min(MAX_LEVELS), b' ');
    };
    let (mut depth, mut in_string, mut escaped) = (0_usize, false, false);
    for (at, &byte) in compact.iter().enumerate() {
        if in_string {
            out.push(byte);
            (in_string, escaped) = (escaped || byte != b'"', !escaped && byte == b'\\');
            continue;
        }
        if matches!(byte, b'}' | b']') && !matches!(out.last(), Some(b'{' | b'[')) {
            depth = depth.saturating_sub(1);
            new_line(&mut out, depth);
        }
        out.push(byte);
        match byte {
            b'"' => in_string = true,
            b':' => out.push(b' '),
            b',' => new_line(&mut out, depth),
            b'{' | b'[' if !matches!(compact.get(at + 1), Some(b'}' | b']')) => {
                depth += 1;
                new_line(&mut out, depth);
            }
            _ => {}
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value;

    #[test]
    fn strings_are_escaped_as_go_does() {
        assert_eq!(value!("<a>&\"\\\n\0\u{2028}€").to_string(), r#""\u003ca\u003e\u0026\"\\\n\u0000\u2028€""#);
    }

    #[test]
    fn a_special_byte_is_found_at_any_place_in_text_of_any_length() {
        for byte in 0..=u8::MAX {
            let expected = !matches!(byte, ..0x20 | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2);
            for (length, at) in (1..40).flat_map(|length| (0..length).map(move |at| (length, at))) {
                let mut text = vec![b'a'; length];
                text[at] = byte;
                assert_eq!(is_plain(&text), expected, "{}", text.escape_ascii());
            }
        }
    }

    #[test]
    fn floats_print_as_go_does() {
        assert_eq!(value!([1.0, 0.25, 1e20, 1e21, 1.5e-7]).to_string(), "[1,0.25,100000000000000000000,1e+21,1.5e-7]");
    }

    #[test]
    fn indenting_leaves_strings_and_empty_collections_alone() {
        let indented = indent(br#"{"a":[],"b":["x\\","{,\":"]}"#);
        let expected = "{\n  \"a\": [],\n  \"b\": [\n    \"x\\\\\",\n    \"{,\\\":\"\n  ]\n}";
        assert_eq!(String::from_utf8(indented).unwrap(), expected);
    }
}
