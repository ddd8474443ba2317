//! Writes charges into `status.used`. The writes of a namespace wait in one line and are charged together, so they do
//! not race each other, and a burst costs one write to each quota.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use keelson_api::core::v1::ResourceQuotaMut;
use keelson_registry::{Call, Filter};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::demand::Demand;
use crate::prelude::*;

/// How often a batch is tried while the quota controller or another server keeps writing first.
const ATTEMPTS: usize = 20;

/// Charged, or why it does not fit; or else that nobody could tell.
type Outcome = Result<Result<(), String>, Status>;

struct Waiter {
    demand: Demand,
    answer: oneshot::Sender<Outcome>,
}

pub(super) struct Ledger {
    pub quotas: Collection,
    /// A namespace is here while a task works for it. Each waiter is a request that is under way.
    lines: Mutex<HashMap<Text, Vec<Waiter>>>,
}

impl Ledger {
    pub fn new(quotas: Collection) -> Self {
        Self { quotas, lines: Mutex::default() }
    }

    pub async fn charge(self: &Arc<Self>, namespace: &Text, demand: Demand) -> Outcome {
        let (answer, answered) = oneshot::channel();
        let start = || {
            tokio::spawn(self.clone().work(namespace.clone()));
            Vec::new()
        };
        self.lines.lock().entry(namespace.clone()).or_insert_with(start).push(Waiter { demand, answer });
        answered.await.map_err(|_| Status::unavailable("the server is stopping"))?
    }

    fn next_batch(&self, namespace: &str) -> Option<Vec<Waiter>> {
        let mut lines = self.lines.lock();
        let batch = lines.get_mut(namespace).map(std::mem::take).filter(|batch| !batch.is_empty());
        if batch.is_none() {
            lines.remove(namespace);
        }
        batch
    }

    async fn work(self: Arc<Self>, namespace: Text) {
        while let Some(mut batch) = self.next_batch(&namespace) {
            batch.retain(|waiter| !waiter.answer.is_closed());
            let (mut charged, mut outcome) = (Vec::new(), Ok(()));
            for _ in 0..ATTEMPTS {
                outcome = self.settle(&namespace, &mut batch, &mut charged).await;
                if !outcome.as_ref().is_err_and(|status| matches!(status.code, 404 | 409)) {
                    break;
                }
            }
            batch.into_iter().for_each(|waiter| drop(waiter.answer.send(outcome.clone().map(Ok))));
        }
    }

    /// Answers the waiters that do not fit, and charges the rest to each quota that is not among `charged` yet.
    async fn settle(&self, namespace: &str, batch: &mut Vec<Waiter>, charged: &mut Vec<Text>) -> Result<(), Status> {
        let mut quotas = self.quotas.objects(&Filter::namespace(namespace)).await?;
        quotas.retain(|quota| !charged.iter().any(|name| name == quota.name()));
        let mut changed = BTreeSet::new();
        for waiter in std::mem::take(batch) {
            match waiter.demand.charges(&quotas) {
                Ok(charges) => {
                    for (index, used) in charges {
                        quotas[index].edit::<ResourceQuotaMut<'_>>().status().used().extend(used);
                        changed.insert(index);
                    }
                    batch.push(waiter);
                }
                Err(why) => drop(waiter.answer.send(Ok(Err(why)))),
            }
        }
        for index in changed {
            let quota = &quotas[index];
            let replace = |stored: &mut Object| {
                if stored.meta().resource_version() != quota.meta().resource_version() {
                    let why =
                        "the object has been modified; please apply your changes to the latest version and try again";
                    return Err(Status::conflict(self.quotas.resource().name(), quota.name(), why));
                }
                stored.copy_member("status", quota);
                Ok(())
            };
            self.quotas.rewrite(&Call::internal(namespace, quota.name()).through("status"), &replace).await?;
            charged.push(quota.name().into());
        }
        Ok(())
    }
}
