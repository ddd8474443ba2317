//! Encodes one object in a style.

use keelson_api::Object;
use keelson_api::meta::v1::{PARTIAL_OBJECT_METADATA, STATUS};
use keelson_kinds::Resource;
use keelson_object::protobuf::{self, envelope::Envelope};
use keelson_object::{Status, json, value, yaml};
use keelson_registry::Answer;
use keelson_registry::decode::Format;

use super::{Projection, Style, table};

/// How a Table of one row is sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    Complete,
    /// Without its columns, as in every event of a watch but the first.
    RowsOnly,
}

/// An object as it is, whatever the style's projection. JSON ends with a new line.
pub(crate) fn encode(style: Style, object: &Object) -> Vec<u8> {
    match (style.format, object.as_map().and_then(|map| map.struct_type())) {
        (Format::Protobuf, Some(ty)) => {
            let (mut message, mut out, stated) = (Vec::new(), Vec::new(), object.type_meta());
            protobuf::encode(&mut message, ty, object);
            // The documents of /api state no version in JSON.
            let api_version = if stated.api_version().is_empty() { "v1" } else { stated.api_version().get() };
            Envelope { api_version, kind: stated.kind().get(), message: &message }.put(&mut out);
            out
        }
        (Format::Yaml, _) => yaml::to_vec(object),
        _ => finish_json(style, json::to_vec(object)),
    }
}

fn finish_json(style: Style, mut compact: Vec<u8>) -> Vec<u8> {
    if style.pretty {
        return json::indent(&compact);
    }
    compact.push(b'\n');
    compact
}

pub(super) fn partial(style: Style, answer: &Answer) -> Result<Object, Status> {
    let mut partial = match answer {
        Answer::Entry(entry) => entry.partial()?,
        Answer::Computed(object) => {
            Object::conform(&PARTIAL_OBJECT_METADATA, &value!({"metadata": (object.at("metadata"))}))
                .map_err(Status::internal)?
                .0
        }
    };
    partial.set_type(style.meta_version, "PartialObjectMetadata");
    Ok(partial)
}

pub(super) fn wrong_plurality(wanted: &str, is: &str) -> Status {
    Status::new(406, "NotAcceptable", format_args!("you requested {wanted}, but the requested object is {is}"))
}

/// An answer about `resource`, projected as the style asks. A Status is never projected.
pub(crate) fn encode_answer(
    style: Style,
    resource: &Resource,
    answer: &Answer,
    shape: Shape,
) -> Result<Vec<u8>, Status> {
    let mut out = Vec::new();
    match (style.projection, answer, style.format) {
        (_, Answer::Computed(object), _) if object.as_map().and_then(|map| map.struct_type()) == Some(&STATUS) => {
            out = encode(style, object)
        }
        (Projection::Whole, Answer::Entry(entry), Format::Protobuf) => drop(entry.write_protobuf(&mut out)),
        (Projection::Whole, Answer::Entry(entry), Format::Json) => {
            entry.write_json(&mut out, false)?;
            out = finish_json(style, out);
        }
        (Projection::Whole, ..) => out = encode(style, &answer.object()?),
        (Projection::Metadata, ..) => out = encode(style, &partial(style, answer)?),
        (Projection::MetadataList, ..) => return Err(wrong_plurality("PartialObjectMetadataList", "not a list")),
        (Projection::Table(embedded), ..) => {
            out = encode(style, &table::of_one(style, embedded, resource, &answer.object()?, shape)?)
        }
    }
    Ok(out)
}
