//! Writes the operations of a path in one dialect.

use keelson_api::meta::v1::DELETE_OPTIONS;
use keelson_kinds::{Dialect, Verb};
use keelson_object::schema::Type;
use keelson_object::{Map, Value, value};

use super::paths::{Action, Operation, Path};
use super::present;
use super::schemas::{Payload, Schemas};

/// A name, a type and a description.
type Parameter<'a> = (&'a str, &'static str, &'static str);

const PRETTY: Parameter<'_> = ("pretty", "string", "If true, the output is indented.");
const DRY_RUN: Parameter<'_> = ("dryRun", "string", "If All, every stage runs and nothing is stored.");
const WRITING: [Parameter<'_>; 3] = [
    DRY_RUN,
    ("fieldManager", "string", "The name that the changed fields are recorded under. An apply needs one."),
    ("fieldValidation", "string", "What unknown and repeated fields cause: Ignore, Warn (the default) or Strict."),
];
const FORCE: Parameter<'_> =
    ("force", "boolean", "If true, an apply takes conflicting fields from their other managers.");
const DELETING: [Parameter<'_>; 5] = [
    DRY_RUN,
    ("gracePeriodSeconds", "integer", "The seconds that the object is given before it is removed."),
    ("ignoreStoreReadErrorWithClusterBreakingPotential", "boolean", "Has no effect."),
    ("orphanDependents", "boolean", "Deprecated: use propagationPolicy."),
    ("propagationPolicy", "string", "What becomes of dependents: Orphan, Background or Foreground."),
];
const SELECTING: [Parameter<'_>; 8] = [
    ("continue", "string", "The token from the page before."),
    ("fieldSelector", "string", "Only the objects whose fields match."),
    ("labelSelector", "string", "Only the objects whose labels match."),
    ("limit", "integer", "The most items on one page."),
    ("resourceVersion", "string", "The version to read at, or to watch from."),
    ("resourceVersionMatch", "string", "How resourceVersion applies: Exact or NotOlderThan."),
    (
        "sendInitialEvents",
        "boolean",
        "If true, a watch starts with the present objects, and a bookmark marks their end.",
    ),
    ("timeoutSeconds", "integer", "The longest that a watch lasts."),
];
const WATCHING: [Parameter<'_>; 2] = [
    ("allowWatchBookmarks", "boolean", "If true, a watch may get BOOKMARK events."),
    ("watch", "boolean", "If true, changes are streamed."),
];

const ENCODINGS: [&str; 3] = ["application/json", "application/yaml", "application/vnd.kubernetes.protobuf"];
const STREAMS: [&str; 2] = ["application/json;stream=watch", "application/vnd.kubernetes.protobuf;stream=watch"];
/// The last one is for built-in kinds alone.
const PATCHES: [&str; 4] = [
    "application/json-patch+json",
    "application/merge-patch+json",
    "application/apply-patch+yaml",
    "application/strategic-merge-patch+json",
];

impl Action {
    /// The HTTP method, the `x-kubernetes-action` and the codes of success.
    fn facts(self) -> (&'static str, Option<&'static str>, &'static [u16]) {
        match self {
            Self::Verb(Verb::Create) => ("post", Some("post"), &[200, 201, 202]),
            Self::Verb(Verb::Update) => ("put", Some("put"), &[200, 201]),
            Self::Verb(Verb::Patch) => ("patch", Some("patch"), &[200, 201]),
            Self::Verb(Verb::Delete) => ("delete", Some("delete"), &[200, 202]),
            Self::Verb(Verb::DeleteCollection) => ("delete", Some("deletecollection"), &[200]),
            Self::Verb(verb) => ("get", Some(verb.name()), &[200]),
            Self::WatchList => ("get", Some("watchlist"), &[200]),
            Self::Discover | Self::Fetch(_) => ("get", None, &[200]),
            Self::Connect(_, ty) if ty.short_name() == "PodLogOptions" => ("get", Some("get"), &[200]),
            Self::Connect(method, _) => (method, Some("connect"), &[200]),
        }
    }

    fn query(self) -> Vec<Parameter<'static>> {
        let mut parameters = match self {
            Self::Verb(Verb::Get) => vec![PRETTY],
            Self::Verb(Verb::Create | Verb::Update) => [&WRITING[..], &[PRETTY]].concat(),
            Self::Verb(Verb::Patch) => [&WRITING[..], &[PRETTY, FORCE]].concat(),
            Self::Verb(Verb::Delete) => [&DELETING[..], &[PRETTY]].concat(),
            Self::Verb(Verb::DeleteCollection) => [&DELETING[..], &SELECTING, &[PRETTY]].concat(),
            Self::Verb(Verb::List | Verb::Watch) | Self::WatchList => [&SELECTING[..], &WATCHING, &[PRETTY]].concat(),
            Self::Discover | Self::Fetch(_) => Vec::new(),
            Self::Connect(_, options) => {
                let own = options.fields.iter().filter(|field| field.embedded_in.is_empty() && field.ty != Type::Time);
                let type_name = |ty| match ty {
                    Type::Bool => "boolean",
                    Type::Int64 | Type::List(Type::Int32) => "integer",
                    _ => "string",
                };
                own.map(|field| (field.name.as_str(), type_name(field.ty), "")).collect()
            }
        };
        parameters.sort_unstable();
        parameters
    }
}

