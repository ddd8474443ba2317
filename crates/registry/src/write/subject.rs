//! The steps that act on the body of a write, which for a subresource need not be of the resource's own kind.

use std::collections::HashSet;

use std::sync::atomic::AtomicBool;

use keelson_api::Object;
use keelson_api::meta::v1::OwnerReference;
use keelson_kinds::{Context, Ownership, Resource};
use keelson_merge::{FieldManager, Schema, Scope};
use keelson_object::time::Time;
use keelson_object::view::View;
use keelson_object::{Status, Value};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;

use crate::seams::{Operation, Review};
use crate::{Call, Collection, Version};

/// An object with more values than this is validated while another thread takes over the requests of this one.
const MAX_LIGHT_VALUES: usize = 2048;

/// One write, seen as the type of object that the client sends.
pub(super) struct Subject<'a> {
    pub collection: &'a Collection,
    pub call: &'a Call,
    pub resource: &'a Resource,
    pub now: Time,
    /// Whether the store has been asked to change the object, so that the write must not be made again.
    pub is_sent: AtomicBool,
    schema: Schema,
    owns: Ownership,
}

impl<'a> Subject<'a> {
    /// A write of the resource's own kind.
    pub fn own(collection: &'a Collection, call: &'a Call) -> Self {
        let (resource, schema) = (collection.resource(), collection.version().schema.clone());
        Self {
            collection,
            call,
            resource,
            now: crate::now(),
            is_sent: false.into(),
            schema,
            owns: resource.target(&call.subresource).owns,
        }
    }

    /// A write of another, built-in kind: a Scale or the body of an action.
    pub fn foreign(collection: &'a Collection, call: &'a Call, resource: &'a Resource) -> Self {
        let schema = resource.ty.map_or(Schema::deduced(), Schema::builtin);
        Self { collection, call, resource, now: crate::now(), is_sent: false.into(), schema, owns: resource.owns }
    }

