//! Prints protobuf as JSON without building a tree, which is how cached objects are served.

use super::decode::{Origin, scalar, scan};
use super::wire::{Payload, WireError, bytes_or_empty, first_fields};
use crate::json;
use crate::schema::{Field, StructType, Type};

/// Appends the JSON of a message that this process encoded: the same bytes as decoding and printing it would give.
///
/// `head` is printed first inside the braces, such as `"kind":"Pod","apiVersion":"v1"`; it may be empty.
pub fn transcode(out: &mut Vec<u8>, ty: &'static StructType, message: &[u8], head: &[u8]) -> Result<(), WireError> {
    out.reserve(message.len() * 2);
    Transcoder { out, found: Vec::with_capacity(128) }.structure(ty, message, head)
}

struct Transcoder<'a, 'o> {
    out: &'o mut Vec<u8>,
    /// A stack of the fields seen in the structs that are being printed, with their positions.
    found: Vec<(u8, Payload<'a>)>,
}

impl<'a> Transcoder<'a, '_> {
    fn structure(&mut self, ty: &'static StructType, message: &'a [u8], head: &[u8]) -> Result<(), WireError> {
        let start = self.found.len();
        scan(ty.wire, message, &mut self.found)?;
        // One more than the distance from `start` to each field's first value. Our repeated values are adjacent.
        let mut first = [0_u32; StructType::MAX_FIELDS];
        for (distance, (position, _)) in self.found[start..].iter().enumerate().rev() {
            first[usize::from(*position)] = distance as u32 + 1;
        }
        self.out.push(b'{');
        let opened = self.out.len();
        self.out.extend_from_slice(head);
        for &position in ty.json_order {
            let field = &ty.fields[usize::from(position)];
            let at = first[usize::from(position)].checked_sub(1).map(|distance| start + distance as usize);
            let at = at.filter(|at| !is_unset(field, self.found[*at].1));
            if at.is_none() && !field.always_printed {
                continue;
            }
            if self.out.len() > opened {
                self.out.push(b',');
            }
            self.out.push(b'"');
            self.out.extend_from_slice(field.name.as_bytes());
            self.out.extend_from_slice(b"\":");
            match (at, field.ty) {
                (None, _) => json::write(self.out, &field.when_unset().unwrap_or_default()),
                (Some(at), Type::List(Type::Struct(item))) if super::holds_typed_claims(field) => {
                    let head = br#""kind":"PersistentVolumeClaim","apiVersion":"v1""#;
                    self.run(at, *b"[]", |this, payload| this.structure(item, payload.bytes()?, head))?;
                }
                (Some(at), Type::List(item)) => self.run(at, *b"[]", |this, payload| this.single(*item, payload))?,
                (Some(at), Type::Map(item)) => self.run(at, *b"{}", |this, payload| this.entry(*item, payload))?,
                (Some(at), single) => self.single(single, self.found[at].1)?,
            }
        }
        self.out.push(b'}');
        self.found.truncate(start);
        Ok(())
    }

    /// Prints each value of the repeated field that starts at `start`.
    fn run(
        &mut self,
        start: usize,
        [open, close]: [u8; 2],
        mut print: impl FnMut(&mut Self, Payload<'a>) -> Result<(), WireError>,
    ) -> Result<(), WireError> {
        let position = self.found[start].0;
        for at in start..start + self.found[start..].iter().take_while(|found| found.0 == position).count() {
            self.out.push(if at == start { open } else { b',' });
            print(self, self.found[at].1)?;
        }
        self.out.push(close);
        Ok(())
    }

    fn entry(&mut self, item: Type, payload: Payload<'a>) -> Result<(), WireError> {
        let [key, value] = first_fields(payload.bytes()?)?;
        json::write_string(self.out, bytes_or_empty(key)?);
        self.out.push(b':');
        self.single(item, value.unwrap_or(Payload::Bytes(&[])))
    }

    fn single(&mut self, ty: Type, payload: Payload<'a>) -> Result<(), WireError> {
        match ty {
            Type::String => json::write_string(self.out, payload.bytes()?),
            Type::Struct(ty) => self.structure(ty, payload.bytes()?, b"")?,
            Type::Bool => self.out.extend_from_slice(if payload.varint()? == 0 { b"false" } else { b"true" }),
            Type::RawExtension | Type::FieldsV1 | Type::Json => {
                let [raw] = first_fields(payload.bytes()?)?;
                self.out.extend_from_slice(raw.map_or(Ok(&b"null"[..]), Payload::bytes)?);
            }
            Type::StringList | Type::SchemaOrBool(_) | Type::SchemaOrList(_) | Type::SchemaOrStrings(_) => {
                json::write(self.out, &super::decode::wrapper(ty, payload)?);
            }
            _ => json::write(self.out, &scalar(ty, payload, Origin::Own)?),
        }
        Ok(())
    }
}

/// Whether the value is a zero that was written only because Go cannot leave the field out.
#[inline]
fn is_unset(field: &Field, payload: Payload<'_>) -> bool {
    match (field.ty, payload) {
        (Type::List(_) | Type::Map(_) | Type::Struct(_), _) => false,
        _ if field.pointer => false,
        // Bytes are left out when they are nil, so empty ones were set.
        (Type::Bytes, _) if field.always_printed => false,
        (_, Payload::Varint(0) | Payload::Fixed64(0) | Payload::Bytes([])) => true,
        _ => false,
    }
}
