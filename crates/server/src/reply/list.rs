//! Encodes a list item by item, so that no more than a chunk of it is ever in memory.

use std::sync::{Arc, LazyLock};
use std::thread::available_parallelism;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use keelson_api::Object;
use keelson_api::meta::v1::{LIST_META, PARTIAL_OBJECT_METADATA};
use keelson_object::protobuf::{self, envelope, wire};
use keelson_object::{Map, Status, Value, json, value, yaml};
use keelson_registry::decode::Format;
use keelson_registry::{Answer, Collection, Entry, Listing};
use tokio::sync::Semaphore;

use super::body::COMPRESS_FROM_BYTES;
use super::object::{partial, wrong_plurality};
use super::{Body, Projection, Response, Style, respond, table};

/// Each chunk wakes three tasks, so it should not be small.
const CHUNK_BYTES: usize = 256 << 10;
/// The field of a protobuf list that holds its items.
const ITEMS: u8 = 2;

pub(crate) fn list(style: Style, collection: Collection, listing: Listing) -> Result<Response, Status> {
    if style.projection == Projection::Metadata {
        return Err(wrong_plurality("PartialObjectMetadata", "a list"));
    }
    let mut encoder = Encoder { style, collection, entries: Vec::new().into_iter(), tail: None, is_first: true };
    let mut start = Vec::new();
    encoder.open(&mut start, listing)?;
    encoder.fill(&mut start, COMPRESS_FROM_BYTES)?;
    if encoder.tail.is_none() {
        return Ok(respond(200, style.content_type(), start));
    }
    // A task of its own, since a body that waits for a slow client is not polled, and would sit on its turn.
    let rest = stream::try_unfold(encoder, async |encoder| {
        tokio::spawn(encoder.next_chunk()).await.map_err(Status::internal)?
    });
    Ok(respond(200, style.content_type(), Body::Stream(stream::iter([Ok(start.into())]).chain(rest).boxed())))
}

struct Encoder {
    style: Style,
    collection: Collection,
    entries: std::vec::IntoIter<Arc<Entry>>,
    /// What follows the last item; `None` once it is written.
    tail: Option<Vec<u8>>,
    is_first: bool,
}

impl Encoder {
    /// Large lists take turns on all cores but one, so that small requests never queue behind them all.
    async fn next_chunk(mut self) -> Result<Option<(Bytes, Self)>, Status> {
        static TURNS: LazyLock<Semaphore> =
            LazyLock::new(|| Semaphore::new(available_parallelism().map_or(1, |cores| cores.get() - 1).max(1)));
        if self.tail.is_none() {
            return Ok(None);
        }
        let _turn = TURNS.acquire().await;
        tokio::task::yield_now().await;
        let mut chunk = Vec::with_capacity(CHUNK_BYTES + CHUNK_BYTES / 4);
        self.fill(&mut chunk, CHUNK_BYTES)?;
        Ok((!chunk.is_empty()).then(|| (Bytes::from(chunk), self)))
    }

    /// Writes all that comes before the first item.
    fn open(&mut self, out: &mut Vec<u8>, listing: Listing) -> Result<(), Status> {
        let resource = self.collection.resource();
        let (api_version, kind, items_key) = match self.style.projection {
            Projection::Whole => (resource.api_version.as_str(), resource.list_kind.as_str(), "items"),
            Projection::Table(_) => (self.style.meta_version, "Table", "rows"),
            _ => (self.style.meta_version, "PartialObjectMetadataList", "items"),
        };
        let version = if listing.revision == 0 { String::new() } else { listing.revision.to_string() };
        let metadata = value!({"resourceVersion": version, "continue": (&listing.continue_token), "remainingItemCount": (listing.remaining)});
        let mut metadata = Object::conform(&LIST_META, &metadata).map_err(Status::internal)?.0.into_value();
        let mut members = vec![("kind", kind.into()), ("apiVersion", api_version.into())];

        if self.style.format == Format::Protobuf {
            let mut start = Vec::new();
            wire::put_message(&mut start, 1, |out| protobuf::encode(out, &LIST_META, &metadata));
            let sizes = listing.entries.iter().map(|entry| self.protobuf_size(entry));
            envelope::put_head(out, api_version, kind, start.len() + sizes.sum::<Result<usize, _>>()?);
            out.extend_from_slice(&start);
            self.tail = Some(envelope::TRAILER.into());
        } else {
            if let (None, Projection::Whole, Some(metadata)) =
                (resource.ty, self.style.projection, metadata.as_map_mut())
            {
                metadata.insert("continue", &listing.continue_token);
            }
            members.push(("metadata", metadata));
            if matches!(self.style.projection, Projection::Table(_)) {
                members.push(("columnDefinitions", table::columns(resource)));
            }
            let is_null = listing.entries.is_empty() && self.style.projection == Projection::MetadataList;
            members.push((items_key, if is_null { Value::Null } else { value!([]) }));
            self.tail = Some(self.open_text(out, members, items_key, listing.entries.is_empty()));
        }
        self.entries = listing.entries.into_iter();
        Ok(())
    }

