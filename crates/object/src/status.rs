//! The error that a client receives.

use std::collections::HashSet;
use std::fmt::{self, Display};

use crate::{FieldError, Quoted, Value, value};

/// A resource or a kind with its API group. Displays as `deployments.apps`, or `pods` in the core group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Qualified<'a> {
    /// The API group; empty for the core group.
    pub group: &'a str,
    /// The plural of a resource, or a kind.
    pub name: &'a str,
}

impl Display for Qualified<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.group.is_empty() { f.write_str(self.name) } else { write!(f, "{}.{}", self.name, self.group) }
    }
}

/// A `meta/v1` Status.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Status {
    /// The HTTP status code.
    pub code: u16,
    /// The reason that programs match on, such as `NotFound`; may be empty.
    pub reason: crate::Text,
    /// What went wrong, for people.
    pub message: String,
    /// Which object, and which fields.
    pub details: Option<Box<Details>>,
}

/// The details of a [`Status`]. Empty parts are left out.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Details {
    /// The object's name.
    pub name: String,
    /// Its API group.
    pub group: String,
    /// Its resource or kind.
    pub kind: String,
    /// Its UID.
    pub uid: String,
    /// The causes.
    pub causes: Vec<Cause>,
    /// When to try again; also sent as `Retry-After`.
    pub retry_after_seconds: u32,
    /// A token with which a list whose own has expired can carry on.
    pub continue_token: String,
}

impl Details {
    /// Details that name an object.
    pub fn naming(what: Qualified<'_>, name: &str) -> Self {
        Self { name: name.into(), group: what.group.into(), kind: what.name.into(), ..Self::default() }
    }
}

/// One cause of a [`Status`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cause {
    /// The reason that programs match on.
    pub reason: String,
    /// What went wrong, for people.
    pub message: String,
    /// The field.
    pub field: String,
}

impl Status {
    /// A status with no details.
    pub fn new(code: u16, reason: &str, message: impl Display) -> Self {
        Self { code, reason: reason.into(), message: message.to_string(), details: None }
    }

    /// The same status with details.
    pub fn with_details(self, details: Details) -> Self {
        Self { details: Some(Box::new(details)), ..self }
    }

    /// The same status with one more cause.
    pub fn with_cause(mut self, reason: &str, message: impl Display, field: &str) -> Self {
        let cause = Cause { reason: reason.into(), message: message.to_string(), field: field.into() };
        self.details.get_or_insert_default().causes.push(cause);
        self
    }

    /// The same status, asking the client to try again.
    pub fn retry_after(mut self, seconds: u32) -> Self {
        self.details.get_or_insert_default().retry_after_seconds = seconds;
        self
    }

    /// 400: the request cannot be understood.
    pub fn bad_request(message: impl Display) -> Self {
        Self::new(400, "BadRequest", message)
    }

    /// 401: the credentials are missing or wrong.
    pub fn unauthorized() -> Self {
        Self::new(401, "Unauthorized", "Unauthorized")
    }

    /// 403: refused by authorization or admission. The resource and the name may be empty.
    pub fn forbidden(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = match (resource.name, name) {
            ("", _) => format!("forbidden: {why}"),
            (_, "") => format!("{resource} is forbidden: {why}"),
            _ => format!("{resource} {} is forbidden: {why}", Quoted(name)),
        };
        Self::new(403, "Forbidden", message).with_details(Details::naming(resource, name))
    }

    /// 404: no such object.
    pub fn not_found(resource: Qualified<'_>, name: &str) -> Self {
        Self::about(404, "NotFound", resource, name, format_args!("{resource} {} not found", Quoted(name)))
    }

    /// 404: no such path.
    pub fn no_route() -> Self {
        Self::new(404, "NotFound", "the server could not find the requested resource").with_details(Details::default())
    }

    /// 405: the resource does not take this verb.
    pub fn verb_not_supported(resource: Qualified<'_>, verb: &str) -> Self {
        let message = format!("{verb} is not supported on resources of kind {}", Quoted(&resource.to_string()));
        Self::about(405, "MethodNotAllowed", resource, "", message)
    }

