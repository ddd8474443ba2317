//! DenyServiceExternalIPs: a Service gains no external IPs, with which it could intercept any traffic.

use std::collections::HashSet;

use crate::prelude::*;

struct DenyServiceExternalIps;

pub(crate) fn build(_: &Surroundings) -> Built {
    Ok(Box::new(DenyServiceExternalIps))
}

fn addresses(service: Option<&Object>) -> HashSet<&str> {
    service
        .into_iter()
        .flat_map(|service| service.at("spec").at("externalIPs").items())
        .filter_map(Value::as_str)
        .collect()
}

impl Plugin for DenyServiceExternalIps {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "services")
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        ready(match addresses(object).is_subset(&addresses(review.old)) {
            true => Ok(()),
            false => Err(forbidden(&review, object, "Use of external IPs is denied by admission control")),
        })
    }
}
