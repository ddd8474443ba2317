//! Reaches the ObjectMeta of an encoded object without decoding it. It is field 1 of every stored kind.

use super::wire::{self, Reader, WireError};

const RESOURCE_VERSION: u64 = 6;

/// The encoded ObjectMeta of a message that we wrote, and the rest of the message.
pub fn split(message: &[u8]) -> Result<(&[u8], &[u8]), WireError> {
    let mut reader = Reader::new(message);
    match reader.field()? {
        Some((1, metadata)) => Ok((metadata.bytes()?, reader.rest)),
        _ => Err(WireError::new("the message does not start with its metadata")),
    }
}

/// A copy of a message that we wrote, with another resourceVersion.
pub fn with_resource_version(message: &[u8], version: &str) -> Result<Vec<u8>, WireError> {
    let (metadata, rest) = split(message)?;
    let mut reader = Reader::new(metadata);
    let before = loop {
        let start = metadata.len() - reader.rest.len();
        match reader.field()? {
            Some((RESOURCE_VERSION, _)) => break &metadata[..start],
            Some(_) => {}
            None => return Err(WireError::new("the metadata has no resourceVersion field")),
        }
    };
    let length = before.len() + wire::field_size(version.len()) + reader.rest.len();
    let mut out = Vec::with_capacity(wire::field_size(length) + rest.len());
    wire::put_header(&mut out, 1, length);
    out.extend_from_slice(before);
    wire::put_bytes(&mut out, RESOURCE_VERSION as u8, version.as_bytes());
    out.extend_from_slice(reader.rest);
    out.extend_from_slice(rest);
    Ok(out)
}
