//! The `authentication.k8s.io` group. Its kinds are questions, which the server answers and does not store.

use keelson_api::Profile;
use keelson_api::authentication::v1::{SelfSubjectReview, TokenRequest, TokenRequestMut, TokenReview};

use crate::Verb;
use crate::prelude::*;

const DEFAULT_TOKEN_SECONDS: i64 = 60 * 60;
const MIN_TOKEN_SECONDS: i64 = 10 * 60;
const MAX_TOKEN_SECONDS: i64 = 1 << 32;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        Resource::cluster_wide::<SelfReviews>("selfsubjectreviews").computed(&[Verb::Create]).build(),
        Resource::cluster_wide::<TokenReviews>("tokenreviews").computed(&[Verb::Create]).build(),
    ]
}

struct SelfReviews;

impl Strategy for SelfReviews {
    type Kind = SelfSubjectReview<'static>;

    /// The request's credentials are the whole question.
    fn validate(_: SelfSubjectReview<'_>, _: Option<SelfSubjectReview<'_>>, _: &Context<'_>, _: &mut Report) {}
}

struct TokenReviews;

impl Strategy for TokenReviews {
    type Kind = TokenReview<'static>;

    /// A missing token is a bad request and not an invalid object, so the action refuses it.
    fn validate(_: TokenReview<'_>, _: Option<TokenReview<'_>>, _: &Context<'_>, _: &mut Report) {}
}

/// The body of a ServiceAccount's `token`.
pub(crate) struct TokenRequests;

impl Strategy for TokenRequests {
    type Kind = TokenRequest<'static>;

    fn default(mut request: TokenRequestMut<'_>, _: &Profile) {
        request.spec().expiration_seconds().default_to(DEFAULT_TOKEN_SECONDS);
    }

    fn prepare(mut request: TokenRequestMut<'_>, _: Option<TokenRequest<'_>>, _: &Context<'_>) {
        request.status().clear();
    }

    fn validate(request: TokenRequest<'_>, _: Option<TokenRequest<'_>>, _: &Context<'_>, report: &mut Report) {
        validate_token_lifetime(request.spec().expiration_seconds().or_zero(), report);
    }
}

/// The seconds for which a token is asked.
pub(crate) fn validate_token_lifetime(seconds: keelson_object::view::Int<'_>, report: &mut Report) {
    if seconds < MIN_TOKEN_SECONDS {
        report.invalid(seconds, "may not specify a duration less than 10 minutes");
    } else if seconds > MAX_TOKEN_SECONDS {
        report.invalid(seconds, "may not specify a duration larger than 2^32 seconds");
    }
}
