//! What the status of a definition should say: which names it has been granted, and its conditions.

use std::borrow::Cow;
use std::collections::HashSet;

use keelson_api::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionCondition, CustomResourceDefinitionMut,
    CustomResourceDefinitionNames,
};
use keelson_object::time::Time;
use keelson_object::view::{Editor, Places, Report, Str, View, set_member};
use keelson_object::{Quoted, Status, Value};

use super::structural;

pub(super) const APPROVAL_ANNOTATION: &str = "api-approved.kubernetes.io";
const NAMES_ACCEPTED: &str = "NamesAccepted";
const ESTABLISHED: &str = "Established";
const TERMINATING: &str = "Terminating";
const NON_STRUCTURAL: &str = "NonStructuralSchema";

/// A condition of a definition.
pub struct Condition {
    ty: &'static str,
    holds: bool,
    reason: &'static str,
    message: Cow<'static, str>,
}

impl Condition {
    pub(super) const DELETION_PENDING: Self = Self::new(
        TERMINATING,
        true,
        "InstanceDeletionPending",
        "CustomResourceDefinition marked for deletion; CustomResource deletion will begin soon",
    );
    /// Its objects are being deleted.
    pub const DELETING: Self =
        Self::new(TERMINATING, true, "InstanceDeletionInProgress", "CustomResource deletion is in progress");
    /// Its objects are gone.
    pub const DELETED: Self = Self::new(TERMINATING, false, "InstanceDeletionCompleted", "removed all instances");
    /// It can have no objects to delete.
    pub const NEVER_SERVED: Self = Self::new(TERMINATING, false, "NeverEstablished", "resource was never established");

    const fn new(ty: &'static str, holds: bool, reason: &'static str, message: &'static str) -> Self {
        Self { ty, holds, reason, message: Cow::Borrowed(message) }
    }

    /// Some of its objects cannot be deleted.
    pub fn deletion_failed(why: &Status) -> Self {
        let message = format!("could not issue all deletes: {why}").into();
        Self { ty: TERMINATING, holds: true, reason: "InstanceDeletionFailed", message }
    }

    /// Writes it into a status. The time changes only if its truth does.
    pub fn set(&self, definition: &mut CustomResourceDefinitionMut<'_>, now: Time) {
        let (truth, mut status) = (if self.holds { "True" } else { "False" }, definition.status());
        if status.view().conditions().iter().all(|condition| condition.type_() != self.ty) {
            status.conditions().push_new().type_().set(self.ty);
        }
        for mut condition in status.conditions().into_iter().filter(|condition| condition.view().type_() == self.ty) {
            if condition.view().status() != truth {
                condition.last_transition_time().set(now);
            }
            condition.status().set(truth);
            condition.reason().set(self.reason);
            condition.message().set(&*self.message);
        }
    }
}

fn holds(definition: CustomResourceDefinition<'_>, ty: &str) -> bool {
    definition.status().conditions().iter().any(|condition| condition.type_() == ty && condition.status() == "True")
}

/// Whether its resource is served. Once it is, it stays so under the names that it has.
pub fn is_established(definition: CustomResourceDefinition<'_>) -> bool {
    holds(definition, ESTABLISHED)
}

/// Whether a definition in one of Kubernetes' own groups says that it may be there.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Approval {
    Given,
    Waived,
    Missing,
    Invalid,
}

impl Approval {
    /// `None` if its group needs none.
    pub fn of(definition: CustomResourceDefinition<'_>) -> Option<Self> {
        let is_within = |domain| {
            definition.spec().group().strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        let is_url = |text: &str| {
            let has_host = text.split_once("://").is_some_and(|(_, rest)| !rest.is_empty() && !rest.starts_with('/'));
            has_host
                && !text.starts_with('/')
                && keelson_cel::formats::checker("uri", 0).is_some_and(|check| check(text))
        };
        ["k8s.io", "kubernetes.io"].into_iter().any(is_within).then(|| {
            match definition.metadata().annotations().at(APPROVAL_ANNOTATION).get() {
                "" => Self::Missing,
                text if text.starts_with("unapproved") => Self::Waived,
                text if is_url(text) => Self::Given,
                _ => Self::Invalid,
            }
        })
    }

    /// Its reason and its message.
    pub fn explain(self, annotation: &str) -> (&'static str, String) {
        const RULE: &str = "protected groups must have approval annotation \"api-approved.kubernetes.io\"";
        const SEE: &str = "see https://github.com/kubernetes/enhancements/pull/1111";
        match self {
            Self::Given => ("ApprovedAnnotation", format!("approved in {annotation}")),
            Self::Waived => ("UnapprovedAnnotation", format!("not approved: {}", Quoted(annotation))),
            Self::Missing => ("MissingAnnotation", format!("{RULE}, {SEE}")),
            Self::Invalid => (
                "InvalidAnnotation",
                format!("{RULE} with either a URL or a reason starting with \"unapproved\", {SEE}"),
            ),
        }
    }

    fn condition(self, annotation: &str) -> Condition {
        let (reason, message) = self.explain(annotation);
        Condition {
            ty: "KubernetesAPIApprovalPolicyConformant",
            holds: self == Self::Given,
            reason,
            message: message.into(),
        }
    }
}

/// Grants the names that no other definition in the group has, and sets the conditions that follow.
///
/// The schemas need to be there only if `spec.preserveUnknownFields` is true: any other definition's are structural.
pub fn settle<'a>(
    definition: &mut CustomResourceDefinitionMut<'_>,
    others: impl IntoIterator<Item = CustomResourceDefinitionNames<'a>>,
    now: Time,
) {
    let conflict = grant_names(definition, others);
    let established = match conflict {
        None => Condition::new(ESTABLISHED, true, "InitialNamesAccepted", "the initial names have been accepted"),
        Some(_) => Condition::new(ESTABLISHED, false, "NotAccepted", "not all names are accepted"),
    };
    conflict.unwrap_or(Condition::new(NAMES_ACCEPTED, true, "NoConflicts", "no conflicts found")).set(definition, now);
    if !is_established(definition.view()) {
        established.set(definition, now);
    }
    let annotation = definition.view().metadata().annotations().at(APPROVAL_ANNOTATION).get();
    if let Some(approval) = Approval::of(definition.view()).map(|approval| approval.condition(annotation)) {
        approval.set(definition, now);
    }
    match non_structural(definition.view()) {
        Some(condition) => condition.set(definition, now),
        None => definition
            .status()
            .conditions()
            .retain(|held| CustomResourceDefinitionCondition::of(held).type_() != NON_STRUCTURAL),
    }
}

