//! Go's `%q`, which is how messages quote what a user wrote.

use std::fmt::{self, Write};

/// Displays a string in double quotes, with everything unprintable escaped.
#[derive(Clone, Copy, Debug)]
pub struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\x07'..='\r' => write!(f, "\\{}", char::from(b"abtnvfr"[c as usize - 7]))?,
                '\0'..='\x1f' | '\x7f' => write!(f, "\\x{:02x}", c as u32)?,
                _ if Self::is_printable(c) => f.write_char(c)?,
                '\0'..='\u{ffff}' => write!(f, "\\u{:04x}", c as u32)?,
                _ => write!(f, "\\U{:08x}", c as u32)?,
            }
        }
        f.write_char('"')
    }
}

impl Quoted<'_> {
    /// Whether Go counts a character as printable.
    pub fn is_printable(c: char) -> bool {
        // Rust escapes the same classes as Go, but a combining mark only at the start of a string.
        if c.is_ascii() { !c.is_ascii_control() } else { format!("a{c}").escape_debug().count() == 2 }
    }
}

#[cfg(test)]
mod tests {
    use super::Quoted;

    #[test]
    fn control_and_invisible_characters_are_escaped() {
        let quoted = Quoted("a\"\\\n\x1b'é e\u{301}\u{a0}\u{202e}😀").to_string();
        assert_eq!(quoted, "\"a\\\"\\\\\\n\\x1b'é e\u{301}\\u00a0\\u202e😀\"");
    }
}
