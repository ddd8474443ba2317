//! The `rbac.authorization.k8s.io` group. That nobody grants more than they hold is the authorizer's to check.

mod binding;
mod role;

use keelson_api::meta::v1::ObjectMeta;

use crate::prelude::*;

pub(crate) fn resources() -> Vec<Resource> {
    vec![
        Resource::cluster_wide::<binding::ClusterRoleBindings>("clusterrolebindings").created_by_update().build(),
        Resource::cluster_wide::<role::ClusterRoles>("clusterroles").created_by_update().build(),
        Resource::namespaced::<binding::RoleBindings>("rolebindings").created_by_update().build(),
        Resource::namespaced::<role::Roles>("roles").created_by_update().build(),
    ]
}

/// An object's metadata, and the `rest` of it.
fn validate_with_metadata(
    meta: ObjectMeta<'_>,
    old: Option<ObjectMeta<'_>>,
    report: &mut Report,
    rest: impl Fn(&mut Report),
) {
    report.check(old, |old, report| metadata::validate_update_strictly(meta, old, report));
    rules::twice_on_update(old, report, |report| {
        metadata::validate_strictly(meta, names::path_segment, report);
        rest(report);
    });
}
