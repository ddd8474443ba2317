//! Base64 as Go's standard encoding reads and writes it.

use ::base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use ::base64::{DecodeError, Engine, alphabet};

const ENGINE: GeneralPurpose =
    GeneralPurpose::new(&alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));

/// Encodes with padding.
pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    ENGINE.encode(bytes)
}

/// Decodes padded base64, in which line ends may stand anywhere. The error is Go's.
pub fn decode(text: &str) -> Result<Vec<u8>, String> {
    ENGINE.decode(text).or_else(|_| ENGINE.decode(text.replace(['\r', '\n'], ""))).map_err(|error| {
        let foreign = text.find(|c: char| !c.is_ascii_alphanumeric() && !"+/=\r\n".contains(c));
        let at = foreign.unwrap_or(match error {
            DecodeError::InvalidByte(at, b'=') if at % 4 >= 2 => at.next_multiple_of(4),
            DecodeError::InvalidByte(at, _) => at,
            _ => text.len() - text.len() % 4,
        });
        format!("illegal base64 data at input byte {at}")
    })
}
