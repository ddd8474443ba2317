//! Watch: its options, and its events as frames.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::stream::{self, BoxStream, StreamExt};
use keelson_kinds::Verb;
use keelson_object::Status;
use keelson_object::protobuf::wire;
use keelson_registry::decode::Format;
use keelson_registry::{Answer, Freshness, Notice, Watch, WatchOptions, WatchStart};

use super::{Route, options, websocket};
use crate::pipeline::State;
use crate::reply::{self, Body, JSON, Projection, Response, Shape, Style};

const PROTOBUF_STREAM: &str = "application/vnd.kubernetes.protobuf;stream=watch";
/// Events that are ready together go out together, up to this size.
const BATCH_BYTES: usize = 32 << 10;
/// Longer than any process runs, and short enough to add to an instant.
const LONGEST_SECONDS: u64 = 1 << 30;

pub(super) async fn watch(mut route: Route) -> Result<Response, Status> {
    let (filter, resource) = (options::filter(&route, true)?, route.collection.resource());
    if !resource.verbs.contains(&Verb::Watch) {
        return Err(Status::verb_not_supported(resource.name(), "watch"));
    }
    let content_type = match route.style.format {
        Format::Json => JSON,
        Format::Protobuf => PROTOBUF_STREAM,
        Format::Yaml => {
            let message =
                format!("only the following media types are accepted: {JSON};stream=watch, {PROTOBUF_STREAM}");
            return Err(Status::new(406, "NotAcceptable", message));
        }
    };
    let is_websocket = websocket::is_requested(&route.request.head.headers);
    let framing = Framing { style: Style { pretty: false, ..route.style }, is_websocket };
    let frames = match route.collection.watch(filter, watch_options(&route)?).await {
        Ok(watch) => stream::unfold(
            Frames { watch: Some(watch), framing, shape: Shape::Complete, state: route.state.clone() },
            Frames::next,
        )
        .boxed(),
        Err(status) if matches!(status.code, 410 | 504) => stream::iter([framing.error(&status)]).boxed(),
        Err(status) => return Err(status),
    };
    if is_websocket {
        return websocket::serve(&mut route.request, frames, route.style.format == Format::Json);
    }
    let frames: BoxStream<'_, _> = frames.map(Ok).boxed();
    Ok(reply::respond(200, content_type, Body::Stream(frames)))
}

fn watch_options(route: &Route) -> Result<WatchOptions, Status> {
    let query = &route.request.info.query;
    let (version, bookmarks) = (options::resource_version(query)?, query.flag("allowWatchBookmarks") == Some(true));
    let freshness = version.map_or(Freshness::Latest, Freshness::AtLeast);
    let marked = bookmarks && route.collection.profile().has(keelson_api::Gate::WatchList);
    let start = match (query.flag("sendInitialEvents"), version) {
        (Some(true), _) | (None, None | Some(0)) => WatchStart::State { freshness, marked },
        (_, None | Some(0)) => WatchStart::Now,
        (_, Some(revision)) => WatchStart::After(revision),
    };
    // Spread out, so that watches that began together do not all come back together.
    let default = || route.state.timeouts.min_watch.mul_f64(1.0 + rand::random::<f64>());
    let seconds =
        query.integer("timeoutSeconds")?.and_then(|seconds| u64::try_from(seconds).ok()).filter(|seconds| *seconds > 0);
    let timeout = seconds.map_or_else(default, |seconds| Duration::from_secs(seconds.min(LONGEST_SECONDS)));
    Ok(WatchOptions { start, bookmarks, timeout })
}

#[derive(Clone, Copy)]
struct Framing {
    style: Style,
    /// A WebSocket has frames of its own, and one event in each.
    is_websocket: bool,
}

impl Framing {
    fn frame(self, event_type: &str, object: &[u8]) -> Bytes {
        if self.style.format == Format::Json {
            return [b"{\"type\":\"", event_type.as_bytes(), b"\",\"object\":", object.trim_ascii_end(), b"}\n"]
                .concat()
                .into();
        }
        let (mut frame, raw_size) = (Vec::with_capacity(object.len() + 32), wire::field_size(object.len()));
        if !self.is_websocket {
            frame.extend_from_slice(
                &((wire::field_size(event_type.len()) + wire::field_size(raw_size)) as u32).to_be_bytes(),
            );
        }
        wire::put_bytes(&mut frame, 1, event_type.as_bytes());
        wire::put_header(&mut frame, 2, raw_size);
        wire::put_bytes(&mut frame, 1, object);
        frame.into()
    }

    fn error(self, status: &Status) -> Bytes {
        self.frame(
            "ERROR",
            &Answer::status(status).object().map(|object| reply::encode(self.style, &object)).unwrap_or_default(),
        )
    }

    /// A number that watchers with the same frames share. A Table's depend on the time and on the watcher.
    fn shared_as(self) -> Option<u8> {
        let traits = [
            self.style.format == Format::Json,
            self.is_websocket,
            self.style.projection == Projection::Whole,
            self.style.meta_version == Style::JSON.meta_version,
        ];
        matches!(self.style.projection, Projection::Whole | Projection::Metadata)
            .then(|| traits.iter().fold(0, |bits, on| bits << 1 | u8::from(*on)))
    }
}

struct Frames {
    /// `None` after an error.
    watch: Option<Watch>,
    framing: Framing,
    shape: Shape,
    state: Arc<State>,
}

impl Frames {
    async fn next(mut self) -> Option<(Bytes, Self)> {
        let Some(notice) = self.watch.as_mut()?.next().await else {
            self.state.shutdown.turn_to_end().await;
            return None;
        };
        let first = self.frame(notice).await;
        let mut batch = Vec::new();
        while !self.framing.is_websocket && first.len().max(batch.len()) < BATCH_BYTES {
            let Some(notice) = self.watch.as_mut().and_then(Watch::ready) else { break };
            if batch.is_empty() {
                batch.reserve(BATCH_BYTES.min(first.len() * 8));
                batch.extend_from_slice(&first);
            }
            batch.extend_from_slice(&self.frame(notice).await);
        }
        Some((if batch.is_empty() { first } else { batch.into() }, self))
    }

    async fn frame(&mut self, notice: Result<Notice, Status>) -> Bytes {
        let frame = match (notice, &self.watch) {
            (Ok(notice), Some(watch)) => {
                match self.framing.shared_as().and_then(|key| watch.shared_frame(&notice, key)) {
                    Some(frame) => Ok(frame),
                    // Boxed, so that an idle watcher does not hold the room that encoding takes.
                    None => Box::pin(encode(watch, &notice, self.framing, self.shape)).await,
                }
            }
            (notice, _) => Err(notice.err().unwrap_or_else(|| Status::internal("the watch has ended"))),
        };
        self.shape = Shape::RowsOnly;
        frame.unwrap_or_else(|status| {
            self.watch = None;
            self.framing.error(&status)
        })
    }
}

async fn encode(watch: &Watch, notice: &Notice, framing: Framing, shape: Shape) -> Result<Bytes, Status> {
    let answer = Answer::Entry(watch.entry(notice).await?);
    let frame = framing.frame(
        notice.kind.name(),
        &reply::encode_answer(framing.style, watch.collection().resource(), &answer, shape)?,
    );
    if let Some(key) = framing.shared_as() {
        watch.share_frame(notice, key, &frame);
    }
    Ok(frame)
}
