//! Protobuf's framing: varints, tags and length-delimited fields.

/// The bytes are not the message that they should be.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct WireError(pub(crate) Box<str>);

impl WireError {
    #[cold]
    pub(crate) fn new(message: impl ToString) -> Self {
        Self(message.to_string().into())
    }
}

/// The value of one field on the wire.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// Wire type 0.
    Varint(u64),
    /// Wire type 1.
    Fixed64(u64),
    /// Wire type 2.
    Bytes(&'a [u8]),
    /// Wire type 5, which Kubernetes does not use.
    Fixed32,
}

impl<'a> Payload<'a> {
    /// The number, if this is a varint.
    #[inline]
    pub fn varint(self) -> Result<u64, WireError> {
        if let Self::Varint(number) = self { Ok(number) } else { Err(self.wrong_type()) }
    }

    /// The bytes, if this is length-delimited.
    #[inline]
    pub fn bytes(self) -> Result<&'a [u8], WireError> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(self.wrong_type()) }
    }

    #[cold]
    pub(crate) fn wrong_type(self) -> WireError {
        let wire_type = match self {
            Self::Varint(_) => 0,
            Self::Fixed64(_) => 1,
            Self::Bytes(_) => 2,
            Self::Fixed32 => 5,
        };
        WireError::new(format_args!("proto: wrong wireType = {wire_type}"))
    }
}

/// Reads the fields of a message in turn.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    /// What has not been read yet.
    pub rest: &'a [u8],
}

impl<'a> Reader<'a> {
    /// A reader at the start of a message.
    pub fn new(message: &'a [u8]) -> Self {
        Self { rest: message }
    }

    /// The next field's number and value; `None` at the end.
    #[inline(always)]
    pub fn field(&mut self) -> Result<Option<(u64, Payload<'a>)>, WireError> {
        // Nearly every field has a tag of one byte, and then a length or a number of one byte.
        match *self.rest {
            [] => Ok(None),
            [tag @ 8..0x80, length @ ..0x80, ref rest @ ..] if tag & 7 == 2 && usize::from(length) <= rest.len() => {
                let (bytes, rest) = rest.split_at(length.into());
                self.rest = rest;
                Ok(Some((u64::from(tag >> 3), Payload::Bytes(bytes))))
            }
            [tag @ 8..0x80, number @ ..0x80, ref rest @ ..] if tag & 7 == 0 => {
                self.rest = rest;
                Ok(Some((u64::from(tag >> 3), Payload::Varint(number.into()))))
            }
            // Go writes even the fields that are zero, and those from 16 on have a tag of two bytes.
            [low @ 0x80..=0xff, high @ 1..0x80, 0, ref rest @ ..] if low & 5 == 0 => {
                self.rest = rest;
                let payload = if low & 2 == 0 { Payload::Varint(0) } else { Payload::Bytes(&[]) };
                Ok(Some((u64::from(low & 0x7f) >> 3 | u64::from(high) << 4, payload)))
            }
            _ => {
                // A copy, so that the caller's reader can stay in registers.
                let mut reader = *self;
                let field = reader.long_field();
                *self = reader;
                field
            }
        }
    }

    #[inline(never)]
    fn long_field(&mut self) -> Result<Option<(u64, Payload<'a>)>, WireError> {
        let tag = self.varint()?;
        let payload = match tag & 7 {
            _ if tag < 8 => return Err(WireError::new("proto: illegal tag 0")),
            0 => Payload::Varint(self.varint()?),
            1 => Payload::Fixed64(self.take(8)?.iter().rev().fold(0, |number, byte| number << 8 | u64::from(*byte))),
            2 => {
                let length = self.varint()?;
                Payload::Bytes(self.take(length)?)
            }
            5 => self.take(4).map(|_| Payload::Fixed32)?,
            other => return Err(WireError::new(format_args!("proto: illegal wireType {other}"))),
        };
        Ok(Some((tag >> 3, payload)))
    }

    #[inline]
    pub(crate) fn varint(&mut self) -> Result<u64, WireError> {
        if let [byte @ ..0x80, rest @ ..] = self.rest {
            self.rest = rest;
            return Ok((*byte).into());
        }
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(WireError::new("proto: integer overflow"))
    }

    #[inline]
    fn take(&mut self, length: u64) -> Result<&'a [u8], WireError> {
        let split = usize::try_from(length).ok().and_then(|length| self.rest.split_at_checked(length));
        let (taken, rest) = split.ok_or_else(|| WireError::new("unexpected EOF"))?;
        self.rest = rest;
        Ok(taken)
    }
}

/// The last values of fields 1 to `N` of a small message.
#[inline]
pub fn first_fields<const N: usize>(message: &[u8]) -> Result<[Option<Payload<'_>>; N], WireError> {
    let (mut reader, mut found) = (Reader::new(message), [None; N]);
    while let Some((number, payload)) = reader.field()? {
        if number <= N as u64 {
            found[number as usize - 1] = Some(payload);
        }
    }
    Ok(found)
}

/// The bytes of a field; empty if it is absent.
#[inline]
pub fn bytes_or_empty(payload: Option<Payload<'_>>) -> Result<&[u8], WireError> {
    payload.map_or(Ok(&[]), Payload::bytes)
}

/// The number in a field; zero if it is absent.
#[inline]
pub fn varint_or_zero(payload: Option<Payload<'_>>) -> Result<u64, WireError> {
    payload.map_or(Ok(0), Payload::varint)
}

/// Appends a varint.
#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

#[inline]
fn put_pair(out: &mut Vec<u8>, tag: u64, number: u64) {
    if tag | number < 0x80 {
        return out.extend_from_slice(&[tag as u8, number as u8]);
    }
    put_varint(out, tag);
    put_varint(out, number);
}

/// Appends a varint field.
#[inline]
pub fn put_number(out: &mut Vec<u8>, number: u8, value: u64) {
    put_pair(out, u64::from(number) << 3, value);
}

/// Appends the tag and the length of a field whose bytes the caller appends.
#[inline]
pub fn put_header(out: &mut Vec<u8>, number: u8, length: usize) {
    put_pair(out, u64::from(number) << 3 | 2, length as u64);
}

/// Appends a length-delimited field.
#[inline]
pub fn put_bytes(out: &mut Vec<u8>, number: u8, bytes: &[u8]) {
    put_header(out, number, bytes.len());
    if !bytes.is_empty() {
        out.extend_from_slice(bytes);
    }
}

/// Appends a nested message, whose fields `write` appends.
#[inline]
pub fn put_message(out: &mut Vec<u8>, number: u8, write: impl FnOnce(&mut Vec<u8>)) {
    // Most messages are short, so one byte is set aside for the length and the body is moved if that is too few.
    put_header(out, number, 0);
    let start = out.len();
    write(out);
    let (end, length) = (out.len(), out.len() - start);
    if length < 0x80 {
        out[start - 1] = length as u8;
    } else {
        put_varint(out, length as u64);
        let mut prefix = [0; 10];
        let width = out.len() - end;
        prefix[..width].copy_from_slice(&out[end..]);
        out.copy_within(start..end, start - 1 + width);
        out[start - 1..start - 1 + width].copy_from_slice(&prefix[..width]);
        out.pop();
    }
}

/// The size of a length-delimited field with a number below 16.
pub fn field_size(length: usize) -> usize {
    1 + (length.max(1).ilog2() / 7 + 1) as usize + length
}
