//! Update, whether by a whole object or a patch. A write that loses a race starts again from the winner's object.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use keelson_api::Object;
use keelson_kinds::SubresourceKind;
use keelson_object::view::{Node, View};
use keelson_object::{FieldError, Map, Status, value};

use super::commit::settle;
use super::subject::Subject;
use super::{MODIFIED, Patch, Written};
use crate::list::checked_key;
use crate::{Answer, Call, Collection, Entry, Freshness};

/// How an update arrives at the new object.
pub enum Edit<'a> {
    /// It is given whole, and defaulted.
    Replace(Object),
    /// It is the old one, patched.
    Patch(Patch),
    /// It is the old one, changed by a function that may be called more than once.
    With(&'a (dyn Fn(&mut Object) -> Result<(), Status> + Sync)),
}

impl Subject<'_> {
    /// The new object, tracked and through mutating admission.
    pub(super) async fn edited(&self, edit: &Edit<'_>, old: Option<&Object>) -> Result<Object, Status> {
        let mut object = match edit {
            Edit::Replace(object) => object.clone(),
            Edit::Patch(patch) => self.patched(patch, old)?,
            Edit::With(change) => {
                let mut object = old.cloned().unwrap_or_else(|| self.resource.empty_object());
                change(&mut object).map(|()| object)?
            }
        };
        self.identify(&mut object)?;
        if !matches!(edit, Edit::Patch(patch) if patch.is_apply()) {
            self.track(&mut object, old);
        }
        self.mutate(&mut object, old).await?;
        Ok(object)
    }
}

/// An empty list is stored as none, so stating one again must not count as a change by its manager.
fn keep_times_unless_changed(object: &mut Object, old: &Object) {
    let is_same = |key: &str| key == "metadata" || Node::of(object.at(key)).same(Node::of(old.at(key)));
    let metadata = |object: &Object| value!({"metadata": (object.at("metadata"))});
    if [&*object, old].iter().filter_map(|object| object.as_map()).flat_map(Map::keys).all(|key| is_same(key))
        && keelson_merge::equal_but_for_times(&metadata(object), &metadata(old))
    {
        object.copy_member("metadata", old);
    }
}

impl Collection {
    /// Updates an object or a subresource of it, and creates the object if the kind or the edit allows that.
    pub async fn update(&self, call: &Call, mut edit: Edit<'_>) -> Result<Written, Status> {
        let key = checked_key(&call.namespace, &call.name)?;
        let own = Subject::own(self, call);
        if let Edit::Replace(object) = &mut edit {
            own.identify(object)?;
            own.drop_repeated_owners(object, "");
        }
        // Asking etcd whether the cache is current costs as much as the write, whose compare-and-swap tells it anyway.
        if self.family.backend.store.is_shared()
            && !call.dry_run
            && let Ok(Some(cached)) = self.current_as_of(&key, Freshness::AtLeast(0)).await
        {
            let revision = cached.0.revision;
            if let Some(outcome) = Box::pin(self.attempt(&own, &edit, &key, Some(cached))).await.transpose() {
                if own.is_sent.load(Ordering::Relaxed) {
                    return outcome;
                }
                self.catch_up(Freshness::Latest).await?;
                if self.cache().await?.get(&key)?.is_some_and(|latest| latest.revision == revision) {
                    return outcome;
                }
            }
        }
        loop {
            if let Some(written) = self.attempt(&own, &edit, &key, self.current(&key).await?).await? {
                return Ok(written);
            }
        }
    }

    /// `None` means that someone else wrote first.
    async fn attempt(
        &self,
        own: &Subject<'_>,
        edit: &Edit<'_>,
        key: &str,
        current: Option<(Arc<Entry>, Object)>,
    ) -> Result<Option<Written>, Status> {
        if let Edit::Replace(object) = edit {
            self.check_uid(own.call, key, object, current.as_ref().map(|(_, old)| old))?;
        }
        let Some((entry, old)) = current else {
            let Some(entry) = Box::pin(self.create_instead(own, edit)).await? else { return Ok(None) };
            return Ok(Some(Written { answer: Answer::Entry(self.present(entry).await?), created: true }));
        };
        let answer = match self.resource().subresource(&own.call.subresource).map(|subresource| &subresource.kind) {
            Some(SubresourceKind::Scale(paths)) => Box::pin(self.scale(own, paths, edit, &entry, &old)).await?,
            _ => {
                let object = own.edited(edit, Some(&old)).await?;
                self.replace(own, object, &entry, &old, None).await?.map(Answer::Entry)
            }
        };
        Ok(answer.map(|answer| Written { answer, created: false }))
    }

    /// Changes an object on the server's own authority: with no managed fields, admission or validation.
    pub async fn rewrite(
        &self,
        call: &Call,
        change: &(dyn Fn(&mut Object) -> Result<(), Status> + Sync),
    ) -> Result<Arc<Entry>, Status> {
        let key = checked_key(&call.namespace, &call.name)?;
        loop {
            let (entry, mut object) =
                self.current(&key).await?.ok_or_else(|| Status::not_found(self.resource().name(), &call.name))?;
            change(&mut object)?;
            if let Some(entry) = self.put(call, object, Some(&entry)).await? {
                return self.present(entry).await;
            }
        }
    }

