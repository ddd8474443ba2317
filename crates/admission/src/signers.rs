//! CertificateApproval, CertificateSigning and ClusterTrustBundleAttest: to act for a signer takes a right on it.

use std::sync::Arc;

use keelson_auth::authz::{Attributes, Authorization, Resource, Target};

use crate::prelude::*;

const REQUESTS: &str = "certificatesigningrequests.certificates.k8s.io";

struct SignerRight {
    authorization: Arc<Authorization>,
    resource: &'static str,
    subresource: &'static str,
    verb: &'static str,
    /// What the refusal says after the verb.
    phrase: &'static str,
    /// Whether an update leaves alone what the right protects.
    is_harmless: fn(&Object, &Object) -> bool,
}

fn on_requests(surroundings: &Surroundings, subresource: &'static str, verb: &'static str) -> SignerRight {
    let authorization = surroundings.authorization.clone();
    SignerRight {
        authorization,
        resource: REQUESTS,
        subresource,
        verb,
        phrase: "requests with",
        is_harmless: |_, _| false,
    }
}

pub(crate) fn approval(surroundings: &Surroundings) -> Built {
    Ok(Box::new(on_requests(surroundings, "approval", "approve")))
}

pub(crate) fn signing(surroundings: &Surroundings) -> Built {
    let is_harmless = |new: &Object, old: &Object| new.at("status") == old.at("status");
    Ok(Box::new(SignerRight { is_harmless, ..on_requests(surroundings, "status", "sign") }))
}

pub(crate) fn attest(surroundings: &Surroundings) -> Built {
    // The garbage collector changes owners and finalizers.
    let is_harmless = |new: &Object, old: &Object| {
        new.at("spec") == old.at("spec")
            && new.meta().labels().same(old.meta().labels())
            && new.meta().annotations().same(old.meta().annotations())
    };
    let resource = "clustertrustbundles.certificates.k8s.io";
    Ok(Box::new(SignerRight { resource, phrase: "for", is_harmless, ..on_requests(surroundings, "", "attest") }))
}

impl Plugin for SignerRight {
    fn handles(&self, review: &Review<'_>) -> bool {
        is_about(review, self.resource) && review.call.subresource == self.subresource
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(new) = object.filter(|new| !review.old.is_some_and(|old| (self.is_harmless)(new, old))) else {
                return Ok(());
            };
            // Only a bundle can lack a signer.
            let signer = review.old.unwrap_or(new).at("spec").at("signerName").as_str().unwrap_or_default();
            if signer.is_empty() {
                return Ok(());
            }
            let Self { verb, phrase, .. } = self;
            for name in [signer, &format!("{}/*", signer.split('/').next().unwrap_or_default())] {
                let target = Resource {
                    group: "certificates.k8s.io",
                    version: "*",
                    resource: "signers",
                    name,
                    ..Resource::default()
                };
                let attributes = Attributes { user: &review.call.user, verb, target: Target::Resource(target) };
                if self.authorization.authorize(&attributes).await.is_allowed() {
                    return Ok(());
                }
            }
            Err(forbidden(
                &review,
                object,
                format_args!("user not permitted to {verb} {phrase} signerName {}", Quoted(signer)),
            ))
        })
    }
}
