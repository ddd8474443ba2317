//! Content negotiation: in which encoding, and as what, a client wants objects.

use http::HeaderMap;
use http::header::{ACCEPT, USER_AGENT};
use keelson_object::{Details, Quoted, Status};
use keelson_registry::decode::Format;

use crate::request::{MediaRange, Query, header, media_ranges};

pub(crate) const JSON: &str = "application/json";
pub(crate) const YAML: &str = "application/yaml";
pub(crate) const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const FORMATS: [(Format, &str); 3] = [(Format::Json, JSON), (Format::Yaml, YAML), (Format::Protobuf, PROTOBUF)];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Style {
    pub format: Format,
    pub pretty: bool,
    pub projection: Projection,
    /// The `apiVersion` of the projection.
    pub meta_version: &'static str,
}

/// What an object is sent as.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Projection {
    Whole,
    Metadata,
    MetadataList,
    Table(Embedded),
}

/// What a row of a Table holds of its object.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Embedded {
    Nothing,
    Metadata,
    Whole,
}

/// What an endpoint can answer with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Offer {
    /// Whether whole objects have a protobuf form. Custom resources do not.
    pub protobuf: bool,
    /// Whether Tables and metadata are on offer.
    pub projections: bool,
    /// Whether the endpoint also serves watches.
    pub streams: bool,
}

impl Offer {
    pub const PLAIN: Self = Self { protobuf: true, projections: false, streams: false };
}

impl Style {
    pub const JSON: Self =
        Self { format: Format::Json, pretty: false, projection: Projection::Whole, meta_version: "meta.k8s.io/v1" };

    pub fn negotiate(headers: &HeaderMap, query: &Query, offer: Offer) -> Result<Self, Status> {
        let ranges = media_ranges(header(headers, ACCEPT));
        let mut candidates = ranges.iter().flat_map(|range| {
            FORMATS.iter().filter(|format| range.covers(format.1)).map(move |format| (range, format.0))
        });
        let any_known = candidates.clone().next().is_some();
        let Some(mut style) = candidates.find_map(|(range, format)| Self::of(range, format, offer)) else {
            return Err(not_acceptable(offer, any_known));
        };
        style.pretty |= wants_pretty(headers, query);
        if let Projection::Table(embedded) = &mut style.projection {
            *embedded = match query.text("includeObject") {
                "" | "Metadata" => Embedded::Metadata,
                "None" => Embedded::Nothing,
                "Object" => Embedded::Whole,
                other => {
                    return Err(Status::bad_request(format_args!(
                        "Unable to convert to Table as requested: includeObject: Invalid value: {}: must be 'Metadata', 'Object', 'None', or empty",
                        Quoted(other)
                    )));
                }
            };
        }
        Ok(style)
    }

    /// An error goes out in the first encoding that the client names, whatever it wanted objects as.
    pub fn for_errors(headers: &HeaderMap, query: &Query) -> Self {
        let ranges = media_ranges(header(headers, ACCEPT));
        let named =
            |range: &MediaRange<'_>| FORMATS.iter().find(|format| range.covers(format.1)).map(|format| format.0);
        let plain = ranges.iter().filter(|range| range.parameter("as").is_empty());
        Self {
            format: plain.chain(&ranges).find_map(named).unwrap_or(Format::Json),
            pretty: wants_pretty(headers, query),
            ..Self::JSON
        }
    }

    fn of(range: &MediaRange<'_>, format: Format, offer: Offer) -> Option<Self> {
        let [kind, group, version] = ["as", "g", "v"].map(|name| range.parameter(name));
        let meta_version = match (group, version) {
            ("", "") if kind.is_empty() => Self::JSON.meta_version,
            ("meta.k8s.io", "v1") if offer.projections => "meta.k8s.io/v1",
            ("meta.k8s.io", "v1beta1") if offer.projections => "meta.k8s.io/v1beta1",
            _ => return None,
        };
        let projection = match kind {
            "" if group.is_empty() && (offer.protobuf || format != Format::Protobuf) => Projection::Whole,
            "PartialObjectMetadata" => Projection::Metadata,
            "PartialObjectMetadataList" => Projection::MetadataList,
            "Table" if format != Format::Protobuf => Projection::Table(Embedded::Metadata),
            _ => return None,
        };
        let stream_is_known =
            matches!((range.parameter("stream"), format), ("", _) | ("watch", Format::Json | Format::Protobuf));
        stream_is_known.then_some(Self { format, pretty: range.parameter("pretty") == "1", projection, meta_version })
    }

    pub fn content_type(self) -> &'static str {
        FORMATS[self.format as usize].1
    }
}

fn wants_pretty(headers: &HeaderMap, query: &Query) -> bool {
    match query.text("pretty") {
        "" => ["curl", "Wget", "Mozilla"].iter().any(|tool| header(headers, USER_AGENT).starts_with(tool)),
        stated => matches!(stated, "1" | "t" | "T" | "true" | "True" | "TRUE"),
    }
}

fn not_acceptable(offer: Offer, any_known: bool) -> Status {
    let listed = FORMATS.map(|format| format.1).join(", ");
    if any_known || !offer.protobuf {
        return Status::new(
            406,
            "NotAcceptable",
            format_args!("only the following media types are accepted: {listed}"),
        );
    }
    let streams = if offer.streams { format!(", {JSON};stream=watch, {PROTOBUF};stream=watch") } else { String::new() };
    let message = format!("406: Not Acceptable\n\nAvailable representations: {listed}{streams}");
    Status::new(406, "NotAcceptable", message).with_details(Details::default())
}
