//! The subresources that lead out of the server: a pod's `log`, `exec`, `attach` and `portforward`, which go to its
//! kubelet, and the `proxy` of pods, services and nodes.

mod backends;
mod links;
mod log;
mod proxy;
mod relay;
mod session;
mod target;

use http::Method;
use hyper::body::Incoming;
use keelson_api::Object;
use keelson_kinds::SubresourceKind;
use keelson_net::escape_percent;
use keelson_object::schema::StructType;
use keelson_object::{Status, Value};
use keelson_registry::{Call, Collection, Freshness};

pub(crate) use self::backends::Backends;
use crate::pipeline::State;
use crate::reply::{self, Response};
use crate::request::{Request, ResourcePath};

/// An authorized request for one of these subresources.
struct Visit<'a> {
    state: &'a State,
    collection: &'a Collection,
    request: Request,
    call: &'a Call,
    /// The kind of its options.
    options_type: &'static StructType,
}

/// The kind of the options, if the path is one of these subresources.
pub(crate) fn options_type(collection: &Collection, path: &ResourcePath) -> Option<&'static StructType> {
    match collection.resource().subresource(&path.subresource)?.kind {
        SubresourceKind::Connect(ty) => Some(ty),
        _ => None,
    }
}

pub(crate) async fn serve(
    state: &State,
    collection: &Collection,
    options_type: &'static StructType,
    request: Request,
    body: &mut Incoming,
) -> Result<Response, Status> {
    let Some(path) = request.info.resource.as_ref().filter(|path| {
        let is_placed = collection.resource().namespaced != path.namespace.is_empty();
        let is_whole = !path.name.is_empty() && (!path.has_tail || path.subresource == "proxy");
        is_placed && is_whole && request.info.verb != "watch"
    }) else {
        return Err(Status::no_route());
    };
    let (namespace, name, subresource) = (path.namespace.clone(), path.name.clone(), path.subresource.clone());
    let call = Call {
        user: request.user.clone(),
        namespace,
        name,
        subresource,
        trail: request.exchange.trail.clone(),
        ..Call::default()
    };
    let method = request.head.method.clone();
    let visit = Visit { state, collection, request, call: &call, options_type };
    let mut response = match (call.subresource.as_str(), method) {
        ("log", Method::GET) => log::serve(visit).await,
        ("exec" | "attach", Method::GET | Method::POST) => session::command(visit).await,
        ("portforward", Method::GET | Method::POST) => session::port_forward(visit).await,
        (
            "proxy",
            Method::GET | Method::HEAD | Method::OPTIONS | Method::POST | Method::PUT | Method::PATCH | Method::DELETE,
        ) => proxy::serve(visit, body).await,
        _ => Err(reply::method_not_allowed()),
    }?;
    reply::add_warnings(&mut response, &call.warnings.lock());
    Ok(response)
}

impl Visit<'_> {
    /// The options, as admission lets them pass.
    async fn admit(&self, options: Value) -> Result<Object, Status> {
        self.collection.admit_connection(self.call, self.options_type, &options).await
    }

    /// An object of the core group. As in kube-apiserver, one that is missing is named as the resource in the URL.
    async fn find(&self, plural: &str, name: &str) -> Result<Object, Status> {
        let collection = self.state.registry.collection("v1", plural)?;
        let namespace = if collection.resource().namespaced { self.call.namespace.as_str() } else { "" };
        match collection.get(namespace, name, Freshness::Latest).await {
            Err(status) if status.code == 404 => Err(Status::not_found(self.collection.resource().name(), name)),
            found => found?.object(),
        }
    }
}

/// A query string with its question mark, or nothing.
fn query_string<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let pairs = pairs.into_iter().enumerate();
    pairs
        .map(|(at, (name, value))| format!("{}{name}={}", if at == 0 { '?' } else { '&' }, escape_percent(&value, b"")))
        .collect()
}
