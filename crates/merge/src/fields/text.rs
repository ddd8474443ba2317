//! `fieldsV1`: a field set as nested JSON objects. It is read and written without a tree of values in between.
//!
//! A key is a step: `f:name`, `k:{"name":"a"}`, `v:"a"` or `i:0`. A path is a member if its object is empty or has
//! the key `.`.

use std::borrow::Cow;

use keelson_object::{MAX_DEPTH, Map, Value, json};

use super::{FieldSet, Step};

/// A set nests as deeply as its object but starts further down, and a list of such objects must still decode.
/// Whatever lies deeper than this is owned as one value.
const MAX_WRITTEN_DEPTH: usize = MAX_DEPTH - 16;

impl FieldSet {
    pub fn read(fields: &Map) -> Result<Self, String> {
        let mut set = match fields.json_text() {
            Some(text) => Reader { text, at: 0 }.set(0),
            None => Reader { text: &Value::from(fields.clone()).to_string(), at: 0 }.set(0),
        }?;
        set.member = false;
        Ok(set)
    }

    pub fn write(&self) -> Map {
        let mut out = Vec::with_capacity(1024);
        write_set(&mut out, &mut Vec::new(), self, 0);
        Map::from_json_text(std::str::from_utf8(&out).unwrap_or("{}"))
    }
}

/// How many members of `wanted` the text has too. Builds no set, and skips what `wanted` does not reach.
pub(crate) fn count_members(text: &str, wanted: &FieldSet) -> Result<usize, String> {
    Reader { text, at: 0 }.count(wanted)
}

fn write_set(out: &mut Vec<u8>, key: &mut Vec<u8>, set: &FieldSet, depth: usize) {
    out.push(b'{');
    if !set.children().is_empty() && depth < MAX_WRITTEN_DEPTH {
        if set.member && depth > 0 {
            out.extend_from_slice(br#"".":{},"#);
        }
        for (step, child) in set.children() {
            write_step(out, key, step);
            out.push(b':');
            write_set(out, key, child, depth + 1);
            out.push(b',');
        }
        out.pop();
    }
    out.push(b'}');
}

fn write_step(out: &mut Vec<u8>, scratch: &mut Vec<u8>, step: &Step) {
    let mut printed = |value: &Value| {
        scratch.clear();
        json::write_sorted(scratch, value);
    };
    let (letter, text) = match step {
        Step::Field(name) => (b'f', name.as_bytes()),
        Step::Key(value) | Step::Value(value) => {
            printed(value);
            (if matches!(step, Step::Key(_)) { b'k' } else { b'v' }, scratch.as_slice())
        }
        Step::Index(index) => {
            printed(&Value::Int(*index));
            (b'i', scratch.as_slice())
        }
    };
    out.extend_from_slice(&[b'"', letter]);
    // The string's own opening quote becomes the colon.
    let colon = out.len();
    json::write_string(out, text);
    out[colon] = b':';
}

/// The step that a key stands for; `None` for a kind of step that a later version may add.
fn read_step(key: &str) -> Result<Option<Step>, String> {
    let value = |text: &str| json::parse(text.as_bytes()).map_err(|error| error.to_string());
    Ok(Some(match key.as_bytes() {
        [] | [_] => return Err("key must be 2 characters long:".into()),
        [b'f', b':', ..] => Step::Field(key[2..].into()),
        [b'v', b':', ..] => Step::Value(value(&key[2..])?),
        [b'k', b':', ..] => match value(&key[2..])? {
            fields @ Value::Map(_) => Step::Key(fields),
            _ => return Err(format!("not a list key: {key}")),
        },
        [b'i', b':', ..] => Step::Index(key[2..].parse().map_err(|_| format!("not a list index: {key}"))?),
        [_, b':', ..] => return Ok(None),
        _ => return Err(format!("missing colon: {key}")),
    }))
}

/// A cursor on text that is known to be JSON.
struct Reader<'a> {
    text: &'a str,
    at: usize,
}

/// What was seen of one object.
#[derive(Default)]
struct Level {
    dot: bool,
    steps: bool,
}

impl Level {
    fn is_member(&self) -> bool {
        self.dot || !self.steps
    }
}

impl<'a> Reader<'a> {
    fn set(&mut self, depth: usize) -> Result<FieldSet, String> {
        if depth > MAX_DEPTH {
            return Err("exceeded max depth".into());
        }
        let (mut level, mut children) = (Level::default(), Vec::new());
        if self.open()? {
            while let Some(step) = self.next_step(&mut level)? {
                children.push((step, self.set(depth + 1)?));
            }
        }
        Ok(FieldSet::from_children(level.is_member(), children))
    }

    fn count(&mut self, wanted: &FieldSet) -> Result<usize, String> {
        let (mut level, mut count) = (Level::default(), 0);
        if self.open()? {
            while let Some(step) = self.next_step(&mut level)? {
                match wanted.child(&step) {
                    Some(below) => count += self.count(below)?,
                    None => self.skip_value(),
                }
            }
        }
        Ok(count + usize::from(wanted.member && level.is_member()))
    }

    /// Enters an object. Null is passed over instead, and counts as an empty one.
    fn open(&mut self) -> Result<bool, String> {
        match self.token() {
            Some(b'{') => self.at += 1,
            Some(b'n') => {
                self.skip_value();
                return Ok(false);
            }
            _ => return Err("a set of fields must be an object".into()),
        }
        Ok(true)
    }

    /// Moves to the value of the object's next step, or else out of the object.
    fn next_step(&mut self, level: &mut Level) -> Result<Option<Step>, String> {
        while self.token() == Some(b'"') {
            let key = self.key()?;
            if key == "." {
                level.dot = true;
            } else if let Some(step) = read_step(&key)? {
                level.steps = true;
                return Ok(Some(step));
            }
            self.skip_value();
        }
        self.at += 1;
        Ok(None)
    }

    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// Moves past spaces and separators, and returns the byte there.
    fn token(&mut self) -> Option<u8> {
        while matches!(self.byte(), Some(b',' | b':' | ..=b' ')) {
            self.at += 1;
        }
        self.byte()
    }

    fn key(&mut self) -> Result<Cow<'a, str>, String> {
        let start = self.at;
        let escaped = self.skip_string();
        let key = if escaped {
            let parsed = self.text.get(start..self.at).and_then(|quoted| json::parse(quoted.as_bytes()).ok());
            parsed.and_then(|key| Some(Cow::Owned(key.as_str()?.to_owned())))
        } else {
            self.text.get(start + 1..self.at - 1).map(Cow::Borrowed)
        };
        key.ok_or_else(|| "a key is not a JSON string".into())
    }

    /// Returns whether the string has an escape.
    fn skip_string(&mut self) -> bool {
        let mut escaped = false;
        self.at += 1;
        while let Some(byte) = self.byte().filter(|byte| *byte != b'"') {
            escaped |= byte == b'\\';
            self.at += 1 + usize::from(byte == b'\\');
        }
        self.at += 1;
        escaped
    }

    fn skip_value(&mut self) {
        let mut depth = 0_usize;
        self.token();
        while let Some(byte) = self.byte() {
            match byte {
                b'"' => {
                    self.skip_string();
                    continue;
                }
                b',' | b'}' | b']' if depth == 0 => return,
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
        }
    }
}