    pub fn context(&self) -> Context<'_> {
        let shared = &self.collection.family.shared;
        let (profile, settings, api_version) = (&shared.profile, &shared.settings, &self.resource.api_version);
        Context { profile, settings, now: self.now, user: &self.call.user, api_version, warnings: self.call }
    }

    pub fn with_field_manager<T>(&self, run: impl FnOnce(&FieldManager<'_>) -> T) -> T {
        let versions = &self.collection.family.versions;
        let convert = |document: &Value, from: &str, to: &str| {
            let (Some(from), Some(to)) = (versions.named(from), versions.named(to)) else { return Ok(None) };
            // As in kube-apiserver, a write through one group of Events drops the managers of the other.
            if from.resource.group != to.resource.group {
                return Ok(None);
            }
            Ok(Some((self.convert_for_managers(document, from, to)?.into_value(), to.schema.clone())))
        };
        let scope = match self.owns {
            Ownership::AllBut(paths) => Scope::Except(paths),
            Ownership::Only(paths) => Scope::Only(paths),
        };
        let Resource { api_version, kind, .. } = self.resource;
        run(&FieldManager {
            schema: &self.schema,
            api_version,
            kind,
            subresource: &self.call.subresource,
            scope,
            convert: &convert,
        })
    }

    /// A custom resource is not pruned on the way, since an apply converts it there and back.
    fn convert_for_managers(&self, document: &Value, from: &Version, to: &Version) -> Result<Object, Status> {
        /// Each waits on a thread of its own, and the runtime must always have some to spare.
        static WEBHOOK_CALLS: Semaphore = Semaphore::const_new(128);
        let versions = &self.collection.family.versions;
        let conformed = match from.resource.ty {
            Some(ty) => Object::conform(ty, document),
            None => Object::conform_metadata(document.as_map().cloned().unwrap_or_default()),
        };
        let object = conformed.map_err(Status::internal)?.0;
        let Some(converter) = versions.converter().filter(|_| can_step_aside()) else {
            return Ok(versions.convert_locally(object, from, to));
        };
        let busy = |_| Status::unavailable("too many writes are waiting for conversion webhooks").retry_after(1);
        let _permit = WEBHOOK_CALLS.try_acquire().map_err(busy)?;
        let call = converter.convert(vec![object], &to.resource.api_version);
        let converted = tokio::task::block_in_place(|| Handle::current().block_on(call))?.pop();
        converted.ok_or_else(|| Status::internal("the conversion returned nothing"))
    }

    /// Records the caller as the manager of what it changes.
    pub fn track(&self, object: &mut Object, old: Option<&Object>) {
        let live = old.cloned().unwrap_or_else(|| self.resource.empty_object());
        let entries =
            self.with_field_manager(|fields| fields.update(&live, object, &self.call.manager, &self.now.to_text()));
        object.meta_mut().managed_fields().set_value(entries);
    }

    /// Gives the object the namespace of the URL, which it may not contradict.
    pub fn place(&self, object: &mut Object) -> Result<(), Status> {
        let namespace = &self.call.namespace;
        if object.namespace() == namespace {
            return Ok(());
        }
        if !object.namespace().is_empty() && !namespace.is_empty() {
            return Err(Status::bad_request(
                "the namespace of the provided object does not match the namespace sent on the request",
            ));
        }
        object.meta_mut().namespace().set(namespace.clone());
        Ok(())
    }

    /// As [`Self::place`], and the object must have the name of the URL.
    pub fn identify(&self, object: &mut Object) -> Result<(), Status> {
        self.place(object)?;
        match (object.name(), &self.call.name) {
            (own, url) if own == url => Ok(()),
            ("", url) => {
                Err(format!("the name of the object ({url} based on URL) was undeterminable: name must be provided"))
            }
            (own, url) => Err(format!("the name of the object ({own}) does not match the name on the URL ({url})")),
        }
        .map_err(Status::bad_request)
    }

    fn review<'b>(&'b self, operation: Operation, name: &'b str, old: Option<&'b Object>) -> Review<'b> {
        let name = if self.call.name.is_empty() { name } else { &self.call.name };
        Review { collection: self.collection, subject: self.resource, call: self.call, operation, name, old }
    }

    /// Mutating admission.
    pub async fn mutate(&self, object: &mut Object, old: Option<&Object>) -> Result<(), Status> {
        if let Some(admission) = self.collection.family.shared.admission.get() {
            let (name, managed) = (object.name().to_owned(), object.meta().managed_fields().as_value().clone());
            admission.mutate(self.review(operation(old), &name, old), Some(object)).await?;
            let mutated = object.meta().managed_fields().as_value();
            if let Some(Err(why)) = (*mutated != managed).then(|| keelson_merge::check_managed_fields(mutated)) {
                self.call.warn(format!(
                    ".metadata.managedFields was in an invalid state after admission; this could be caused by an outdated \
                     mutating admission controller; please fix your requests: {why}"
                ));
                object.meta_mut().managed_fields().set_value(managed);
            }
            self.place(object)?;
        }
        self.drop_repeated_owners(object, " after mutating admission happens");
        Ok(())
    }

    /// Validating admission.
    pub async fn admit(&self, object: &Object, old: Option<&Object>) -> Result<(), Status> {
        let Some(admission) = self.collection.family.shared.admission.get() else { return Ok(()) };
        admission.validate(self.review(operation(old), object.name(), old), Some(object)).await
    }

    /// Both phases of admission, for a delete.
    pub async fn admit_deletion(&self, old: &Object) -> Result<(), Status> {
        let Some(admission) = self.collection.family.shared.admission.get() else { return Ok(()) };
        let review = self.review(Operation::Delete, old.name(), Some(old));
        admission.mutate(review, None).await?;
        admission.validate(review, None).await
    }

    pub fn drop_repeated_owners(&self, object: &mut Object, when: &str) {
        if object.meta().owner_references().len() < 2 {
            return;
        }
        let (mut seen, mut repeated) = (HashSet::new(), Vec::new());
        object.meta_mut().owner_references().retain(|owner| {
            let new = seen.insert(owner.to_string());
            repeated.extend((!new).then(|| OwnerReference::of(owner).uid().to_string()));
            new
        });
        if !repeated.is_empty() {
            self.call.warn(format!(
                ".metadata.ownerReferences contains duplicate entries{when}; API server dedups owner references in 1.20+, and \
                 may reject such requests as early as 1.24; please fix your requests; duplicate UID(s) observed: {}",
                repeated.join(", ")
            ));
        }
    }

    /// Lets the resource's own kind prepare and validate one of its objects.
    pub fn judge(&self, object: &mut Object, old: Option<&Object>) -> Result<(), Status> {
        let (resource, cx) = (self.collection.resource(), self.context());
        let target = resource.target(&self.call.subresource);
        // Only schemas and their expressions can take much longer to check than they took to read.
        let is_heavy = (resource.ty.is_none()
            || (resource.group == "apiextensions.k8s.io" && target.subresource.is_empty()))
            && !fits(object, &mut { MAX_LIGHT_VALUES });
        let mut judge = || {
            resource.prepare(target, object, old, &cx);
            resource.validate(target, object, old, &cx)
        };
        let began = std::time::Instant::now();
        let warnings = if is_heavy && can_step_aside() { tokio::task::block_in_place(judge) } else { judge() };
        self.call.trail.step("Validate", began, &[]);
        let warnings = warnings?;
        self.call.warnings.lock().extend(warnings);
        Ok(())
    }
}

/// Whether the runtime has another thread to hand this one's requests to.
fn can_step_aside() -> bool {
    Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread
}

/// Takes the size of a value from `room`, and tells whether there was enough. 64 bytes of text count as a value.
fn fits(value: &Value, room: &mut usize) -> bool {
    let Some(left) = room.checked_sub(1 + value.as_str().map_or(0, |text| text.len() / 64)) else { return false };
    *room = left;
    let entries = value.as_map().filter(|map| map.json_text().is_none()).into_iter().flatten();
    value.items().iter().chain(entries.map(|(_, entry)| entry)).all(|part| fits(part, room))
}

fn operation(old: Option<&Object>) -> Operation {
    if old.is_some() { Operation::Update } else { Operation::Create }
}
