//! CertificateSigningRequest. Its spec is fixed; `approval` decides it, and `status` delivers the certificate.

use std::collections::{HashMap, HashSet};

use keelson_api::certificates::v1::{
    CertificateSigningRequest as Request, CertificateSigningRequestCondition as Condition,
    CertificateSigningRequestMut as RequestMut, CertificateSigningRequestSpec,
};
use keelson_object::view::Seq;
use keelson_object::{Map, Quoted};

use super::signer_name;
use crate::Ownership;
use crate::prelude::*;
use crate::table::{human_duration, joined};

const MIN_SECONDS: i64 = 600;
const DECISIONS: [&str; 2] = ["Approved", "Denied"];
/// The conditions that, once there, stay and are true.
const FINAL_CONDITIONS: [&str; 3] = ["Approved", "Denied", "Failed"];
#[rustfmt::skip]
const USAGES: &[&str] = &[
    "any", "cert sign", "client auth", "code signing", "content commitment", "crl sign", "data encipherment",
    "decipher only", "digital signature", "email protection", "encipher only", "ipsec end system", "ipsec tunnel",
    "ipsec user", "key agreement", "key encipherment", "microsoft sgc", "netscape sgc", "ocsp signing", "s/mime",
    "server auth", "signing", "timestamping",
];

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Requests>("certificatesigningrequests")
        .short_name("csr")
        .selectable("spec.signerName", |request| request.spec().signer_name().into())
        .facet::<Approval>()
        .facet::<Status>()
        .with(|resource| (resource.owns, resource.fields.namespace) = (Ownership::AllBut(&["spec", "status"]), false))
        .build()
}

struct Requests;

impl Strategy for Requests {
    type Kind = Request<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::AGE,
        Column::text("SignerName", "Who is asked to sign."),
        Column::text("Requestor", "Who asks."),
        Column::text("RequestedDuration", "How long the certificate should last."),
        Column::text("Condition", "How far the request has come."),
    ];

    fn prepare(mut request: RequestMut<'_>, old: Option<Request<'_>>, cx: &Context<'_>) {
        let mut spec = request.spec();
        if let Some(old) = old {
            return spec.copy_from(old.spec());
        }
        spec.username().set(cx.user.name.clone());
        spec.uid().set(cx.user.uid.clone());
        spec.groups().set_value(cx.user.groups.clone());
        spec.extra().set_value(cx.user.extra.clone().into_iter().collect::<Map>());
    }

    fn validate(request: Request<'_>, old: Option<Request<'_>>, _: &Context<'_>, report: &mut Report) {
        metadata::validate_always(request.metadata(), old.map(Request::metadata), |_| Vec::new(), report);
        if old.is_none() {
            validate_spec(request.spec(), report);
        }
    }

    fn row(request: Request<'_>, now: Time) -> Row {
        let (spec, status) = (request.spec(), request.status());
        let has = |kind: &&str| of_type(status.conditions(), kind).next().is_some();
        let decision = ["Denied", "Approved"].into_iter().find(has).unwrap_or("Pending");
        let outcome =
            Some("Failed").filter(has).into_iter().chain((status.certificate().size() > 0).then_some("Issued"));
        row![
            request.metadata().name(),
            age(request.metadata(), now),
            spec.signer_name(),
            spec.username(),
            spec.expiration_seconds().get().map_or("<none>".into(), human_duration),
            joined([decision].into_iter().chain(outcome)),
        ]
    }
}

fn validate_spec(spec: CertificateSigningRequestSpec<'_>, report: &mut Report) {
    if let Err(fault) = rules::pem::check_request(&spec.request().get()) {
        report.invalid(spec.request().as_node(), fault);
    }
    report.require(spec.usages());
    let mut seen = HashSet::new();
    for usage in spec.usages() {
        report.one_of(usage, USAGES);
        report.unique(&mut seen, usage.get(), usage);
    }
    if spec.signer_name() == "kubernetes.io/legacy-unknown" {
        report.invalid(spec.signer_name(), "the legacy signerName is not allowed via this API version");
    } else {
        signer_name::validate(spec.signer_name(), report);
    }
    if let Some(seconds) = spec.expiration_seconds().some().filter(|seconds| *seconds < MIN_SECONDS) {
        report
            .invalid(seconds, format_args!("may not specify a duration less than {MIN_SECONDS} seconds (10 minutes)"));
    }
}

