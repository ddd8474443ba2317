//! What is gathered about an audited request, and the events that are made of it.

use std::net::IpAddr;

use bytes::Bytes;
use http::HeaderMap;
use http::header::USER_AGENT;
use keelson_api::Object;
use keelson_kinds::User;
use keelson_object::{Map, Quoted, Status, Value, json, value};
use keelson_registry::{Answer, Listing, now};
use keelson_telemetry::{AuditLevel, Trail};
use parking_lot::Mutex;

use super::policy::{Detail, LEVELS};
use crate::request::{RequestInfo, header};

const MAX_AGENT_BYTES: usize = 1024;
const MAX_SOURCE_IPS: usize = 32;
/// A larger list is left out of its event.
const MAX_LIST_BYTES: usize = 16 << 20;
const TRUNCATED: &str = "audit.k8s.io/truncated";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    RequestReceived,
    ResponseStarted,
    ResponseComplete,
    Panic,
}

impl Stage {
    pub const ALL: [Self; 4] = [Self::RequestReceived, Self::ResponseStarted, Self::ResponseComplete, Self::Panic];

    pub fn name(self) -> &'static str {
        ["RequestReceived", "ResponseStarted", "ResponseComplete", "Panic"][self as usize]
    }
}

/// What is known of one request so far.
pub(crate) struct Record {
    detail: Detail,
    /// The members of its events, by their names there.
    members: Mutex<Map>,
}

pub(super) struct Event(Map);

/// A map without the entries that Go would leave out.
fn compact(value: Value) -> Value {
    let Value::Map(mut map) = value else { return value };
    map.retain(|_, value| {
        value.as_str() != Some("") && value.as_list() != Some(&[]) && !value.as_map().is_some_and(Map::is_empty)
    });
    map.into()
}

/// What proxies claim, and last the address that the connection comes from.
fn source_ips(headers: &HeaderMap, peer: IpAddr) -> Value {
    let forwarded = header(headers, "x-forwarded-for").split(',').filter_map(|text| text.trim().parse().ok());
    let mut all: Vec<IpAddr> = forwarded.take(MAX_SOURCE_IPS).collect();
    all.extend(header(headers, "x-real-ip").parse::<IpAddr>().ok().filter(|real| !all.contains(real)));
    all.extend((all.last() != Some(&peer)).then_some(peer));
    all.iter().map(|address| Value::from(address.to_string())).collect()
}

