//! The paths that are no resources: health, metrics, version, discovery and OpenAPI.

mod discovery;
mod health;
mod issuer;
mod metrics;
mod openapi;
mod version;

use std::sync::Arc;

pub(crate) use discovery::Documents;
use http::Method;
use keelson_object::Status;

use crate::pipeline::State;
use crate::reply::{self, Response};
use crate::request::Request;

/// Whether a path is one that monitors ask for, and that is answered until the very end.
pub(crate) fn is_probe(path: &str) -> bool {
    matches!(path.split('/').nth(1), Some("healthz" | "livez" | "readyz" | "metrics"))
}

pub(crate) async fn serve(state: &Arc<State>, request: &Request) -> Result<Response, Status> {
    let parts: Vec<_> = request.info.path.trim_matches('/').splitn(6, '/').collect();
    // Some load balancers probe with OPTIONS.
    let is_health = matches!(parts[..], ["healthz" | "livez" | "readyz", ..]);
    if !is_health && !matches!(request.head.method, Method::GET | Method::HEAD) {
        return Err(reply::method_not_allowed());
    }
    let response = match parts[..] {
        [probe @ ("healthz" | "livez" | "readyz"), ref check @ ..] => {
            health::probe(state, probe, check, &request.info.query).await
        }
        [".well-known", "openid-configuration"] | ["openid", "v1", "jwks"] => {
            issuer::describe(state, parts[0] == "openid")
        }
        ["metrics"] | ["metrics", "slis"] => metrics::scrape(state, parts.len() > 1).await?,
        ["version"] => version::version(state.registry.profile()),
        [""] | ["api" | "apis", ..] => {
            state.documents.current(&state.registry, &state.remotes).discover(request, &parts)?
        }
        ["openapi", ref rest @ ..] => {
            return state
                .documents
                .current(&state.registry, &state.remotes)
                .openapi(state.registry.profile(), request, rest)
                .await;
        }
        _ => reply::no_such_page(),
    };
    Ok(reply::compress(&request.head.headers, response))
}
