//! Issuer discovery, by which other systems verify service-account tokens.

use http::HeaderValue;
use http::header::CACHE_CONTROL;
use keelson_object::json;

use crate::pipeline::State;
use crate::reply::{self, JSON, Response};

/// The OpenID configuration, or the key set that it points to.
pub(super) fn describe(state: &State, keys: bool) -> Response {
    let accounts = &state.service_accounts;
    let Some(configuration) = accounts.openid_configuration(&state.documents.address) else {
        return reply::no_such_page();
    };
    let (content_type, document) =
        if keys { ("application/jwk-set+json", accounts.key_set()) } else { (JSON, configuration) };
    let mut response = reply::respond(200, content_type, json::to_vec(&document));
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("public, max-age=3600"));
    response
}
