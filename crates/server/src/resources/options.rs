//! The options of each verb: read from the query or the body, and validated.

use keelson_api::Object;
use keelson_api::meta::v1::{DELETE_OPTIONS, DeleteOptions, PATCH_OPTIONS, PatchOptions};
use keelson_kinds::rules::metadata::field_manager;
use keelson_object::selector::{FieldSelector, LabelSelector, Term};
use keelson_object::view::{Places, Report, Seq, Str};
use keelson_object::{FieldError, FieldErrorKind, Qualified, Quoted, Status, Value, value};
use keelson_registry::{Filter, Freshness, ListOptions, PatchKind};

use super::Route;
use crate::request::Query;

fn verdict(kind: &str, errors: &[FieldError]) -> Result<(), Status> {
    if errors.is_empty() {
        Ok(())
    } else {
        Err(Status::invalid(Qualified { group: "meta.k8s.io", name: kind }, "", errors))
    }
}

fn check_dry_run<'a>(dry_run: Seq<'a, Str<'a>>, report: &mut Report) {
    if dry_run.values().any(|stage| stage != "All") {
        report.not_supported(dry_run, &["All"]);
    }
}

/// The options of a create, an update or a patch, which are all of the same shape. `kind` names which.
pub(super) fn for_write(query: &Query, kind: &str, patch: Option<PatchKind>) -> Result<Object, Status> {
    let sent = value!({
        "dryRun": (query.all("dryRun").collect::<Value>()),
        "fieldManager": (query.get("fieldManager")),
        "fieldValidation": (query.get("fieldValidation")),
        "force": (patch.and(query.flag("force"))),
    });
    let object = Object::conform(&PATCH_OPTIONS, &sent).map_err(Status::bad_request)?.0;
    if object.as_map().is_some_and(|map| map.is_empty()) && !matches!(patch, Some(PatchKind::Apply { .. })) {
        return Ok(object);
    }
    let (places, mut report) = (Places::default(), Report::default());
    let options: PatchOptions<'_> = places.view(&object);
    match patch {
        Some(PatchKind::Apply { .. }) if options.field_manager().is_empty() => {
            report.required(options.field_manager(), "is required for apply patch")
        }
        Some(PatchKind::Apply { .. }) => {}
        _ if options.force().is_set() => report.forbidden(options.force(), "may not be specified for non-apply patch"),
        _ => {}
    }
    field_manager(options.field_manager(), &mut report);
    check_dry_run(options.dry_run(), &mut report);
    report.one_of(options.field_validation(), &["", "Ignore", "Strict", "Warn"]);
    verdict(kind, report.errors()).map(|()| object.clone())
}

/// The DeleteOptions that the query states, for a request with no body.
pub(super) fn delete_from_query(query: &Query) -> Result<Object, Status> {
    let preconditions = value!({"uid": (query.get("uid")), "resourceVersion": (query.get("resourceVersion"))});
    let sent = value!({
        "apiVersion": "meta.k8s.io/v1",
        "kind": "DeleteOptions",
        "dryRun": (query.all("dryRun").collect::<Value>()),
        "gracePeriodSeconds": (query.integer("gracePeriodSeconds")?),
        "orphanDependents": (query.flag("orphanDependents")),
        "propagationPolicy": (query.get("propagationPolicy")),
        "preconditions": (query.get("uid").or(query.get("resourceVersion")).map(|_| preconditions)),
    });
    Ok(Object::conform(&DELETE_OPTIONS, &sent).map_err(Status::bad_request)?.0)
}

pub(super) fn check_delete(object: &Object) -> Result<(), Status> {
    let (places, mut report) = (Places::default(), Report::default());
    let options: DeleteOptions<'_> = places.view(object);
    if let Some(policy) = options.propagation_policy().some() {
        if options.orphan_dependents().is_set() {
            report.invalid(policy, "orphanDependents and deletionPropagation cannot be both set");
        }
        if !["Foreground", "Background", "Orphan"].contains(&policy.get()) {
            report.not_supported(policy, &["Foreground", "Background", "Orphan", "nil"]);
        }
    }
    check_dry_run(options.dry_run(), &mut report);
    verdict("DeleteOptions", report.errors())
}

