//! CertificateSubjectRestriction: nobody asks for a client certificate in `system:masters`, which could not be revoked.

use keelson_api::certificates::v1::CertificateSigningRequest;
use keelson_kinds::MASTERS;
use keelson_kinds::rules::request_subject;

use crate::prelude::*;

const SIGNER: &str = "kubernetes.io/kube-apiserver-client";

struct CertificateSubjectRestriction;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(CertificateSubjectRestriction))
}

impl Plugin for CertificateSubjectRestriction {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "certificatesigningrequests.certificates.k8s.io")
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        let spec = object.map(|request| request.view::<CertificateSigningRequest<'_>>().spec());
        let why =
            match spec.filter(|spec| spec.signer_name() == SIGNER).map(|spec| request_subject(&spec.request().get())) {
                Some(None) => "failed to parse CSR: its subject cannot be read".to_owned(),
                Some(Some(subject)) if subject.organizations.iter().any(|group| group == MASTERS) => {
                    format!("use of {SIGNER} signer with {MASTERS} group is not allowed")
                }
                _ => return ready(Ok(())),
            };
        ready(Err(forbidden(&review, object, why)))
    }
}
