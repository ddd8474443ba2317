//! Keeps the status of quotas true. Admission only ever charges them; counting again is what frees.

use keelson_admission::QuotaCount;
use keelson_api::Object;
use keelson_api::core::v1::{ResourceQuota, ResourceQuotaMut};
use keelson_object::Status;
use keelson_registry::{Collection, Filter, ListOptions};

use super::{Actor, House, for_each};

pub(super) async fn recount(house: &House, namespace: &str, only: Option<&str>) -> Result<(), Status> {
    let quotas = &house.registry.collection("v1", "resourcequotas")?;
    // Read first: a charge that is made during the count then makes the write below fail.
    let found = quotas.objects(&Filter::namespace(namespace)).await?;
    for_each(found, |quota| async move { recount_one(house, quotas, &quota, only).await }).await
}

async fn recount_one(house: &House, quotas: &Collection, quota: &Object, only: Option<&str>) -> Result<(), Status> {
    let mut updated = quota.clone();
    limit(&mut updated, quota);
    for (name, collection) in house.survey.resources().iter() {
        let wanted = only.is_none_or(|only| only == name);
        let Some(mut count) = QuotaCount::new(quota, collection.resource()).filter(|_| wanted) else { continue };
        for entry in collection.list(&Filter::namespace(quota.namespace()), &ListOptions::default()).await?.entries {
            count.add(&entry)?;
            tokio::task::consume_budget().await;
        }
        updated.edit::<ResourceQuotaMut<'_>>().status().used().extend(count.totals());
    }
    if updated == *quota {
        return Ok(());
    }
    let change = |object: &mut Object| object.copy_member("status", &updated);
    Actor("resourcequota-controller").edit(quotas, quota, "status", change).await
}

/// Puts the limits of the spec into force, and drops the figures for those that it no longer has.
fn limit(updated: &mut Object, quota: &Object) {
    let hard = quota.view::<ResourceQuota<'_>>().spec().hard();
    let mut updated: ResourceQuotaMut<'_> = updated.edit();
    updated.status().hard().copy_from(hard);
    updated.status().used().retain(|name, _| hard.contains_key(name));
}