    /// 409: the name is taken.
    pub fn already_exists(resource: Qualified<'_>, name: &str) -> Self {
        Self::about(409, "AlreadyExists", resource, name, format_args!("{resource} {} already exists", Quoted(name)))
    }

    /// 409: the object is not as the client believes.
    pub fn conflict(resource: Qualified<'_>, name: &str, why: impl Display) -> Self {
        let message = format!("Operation cannot be fulfilled on {resource} {}: {why}", Quoted(name));
        Self::about(409, "Conflict", resource, name, message)
    }

    /// 410: the resource version is too old.
    pub fn expired(message: impl Display) -> Self {
        Self::new(410, "Expired", message)
    }

    /// 413: the request is too large.
    pub fn too_large(why: impl Display) -> Self {
        Self::new(413, "RequestEntityTooLarge", format_args!("Request entity too large: {why}"))
    }

    /// 422: the object breaks its kind's rules.
    pub fn invalid(kind: Qualified<'_>, name: &str, errors: &[FieldError]) -> Self {
        let cause = |error: &FieldError| Cause {
            reason: error.kind.reason().into(),
            message: error.body(),
            field: error.path.clone(),
        };
        let message = format!("{kind} {} is invalid: {}", Quoted(name), Self::aggregate(errors));
        let details = Details { causes: errors.iter().map(cause).collect(), ..Details::naming(kind, name) };
        Self::new(422, "Invalid", message).with_details(details)
    }

    /// 500: the server failed.
    pub fn internal(why: impl Display) -> Self {
        Self::new(500, "InternalError", format_args!("Internal error occurred: {why}")).with_cause("", &why, "")
    }

    /// 500 with no reason, which is how kube-apiserver reports an error that it did not classify.
    pub fn unclassified(message: impl Display) -> Self {
        Self::new(500, "", message)
    }

    /// 501: kube-apiserver has this feature and keelson does not.
    pub fn not_built(feature: impl Display) -> Self {
        Self::new(501, "NotImplemented", format_args!("keelson does not support {feature}"))
    }

    /// 503: try again later.
    pub fn unavailable(message: impl Display) -> Self {
        Self::new(503, "ServiceUnavailable", message)
    }

    /// 504: the request ran out of time, and may or may not have taken effect.
    pub fn timeout(why: impl Display) -> Self {
        Self::new(504, "Timeout", format_args!("Timeout: {why}")).with_details(Details::default())
    }

    fn about(code: u16, reason: &str, what: Qualified<'_>, name: &str, message: impl Display) -> Self {
        Self::new(code, reason, message).with_details(Details::naming(what, name))
    }

    /// Several errors as one message: the distinct ones, in brackets if there is more than one.
    pub fn aggregate(errors: impl IntoIterator<Item = impl Display>) -> String {
        let mut seen = HashSet::new();
        let mut texts: Vec<_> = errors.into_iter().map(|error| error.to_string()).collect();
        texts.retain(|text| seen.insert(text.clone()));
        if texts.len() > 1 { format!("[{}]", texts.join(", ")) } else { texts.concat() }
    }

    /// The status as a document, to be conformed to the `Status` type. A code below 300 is a success.
    pub fn to_document(&self) -> Value {
        let details = self.details.as_deref().map(|details| {
            let cause = |c: &Cause| value!({"reason": (&c.reason), "message": (&c.message), "field": (&c.field)});
            value!({
                "name": (&details.name), "group": (&details.group), "kind": (&details.kind), "uid": (&details.uid),
                "causes": (details.causes.iter().map(cause).collect::<Value>()),
                "retryAfterSeconds": (details.retry_after_seconds),
            })
        });
        let token = self.details.as_deref().map_or("", |details| &details.continue_token);
        value!({
            "kind": "Status", "apiVersion": "v1", "metadata": {"continue": token},
            "status": (if self.code < 300 { "Success" } else { "Failure" }),
            "message": (&self.message), "reason": (&self.reason), "code": (self.code),
            "details": (details.filter(|_| token.is_empty())),
        })
    }
}
