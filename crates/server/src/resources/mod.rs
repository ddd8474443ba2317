//! Requests for resources: from a URL to a verb of the registry.

mod options;
mod read;
mod watch;
mod websocket;
mod write;

use std::sync::Arc;

use http::Method;
use http::header::ACCEPT_ENCODING;
use hyper::body::Incoming;
use keelson_api::Gate;
use keelson_kinds::Verb;
use keelson_object::{Status, Text};
use keelson_registry::Collection;

use crate::connect;
use crate::exchange::Terminated;
use crate::pipeline::State;
use crate::reply::{self, Offer, Response, Style};
use crate::request::{Request, ResourcePath};

/// A request with the resource and the verb that serve it.
struct Route {
    state: Arc<State>,
    request: Request,
    collection: Collection,
    verb: Verb,
    /// Empty for a cluster-wide resource, even a Namespace.
    namespace: Text,
    name: Text,
    subresource: Text,
    style: Style,
}

pub(crate) async fn serve(state: Arc<State>, mut request: Request, body: &mut Incoming) -> Result<Response, Status> {
    let Some(path) = &request.info.resource else { return Err(Status::no_route()) };
    let Some(collection) = state.registry.find(&path.group, &path.version, &path.resource) else {
        // Within a built-in group, a miss is an API error; anywhere else it is a web server's.
        let catalog = state.registry.catalog();
        let mut resources = catalog.collections().iter().map(Collection::resource);
        let built_in = resources.any(|known| known.ty.is_some() && known.group == path.group);
        return if built_in { Err(Status::no_route()) } else { Ok(reply::no_such_page()) };
    };
    if let Some(options_type) = connect::options_type(&collection, path) {
        return Box::pin(connect::serve(&state, &collection, options_type, request, body)).await;
    }
    let resource = collection.resource();
    let (deprecation, verb) = match verb(&collection, &request, path) {
        Err(status) if resource.ty.is_none() && status == Status::no_route() => return Ok(reply::no_such_page()),
        verb => (resource.deprecation.clone(), verb?),
    };
    let streams = matches!(verb, Verb::List | Verb::Watch) && resource.verbs.contains(&Verb::Watch);
    let offer = Offer { protobuf: collection.body_of(&path.subresource).ty.is_some(), projections: true, streams };
    let style = Style::negotiate(&request.head.headers, &request.info.query, offer)?;
    let error_style = Style { format: style.format, pretty: style.pretty, ..Style::JSON };
    let namespace = if resource.namespaced { path.namespace.clone() } else { Text::default() };
    let (name, subresource, timeout) = (path.name.clone(), path.subresource.clone(), request.timeout);
    if !collection.profile().has(Gate::APIResponseCompression) {
        request.head.headers.remove(ACCEPT_ENCODING);
    }
    let route = Route { state, request, collection, verb, namespace, name, subresource, style };
    let work = async {
        match verb {
            Verb::Get => read::get(&route).await,
            Verb::List => Box::pin(read::list(&route)).await,
            Verb::Watch => Box::pin(watch::watch(route)).await,
            _ => Ok(write::write(route, body).await),
        }
    };
    let outcome = tokio::time::timeout(timeout, work).await;
    let is_late = outcome.is_err();
    let outcome =
        outcome.unwrap_or_else(|_| Err(Status::timeout("request did not complete within the allotted timeout")));
    let mut response = outcome.unwrap_or_else(|status| reply::failure(error_style, &status));
    if is_late {
        response.extensions_mut().insert(Terminated);
    }
    if let Some(deprecation) = deprecation {
        reply::add_warnings(&mut response, &[deprecation.into()]);
    }
    Ok(response)
}

/// The verb that a request asks of a resource, if the path exists and takes it.
fn verb(collection: &Collection, request: &Request, path: &ResourcePath) -> Result<Verb, Status> {
    let resource = collection.resource();
    let named = !path.name.is_empty();
    let in_namespace = !path.namespace.is_empty()
        && (resource.namespaced || path.namespace != path.name || path.resource != "namespaces");
    let verbs = match resource.subresource(&path.subresource) {
        _ if in_namespace != resource.namespaced && (named || in_namespace) => return Err(Status::no_route()),
        Some(found) if named && !path.has_tail => found.verbs,
        None if path.subresource.is_empty() && !path.has_tail && !(named && resource.verbs == [Verb::Create]) => {
            resource.verbs
        }
        None if resource.ty.is_none() && !path.subresource.is_empty() => {
            return Err(Status::not_found(resource.name(), &path.name));
        }
        _ => return Err(Status::no_route()),
    };
    let verb = Verb::ALL
        .iter()
        .copied()
        .find(|verb| verb.name() == request.info.verb)
        .ok_or_else(reply::method_not_allowed)?;
    let placed = in_namespace == resource.namespaced;
    let fits_path = match verb {
        Verb::Get | Verb::List | Verb::Watch => request.head.method == Method::GET,
        Verb::Create => placed && named != path.subresource.is_empty(),
        Verb::DeleteCollection => placed,
        Verb::Update | Verb::Patch | Verb::Delete => named,
    };
    match (fits_path, verbs.contains(&verb)) {
        (true, true) => Ok(verb),
        (true, false) if verb == Verb::Watch && verbs.contains(&Verb::List) => Ok(verb),
        _ if resource.ty.is_none() && !placed => Err(Status::no_route()),
        _ if resource.ty.is_none() && !named && matches!(verb, Verb::Update | Verb::Patch) => {
            Err(Status::bad_request("Name parameter required."))
        }
        _ if resource.ty.is_none() => Err(Status::verb_not_supported(resource.name(), verb.name())),
        _ => Err(reply::method_not_allowed()),
    }
}
