//! What `kubectl explain` says of each built-in type and field: upstream's words, as one compressed blob.

use std::collections::HashMap;
use std::io::Read;

use flate2::read::DeflateDecoder;

/// Triples of a type, a field and a description, each part ended by a NUL.
static BLOB: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/descriptions"));

/// The descriptions, unpacked. They take a megabyte, so nobody keeps them.
pub struct Descriptions(HashMap<String, Vec<(String, String)>>);

impl Descriptions {
    /// Unpacks them.
    pub fn unpack() -> Self {
        let mut text = String::new();
        // The build made the blob, so it unpacks.
        let _ = DeflateDecoder::new(BLOB).read_to_string(&mut text);
        let (mut parts, mut by_type) = (text.split('\0').map(String::from), HashMap::<_, Vec<_>>::new());
        while let (Some(name), Some(field), Some(description)) = (parts.next(), parts.next(), parts.next()) {
            by_type.entry(name).or_default().push((field, description));
        }
        Self(by_type)
    }

    /// The description of a field of a type, by its OpenAPI name; of the type itself given an empty field.
    pub fn get(&self, type_name: &str, field: &str) -> Option<&str> {
        self.0.get(type_name)?.iter().find(|entry| entry.0 == field).map(|entry| entry.1.as_str())
    }
}
