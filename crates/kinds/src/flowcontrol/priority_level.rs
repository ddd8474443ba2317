//! PriorityLevelConfiguration: a share of the server's concurrency, and the queues in front of it.

use keelson_api::flowcontrol::v1::{
    LimitResponse, LimitedPriorityLevelConfiguration, PriorityLevelConfiguration as Level,
    PriorityLevelConfigurationMut as LevelMut, PriorityLevelConfigurationSpec, QueuingConfiguration,
};
use keelson_api::{Gate, Profile};
use keelson_object::value;
use keelson_object::view::Int;

use super::{CATCH_ALL, EXEMPT, is_spec, validate_conditions};
use crate::Ownership;
use crate::prelude::*;

const MAX_QUEUES: i64 = 10_000_000;
/// The bits of a flow's hash from which its hand of queues is dealt.
const HASH_BITS: f64 = 60.0;

pub(super) fn resource() -> Resource {
    Resource::cluster_wide::<Levels>("prioritylevelconfigurations").generation().facet::<Status>().build()
}

struct Levels;

impl Strategy for Levels {
    type Kind = Level<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Type", "Limited or Exempt."),
        Column::text("NominalConcurrencyShares", "Its share of the server's concurrency."),
        Column::text("Queues", "The number of its queues."),
        Column::text("HandSize", "The number of queues that one flow may use."),
        Column::text("QueueLengthLimit", "The number of requests that may wait in a queue."),
        Column::AGE,
    ];

    fn default(mut level: LevelMut<'_>, _: &Profile) {
        let mut spec = level.spec();
        if let Some(mut exempt) = spec.exempt().some() {
            exempt.nominal_concurrency_shares().default_to(0);
            exempt.lendable_percent().default_to(0);
        }
        if let Some(mut limited) = spec.limited().some() {
            limited.nominal_concurrency_shares().default_to(30);
            limited.lendable_percent().default_to(0);
            if let Some(mut queuing) = limited.limit_response().queuing().some() {
                queuing.hand_size().default_to(8);
                queuing.queues().default_to(64);
                queuing.queue_length_limit().default_to(50);
            }
        }
    }

    fn validate(level: Level<'_>, old: Option<Level<'_>>, cx: &Context<'_>, report: &mut Report) {
        metadata::validate_strictly(level.metadata(), names::dns_subdomain, report);
        let (name, spec) = (level.metadata().name(), level.spec());
        if (name == EXEMPT) != (spec.type_() == "Exempt") {
            report.invalid(spec.type_(), "must be 'Exempt' if and only if `name` is 'exempt'");
        }
        validate_spec(spec, report);
        let has_no_shares =
            |level: Level<'_>| level.spec().limited().or_zero().nominal_concurrency_shares().get() == Some(0);
        if has_no_shares(level)
            && !old.is_some_and(has_no_shares)
            && !cx.profile.has(Gate::ZeroLimitedNominalConcurrencyShares)
        {
            report.invalid(spec.limited().or_zero().nominal_concurrency_shares().or_zero(), "must be positive");
        }
        let catch_all = value!({
            "type": "Limited",
            "limited": {"nominalConcurrencyShares": 5, "lendablePercent": 0, "limitResponse": {"type": "Reject"}},
        });
        if name == CATCH_ALL && !is_spec(spec, &catch_all) {
            report.invalid(spec, "spec of 'catch-all' must equal the fixed value");
        } else if name == EXEMPT && (spec.type_() != "Exempt" || spec.limited().is_set()) {
            report.invalid(spec, "spec of 'exempt' except the 'spec.exempt' field must equal the fixed value");
        }
        validate_conditions(level.status().conditions().cast(), report);
    }

    fn row(level: Level<'_>, now: Time) -> Row {
        let limited = level.spec().limited().or_zero();
        let queuing = limited.limit_response().queuing().or_zero();
        let cell = |number: Int<'_>| if number.as_value().is_null() { Value::from("<none>") } else { number.into() };
        row![
            level.metadata().name(),
            level.spec().type_(),
            cell(limited.nominal_concurrency_shares().or_zero()),
            cell(queuing.queues()),
            cell(queuing.hand_size()),
            cell(queuing.queue_length_limit()),
            age(level.metadata(), now),
        ]
    }
}

fn validate_spec(spec: PriorityLevelConfigurationSpec<'_>, report: &mut Report) {
    match spec.type_().get() {
        "Exempt" => {
            if spec.limited().is_set() {
                report.forbidden(spec.limited(), "must be nil if the type is not Limited");
            }
            validate_shares(spec.exempt().or_zero().cast(), report);
        }
        "Limited" => {
            if spec.exempt().is_set() {
                report.forbidden(spec.exempt(), "must be nil if the type is Limited");
            }
            if rules::require_because(spec.limited(), "must not be empty when type is Limited", report) {
                validate_shares(spec.limited().or_zero(), report);
                validate_response(spec.limited().or_zero().limit_response(), report);
            }
        }
        _ => report.not_supported(spec.type_(), &["Exempt", "Limited"]),
    }
}

fn validate_shares(shares: LimitedPriorityLevelConfiguration<'_>, report: &mut Report) {
    rules::within(
        shares.nominal_concurrency_shares().or_zero(),
        0..=i64::MAX,
        "must be a non-negative integer",
        report,
    );
    rules::within(shares.lendable_percent().or_zero(), 0..=100, "must be between 0 and 100, inclusive", report);
    let detail = "if specified, must be a non-negative integer";
    rules::within(shares.borrowing_limit_percent().or_zero(), 0..=i64::MAX, detail, report);
}

fn validate_response(response: LimitResponse<'_>, report: &mut Report) {
    match (response.type_().get(), response.queuing().some()) {
        ("Reject", None) => {}
        ("Reject", Some(queuing)) => {
            report.forbidden(queuing, "must be nil if limited.limitResponse.type is not Limited")
        }
        ("Queue", None) => {
            report.required(response.queuing(), "must not be empty if limited.limitResponse.type is Limited")
        }
        ("Queue", Some(queuing)) => validate_queuing(queuing, report),
        _ => report.not_supported(response.type_(), &["Queue", "Reject"]),
    }
}

fn validate_queuing(queuing: QueuingConfiguration<'_>, report: &mut Report) {
    let (queues, hand) = (queuing.queues(), queuing.hand_size());
    for count in [queuing.queue_length_limit(), queues, hand] {
        rules::within(count, 1..=i64::MAX, "must be positive", report);
    }
    if queues > MAX_QUEUES {
        report.invalid(queues, format_args!("must not be greater than {MAX_QUEUES}"));
    }
    let bits = ((queues.get() as f64).log2() * hand.get() as f64).ceil();
    if hand > 0 && hand > queues.get() {
        report.invalid(hand, format_args!("should not be greater than queues ({queues})"));
    } else if hand > 0 && bits > HASH_BITS {
        let detail = format!(
            "required entropy bits of deckSize {queues} and handSize {hand} should not be greater than {HASH_BITS}"
        );
        report.invalid(hand, detail);
    }
}

struct Status;

impl Facet for Status {
    type Kind = Level<'static>;

    const OWNS: Ownership = Ownership::AllBut(&["metadata", "spec"]);

    fn prepare(mut level: LevelMut<'_>, old: Level<'_>, _: &Context<'_>) {
        metadata::keep_all(level.metadata(), old.metadata());
    }

    fn validate(level: Level<'_>, _: Level<'_>, _: &Context<'_>, report: &mut Report) {
        validate_conditions(level.status().conditions().cast(), report);
    }
}
