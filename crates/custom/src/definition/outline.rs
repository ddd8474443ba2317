//! A definition without its schemas, which are nearly all of its bytes and which a controller has no use for.

use keelson_api::Object;
use keelson_api::apiextensions::v1::CUSTOM_RESOURCE_DEFINITION;
use keelson_object::protobuf::wire::{Reader, bytes_or_empty, first_fields, put_bytes};
use keelson_object::protobuf::{Origin, WireError};

/// The protobuf numbers of `spec`, its `versions` and their `schema`.
const SCHEMA_PATH: [u8; 3] = [2, 7, 4];

/// The protobuf message of a definition, as the cache holds it.
#[derive(Clone, Copy)]
pub struct Outline<'a>(pub &'a [u8]);

impl<'a> Outline<'a> {
    /// Decodes all but the schemas.
    pub fn decode(self) -> Result<Object, WireError> {
        Object::decode(&CUSTOM_RESOURCE_DEFINITION, &without(self.0, &SCHEMA_PATH)?, Origin::Own)
    }

    /// Whether another definition has the very same spec, schemas included.
    pub fn has_spec_of(self, other: Self) -> bool {
        matches!((self.spec(), other.spec()), (Ok(own), Ok(other)) if own == other)
    }

    fn spec(self) -> Result<&'a [u8], WireError> {
        let [_, spec] = first_fields(self.0)?;
        bytes_or_empty(spec)
    }
}

fn without(message: &[u8], path: &[u8]) -> Result<Vec<u8>, WireError> {
    let (mut reader, mut kept) = (Reader::new(message), Vec::new());
    loop {
        let before = reader.rest;
        let Some((number, payload)) = reader.field()? else { return Ok(kept) };
        match path.split_first().filter(|(first, _)| u64::from(**first) == number) {
            None => kept.extend_from_slice(&before[..before.len() - reader.rest.len()]),
            Some((_, [])) => {}
            Some((first, rest)) => put_bytes(&mut kept, *first, &without(payload.bytes()?, rest)?),
        }
    }
}
