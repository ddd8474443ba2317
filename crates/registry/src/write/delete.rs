//! Delete: preconditions, grace periods, finalizers and what becomes of dependents.

use futures_util::{StreamExt, TryStreamExt, stream};
use std::sync::atomic::Ordering;

use keelson_api::Object;
use keelson_api::meta::v1::{DeleteOptions, ObjectMeta, ObjectMetaMut};
use keelson_kinds::rules::metadata::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use keelson_kinds::{Deletion, Propagation, Resource};
use keelson_object::time::Time;
use keelson_object::{Details, Status};

use super::subject::Subject;
use crate::list::checked_key;
use crate::{Answer, Call, Collection, Filter, ListOptions, Listing};

/// The deletes of one collection that are in flight together, so that they share commits.
const CONCURRENT_DELETES: usize = 32;

/// The result of a delete.
#[derive(Debug)]
pub struct Deleted {
    /// The object, or a Status that names it.
    pub answer: Answer,
    /// Whether it is gone, rather than on its way.
    pub gone: bool,
}

/// What a delete does to an object.
enum Plan {
    /// Nothing: it is already on its way.
    Leave,
    /// Stores it as marked, and then removes it if `then_remove`.
    Mark {
        marked: Object,
        then_remove: bool,
    },
    Remove,
}

impl Collection {
    /// Deletes an object. `options` is a valid DeleteOptions.
    pub async fn delete(&self, call: &Call, options: &Object) -> Result<Deleted, Status> {
        self.delete_if_admitted(call, options, true).await
    }

    /// Deletes an object on behalf of a request that has passed admission itself, as an eviction has.
    pub(crate) async fn discard(&self, call: &Call, options: &Object) -> Result<Deleted, Status> {
        self.delete_if_admitted(call, options, false).await
    }

    async fn delete_if_admitted(&self, call: &Call, options: &Object, ask: bool) -> Result<Deleted, Status> {
        let (resource, key) = (self.resource(), checked_key(&call.namespace, &call.name)?);
        let subject = Subject::own(self, call);
        if let Some(warning) = resource.orphan_warning.filter(|_| stated_propagation(options.view()).is_none()) {
            call.warn(warning);
        }
        loop {
            let (mut entry, old) =
                self.current(&key).await?.ok_or_else(|| Status::not_found(resource.name(), &call.name))?;
            if let Some(why) = resource.behaviour.permanence(&old) {
                return Err(Status::forbidden(resource.name(), &call.name, why));
            }
            check_preconditions(resource, options.view(), old.meta())?;
            let plan = plan(self, options.view(), &old, subject.now);
            if ask && !matches!(plan, Plan::Leave) {
                subject.admit_deletion(&old).await?;
            }
            let gone = matches!(plan, Plan::Remove | Plan::Mark { then_remove: true, .. });
            let was_marked = matches!(plan, Plan::Mark { .. });
            if let Plan::Mark { marked, .. } = plan {
                let Some(stored) = self.put(call, marked, Some(&entry)).await? else { continue };
                entry = stored;
            }
            if gone {
                match self.remove(call, &entry).await? {
                    Some(removed) => entry = removed,
                    // The mark alone lets the next update remove it, and that may have come first.
                    None if was_marked => self.finish_removal(call, &key, &old).await?,
                    None => continue,
                }
            }
            let answer = if gone && !resource.returns_deleted && !(was_marked && call.dry_run) {
                success(resource, &old)
            } else {
                Answer::Entry(self.present(entry).await?)
            };
            return Ok(Deleted { answer, gone });
        }
    }

    async fn finish_removal(&self, call: &Call, key: &str, marked: &Object) -> Result<(), Status> {
        while let Some((entry, _)) = self.current(key).await?.filter(|(_, now)| now.meta().uid() == marked.meta().uid())
        {
            self.remove(call, &entry).await?;
        }
        Ok(())
    }

    /// Deletes the objects of a list, and returns that list.
    pub async fn delete_collection(
        &self,
        call: &Call,
        filter: &Filter,
        list: &ListOptions,
        options: &Object,
    ) -> Result<Listing, Status> {
        let listing = self.list(filter, list).await?;
        let delete_at = |at: usize| {
            let one =
                Call { in_bulk: true, ..call.redirect(listing.entries[at].namespace(), listing.entries[at].name()) };
            async move {
                let deleted = self.delete(&one, options).await;
                let mut warnings = call.warnings.lock();
                warnings.extend(one.warnings.into_inner());
                warnings.dedup();
                deleted.map(drop).or_else(|status| if status.code == 404 { Ok(()) } else { Err(status) })
            }
        };
        stream::iter(0..listing.entries.len()).map(delete_at).buffered(CONCURRENT_DELETES).try_collect::<()>().await?;
        Ok(listing)
    }
}

