//! RoleBinding and ClusterRoleBinding, which have the same fields.

use keelson_api::Profile;
use keelson_api::rbac::v1::{ClusterRoleBinding, ClusterRoleBindingMut, RoleBinding, RoleBindingMut, Subject};

use super::validate_with_metadata;
use crate::prelude::*;

const GROUP: &str = "rbac.authorization.k8s.io";
const COLUMNS: &[Column] = &[
    Column::NAME,
    Column::text("Role", "The role that it grants."),
    Column::AGE,
    Column::text("Users", "The users who get it.").wide(),
    Column::text("Groups", "The groups that get it.").wide(),
    Column::text("ServiceAccounts", "The service accounts that get it.").wide(),
];

pub(super) struct RoleBindings;

impl Strategy for RoleBindings {
    type Kind = RoleBinding<'static>;

    const COLUMNS: &[Column] = COLUMNS;

    fn default(mut binding: RoleBindingMut<'_>, _: &Profile) {
        binding.role_ref().api_group().default_to(GROUP);
        for mut subject in binding.subjects() {
            if matches!(subject.view().kind().get(), "User" | "Group") {
                subject.api_group().default_to(GROUP);
            }
        }
    }

    fn validate(binding: RoleBinding<'_>, old: Option<RoleBinding<'_>>, _: &Context<'_>, report: &mut Report) {
        validate(binding, old, true, report);
    }

    fn row(binding: RoleBinding<'_>, now: Time) -> Row {
        let of_kind = |kind: &str| {
            let subjects = binding.subjects().iter().filter(|subject| subject.kind() == kind);
            let names = subjects.map(|subject| match kind {
                "ServiceAccount" => format!("{}/{}", subject.namespace(), subject.name()),
                _ => subject.name().to_string(),
            });
            names.collect::<Vec<_>>().join(", ")
        };
        row![
            binding.metadata().name(),
            format!("{}/{}", binding.role_ref().kind(), binding.role_ref().name()),
            age(binding.metadata(), now),
            of_kind("User"),
            of_kind("Group"),
            of_kind("ServiceAccount"),
        ]
    }
}

pub(super) struct ClusterRoleBindings;

impl Strategy for ClusterRoleBindings {
    type Kind = ClusterRoleBinding<'static>;

    const COLUMNS: &[Column] = COLUMNS;

    fn default(mut binding: ClusterRoleBindingMut<'_>, profile: &Profile) {
        <RoleBindings as Strategy>::default(RoleBindingMut::edit(binding.value_mut()), profile);
    }

    fn validate(
        binding: ClusterRoleBinding<'_>,
        old: Option<ClusterRoleBinding<'_>>,
        _: &Context<'_>,
        report: &mut Report,
    ) {
        validate(binding.cast(), old.map(View::cast), false, report);
    }

    fn row(binding: ClusterRoleBinding<'_>, now: Time) -> Row {
        RoleBindings::row(binding.cast(), now)
    }
}

fn validate(binding: RoleBinding<'_>, old: Option<RoleBinding<'_>>, namespaced: bool, report: &mut Report) {
    let role = binding.role_ref();
    validate_with_metadata(binding.metadata(), old.map(RoleBinding::metadata), report, |report| {
        report.one_of(role.api_group(), &[GROUP]);
        report.one_of(role.kind(), if namespaced { &["Role", "ClusterRole"] } else { &["ClusterRole"] });
        rules::required_name(role.name(), names::path_segment, report);
        binding.subjects().iter().for_each(|subject| validate_subject(subject, namespaced, report));
    });
    if old.is_some_and(|old| !old.role_ref().same(role)) {
        report.invalid(role, "cannot change roleRef");
    }
}

fn validate_subject(subject: Subject<'_>, namespaced: bool, report: &mut Report) {
    report.require(subject.name());
    if subject.kind() == "ServiceAccount" {
        rules::optional_name(subject.name(), names::dns_subdomain, report);
        report.one_of(subject.api_group(), &[""]);
        if !namespaced {
            report.require(subject.namespace());
        }
    } else if report.one_of(subject.kind(), &["ServiceAccount", "User", "Group"]) {
        report.one_of(subject.api_group(), &[GROUP]);
    }
}
