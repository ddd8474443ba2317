//! Deletes a pod if its disruption budget can spare it.

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_api::core::v1::Pod;
use keelson_api::meta::v1::{DELETE_OPTIONS, DeleteOptions, DeleteOptionsMut};
use keelson_api::policy::v1::{Eviction, PodDisruptionBudget, PodDisruptionBudgetMut, PodDisruptionBudgetStatusMut};
use keelson_kinds::core::pod::{condition_holds, is_finished};
use keelson_kinds::selects;
use keelson_object::view::Editor;
use keelson_object::{Qualified, Status};

use crate::seams::Action;
use crate::{Answer, Call, Collection, Edit, Filter};

/// The most evictions that a budget records before its controller has seen them.
const MAX_DISRUPTED_PODS: usize = 2000;
/// How often the verdict on a pod that keeps changing is formed again.
const ATTEMPTS: usize = 20;

pub(super) struct Evict {
    pub budgets: Collection,
}

impl Action for Evict {
    fn run<'a>(&'a self, pods: &'a Collection, call: &'a Call, body: Object) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            if call.name != body.name() {
                return Err(Status::bad_request("name in URL does not match name in Eviction object"));
            }
            let mut options = Object::empty(&DELETE_OPTIONS);
            if let Some(stated) = body.view::<Eviction<'_>>().delete_options().some() {
                options.edit::<DeleteOptionsMut<'_>>().copy_from(stated);
            }
            let dry_run = call.dry_run || !options.view::<DeleteOptions<'_>>().dry_run().is_empty();
            let call = Call { dry_run, ..call.redirect(&call.namespace, &call.name) };
            for _ in 0..ATTEMPTS {
                if self.evict(pods, &call, options.clone()).await? {
                    return Ok(super::done());
                }
            }
            Err(Status::conflict(
                pods.resource().name(),
                &call.name,
                "the pod kept changing while it was being evicted",
            ))
        })
    }
}

impl Evict {
    /// Tells whether the pod is on its way. It is not if it changed after it was found to need no budget.
    async fn evict(&self, pods: &Collection, call: &Call, mut options: Object) -> Result<bool, Status> {
        let pod = pods.lookup(&call.namespace, &call.name).await?;
        let pod = pod.ok_or_else(|| Status::not_found(pods.resource().name(), &call.name))?;
        crate::write::check_preconditions(pods.resource(), options.view(), pod.meta())?;
        let is_free = self.charge(call, &pod).await?;
        let mark = |now: &mut Object| {
            let (now_meta, meta) = (now.meta(), pod.meta());
            if now_meta.uid() != meta.uid() || (is_free && now_meta.resource_version() != meta.resource_version()) {
                return Err(Status::conflict(pods.resource().name(), &call.name, "it has changed"));
            }
            super::raise_condition(now, "DisruptionTarget", "EvictionByEvictionAPI", "Eviction API: evicting");
            Ok(())
        };
        let deleted = async {
            let marked = pods.rewrite(call, &mark).await?;
            let mut editor: DeleteOptionsMut<'_> = options.edit();
            let mut preconditions = editor.preconditions().ensure();
            preconditions.uid().set(pod.meta().uid());
            preconditions
                .resource_version()
                .set_value((is_free && !call.dry_run).then(|| marked.revision().to_string()));
            pods.discard(call, &options).await
        };
        match deleted.await {
            Err(status) if status.code == 409 => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Takes a disruption from the pod's budget. Tells whether the pod goes free only because of the state that it is in.
    async fn charge(&self, call: &Call, object: &Object) -> Result<bool, Status> {
        let pod: Pod<'_> = object.view();
        if is_finished(pod) || pod.metadata().deletion_timestamp().is_set() {
            return Ok(false);
        } else if pod.status().phase() == "Pending" {
            return Ok(true);
        }
        let mut budgets = self.budgets.objects(&Filter::namespace(&call.namespace)).await?;
        budgets.retain(|budget| {
            selects(budget.view::<PodDisruptionBudget<'_>>().spec().selector(), object.meta().labels()) == Some(true)
        });
        let budget = match &budgets[..] {
            [] => return Ok(false),
            [budget] => budget,
            _ => {
                return Err(Status::unclassified(
                    "This pod has more than one PodDisruptionBudget, which the eviction subresource does not support.",
                ));
            }
        };
        if !condition_holds(object.view(), "Ready") && spares_unready(budget.view()) {
            return Ok(true);
        }
        let write = Call { dry_run: call.dry_run, ..Call::internal(&call.namespace, budget.name()).through("status") };
        self.budgets.update(&write, Edit::With(&|budget| spend(budget.edit(), &call.name))).await?;
        Ok(false)
    }
}

/// A pod that is not ready is not counted as healthy, so evicting it costs nothing while the others suffice.
fn spares_unready(budget: PodDisruptionBudget<'_>) -> bool {
    let (healthy, wanted) = (budget.status().current_healthy().get(), budget.status().desired_healthy().get());
    budget.spec().unhealthy_pod_eviction_policy().get() == Some("AlwaysAllow") || (wanted > 0 && healthy >= wanted)
}

fn spend(mut budget: PodDisruptionBudgetMut<'_>, pod: &str) -> Result<(), Status> {
    let left = allowance(budget.view())? - 1;
    let mut status = budget.status();
    status.disruptions_allowed().set(left);
    status.disrupted_pods().insert(pod, crate::now());
    if left == 0 {
        mark_exhausted(status);
    }
    Ok(())
}

/// The disruptions that a budget allows now, if any.
fn allowance(budget: PodDisruptionBudget<'_>) -> Result<i64, Status> {
    let (name, status) = (budget.metadata().name(), budget.status());
    let refusal = |why: String| {
        Status::new(429, "TooManyRequests", "Cannot evict pod as it would violate the pod's disruption budget.")
            .with_cause("DisruptionBudget", format_args!("The disruption budget {name} {why}"), "")
    };
    let forbidden = |why| Status::forbidden(Qualified { group: "policy", name: "poddisruptionbudget" }, &name, why);
    match status.disruptions_allowed().get() {
        _ if status.observed_generation() < budget.metadata().generation().get() => {
            Err(refusal("is still being processed by the server.".into()).retry_after(10))
        }
        ..0 => Err(forbidden("pdb disruptions allowed is negative")),
        _ if status.disrupted_pods().len() > MAX_DISRUPTED_PODS => {
            Err(forbidden("DisruptedPods map too big - too many evictions not confirmed by PDB controller"))
        }
        0 => Err(refusal(format!(
            "needs {} healthy pods and has {} currently",
            status.desired_healthy(),
            status.current_healthy()
        ))),
        allowed => Ok(allowed),
    }
}

fn mark_exhausted(mut status: PodDisruptionBudgetStatusMut<'_>) {
    const CONDITION: &str = "DisruptionAllowed";
    let generation = status.view().observed_generation().get();
    if !status.view().conditions().iter().any(|one| one.type_() == CONDITION) {
        status.conditions().push_new().type_().set(CONDITION);
    }
    for mut condition in status.conditions().into_iter().filter(|one| one.view().type_() == CONDITION) {
        if condition.view().status() != "False" {
            condition.status().set("False");
            condition.last_transition_time().set(crate::now());
        }
        condition.reason().set("InsufficientPods");
        condition.message().clear();
        condition.observed_generation().set(generation);
    }
}
