//! The `k8s\0` envelope, which names the type of the message in it. Clients and the store both see it.

use super::wire::{self, WireError};

const MAGIC: &[u8] = b"k8s\0";
/// An empty content encoding and content type, which the reference always writes.
pub const TRAILER: &[u8] = b"\x1a\x00\x22\x00";

/// An opened envelope.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// The `apiVersion` of the message.
    pub api_version: &'a str,
    /// The `kind` of the message.
    pub kind: &'a str,
    /// The message.
    pub message: &'a [u8],
}

/// Whether bytes start as an envelope does.
pub fn is_envelope(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

/// Opens an envelope.
pub fn open(bytes: &[u8]) -> Result<Envelope<'_>, WireError> {
    let body = match bytes.strip_prefix(MAGIC) {
        _ if bytes.is_empty() => return Err(WireError::new("empty data")),
        Some([]) => return Err(WireError::new("empty body")),
        Some(body) => body,
        None => {
            let message = "provided data does not appear to be a protobuf message, expected prefix [107 56 115 0]";
            return Err(WireError::new(message));
        }
    };
    let [type_meta, message] = wire::first_fields(body)?;
    let [api_version, kind] = wire::first_fields(wire::bytes_or_empty(type_meta)?)?;
    let text = |payload| str::from_utf8(wire::bytes_or_empty(payload)?).map_err(WireError::new);
    Ok(Envelope { api_version: text(api_version)?, kind: text(kind)?, message: wire::bytes_or_empty(message)? })
}

/// Appends what comes before a message of `length` bytes. [`TRAILER`] comes after it.
pub fn put_head(out: &mut Vec<u8>, api_version: &str, kind: &str, length: usize) {
    out.extend_from_slice(MAGIC);
    wire::put_message(out, 1, |out| {
        wire::put_bytes(out, 1, api_version.as_bytes());
        wire::put_bytes(out, 2, kind.as_bytes());
    });
    wire::put_header(out, 2, length);
}

impl Envelope<'_> {
    /// Appends the whole envelope.
    pub fn put(&self, out: &mut Vec<u8>) {
        out.reserve(self.message.len() + self.api_version.len() + self.kind.len() + 24);
        put_head(out, self.api_version, self.kind, self.message.len());
        out.extend_from_slice(self.message);
        out.extend_from_slice(TRAILER);
    }
}
