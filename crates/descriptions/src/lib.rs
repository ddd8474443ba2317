//! What `kubectl explain` says of each built-in type and field: upstream's words, as one compressed blob.

use std::collections::HashMap;
use std::io::Read;
use std::ops::Range;

use flate2::read::DeflateDecoder;

/// Triples of a type, a field and a description, each part ended by a NUL.
static BLOB: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptions"));

/// The descriptions, unpacked. They take about a megabyte.
pub struct Descriptions {
    text: String,
    /// Where each type's fields and their descriptions are in the text.
    by_type: HashMap<String, Vec<[Range<usize>; 2]>>,
}

impl Descriptions {
    /// Unpacks them.
    pub fn unpack() -> Self {
        let mut text = String::new();
        // The build made the blob, so it unpacks.
        let _ = DeflateDecoder::new(BLOB).read_to_string(&mut text);
        let (mut start, mut by_type) = (0, HashMap::<_, Vec<_>>::new());
        let mut parts = text.match_indices('\0').map(|(end, _)| std::mem::replace(&mut start, end + 1)..end);
        while let (Some(name), Some(field), Some(description)) = (parts.next(), parts.next(), parts.next()) {
            by_type.entry(text[name].to_owned()).or_default().push([field, description]);
        }
        Self { text, by_type }
    }

    /// The description of a field of a type, by its OpenAPI name; of the type itself given an empty field.
    pub fn get(&self, type_name: &str, field: &str) -> Option<&str> {
        let mut entries = self.by_type.get(type_name)?.iter().map(|entry| entry.clone().map(|part| &self.text[part]));
        entries.find(|[name, _]| *name == field).map(|[_, description]| description)
    }
}
