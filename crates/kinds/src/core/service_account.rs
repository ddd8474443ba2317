//! ServiceAccount.

use keelson_api::core::v1::{ServiceAccount, ServiceAccountMut};
use keelson_object::value;

use crate::prelude::*;

const ENFORCE_MOUNTABLE_SECRETS: &str = "kubernetes.io/enforce-mountable-secrets";

pub(super) fn resource() -> Resource {
    Resource::namespaced::<ServiceAccounts>("serviceaccounts")
        .short_name("sa")
        .returns_deleted()
        .action::<crate::authentication::TokenRequests>("token")
        .build()
}

struct ServiceAccounts;

impl Strategy for ServiceAccounts {
    type Kind = ServiceAccount<'static>;

    const COLUMNS: &[Column] =
        &[Column::NAME, Column::text("Secrets", "The number of secrets that it lists."), Column::AGE];

    /// Of a reference to a secret, only the name is kept.
    fn prepare(mut account: ServiceAccountMut<'_>, _: Option<ServiceAccount<'_>>, _: &Context<'_>) {
        let names: Value = account.view().secrets().iter().map(|secret| value!({"name": (secret.name())})).collect();
        account.secrets().set_value(names);
    }

    fn validate(account: ServiceAccount<'_>, old: Option<ServiceAccount<'_>>, _: &Context<'_>, report: &mut Report) {
        if let Some(old) = old {
            metadata::validate_update_strictly(account.metadata(), old.metadata(), report);
        }
        metadata::validate_strictly(account.metadata(), names::dns_subdomain, report);
    }

    fn warn(account: ServiceAccount<'_>, old: Option<ServiceAccount<'_>>, _: &Context<'_>, report: &mut Report) {
        let was_there = old.is_some_and(|old| old.metadata().annotations().contains_key(ENFORCE_MOUNTABLE_SECRETS));
        if let Some(annotation) = account.metadata().annotations().get(ENFORCE_MOUNTABLE_SECRETS).filter(|_| !was_there)
        {
            report.warn(
                annotation,
                "deprecated in v1.32+; prefer separate namespaces to isolate access to mounted secrets",
            );
        }
    }

    fn row(account: ServiceAccount<'_>, now: Time) -> Row {
        row![account.metadata().name(), account.secrets().len(), age(account.metadata(), now)]
    }
}
