//! ServiceCIDR: a range from which Services get their addresses.

use keelson_api::networking::v1::{ServiceCIDR, ServiceCIDRMut, ServiceCIDRSpec};

use crate::Ownership;
use crate::prelude::*;
use crate::rules::Cidr;
use crate::table::joined;

/// Unlike other kinds, it lets a writer of the main resource set the status too.
pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Ranges>("servicecidrs")
        .facet::<Status>()
        .with(|resource| (resource.status_on_create, resource.owns) = (true, Ownership::AllBut(&[])))
        .build()
}

struct Ranges;

impl Strategy for Ranges {
    type Kind = ServiceCIDR<'static>;

    const COLUMNS: &[Column] = &[Column::NAME, Column::text("CIDRs", "The range of each family."), Column::AGE];

    fn validate(range: ServiceCIDR<'_>, old: Option<ServiceCIDR<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_once(range.metadata(), old.map(ServiceCIDR::metadata), names::dns_subdomain, report);
        let cidrs = range.spec().cidrs();
        let Some(before) = old.map(|old| old.spec().cidrs()) else { return validate_cidrs(range.spec(), report) };
        // The only change allowed is to add the other family.
        let grows = (before.len(), cidrs.len()) == (1, 2);
        if !grows && cidrs.len() != before.len() {
            return report.immutable(cidrs, before);
        }
        let kept = report.passes(|report| cidrs.iter().zip(before).for_each(|(new, old)| report.immutable(new, old)));
        if grows && kept {
            validate_cidrs(range.spec(), report);
        } else if grows {
            cidrs.iter().skip(1).for_each(|added| report.spelling(added, rules::canonical_cidr));
        }
    }

    fn row(range: ServiceCIDR<'_>, now: Time) -> Row {
        row![range.metadata().name(), joined(range.spec().cidrs()), age(range.metadata(), now)]
    }
}

fn validate_cidrs(spec: ServiceCIDRSpec<'_>, report: &mut Report) {
    let cidrs = spec.cidrs();
    match cidrs.len() {
        0 => return report.required(cidrs, "at least one CIDR required"),
        3.. => return report.invalid(spec.reported_at(cidrs), "may only hold up to 2 values"),
        _ => {}
    }
    cidrs.iter().for_each(|cidr| report.spelling(cidr, rules::canonical_cidr));
    let families: Vec<_> = cidrs.values().map(|cidr| Cidr::parse(cidr).map(|cidr| cidr.address.is_ipv4())).collect();
    if let [Some(first), Some(second)] = families[..]
        && first == second
    {
        let detail = "may specify no more than one IP for each IP family, i.e 192.168.0.0/24 and 2001:db8::/64";
        report.invalid(cidrs, detail);
    }
}

struct Status;

impl Facet for Status {
    type Kind = ServiceCIDR<'static>;

    const OWNS: Ownership = Ownership::AllBut(&[]);

    fn prepare(mut range: ServiceCIDRMut<'_>, old: ServiceCIDR<'_>, _: &Context<'_>) {
        metadata::keep_for_status(range.metadata(), old.metadata());
    }

    fn validate(range: ServiceCIDR<'_>, old: ServiceCIDR<'_>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_update_strictly(range.metadata(), old.metadata(), report);
    }
}
