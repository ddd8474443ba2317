//! What is said to browsers and load balancers about every request, before anyone knows whose it is.

use http::header::{
    ACCESS_CONTROL_ALLOW_CREDENTIALS, ACCESS_CONTROL_ALLOW_HEADERS, ACCESS_CONTROL_ALLOW_METHODS,
    ACCESS_CONTROL_ALLOW_ORIGIN, ACCESS_CONTROL_EXPOSE_HEADERS, ORIGIN, STRICT_TRANSPORT_SECURITY,
};
use http::{HeaderName, HeaderValue, Method, StatusCode};
use keelson_cel::regex::Regex;
use keelson_net::Peer;
use keelson_object::Quoted;

use crate::StartError;
use crate::config::Http;
use crate::reply::Response;

const FOR_ALLOWED_ORIGINS: [(HeaderName, &str); 4] = [
    (ACCESS_CONTROL_ALLOW_CREDENTIALS, "true"),
    (
        ACCESS_CONTROL_ALLOW_HEADERS,
        "Content-Type, Content-Length, Accept-Encoding, X-CSRF-Token, Authorization, X-Requested-With, If-Modified-Since",
    ),
    (ACCESS_CONTROL_ALLOW_METHODS, "POST, GET, OPTIONS, PUT, DELETE, PATCH"),
    (ACCESS_CONTROL_EXPOSE_HEADERS, "Date"),
];

pub(crate) struct Edge {
    origins: Vec<Regex>,
    transport_security: Option<HeaderValue>,
    goaway_chance: f64,
}

/// What the edge has found about one request.
pub(crate) struct Arrival {
    allowed_origin: Option<HeaderValue>,
    is_preflight: bool,
}

impl Edge {
    pub fn new(http: &Http) -> Result<Self, StartError> {
        let origin = |pattern: &String| {
            let refuse = |why: &str| StartError::new(format_args!("--cors-allowed-origins: {} {why}", Quoted(pattern)));
            // Otherwise `example.com` would also let in `example.com.evil.test`.
            if !((pattern.contains('^') || pattern.contains("//")) && pattern.contains(['$', ':'])) {
                return Err(refuse("must pin both ends of the host, as //example\\.com(:|$) does"));
            }
            Regex::new(pattern).map_err(|why| refuse(&format!("is no regular expression: {why}")))
        };
        let directives = (!http.hsts_directives.is_empty()).then(|| http.hsts_directives.join("; ").try_into());
        Ok(Self {
            origins: http.cors_origins.iter().map(origin).collect::<Result<_, _>>()?,
            transport_security: directives.transpose().map_err(StartError::new)?,
            goaway_chance: http.goaway_chance,
        })
    }

    pub fn receive<B>(&self, request: &http::Request<B>, peer: &Peer) -> Arrival {
        // HTTP/1.1 clients come back by themselves.
        if self.goaway_chance > 0.0
            && request.version() == http::Version::HTTP_2
            && rand::random::<f64>() < self.goaway_chance
        {
            peer.send_away();
        }
        let is_allowed = |origin: &&HeaderValue| {
            self.origins.iter().any(|pattern| origin.to_str().is_ok_and(|origin| pattern.is_match(origin)))
        };
        let allowed_origin = request.headers().get(ORIGIN).filter(is_allowed).cloned();
        Arrival { is_preflight: allowed_origin.is_some() && request.method() == Method::OPTIONS, allowed_origin }
    }

    /// The response that `serve` gives, with the edge's headers. A preflight has no credentials, and is answered here.
    pub async fn answer<F: Future<Output = Response>>(&self, arrival: Arrival, serve: impl FnOnce() -> F) -> Response {
        let mut response = if arrival.is_preflight { Response::new(Vec::new().into()) } else { serve().await };
        if arrival.is_preflight {
            *response.status_mut() = StatusCode::NO_CONTENT;
        }
        let headers = response.headers_mut();
        headers.extend(self.transport_security.clone().map(|value| (STRICT_TRANSPORT_SECURITY, value)));
        if let Some(origin) = arrival.allowed_origin {
            headers.insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            headers.extend(FOR_ALLOWED_ORIGINS.map(|(name, value)| (name, HeaderValue::from_static(value))));
        }
        response
    }
}
