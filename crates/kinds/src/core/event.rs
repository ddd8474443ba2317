//! Event, as it is stored. These rules also judge `events.k8s.io`, which is stricter.

use keelson_api::core::v1::Event;

use crate::prelude::*;
use crate::table::since;

const MAX_FIELD_BYTES: usize = 128;
const MAX_NOTE_BYTES: usize = 1024;

pub(crate) fn resource() -> Resource {
    Resource::namespaced::<Events>("events")
        .short_name("ev")
        .created_by_update()
        .selectable("involvedObject.kind", |event| event.involved_object().kind().into())
        .selectable("involvedObject.namespace", |event| event.involved_object().namespace().into())
        .selectable("involvedObject.name", |event| event.involved_object().name().into())
        .selectable("involvedObject.uid", |event| event.involved_object().uid().into())
        .selectable("involvedObject.apiVersion", |event| event.involved_object().api_version().into())
        .selectable("involvedObject.resourceVersion", |event| event.involved_object().resource_version().into())
        .selectable("involvedObject.fieldPath", |event| event.involved_object().field_path().into())
        .selectable("reason", |event| event.reason().into())
        .selectable("reportingComponent", |event| event.reporting_component().into())
        .selectable("source", |event| component(event).into())
        .selectable("type", |event| event.type_().into())
        .with(|resource| (resource.expires, resource.default_propagation) = (true, None))
        .build()
}

pub(crate) struct Events;

impl Strategy for Events {
    type Kind = Event<'static>;

    const COLUMNS: &[Column] = &[
        Column::text("Last Seen", "The time since it last happened."),
        Column::text("Type", "Normal or Warning."),
        Column::text("Reason", "Why it happened, in a word."),
        Column::text("Object", "The object that it is about."),
        Column::text("Subobject", "The part of that object.").wide(),
        Column::text("Source", "Who reported it.").wide(),
        Column::text("Message", "What happened."),
        Column::text("First Seen", "The time since it first happened.").wide(),
        Column::text("Count", "How often it has happened.").wide(),
        Column::NAME.wide(),
    ];

    fn validate(event: Event<'_>, old: Option<Event<'_>>, cx: &Context<'_>, report: &mut Report) {
        let is_core = cx.api_version == "v1";
        validate_subject_namespace(event, report);
        if !event.event_time().is_zero() {
            validate_reporter(event, if is_core { "reportingComponent" } else { "reportingController" }, report);
        }
        match old {
            _ if is_core => {}
            None => validate_new(event, report),
            Some(old) => validate_update(event, old, report),
        }
    }

    fn row(event: Event<'_>, now: Time) -> Row {
        let first = if event.first_timestamp().is_zero() { event.event_time() } else { event.first_timestamp() };
        let (last, count) = match event.series().some() {
            Some(series) => (series.last_observed_time(), series.count().get()),
            None if event.last_timestamp().is_zero() => (first, event.count().get()),
            None => (event.last_timestamp(), event.count().get()),
        };
        let subject = event.involved_object();
        let with = |first: &str, separator, second: &str| match second {
            "" => first.to_owned(),
            _ => format!("{first}{separator}{second}"),
        };
        let instance =
            if event.source().host().is_empty() { event.reporting_instance() } else { event.source().host() };
        row![
            since(last, now),
            event.type_(),
            event.reason(),
            with(&subject.kind().to_lowercase(), "/", &subject.name()),
            subject.field_path(),
            with(&component(event), ", ", &instance),
            event.message().trim(),
            since(first, now),
            if count == 0 && !event.series().is_set() { 1 } else { count },
            event.metadata().name(),
        ]
    }
}

fn component(event: Event<'_>) -> Str<'_> {
    if event.source().component().is_empty() { event.reporting_component() } else { event.source().component() }
}

/// An event about something in no namespace goes into `default`. One with an `eventTime` has more freedom.
fn validate_subject_namespace(event: Event<'_>, report: &mut Report) {
    let (own, subject) = (event.metadata().namespace(), event.involved_object().namespace());
    let fits = match (event.event_time().is_zero(), subject.is_empty()) {
        (true, true) => own == "default",
        (true, false) => own == subject,
        (false, true) => own == "default" || own == "kube-system",
        (false, false) => true,
    };
    if !fits {
        report.invalid(subject, "does not match event.namespace");
    }
}

fn validate_reporter<'a>(event: Event<'a>, controller_field: &'a str, report: &mut Report) {
    let controller = event.reporting_component().reported_at(event.place().child(controller_field));
    report.require(controller);
    report.spelling(controller, names::qualified_name);
    let limited = |text: Str<'_>, limit, report: &mut Report| {
        if text.len() > limit {
            report.invalid_value(text, "", format_args!("can have at most {limit} characters"));
        }
    };
    for text in [event.reporting_instance(), event.action(), event.reason()] {
        report.require(text);
        limited(text, MAX_FIELD_BYTES, report);
    }
    limited(event.message(), MAX_NOTE_BYTES, report);
}

fn validate_new(event: Event<'_>, report: &mut Report) {
    metadata::validate_strictly(event.metadata(), names::dns_subdomain, report);
    validate_series(event, report);
    report.require(event.event_time());
    if !matches!(event.type_().get(), "Normal" | "Warning") {
        report.invalid_value(event.type_(), "", format_args!("has invalid value: {}", event.type_()));
    }
    let deprecated = [
        event.first_timestamp().as_node(),
        event.last_timestamp().as_node(),
        event.count().as_node(),
        event.source().as_node(),
    ];
    for field in deprecated.into_iter().filter(|field| !field.is_zero()) {
        report.invalid_value(field, "", "needs to be unset");
    }
}

fn validate_series(event: Event<'_>, report: &mut Report) {
    if let Some(series) = event.series().some() {
        if series.count() < 2 {
            report.invalid_value(series.count(), "", "should be at least 2");
        }
        report.require(series.last_observed_time());
    }
}

/// Only the series can change.
fn validate_update<'a>(event: Event<'a>, old: Event<'a>, report: &mut Report) {
    metadata::validate_update_strictly(event.metadata(), old.metadata(), report);
    if !event.series().same(old.series()) {
        validate_series(event, report);
    }
    // The reference checks the reason twice.
    for text in [Event::reason, Event::message, Event::reason, Event::type_, Event::action, Event::reporting_instance] {
        report.immutable(text(event), text(old));
    }
    for time in [Event::first_timestamp, Event::last_timestamp, Event::event_time] {
        report.immutable(time(event), time(old));
    }
    report.immutable(event.involved_object(), old.involved_object());
    report.immutable(event.source(), old.source());
    report.immutable(event.count(), old.count());
    report.immutable(event.related(), old.related());
    let controller = event.reporting_component().reported_at(event.place().child("reportingController"));
    report.immutable(controller, old.reporting_component());
}