fn success(resource: &Resource, deleted: &Object) -> Answer {
    let details = Details { uid: deleted.meta().uid().to_string(), ..Details::naming(resource.name(), deleted.name()) };
    Answer::status(&Status::new(0, "", "").with_details(details))
}

pub(crate) fn check_preconditions(
    resource: &Resource,
    options: DeleteOptions<'_>,
    meta: ObjectMeta<'_>,
) -> Result<(), Status> {
    let wanted = options.preconditions().or_zero();
    let checks = [
        ("UID", wanted.uid(), meta.uid(), "deleted and then recreated"),
        ("ResourceVersion", wanted.resource_version(), meta.resource_version(), "modified"),
    ];
    for (what, wanted, found, event) in checks {
        let Some(wanted) = wanted.some().filter(|wanted| *wanted != found) else { continue };
        return Err(if resource.deletion == Deletion::Staged {
            let why = format!("Precondition failed: {what} in precondition: {wanted}, {what} in object meta: {found}");
            Status::conflict(resource.name(), &meta.name(), why)
        } else {
            let why = format!(
                "the {what} in the precondition ({wanted}) does not match the {what} in record ({found}). The object might have been {event}"
            );
            Status::conflict(resource.kind_name(), &meta.name(), why)
        });
    }
    Ok(())
}

fn plan(collection: &Collection, options: DeleteOptions<'_>, old: &Object, now: Time) -> Plan {
    let resource = collection.resource();
    let default =
        resource.default_propagation.filter(|_| !collection.family.shared.ignores_propagation.load(Ordering::Relaxed));
    let mut marked = old.clone();
    let terminating = old.meta().deletion_timestamp().is_set();
    if resource.deletion == Deletion::Staged && !terminating {
        marked.meta_mut().deletion_timestamp().set(now);
        resource.behaviour.terminate(&mut marked, now);
        set_propagation(default, options, marked.meta_mut());
        return Plan::Mark { marked, then_remove: false };
    }
    if resource.behaviour.is_held(old) {
        return Plan::Leave;
    }
    let requested = options.grace_period_seconds().get().map(|seconds| if seconds < 0 { 1 } else { seconds });
    let current_grace = old.meta().deletion_grace_period_seconds().or_zero().get();
    let grace = match requested {
        _ if resource.deletion != Deletion::Graceful => None,
        _ if !terminating => {
            Some(resource.behaviour.grace_period(old, requested)).map(|seconds| (now.plus_seconds(seconds), seconds))
        }
        _ if current_grace == 0 => None,
        // A grace period can only be shortened, and is still counted from the first delete.
        Some(seconds) if seconds < current_grace => {
            let end = old.meta().deletion_timestamp().or_zero().get().plus_seconds(seconds - current_grace);
            Some(if end < now { (now, seconds.min(1)) } else { (end, seconds) })
        }
        _ => return Plan::Leave,
    };
    set_propagation(default, options, marked.meta_mut());
    let held = !marked.meta().finalizers().is_empty();
    let earliest = old.meta().deletion_timestamp().get().map_or(now, |earlier| earlier.min(now));
    let Some((end, seconds)) = grace.or(held.then_some((earliest, 0))) else { return Plan::Remove };
    let mut meta = marked.meta_mut();
    meta.deletion_timestamp().set(end);
    meta.deletion_grace_period_seconds().set(seconds);
    if !terminating && old.meta().generation() > 0 {
        meta.generation().set(old.meta().generation().get().saturating_add(1));
    }
    Plan::Mark { marked, then_remove: !held && seconds == 0 }
}

fn stated_propagation(options: DeleteOptions<'_>) -> Option<Propagation> {
    match (options.orphan_dependents().get(), options.propagation_policy().get()) {
        (Some(true), _) | (None, Some("Orphan")) => Some(Propagation::Orphan),
        (None, Some("Foreground")) => Some(Propagation::Foreground),
        (None, None) => None,
        _ => Some(Propagation::Background),
    }
}

/// Leaves the one finalizer that tells the garbage collector what to do: as the request says, or else an earlier one,
/// or else the kind.
fn set_propagation(default: Option<Propagation>, options: DeleteOptions<'_>, mut meta: ObjectMetaMut<'_>) {
    const FINALIZERS: [(Propagation, &str); 2] =
        [(Propagation::Orphan, ORPHAN_FINALIZER), (Propagation::Foreground, FOREGROUND_FINALIZER)];
    let Some(default) = default else { return };
    let earlier = FINALIZERS.iter().find(|(_, name)| meta.view().finalizers().contains(name)).map(|found| found.0);
    let chosen = stated_propagation(options).or(earlier).unwrap_or(default);
    for (propagation, name) in FINALIZERS {
        if propagation != chosen {
            meta.finalizers().retain(|finalizer| finalizer.as_str() != Some(name));
        } else if earlier != Some(chosen) {
            meta.finalizers().push(name);
        }
    }
}