fn of_type<'a>(conditions: Seq<'a, Condition<'a>>, kind: &str) -> impl Iterator<Item = Condition<'a>> {
    conditions.iter().filter(move |condition| condition.type_() == kind)
}

/// A condition that states no times gets the present, but keeps its time of transition while its status stays.
fn stamp_conditions(request: &mut RequestMut<'_>, old: Request<'_>, now: Time) {
    let noted = old.status().conditions().iter().rev().filter(|old| !old.last_transition_time().is_zero());
    let noted: HashMap<_, _> =
        noted.map(|old| ((old.type_().get(), old.status().get()), old.last_transition_time().get())).collect();
    for mut condition in request.status().conditions() {
        let since = noted.get(&(condition.view().type_().get(), condition.view().status().get())).copied();
        condition.last_update_time().default_to(now);
        condition.last_transition_time().default_to(since.unwrap_or(now));
    }
}

fn validate_conditions(request: Request<'_>, old: Request<'_>, report: &mut Report) {
    metadata::validate_always(request.metadata(), Some(old.metadata()), |_| Vec::new(), report);
    let conditions = request.status().conditions();
    let mut types = HashSet::new();
    for condition in conditions {
        let kind = condition.type_();
        report.require(kind);
        let statuses: &[&str] =
            if FINAL_CONDITIONS.contains(&kind.get()) { &["True"] } else { &["False", "True", "Unknown"] };
        rules::required_choice(condition.status(), statuses, report);
        report.unique(&mut types, kind.get(), kind);
        if DECISIONS.contains(&kind.get()) && DECISIONS.iter().all(|decision| types.contains(decision)) {
            report.invalid(kind.reported_at(conditions), "Approved and Denied conditions are mutually exclusive");
        }
    }
    for kind in FINAL_CONDITIONS {
        if of_type(conditions, kind).count() < of_type(old.status().conditions(), kind).count() {
            report.forbidden(conditions, format_args!("updates may not remove a condition of type {}", Quoted(kind)));
        }
    }
}

struct Approval;

impl Facet for Approval {
    type Kind = Request<'static>;

    const NAME: &str = "approval";
    const OWNS: Ownership = Ownership::AllBut(&["spec", "status.certificate"]);

    fn prepare(mut request: RequestMut<'_>, old: Request<'_>, cx: &Context<'_>) {
        request.spec().copy_from(old.spec());
        request.status().certificate().copy_from(old.status().certificate());
        stamp_conditions(&mut request, old, cx.now);
    }

    fn validate(request: Request<'_>, old: Request<'_>, _: &Context<'_>, report: &mut Report) {
        validate_conditions(request, old, report);
    }
}

struct Status;

impl Facet for Status {
    type Kind = Request<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["spec", "status.conditions"]);

    /// A change to a decision is undone. One that adds or removes a decision is left for validation to refuse.
    fn prepare(mut request: RequestMut<'_>, old: Request<'_>, cx: &Context<'_>) {
        for kind in DECISIONS {
            let before: Vec<_> = of_type(old.status().conditions(), kind).collect();
            if of_type(request.view().status().conditions(), kind).count() == before.len() {
                let mut status = request.status();
                let decisions = status.conditions().into_iter().filter(|condition| condition.view().type_() == kind);
                decisions.zip(before).for_each(|(mut decision, before)| decision.copy_from(before));
            }
        }
        stamp_conditions(&mut request, old, cx.now);
    }

    fn validate(request: Request<'_>, old: Request<'_>, _: &Context<'_>, report: &mut Report) {
        validate_conditions(request, old, report);
        let (conditions, certificate) = (request.status().conditions(), request.status().certificate());
        for kind in DECISIONS {
            if of_type(conditions, kind).count() > of_type(old.status().conditions(), kind).count() {
                report.forbidden(conditions, format_args!("updates may not add a condition of type {}", Quoted(kind)));
            }
        }
        if certificate.same(old.status().certificate()) {
            return;
        }
        if let Some(Err(fault)) = (certificate.size() > 0).then(|| rules::pem::check_certificates(&certificate.get())) {
            report.invalid_value(certificate, "<certificate data>", fault);
        }
        if old.status().certificate().size() > 0 {
            report.forbidden(certificate, "updates may not modify existing certificate content");
        }
    }
}