/// The `resourceVersion` of a read, if it states one.
pub(super) fn resource_version(query: &Query) -> Result<Option<u64>, Status> {
    let text = query.text("resourceVersion");
    let invalid = |_| Status::bad_request(format_args!("invalid resource version: {} is not a number", Quoted(text)));
    (!text.is_empty()).then(|| text.parse().map_err(invalid)).transpose()
}

/// The filter of a list, a watch or a deletecollection, once its options are found valid.
pub(super) fn filter(route: &Route, is_watch: bool) -> Result<Filter, Status> {
    let query = &route.request.info.query;
    let labels = LabelSelector::parse(query.text("labelSelector")).map_err(Status::bad_request)?;
    let mut fields = FieldSelector::parse(query.text("fieldSelector")).map_err(Status::bad_request)?;
    query.integer("limit").and(query.integer("timeoutSeconds"))?;
    verdict(
        "ListOptions",
        &list_errors(query, is_watch, route.collection.profile().has(keelson_api::Gate::WatchList)),
    )?;
    if !route.name.is_empty() && fields.is_empty() {
        fields.terms.push(Term { field: "metadata.name".into(), value: route.name.clone(), equal: true });
    } else if !route.name.is_empty() && fields.requires("metadata.name") != Some(&route.name) {
        return Err(Status::bad_request("fieldSelector metadata.name doesn't match requested name"));
    }
    Filter::new(&route.collection, &route.namespace, labels, &fields)
}

fn list_errors(query: &Query, is_watch: bool, streams_lists: bool) -> Vec<FieldError> {
    const MATCH: &str = "resourceVersionMatch";
    let (version, matching, initial_events) =
        (query.text("resourceVersion"), query.text(MATCH), query.flag("sendInitialEvents").is_some());
    let supported: &[&str] = if is_watch { &["NotOlderThan"] } else { &["Exact", "NotOlderThan", ""] };
    let stated = !matching.is_empty();
    let forbidden =
        |applies: bool, path, why: &str| applies.then(|| FieldError::new(FieldErrorKind::Forbidden, path, why));
    let unsupported =
        || (stated && !supported.contains(&matching)).then(|| FieldError::not_supported(MATCH, matching, supported));
    let with_continue = || {
        forbidden(
            stated && !query.text("continue").is_empty(),
            MATCH,
            "resourceVersionMatch is forbidden when continue is provided",
        )
    };
    let errors = if is_watch {
        vec![
            forbidden(
                initial_events && matching != "NotOlderThan",
                MATCH,
                "sendInitialEvents requires setting resourceVersionMatch to NotOlderThan",
            ),
            forbidden(
                stated && !initial_events,
                MATCH,
                "resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided",
            ),
            forbidden(
                initial_events && !streams_lists,
                "sendInitialEvents",
                "sendInitialEvents is forbidden for watch unless the WatchList feature gate is enabled",
            ),
            unsupported(),
            with_continue(),
        ]
    } else {
        vec![
            forbidden(
                stated && version.is_empty(),
                MATCH,
                "resourceVersionMatch is forbidden unless resourceVersion is provided",
            ),
            with_continue(),
            unsupported(),
            forbidden(
                matching == "Exact" && version == "0",
                MATCH,
                "resourceVersionMatch \"exact\" is forbidden for resourceVersion \"0\"",
            ),
            forbidden(initial_events, "sendInitialEvents", "sendInitialEvents is forbidden for list"),
        ]
    };
    errors.into_iter().flatten().collect()
}

/// The page and the snapshot that a list asks for.
pub(super) fn for_list(query: &Query) -> Result<ListOptions, Status> {
    let (version, matching, continue_token) =
        (resource_version(query)?, query.text("resourceVersionMatch"), query.text("continue"));
    let mut limit = query.integer("limit")?.and_then(|limit| limit.try_into().ok()).unwrap_or(0);
    let freshness = match version {
        None => Freshness::Latest,
        Some(1..) if !continue_token.is_empty() => {
            return Err(Status::bad_request("specifying resource version is not allowed when using continue"));
        }
        Some(0) => {
            // Informers count on getting everything at once when they ask for any version.
            limit = if continue_token.is_empty() { 0 } else { limit };
            Freshness::AtLeast(0)
        }
        Some(revision) if matching == "Exact" || (matching.is_empty() && limit > 0) => Freshness::Exactly(revision),
        Some(revision) => Freshness::AtLeast(revision),
    };
    Ok(ListOptions { freshness, limit, continue_token: continue_token.into() })
}
