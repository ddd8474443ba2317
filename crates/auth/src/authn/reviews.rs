//! TokenReview and SelfSubjectReview: whose token this is, and who the caller is.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::authentication::v1::{SelfSubjectReviewMut, TokenReview, TokenReviewMut};
use keelson_object::view::{Editor, Node, View};
use keelson_object::{Status, Text, value};
use keelson_registry::seams::Action;
use keelson_registry::{Answer, Call, Collection, Registry, now};

use super::BearerTokens;

/// Makes the registry answer both kinds of review.
pub fn serve_reviews(registry: &Registry, tokens: Arc<BearerTokens>) -> Result<(), Status> {
    registry.collection("authentication.k8s.io/v1", "tokenreviews")?.act_with("", tokens);
    registry.collection("authentication.k8s.io/v1", "selfsubjectreviews")?.act_with("", Arc::new(SelfReview));
    Ok(())
}

impl Action for BearerTokens {
    fn run<'a>(&'a self, _: &'a Collection, _: &'a Call, mut body: Object) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            let token = Text::from(body.view::<TokenReview<'_>>().spec().token());
            let wanted: Vec<_> = body.view::<TokenReview<'_>>().spec().audiences().iter().map(Text::from).collect();
            if token.is_empty() {
                return Err(Status::bad_request("token is required for TokenReview in authentication"));
            }
            // kube-apiserver leaves in place what the request's status held and the verdict does not replace.
            let sent = body.at("status");
            let status = match self.recognise(&token, &wanted).await {
                Ok(found) => {
                    let user = Arc::unwrap_or_clone(found.user).authenticated();
                    value!({"authenticated": true, "user": (user.to_user_info()), "audiences": (found.audiences), "error": (sent.at("error"))})
                }
                Err(why) => {
                    value!({"error": (why.to_string()), "user": (sent.at("user")), "audiences": (sent.at("audiences"))})
                }
            };
            body.edit::<TokenReviewMut<'_>>().status().copy_from(Node::of(&status));
            Ok(Answer::Computed(body))
        })
    }
}

struct SelfReview;

impl Action for SelfReview {
    fn run<'a>(
        &'a self,
        collection: &'a Collection,
        call: &'a Call,
        _: Object,
    ) -> BoxFuture<'a, Result<Answer, Status>> {
        let mut answer = collection.resource().empty_object();
        answer.meta_mut().creation_timestamp().set(now());
        answer.edit::<SelfSubjectReviewMut<'_>>().status().user_info().copy_from(Node::of(&call.user.to_user_info()));
        Box::pin(std::future::ready(Ok(Answer::Computed(answer))))
    }
}
