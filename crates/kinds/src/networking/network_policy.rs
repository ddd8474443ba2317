//! NetworkPolicy.

use keelson_api::Profile;
use keelson_api::networking::v1::{
    IPBlock, NetworkPolicy, NetworkPolicyMut, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use keelson_object::view::IntOrString;

use crate::prelude::*;
use crate::rules::Cidr;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Policies>("networkpolicies").short_name("netpol").generation().build()
}

struct Policies;

impl Strategy for Policies {
    type Kind = NetworkPolicy<'static>;

    const COLUMNS: &[Column] =
        &[Column::NAME, Column::text("Pod-Selector", "The pods that it applies to."), Column::AGE];

    fn default(mut policy: NetworkPolicyMut<'_>, _: &Profile) {
        let mut spec = policy.spec();
        for mut rule in spec.ingress() {
            rule.ports().into_iter().for_each(|mut port| port.protocol().default_to("TCP"));
        }
        for mut rule in spec.egress() {
            rule.ports().into_iter().for_each(|mut port| port.protocol().default_to("TCP"));
        }
        let egress = (!spec.view().egress().is_empty()).then_some("Egress");
        spec.policy_types().default_items(["Ingress"].into_iter().chain(egress));
    }

    fn validate(policy: NetworkPolicy<'_>, old: Option<NetworkPolicy<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(policy.metadata(), old.map(NetworkPolicy::metadata), names::dns_subdomain, report);
        rules::twice_on_update(old, report, |report| {
            validate_spec(policy.spec(), report);
        });
    }

    fn warn(policy: NetworkPolicy<'_>, _: Option<NetworkPolicy<'_>>, _: &Context<'_>, report: &mut Report) {
        for block in peers(policy.spec()).flat_map(NetworkPolicyPeer::ip_block) {
            rules::warn_cidr(block.cidr(), report);
            report.check(block.except(), rules::warn_cidr);
        }
    }

    fn row(policy: NetworkPolicy<'_>, now: Time) -> Row {
        row![policy.metadata().name(), rules::print_selector(policy.spec().pod_selector()), age(policy.metadata(), now)]
    }
}

fn peers(spec: NetworkPolicySpec<'_>) -> impl Iterator<Item = NetworkPolicyPeer<'_>> {
    spec.ingress().iter().flat_map(|rule| rule.from()).chain(spec.egress().iter().flat_map(|rule| rule.to()))
}

fn validate_spec(spec: NetworkPolicySpec<'_>, report: &mut Report) {
    rules::label_selector(spec.pod_selector(), report);
    report.check(spec.ingress().iter().flat_map(|rule| rule.ports()), validate_port);
    report.check(spec.egress().iter().flat_map(|rule| rule.ports()), validate_port);
    report.check(peers(spec), validate_peer);
    if spec.policy_types().len() > 2 {
        return report.invalid(spec.policy_types(), "may not specify more than two policyTypes");
    }
    spec.policy_types().iter().for_each(|direction| _ = report.one_of(direction, &["Ingress", "Egress"]));
}

fn validate_port(port: NetworkPolicyPort<'_>, report: &mut Report) {
    report.one_of(port.protocol().or_zero(), &["TCP", "UDP", "SCTP"]);
    let end = port.end_port().some();
    match (port.port().get(), end) {
        (None, None) => {}
        (None, Some(end)) => report.invalid(end, "may not be specified when `port` is not specified"),
        (Some(IntOrString::Int(start)), _) => {
            rules::port_number(port.port().cast(), report);
            if let Some(end) = end {
                if end < start {
                    report.invalid_value(end, start, "must be greater than or equal to `port`");
                }
                rules::port_number(end, report);
            }
        }
        (Some(IntOrString::Str(_)), _) => {
            report.check(end, |end, report| report.invalid(end, "may not be specified when `port` is non-numeric"));
            report.spelling(port.port().cast(), names::port_name);
        }
    }
}

fn validate_peer(peer: NetworkPolicyPeer<'_>, report: &mut Report) {
    report.check(peer.pod_selector().into_iter().chain(peer.namespace_selector()), rules::label_selector);
    report.check(peer.ip_block(), validate_block);
    match (peer.ip_block().is_set(), peer.pod_selector().is_set() || peer.namespace_selector().is_set()) {
        (false, false) => report.required(peer, "must specify a peer"),
        (true, true) => report.forbidden(peer, "may not specify both ipBlock and another peer"),
        _ => {}
    }
}

fn validate_block(block: IPBlock<'_>, report: &mut Report) {
    if !report.require(block.cidr()) {
        return;
    }
    let Some(whole) = Cidr::parse(&block.cidr()) else { return rules::legacy_cidr(block.cidr(), report) };
    let prefix_as_written = |cidr: &str| cidr.rsplit('/').next().and_then(|prefix| prefix.parse::<u8>().ok());
    for hole in block.except() {
        match Cidr::parse(&hole) {
            None => rules::legacy_cidr(hole, report),
            Some(part)
                if whole.contains(part.network().address)
                    && prefix_as_written(&hole) > prefix_as_written(&block.cidr()) => {}
            Some(_) => report.invalid(hole, "must be a strict subset of `cidr`"),
        }
    }
}