    /// Prints the list without its items, and cuts that text where they belong. Returns the second part.
    fn open_text(&self, out: &mut Vec<u8>, members: Vec<(&str, Value)>, items_key: &str, is_empty: bool) -> Vec<u8> {
        let text = if self.style.format == Format::Yaml {
            yaml::to_vec(&members.into_iter().collect::<Map>().into())
        } else {
            let members: Vec<_> = members.iter().map(|(key, value)| format!("\"{key}\":{value}")).collect();
            let compact = format!("{{{}}}\n", members.join(",")).into_bytes();
            if self.style.pretty { json::indent(compact.trim_ascii_end()) } else { compact }
        };
        let text = String::from_utf8_lossy(&text);
        let (marker, opening, closing) = match self.style.format {
            Format::Yaml => (format!("\n{items_key}: []\n"), format!("\n{items_key}:\n"), ""),
            _ => ("[]".into(), "[".into(), if self.style.pretty { "\n  ]" } else { "]" }),
        };
        let Some((before, after)) = text.rsplit_once(&marker).filter(|_| !is_empty) else {
            return text.as_bytes().into();
        };
        out.extend_from_slice([before, &opening].concat().as_bytes());
        [closing, after].concat().into()
    }

    /// Writes items until `out` has `size` bytes, and the tail if they run out.
    fn fill(&mut self, out: &mut Vec<u8>, size: usize) -> Result<(), Status> {
        while out.len() <= size {
            let Some(entry) = self.entries.next() else {
                out.extend(self.tail.take().into_iter().flatten());
                break;
            };
            self.item(out, entry)?;
            self.is_first = false;
        }
        Ok(())
    }

    fn protobuf_size(&self, entry: &Arc<Entry>) -> Result<usize, Status> {
        if self.style.projection == Projection::Whole {
            return Ok(wire::field_size(entry.size()));
        }
        let mut scratch = Vec::new();
        self.item(&mut scratch, entry.clone()).map(|()| scratch.len())
    }

    fn item(&self, out: &mut Vec<u8>, entry: Arc<Entry>) -> Result<(), Status> {
        let separator: &[u8] = if self.is_first { b"" } else { b"," };
        match (self.style.format, self.style.projection) {
            (Format::Protobuf, Projection::Whole) => wire::put_bytes(out, ITEMS, entry.message().unwrap_or_default()),
            (Format::Protobuf, _) => {
                let partial = entry.partial()?;
                wire::put_message(out, ITEMS, |out| protobuf::encode(out, &PARTIAL_OBJECT_METADATA, &partial));
            }
            (Format::Json, Projection::Whole) if !self.style.pretty => {
                out.extend_from_slice(separator);
                entry.write_json(out, true)?;
            }
            (Format::Json, _) => {
                out.extend_from_slice(separator);
                let compact = json::to_vec(&self.tree(entry)?);
                if self.style.pretty {
                    json::indent(&compact)
                        .split(|byte| *byte == b'\n')
                        .for_each(|line| out.extend(b"\n    ".iter().chain(line)));
                } else {
                    out.extend_from_slice(&compact);
                }
            }
            (Format::Yaml, _) => out.extend_from_slice(&yaml::to_vec(&value!([(self.tree(entry)?)]))),
        }
        Ok(())
    }

    fn tree(&self, entry: Arc<Entry>) -> Result<Value, Status> {
        let resource = self.collection.resource();
        match self.style.projection {
            Projection::Table(embedded) => table::row(self.style, embedded, resource, &entry.object()?),
            Projection::Whole => {
                let mut object = entry.object()?;
                if resource.ty.is_some() {
                    object.set_type("", "");
                }
                Ok(object.into_value())
            }
            _ => partial(self.style, &Answer::Entry(entry)).map(Object::into_value),
        }
    }
}