/// Returns the last conflict, if there is one.
fn grant_names<'a>(
    definition: &mut CustomResourceDefinitionMut<'_>,
    others: impl IntoIterator<Item = CustomResourceDefinitionNames<'a>>,
) -> Option<Condition> {
    let (mut resources, mut kinds) = (HashSet::new(), HashSet::new());
    for other in others {
        resources
            .extend([other.plural().get(), other.singular().get()].into_iter().chain(other.short_names().values()));
        kinds.extend([other.kind().get(), other.list_kind().get()]);
    }
    let (wanted, held) = (definition.view().spec().names(), definition.view().status().accepted_names());
    let one = |name: Str<'_>| vec![Value::from(name)];
    let claims = [
        ("plural", "PluralConflict", &resources, one(wanted.plural()), one(held.plural())),
        ("singular", "SingularConflict", &resources, one(wanted.singular()), one(held.singular())),
        (
            "shortNames",
            "ShortNamesConflict",
            &resources,
            wanted.short_names().as_value().items().to_vec(),
            held.short_names().as_value().items().to_vec(),
        ),
        ("kind", "KindConflict", &kinds, one(wanted.kind()), one(held.kind())),
        ("listKind", "ListKindConflict", &kinds, one(wanted.list_kind()), one(held.list_kind())),
    ];
    let (mut granted, mut conflict) = (wanted.as_value().clone(), None);
    for (field, reason, taken, asked, owned) in claims {
        let owned: HashSet<_> = owned.iter().filter_map(Value::as_str).collect();
        let refused =
            asked.iter().filter_map(Value::as_str).filter(|name| taken.contains(name) && !owned.contains(name));
        let faults: Vec<_> = refused.map(|name| format!("{} is already in use", Quoted(name))).collect();
        if !faults.is_empty() {
            set_member(&mut granted, field, Some(held.as_value().at(field)));
            conflict =
                Some(Condition { ty: NAMES_ACCEPTED, holds: false, reason, message: Status::aggregate(faults).into() });
        }
    }
    definition.status().accepted_names().copy_from(CustomResourceDefinitionNames::of(&granted));
    conflict
}

fn non_structural(definition: CustomResourceDefinition<'_>) -> Option<Condition> {
    definition.spec().preserve_unknown_fields().get().then(|| {
        let (places, mut report) = (Places::default(), Report::default());
        let spec = places.view::<CustomResourceDefinition<'_>>(definition.as_value()).spec();
        report.invalid(spec.preserve_unknown_fields(), "must be false");
        let schemas = spec.versions().iter().flat_map(|version| version.schema().or_zero().open_api_v3_schema());
        report.check(schemas, structural::validate);
        Condition {
            ty: NON_STRUCTURAL,
            holds: true,
            reason: "Violations",
            message: Status::aggregate(report.errors()).into(),
        }
    })
}

#[cfg(test)]
mod tests {
    use keelson_api::Object;
    use keelson_api::apiextensions::v1::CUSTOM_RESOURCE_DEFINITION;
    use keelson_object::value;

    use super::*;

    fn settled(names: Value, status: &Value, other: &Value) -> Value {
        let document = value!({"spec": {"group": "a.test", "names": names}, "status": status});
        let mut object = Object::conform(&CUSTOM_RESOURCE_DEFINITION, &document).unwrap().0;
        settle(&mut object.edit(), [View::of(other)], Time::default());
        object.at("status").clone()
    }

    fn reasons(status: &Value) -> Vec<&str> {
        status.at("conditions").items().iter().map(|condition| condition.at("reason").as_str().unwrap()).collect()
    }

    #[test]
    fn a_name_that_another_holds_delays_establishment() {
        let other = value!({"plural": "kites", "kind": "Kite", "shortNames": ["k"]});
        let status = settled(value!({"plural": "keels", "kind": "Keel", "shortNames": ["k"]}), &Value::Null, &other);
        assert_eq!(reasons(&status), ["ShortNamesConflict", "NotAccepted"]);
        assert_eq!(*status.at("acceptedNames"), value!({"plural": "keels", "kind": "Keel"}));
    }

    #[test]
    fn an_established_definition_keeps_its_names_when_new_ones_conflict() {
        let other = value!({"plural": "kites", "kind": "Kite"});
        let first = settled(value!({"plural": "keels", "kind": "Keel", "shortNames": ["k"]}), &Value::Null, &other);
        let second = settled(value!({"plural": "keels", "kind": "Keel", "shortNames": ["kites"]}), &first, &other);
        assert_eq!(reasons(&second), ["ShortNamesConflict", "InitialNamesAccepted"]);
        assert_eq!(second.at("acceptedNames"), first.at("acceptedNames"));
    }
}
