//! Prints protobuf as JSON without building a tree, which is how cached objects are served.

use super::decode::{Origin, scalar};
use super::plan::{Member, Plan, SHORT_KEY_BYTES, Shape, Slot};
use super::wire::{Payload, Reader, WireError, bytes_or_empty, first_fields};
use crate::json;
use crate::schema::{StructType, Type};

/// Room for the members of all the structs that are open at once. Only a schema nests deeply enough to need more.
const OPEN_MEMBERS: usize = 4 * StructType::MAX_FIELDS;

/// For each member, its message from the member's first value on.
type Starts<'a> = [&'a [u8]];

/// Appends the JSON of a message that this process encoded: the same bytes as decoding and printing it would give.
///
/// `head` is printed first inside the braces, such as `"kind":"Pod","apiVersion":"v1"`; it may be empty.
pub fn transcode(out: &mut Vec<u8>, ty: &'static StructType, message: &[u8], head: &[u8]) -> Result<(), WireError> {
    out.reserve(message.len() * 2);
    structure(out, Plan::of(ty), message, head, &mut [&[][..]; OPEN_MEMBERS])
}

/// Notes where each member that is set starts, and returns `found` with the bits of their ranks.
fn locate<'a>(slots: &[Slot], message: &'a [u8], starts: &mut Starts<'a>, mut found: u64) -> Result<u64, WireError> {
    let mut reader = Reader::new(message);
    loop {
        let start = reader.rest;
        let Some((number, payload)) = reader.field()? else { return Ok(found) };
        let is_zero = matches!(payload, Payload::Varint(0) | Payload::Fixed64(0) | Payload::Bytes([]));
        match usize::try_from(number).ok().and_then(|number| slots.get(number)) {
            Some(&Slot::Member { rank, zero_is_unset }) if !(is_zero && zero_is_unset) && found & 1 << rank == 0 => {
                starts[usize::from(rank)] = start;
                found |= 1 << rank;
            }
            Some(Slot::Inline(inner)) => found = locate(inner, payload.bytes()?, starts, found)?,
            _ => {}
        }
    }
}

fn structure<'a>(
    out: &mut Vec<u8>,
    plan: &Plan,
    message: &'a [u8],
    head: &[u8],
    room: &mut Starts<'a>,
) -> Result<(), WireError> {
    let Some((starts, room)) = room.split_at_mut_checked(plan.members.len()) else {
        return structure(out, plan, message, head, &mut vec![&[][..]; OPEN_MEMBERS]);
    };
    let found = locate(&plan.slots, message, starts, 0)?;
    // Each member is printed after a comma, and the first comma then becomes the brace.
    let opening = out.len();
    if !head.is_empty() {
        out.push(b',');
        out.extend_from_slice(head);
    }
    let mut left = found | plan.always_printed;
    while left != 0 {
        let rank = left.trailing_zeros() as usize;
        left &= left - 1;
        let member = &plan.members[rank];
        write_key(out, member);
        if found & 1 << rank == 0 {
            out.extend_from_slice(&member.when_unset);
        } else {
            values(out, member, Reader::new(starts[rank]), room)?;
        }
    }
    match out.get_mut(opening) {
        Some(comma) => *comma = b'{',
        None => out.push(b'{'),
    }
    out.push(b'}');
    Ok(())
}

#[inline(always)]
fn write_key(out: &mut Vec<u8>, member: &Member) {
    let end = out.len() + member.key_bytes;
    match member.key.as_array::<SHORT_KEY_BYTES>() {
        Some(short) => out.extend_from_slice(short),
        None => out.extend_from_slice(&member.key),
    }
    out.truncate(end);
}

/// Prints the member whose first value the reader is at. Our repeated values are adjacent.
#[inline(always)]
fn values<'a>(
    out: &mut Vec<u8>,
    member: &Member,
    mut reader: Reader<'a>,
    room: &mut Starts<'a>,
) -> Result<(), WireError> {
    let Some((own, mut payload)) = reader.field()? else { return Ok(()) };
    let [mut before, close] = match member.shape {
        Shape::Single => return single(out, member, payload, room),
        Shape::List => *b"[]",
        Shape::Map => *b"{}",
    };
    loop {
        out.push(std::mem::replace(&mut before, b','));
        if matches!(member.shape, Shape::Map) {
            let [key, value] = first_fields(payload.bytes()?)?;
            json::write_string(out, bytes_or_empty(key)?);
            out.push(b':');
            payload = value.unwrap_or(Payload::Bytes(&[]));
        }
        single(out, member, payload, room)?;
        match reader.field()? {
            Some((number, next)) if number == own => payload = next,
            _ => break,
        }
    }
    out.push(close);
    Ok(())
}

#[inline(always)]
fn single<'a>(
    out: &mut Vec<u8>,
    member: &Member,
    payload: Payload<'a>,
    room: &mut Starts<'a>,
) -> Result<(), WireError> {
    match member.item {
        Type::String => payload.bytes().map(|text| json::write_string(out, text)),
        Type::Struct(ty) => structure(out, member.child(ty), payload.bytes()?, member.head, room),
        other => leaf(out, other, payload),
    }
}

fn leaf(out: &mut Vec<u8>, ty: Type, payload: Payload<'_>) -> Result<(), WireError> {
    let mut write_number = |number: i64| out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
    match ty {
        Type::Int32 => write_number((payload.varint()? as i32).into()),
        Type::Int64 => write_number(payload.varint()? as i64),
        Type::Bool => out.extend_from_slice(if payload.varint()? == 0 { b"false" } else { b"true" }),
        Type::Quantity => {
            let [text] = first_fields(payload.bytes()?)?;
            json::write_string(out, text.map_or(Ok(&b"0"[..]), Payload::bytes)?);
        }
        Type::RawExtension | Type::FieldsV1 | Type::Json => {
            let [raw] = first_fields(payload.bytes()?)?;
            out.extend_from_slice(raw.map_or(Ok(&b"null"[..]), Payload::bytes)?);
        }
        Type::StringList | Type::SchemaOrBool(_) | Type::SchemaOrList(_) | Type::SchemaOrStrings(_) => {
            json::write(out, &super::decode::wrapper(ty, payload)?);
        }
        _ => json::write(out, &scalar(ty, payload, Origin::Own)?),
    }
    Ok(())
}
