//! Create, update, patch and delete.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use futures_util::future::BoxFuture;
use http::header::USER_AGENT;
use hyper::body::Incoming;
use keelson_api::Object;
use keelson_api::meta::v1::{DELETE_OPTIONS, DeleteOptions, PatchOptions};
use keelson_auth::authz::{Attributes, Resource, Target};
use keelson_kinds::Verb;
use keelson_object::{Details, Quoted, Status, Text, json, yaml};
use keelson_registry::decode::{self, Format};
use keelson_registry::{Call, CreatePermit, Edit, FieldValidation, Patch, PatchKind};

use super::{Route, options};
use crate::reply::{self, JSON, PROTOBUF, Response, Style, YAML};
use crate::request::{content_type, header, read_body};

const MAX_MANAGER_BYTES: usize = 128;

/// A future that runs to its end even if it is dropped. A write has steps that must not be left half done, such as
/// claiming an address and storing the Service that holds it, and a client can go away between any two.
struct Unstoppable(Option<BoxFuture<'static, Response>>);

impl Future for Unstoppable {
    type Output = Response;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Response> {
        // Taken out while it runs, so that one that panics is not run again.
        let Some(mut work) = self.0.take() else { return Poll::Pending };
        let progress = work.as_mut().poll(cx);
        self.0 = progress.is_pending().then_some(work);
        Poll::Ready(ready!(progress))
    }
}

impl Drop for Unstoppable {
    fn drop(&mut self) {
        if let (Some(work), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(work);
        }
    }
}

pub(super) async fn write(route: Route, body: &mut Incoming) -> Response {
    let (trail, began) = (route.request.exchange.trail.clone(), Instant::now());
    let body = read_body(body).await;
    trail.step("Read the body", began, &[]);
    let work = async move {
        let (namespace, name, subresource) = (route.namespace.clone(), route.name.clone(), route.subresource.clone());
        let mut call =
            Call { user: route.request.user.clone(), namespace, name, subresource, trail, ..Call::default() };
        let outcome = match (body, route.verb) {
            (Err(status), _) => Err(status),
            (Ok(body), Verb::Create) => create(&route, &mut call, &body).await,
            (Ok(body), Verb::Update | Verb::Patch) => update(&route, &mut call, &body).await,
            (Ok(body), _) => Box::pin(delete(&route, &mut call, &body)).await,
        };
        let error_style = Style { format: route.style.format, pretty: route.style.pretty, ..Style::JSON };
        let mut response = outcome.unwrap_or_else(|status| reply::failure(error_style, &status));
        reply::add_warnings(&mut response, call.warnings.get_mut());
        // The client may be gone by now.
        route.request.exchange.note(&response);
        response
    };
    Unstoppable(Some(Box::pin(work))).await
}

async fn create(route: &Route, call: &mut Call, body: &[u8]) -> Result<Response, Status> {
    let format = body_format(route)?;
    take_options(route, call, "CreateOptions", None)?;
    let object = decode_body(route, call, format, body)?;
    let answer = route.collection.create(call, object).await?;
    route.answer(201, &answer)
}

async fn update(route: &Route, call: &mut Call, body: &[u8]) -> Result<Response, Status> {
    let edit = if route.verb == Verb::Patch {
        let kind = patch_kind(route)?;
        take_options(route, call, "PatchOptions", Some(kind))?;
        let as_sent = || json::parse(body).ok().or_else(|| Some(yaml::parse(body).ok()?.document));
        route.request.exchange.audit().inspect(|record| record.received_document(as_sent));
        Edit::Patch(Patch::parse(kind, call, body)?)
    } else {
        let format = body_format(route)?;
        take_options(route, call, "UpdateOptions", None)?;
        Edit::Replace(decode_body(route, call, format, body)?)
    };
    call.create_permit = Some(create_permit(route));
    let written = route.collection.update(call, edit).await?;
    route.answer(if written.created { 201 } else { 200 }, &written.answer)
}

async fn delete(route: &Route, call: &mut Call, body: &[u8]) -> Result<Response, Status> {
    let query = &route.request.info.query;
    let options = if body.is_empty() {
        options::delete_from_query(query)?
    } else {
        decode::options(&DELETE_OPTIONS, body_format(route)?, body)?
    };
    options::check_delete(&options)?;
    call.dry_run = !options.view::<DeleteOptions<'_>>().dry_run().is_empty();
    call.manager = manager_from_agent(route);
    call.options = options.clone().into_value();
    let as_sent = || (!body.is_empty()).then(|| call.options.clone());
    route.request.exchange.audit().inspect(|record| record.received_document(as_sent));
    if route.verb == Verb::DeleteCollection {
        let (filter, page) = (options::filter(route, false)?, options::for_list(query)?);
        return route.answer_list(route.collection.delete_collection(call, &filter, &page, &options).await?);
    }
    let deleted = route.collection.delete(call, &options).await?;
    let asked_for_cascade = options.view::<DeleteOptions<'_>>().orphan_dependents().get() == Some(false);
    route.answer(if asked_for_cascade && !deleted.gone { 202 } else { 200 }, &deleted.answer)
}

fn decode_body(route: &Route, call: &Call, format: Format, body: &[u8]) -> Result<Object, Status> {
    let object =
        decode::object(route.collection.body_of(&route.subresource), route.collection.profile(), call, format, body)?;
    route.request.exchange.audit().inspect(|record| record.received(&object));
    Ok(object)
}

fn take_options(route: &Route, call: &mut Call, kind: &str, patch: Option<PatchKind>) -> Result<(), Status> {
    let mut object = options::for_write(&route.request.info.query, kind, patch)?;
    let options: PatchOptions<'_> = object.view();
    call.dry_run = !options.dry_run().is_empty();
    call.manager =
        if options.field_manager().is_empty() { manager_from_agent(route) } else { options.field_manager().into() };
    call.field_validation = match options.field_validation().get() {
        "Ignore" => FieldValidation::Ignore,
        "Strict" => FieldValidation::Strict,
        _ => FieldValidation::Warn,
    };
    object.set_type("meta.k8s.io/v1", kind);
    call.options = object.into_value();
    Ok(())
}

/// The name of the client's program, which manages the fields of a write that names no manager.
fn manager_from_agent(route: &Route) -> Text {
    let program = header(&route.request.head.headers, USER_AGENT).split('/').next().unwrap_or_default();
    let printable: Text = program.chars().filter(|c| Quoted::is_printable(*c)).collect();
    if printable.is_empty() {
        return Text::new_static("unknown");
    }
    printable[..printable.floor_char_boundary(MAX_MANAGER_BYTES)].into()
}

fn unsupported(accepted: &[&str]) -> Status {
    let message = format!(
        "the body of the request was in an unknown format - accepted media types include: {}",
        accepted.join(", ")
    );
    Status::new(415, "UnsupportedMediaType", message)
}

fn body_format(route: &Route) -> Result<Format, Status> {
    let stated = content_type(&route.request.head.headers);
    let formats = [(JSON, Format::Json), ("", Format::Json), (YAML, Format::Yaml), (PROTOBUF, Format::Protobuf)];
    let found = formats.iter().find(|format| stated.eq_ignore_ascii_case(format.0));
    found.map(|format| format.1).ok_or_else(|| unsupported(&[JSON, YAML, PROTOBUF]))
}

fn patch_kind(route: &Route) -> Result<PatchKind, Status> {
    const JSON_PATCH: &str = "application/json-patch+json";
    const MERGE: &str = "application/merge-patch+json";
    const APPLY: &str = "application/apply-patch+yaml";
    let built_in = route.collection.resource().ty.is_some();
    match content_type(&route.request.head.headers) {
        JSON_PATCH => Ok(PatchKind::Json),
        MERGE => Ok(PatchKind::Merge),
        APPLY => Ok(PatchKind::Apply { force: route.request.info.query.flag("force").unwrap_or(false) }),
        "application/strategic-merge-patch+json" if built_in => Ok(PatchKind::Strategic),
        _ if built_in => {
            Err(Status::new(415, "UnsupportedMediaType", "415: Unsupported Media Type")
                .with_details(Details::default()))
        }
        _ => Err(unsupported(&[JSON_PATCH, MERGE, APPLY])),
    }
}

/// Being allowed to update or patch an object does not allow creating it.
fn create_permit(route: &Route) -> CreatePermit {
    let shared = (route.state.clone(), route.request.user.clone(), route.collection.clone(), route.name.clone());
    let namespace = route.request.info.resource.as_ref().map(|path| path.namespace.clone()).unwrap_or_default();
    Box::new(move || {
        let ((state, user, collection, name), namespace) = (shared.clone(), namespace.clone());
        Box::pin(async move {
            let keelson_kinds::Resource { group, version, plural, .. } = collection.resource();
            let target = Resource {
                group,
                version,
                resource: plural,
                namespace: &namespace,
                name: &name,
                ..Resource::default()
            };
            state
                .authorization
                .require(&Attributes { user: &user, verb: "create", target: Target::Resource(target) })
                .await
        })
    })
}
