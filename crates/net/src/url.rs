//! The text of URLs: dot segments, and percent escapes, which the names of some headers have too.

use std::borrow::Cow;

/// Decodes percent escapes; `None` if one is malformed.
pub fn unescape_percent(text: &str) -> Option<Cow<'_, str>> {
    let mut pieces = text.split('%');
    let first = pieces.next().unwrap_or_default();
    if first.len() == text.len() {
        return Some(text.into());
    }
    let mut bytes = first.as_bytes().to_vec();
    for piece in pieces {
        let (digits, rest) = piece.split_at_checked(2).filter(|(digits, _)| !digits.starts_with('+'))?;
        bytes.push(u8::from_str_radix(digits, 16).ok()?);
        bytes.extend_from_slice(rest.as_bytes());
    }
    Some(String::from_utf8_lossy(&bytes).into_owned().into())
}

/// Percent-escapes all but letters, digits, `-._~` and the bytes in `kept`.
pub fn escape_percent(text: &str, kept: &[u8]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) || kept.contains(&byte) {
            escaped.push(byte.into());
        } else {
            escaped += &format!("%{byte:02X}");
        }
    }
    escaped
}

/// An absolute path without empty and dot segments. A final slash stays.
pub fn resolve_dots(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            _ => segments.push(segment),
        }
    }
    segments.extend(path.ends_with('/').then_some(""));
    format!("/{}", segments.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_cannot_climb_above_the_root() {
        let resolved = ["", "/", "//", "/a/b/../c//d/", "/../../a", "//host", "/a/./c/../b/"].map(resolve_dots);
        assert_eq!(resolved, ["/", "/", "/", "/a/c/d/", "/a", "/host", "/a/b/"]);
    }

    #[test]
    fn what_is_escaped_reads_back() {
        let escaped = escape_percent("a b/ü%~", b"/");
        assert_eq!(escaped, "a%20b/%C3%BC%25~");
        assert_eq!(unescape_percent(&escaped).unwrap(), "a b/ü%~");
    }
}
