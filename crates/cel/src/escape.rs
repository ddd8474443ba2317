//! How expressions spell property names that are not identifiers.

use std::borrow::Cow;

const ESCAPES: [(&str, &str); 4] = [("__", "__underscores__"), (".", "__dot__"), ("-", "__dash__"), ("/", "__slash__")];

/// Whether the language keeps this word for itself.
pub(crate) fn is_reserved(word: &str) -> bool {
    const WORDS: [&str; 21] = [
        "true",
        "false",
        "null",
        "in",
        "as",
        "break",
        "const",
        "continue",
        "else",
        "for",
        "function",
        "if",
        "import",
        "let",
        "loop",
        "package",
        "namespace",
        "return",
        "var",
        "void",
        "while",
    ];
    WORDS.contains(&word)
}

pub(crate) fn escape(property: &str) -> String {
    if is_reserved(property) {
        return format!("__{property}__");
    }
    ESCAPES.iter().fold(property.to_owned(), |name, (plain, escaped)| name.replace(plain, escaped))
}

/// The property that a name stands for, unless it holds an escape that does not exist.
pub(crate) fn unescape(name: &str) -> Option<Cow<'_, str>> {
    if !name.contains("__") {
        return Some(name.into());
    }
    if let Some(word) = name.strip_prefix("__").and_then(|rest| rest.strip_suffix("__")).filter(|w| is_reserved(w)) {
        return Some(word.into());
    }
    let (mut property, mut rest) = (String::new(), name);
    while let Some(first) = rest.chars().next() {
        let (plain, length) = match ESCAPES.iter().find(|(_, escaped)| rest.starts_with(escaped)) {
            Some((plain, escaped)) => (*plain, escaped.len()),
            None if rest.starts_with("__") && !rest.starts_with("___") => return None,
            None => (&rest[..first.len_utf8()], first.len_utf8()),
        };
        property.push_str(plain);
        rest = &rest[length..];
    }
    Some(property.into())
}
