//! The plugins that API objects configure: admission webhooks and validating policies.

mod configured;
mod expression;
mod hook;
mod lockout;
mod matching;
pub(crate) mod policy;
mod request;
pub(crate) mod webhooks;

use crate::prelude::*;

const GROUP: &str = "admissionregistration.k8s.io";

/// Whether it only asks who someone is or what they may do. No policy may stand in the way of that.
fn is_review(review: &Review<'_>) -> bool {
    matches!(review.collection.resource().group.as_str(), "authentication.k8s.io" | "authorization.k8s.io")
}

/// Whether a webhook or a policy lets a write pass when it cannot judge it.
fn fails_open(settings: &Value) -> bool {
    settings.text_at("failurePolicy") == "Ignore"
}
