//! Percent escapes, as in URLs and in the names of some headers.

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