fn parameter(dialect: Dialect, place: &str, (name, ty, description): Parameter<'_>) -> Value {
    let (description, required) =
        (Some(description).filter(|text| !text.is_empty()), (place == "path").then_some(true));
    present(match dialect {
        Dialect::V2 => {
            value!({"name": name, "in": place, "description": description, "required": required, "type": ty, "uniqueItems": true})
        }
        Dialect::V3 => {
            value!({"name": name, "in": place, "description": description, "required": required, "schema": {"type": ty, "uniqueItems": true}})
        }
    })
}

/// The parameters that all operations of a path have are stated once, on the path.
pub(super) fn render(path: &Path<'_>, schemas: &mut Schemas) -> Value {
    let queries: Vec<_> = path.operations.iter().map(|operation| operation.action.query()).collect();
    let shared: Vec<_> = queries
        .first()
        .into_iter()
        .flatten()
        .copied()
        .filter(|one| queries.iter().all(|query| query.contains(one)))
        .collect();
    let placeholders = path.url.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut common: Vec<_> =
        placeholders.map(|name| parameter(schemas.dialect, "path", (name, "string", ""))).collect();
    common.extend(shared.iter().map(|one| parameter(schemas.dialect, "query", *one)));
    common.sort_by(|a, b| a.at("name").as_str().cmp(&b.at("name").as_str()));
    let mut item: Map = (!common.is_empty()).then_some(("parameters", common)).into_iter().collect();
    for (operation, query) in path.operations.iter().zip(queries) {
        let own = query
            .into_iter()
            .filter(|one| !shared.contains(one))
            .map(|one| parameter(schemas.dialect, "query", one))
            .collect();
        item.insert(operation.action.facts().0, render_operation(operation, own, schemas));
    }
    item.into()
}

fn render_operation(operation: &Operation<'_>, mut parameters: Vec<Value>, schemas: &mut Schemas) -> Value {
    let (_, action, codes) = operation.action.facts();
    let usual: &[&str] = if operation.is_custom { &ENCODINGS[..2] } else { &["*/*"] };
    let (body, consumes) = match operation.action {
        Action::Verb(Verb::Create | Verb::Update) => (Some((operation.body, Some(true))), usual),
        Action::Verb(Verb::Patch) => {
            (Some((Payload::Patch, Some(true))), &PATCHES[..if operation.is_custom { 3 } else { 4 }])
        }
        Action::Verb(Verb::Delete) => (Some((Payload::Struct(&DELETE_OPTIONS), None)), usual),
        Action::Verb(Verb::DeleteCollection) if !operation.is_custom => {
            (Some((Payload::Struct(&DELETE_OPTIONS), None)), usual)
        }
        _ => (None, usual),
    };
    let produces = match operation.action {
        _ if operation.is_custom => usual.to_vec(),
        Action::Connect(..) => usual.to_vec(),
        Action::Fetch(media_type) => vec![media_type],
        Action::Verb(Verb::List | Verb::Watch) | Action::WatchList => [&ENCODINGS[..], &STREAMS].concat(),
        _ => ENCODINGS.to_vec(),
    };
    let codes = if operation.is_custom && operation.action == Action::Verb(Verb::Patch) { &codes[..1] } else { codes };
    let (answer, body) =
        (schemas.payload(operation.answer), body.map(|(payload, required)| (schemas.payload(payload), required)));
    let content =
        |types: &[&str], schema: &Value| types.iter().map(|name| (*name, value!({"schema": schema}))).collect::<Map>();
    let is_v2 = schemas.dialect == Dialect::V2;
    let success = |code: &u16| {
        let description = ["OK", "Created", "Accepted"][usize::from(code - 200)];
        let response = if is_v2 {
            value!({"description": description, "schema": (&answer)})
        } else {
            value!({"description": description, "content": (content(&produces, &answer))})
        };
        (code.to_string(), response)
    };
    let responses: Map =
        codes.iter().map(success).chain([("401".into(), value!({"description": "Unauthorized"}))]).collect();
    let mut request_body = None;
    match body {
        Some((schema, required)) if is_v2 => parameters
            .insert(0, present(value!({"name": "body", "in": "body", "required": required, "schema": schema}))),
        Some((schema, required)) => {
            request_body = Some(present(value!({"content": (content(consumes, &schema)), "required": required})))
        }
        None => {}
    }
    present(value!({
        "operationId": (&operation.id), "tags": [(&operation.tag)], "responses": responses, "requestBody": request_body,
        "parameters": (Some(parameters).filter(|parameters| !parameters.is_empty())),
        "consumes": (is_v2.then(|| consumes.to_vec())), "produces": (is_v2.then_some(produces)), "schemes": (is_v2.then(|| vec!["https"])),
        "x-kubernetes-action": action, "x-kubernetes-group-version-kind": (&operation.kind),
    }))
}