impl Record {
    pub fn new(
        detail: Detail,
        id: &str,
        head: &http::request::Parts,
        info: &RequestInfo,
        user: &User,
        peer: IpAddr,
    ) -> Self {
        let agent = String::from_utf8_lossy(head.headers.get(USER_AGENT).map_or(&[], |agent| agent.as_bytes()));
        let cut = if agent.len() > MAX_AGENT_BYTES { "...TRUNCATED" } else { "" };
        let level = LEVELS.iter().find(|row| row.1 == detail.level).map(|row| row.0);
        let reference = info.resource.as_ref().map_or(value!({}), |path| {
            compact(value!({
                "resource": (&path.resource), "subresource": (&path.subresource), "namespace": (&path.namespace),
                "name": (path.object_name()), "apiGroup": (&path.group), "apiVersion": (&path.version),
            }))
        });
        let members = compact(value!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": level, "auditID": id, "verb": (&info.verb),
            "requestURI": (head.uri.path_and_query().map_or("/", |target| target.as_str())),
            "sourceIPs": (source_ips(&head.headers, peer)), "objectRef": reference,
            "userAgent": ([&agent[..agent.floor_char_boundary(MAX_AGENT_BYTES)], cut].concat()),
            "requestReceivedTimestamp": (now().to_micro_text()),
        }));
        let record = Self { detail, members: Mutex::new(members.as_map().cloned().unwrap_or_default()) };
        record.set("user", compact(user.to_user_info()));
        record
    }

    fn set(&self, member: &'static str, value: Value) {
        self.members.lock().insert(member, value);
    }

    pub fn impersonated(&self, user: &User) {
        self.set("impersonatedUser", compact(user.to_user_info()));
    }

    fn shown(&self, mut object: Object) -> Value {
        if self.detail.omits_managed_fields && !object.at("metadata").at("managedFields").is_null() {
            object.meta_mut().managed_fields().clear();
        }
        object.into_value()
    }

    /// Notes the object that was sent, which also says what the URL does not.
    pub fn received(&self, object: &Object) {
        if let Some(reference) = self.members.lock().get_mut("objectRef").and_then(Value::as_map_mut) {
            for key in ["name", "namespace", "uid", "resourceVersion"] {
                let stated = object.at("metadata").text_at(key);
                if !stated.is_empty() && !reference.contains_key(key) {
                    reference.insert(key, stated);
                }
            }
        }
        self.received_document(|| Some(self.shown(object.clone())));
    }

    /// Notes a patch, or the options of a delete.
    pub fn received_document(&self, document: impl FnOnce() -> Option<Value>) {
        if let Some(document) = (self.detail.level >= AuditLevel::Request).then(document).flatten() {
            self.set("requestObject", document);
        }
    }

    pub fn answered(&self, answer: &Answer) {
        if let Answer::Computed(object) = answer
            && object.type_meta().kind() == "Status"
        {
            self.set_status(object.clone().into_value());
        }
        if let Some(Ok(object)) = (self.detail.level == AuditLevel::RequestResponse).then(|| answer.object()) {
            self.set("responseObject", self.shown(object));
        }
    }

    pub fn listed(&self, resource: &keelson_kinds::Resource, listing: &Listing, trail: &Trail) {
        if self.detail.level < AuditLevel::RequestResponse {
            return;
        } else if listing.entries.iter().map(|entry| entry.size()).sum::<usize>() > MAX_LIST_BYTES {
            return trail.annotate(TRUNCATED, || "true".into());
        }
        let items: Value = listing.entries.iter().filter_map(|entry| Some(self.shown(entry.object().ok()?))).collect();
        let metadata =
            compact(value!({"resourceVersion": (listing.revision.to_string()), "continue": (&listing.continue_token)}));
        let list = value!({"kind": (&resource.list_kind), "apiVersion": (&resource.api_version), "metadata": metadata, "items": items});
        self.set("responseObject", list);
    }

    pub fn ended(&self, code: u16, failure: Option<&Status>) {
        match failure.and_then(|status| Answer::status(status).object().ok()).map(Object::into_value) {
            Some(document) => {
                self.set_status(document.clone());
                if self.detail.level == AuditLevel::RequestResponse {
                    self.set("responseObject", document);
                }
            }
            None => {
                let known = self.members.lock().get("responseStatus").and_then(Value::as_map).cloned();
                let mut status = known.unwrap_or_default();
                status.insert("code", i64::from(code));
                self.set_status(status.into());
            }
        }
    }

    fn set_status(&self, mut status: Value) {
        if let Some(status) = status.as_map_mut() {
            status.retain(|key, _| !matches!(key.as_str(), "kind" | "apiVersion"));
            status.insert("metadata", value!({}));
        }
        self.set("responseStatus", status);
    }

    pub(super) fn event(&self, stage: Stage, trail: &Trail) -> Option<Event> {
        let mut members = (!self.detail.omitted_stages.contains(&stage)).then(|| self.members.lock().clone())?;
        members.insert("stage", stage.name());
        members.insert("stageTimestamp", now().to_micro_text());
        if let Some(annotations) = Some(trail.annotations()).filter(|annotations| !annotations.is_empty()) {
            members.insert("annotations", annotations.into_iter().collect::<Map>());
        }
        Some(Event(members))
    }
}

impl Event {
    /// It loses its bodies if it is over `limit`; `None` if that is not enough.
    pub fn json(&self, limit: usize) -> Option<Bytes> {
        let mut encoded = json::to_vec(&self.0.clone().into());
        if encoded.len() > limit {
            let mut short = self.0.clone();
            short.retain(|key, _| !matches!(key.as_str(), "requestObject" | "responseObject"));
            let mut annotations = short.get("annotations").and_then(Value::as_map).cloned().unwrap_or_default();
            annotations.insert(TRUNCATED, "true");
            short.insert("annotations", annotations);
            encoded = json::to_vec(&short.into());
        }
        (encoded.len() <= limit).then(|| encoded.into())
    }

    pub fn legacy_line(&self) -> Bytes {
        let event = Value::from(self.0.clone());
        let or = |text: &str, otherwise: &str| if text.is_empty() { otherwise } else { text }.to_owned();
        let groups = |user: &Value| {
            let quoted =
                user.at("groups").items().iter().filter_map(Value::as_str).map(|group| Quoted(group).to_string());
            quoted.collect::<Vec<_>>().join(",")
        };
        let (user, acting) = (event.at("user"), event.at("impersonatedUser"));
        let fields = [
            ("id", event.text_at("auditID").to_owned()),
            ("stage", event.text_at("stage").to_owned()),
            ("ip", or(event.at("sourceIPs").items().first().and_then(Value::as_str).unwrap_or(""), "<unknown>")),
            ("method", event.text_at("verb").to_owned()),
            ("user", or(user.text_at("username"), "<none>")),
            ("groups", or(&groups(user), "<none>")),
            ("as", or(acting.text_at("username"), "<self>")),
            ("asgroups", or(&groups(acting), "<lookup>")),
            ("user-agent", event.text_at("userAgent").to_owned()),
            ("namespace", or(event.at("objectRef").text_at("namespace"), "<none>")),
            ("uri", event.text_at("requestURI").to_owned()),
            (
                "response",
                event.at("responseStatus").at("code").as_int().map_or("<deferred>".into(), |code| code.to_string()),
            ),
        ];
        let fields = fields.map(|(name, value)| format!("{name}={}", Quoted(&value)));
        format!("{} AUDIT: {}", event.text_at("requestReceivedTimestamp"), fields.join(" ")).into()
    }
}