    /// A UID in the body of a PUT is a precondition.
    fn check_uid(&self, call: &Call, key: &str, object: &Object, old: Option<&Object>) -> Result<(), Status> {
        let (wanted, found) = (object.meta().uid().get(), old.map_or("", |old| old.meta().uid().get()));
        if wanted.is_empty() || wanted == found {
            return Ok(());
        }
        let folder = self.resource().storage_folder.as_deref().unwrap_or_default();
        let why = format!(
            "StorageError: invalid object, Code: 4, Key: {}/{folder}/{key}, ResourceVersion: 0, AdditionalErrorMsg: \
             Precondition failed: UID in precondition: {wanted}, UID in object meta: {found}",
            self.family.shared.key_prefix
        );
        Err(Status::conflict(self.resource().name(), &call.name, why))
    }

    async fn create_instead(&self, subject: &Subject<'_>, edit: &Edit<'_>) -> Result<Option<Arc<Entry>>, Status> {
        let (call, resource) = (subject.call, self.resource());
        let creates = match edit {
            Edit::Replace(_) => resource.created_by_update,
            Edit::Patch(patch) => patch.is_apply(),
            Edit::With(_) => false,
        };
        if !creates || !call.subresource.is_empty() {
            return Err(Status::not_found(resource.name(), &call.name));
        }
        let mut object = subject.edited(edit, None).await?;
        if let Some(permit) = &call.create_permit {
            permit().await?;
        }
        object.meta_mut().resource_version().clear();
        self.insert(subject, object).await
    }

    /// Takes an admitted object the rest of the way. `None` means that someone else wrote first.
    ///
    /// Validating admission is asked about the object or, for a Scale, about the subject and objects in `shown`.
    pub(super) async fn replace(
        &self,
        own: &Subject<'_>,
        mut object: Object,
        current: &Arc<Entry>,
        old: &Object,
        shown: Option<(&Subject<'_>, &Object, &Object)>,
    ) -> Result<Option<Arc<Entry>>, Status> {
        self.check_version(&mut object, current, old)?;
        let claim = self.claim(own.call, &mut object, Some(old)).await?;
        let outcome = async {
            own.judge(&mut object, Some(old))?;
            let (subject, new_shown, old_shown) = shown.unwrap_or((own, &object, old));
            subject.admit(new_shown, Some(old_shown)).await?;
            if self.completes_deletion(&object, old) {
                own.is_sent.store(true, Ordering::Relaxed);
                let Some(_) = self.remove(own.call, current).await? else { return Ok(None) };
                return Ok(Some(Arc::new(self.encode(object).await?.at_revision(current.revision)?)));
            }
            if self.resource().ty.is_some() {
                keep_times_unless_changed(&mut object, old);
            }
            // An object stored in an older version, or under an older key, is written even so, which is how it is migrated.
            if keelson_merge::equal_but_for_times(&object, old) && self.cache().await?.encoding.is_current(current) {
                return Ok(Some(current.clone()));
            }
            let stored = self.put(own.call, object, Some(current)).await;
            let was_the_same = matches!(&stored, Ok(Some(entry)) if entry.revision == current.revision);
            own.is_sent.store(!was_the_same, Ordering::Relaxed);
            stored
        }
        .await;
        settle(claim, own.call, &outcome).await;
        let Some(entry) = outcome? else { return Ok(None) };
        self.present(entry).await.map(Some)
    }

    fn check_version(&self, object: &mut Object, current: &Entry, old: &Object) -> Result<(), Status> {
        let (resource, stated) = (self.resource(), object.meta().resource_version().get());
        let unreadable = |_| {
            Status::unclassified(format_args!(
                "strconv.ParseUint: parsing {}: invalid syntax",
                keelson_object::Quoted(stated)
            ))
        };
        match if stated.is_empty() { 0 } else { stated.parse::<u64>().map_err(unreadable)? } {
            0 if resource.update_needs_version => {
                let missing = FieldError::invalid("metadata.resourceVersion", 0, "must be specified for an update");
                return Err(Status::invalid(resource.name(), old.name(), &[missing]));
            }
            version if version != 0 && version != current.revision => {
                return Err(Status::conflict(resource.name(), old.name(), MODIFIED));
            }
            _ => object.meta_mut().resource_version().copy_from(old.meta().resource_version()),
        }
        Ok(())
    }

    /// Whether an update takes away the last thing that kept a deleted object in place.
    fn completes_deletion(&self, object: &Object, old: &Object) -> bool {
        old.meta().deletion_timestamp().is_set()
            && old.meta().deletion_grace_period_seconds().or_zero() == 0
            && object.meta().finalizers().is_empty()
            && !self.resource().behaviour.is_held(object)
    }
}
