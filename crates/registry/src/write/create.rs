//! Create, and the actions that are posted like one.

use std::sync::Arc;

use keelson_api::Object;
use keelson_kinds::{Resource, SubresourceKind};
use keelson_object::view::Report;
use keelson_object::{Status, Text};
use rand::RngExt;

use super::commit::settle;
use super::subject::Subject;
use crate::entry::key_of;
use crate::{Answer, Call, Collection, Entry};

/// A generated name that is taken is drawn again, this many times in all.
const NAME_ATTEMPTS: usize = 8;
const MAX_PREFIX_BYTES: usize = 58;

/// A prefix followed by five random characters.
pub fn generated_name(prefix: &str) -> Text {
    // No vowels and no digits that look like them, so that no word is spelt.
    const LETTERS: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
    let suffix = (0..5).map(|_| char::from(LETTERS[rand::rng().random_range(..LETTERS.len())]));
    prefix[..prefix.floor_char_boundary(MAX_PREFIX_BYTES)].chars().chain(suffix).collect()
}

/// A random (version 4) UUID.
pub fn new_uid() -> String {
    let bits = rand::random::<u128>() & !(0xf << 76 | 0x3 << 62) | 0x4 << 76 | 0x2 << 62;
    let mut uid = String::with_capacity(36);
    for at in 0..32 {
        if matches!(at, 8 | 12 | 16 | 20) {
            uid.push('-');
        }
        uid.push(char::from(b"0123456789abcdef"[(bits >> (124 - 4 * at)) as usize & 0xf]));
    }
    uid
}

pub(super) fn wipe_system_metadata(object: &mut Object) {
    let mut meta = object.meta_mut();
    meta.uid().clear();
    meta.creation_timestamp().clear();
    meta.deletion_timestamp().clear();
    meta.deletion_grace_period_seconds().clear();
    meta.self_link().clear();
}

impl Collection {
    /// The kind of the body that a subresource takes, or the resource itself given an empty name.
    pub fn body_of(&self, subresource: &str) -> &Resource {
        match self.resource().subresource(subresource).map(|subresource| &subresource.kind) {
            Some(SubresourceKind::Action(action)) => &action.0,
            Some(SubresourceKind::Scale(_)) => keelson_kinds::scale::resource(),
            _ => self.resource(),
        }
    }

    /// Creates an object, or carries out an action. The object must be defaulted.
    pub async fn create(&self, call: &Call, mut object: Object) -> Result<Answer, Status> {
        let resource = self.body_of(&call.subresource);
        let subject =
            if call.subresource.is_empty() { Subject::own(self, call) } else { Subject::foreign(self, call, resource) };
        subject.place(&mut object)?;
        if call.subresource.is_empty() {
            wipe_system_metadata(&mut object);
        }
        subject.drop_repeated_owners(&mut object, "");
        subject.track(&mut object, None);
        subject.mutate(&mut object, None).await?;
        if resource.storage_folder.is_none() {
            return Box::pin(self.act(&subject, object)).await;
        }
        let generates = object.name().is_empty() && !object.meta().generate_name().is_empty();
        let mut name = Text::from(object.name());
        for _ in 0..if generates { NAME_ATTEMPTS } else { 1 } {
            let mut attempt =
                if generates { object.clone() } else { std::mem::replace(&mut object, Object::blank(None)) };
            if generates {
                name = generated_name(&attempt.meta().generate_name());
                attempt.meta_mut().name().set(name.clone());
            }
            if let Some(entry) = self.insert(&subject, attempt).await? {
                return Ok(Answer::Entry(self.present(entry).await?));
            }
        }
        let mut taken = Status::already_exists(resource.name(), &name);
        if generates {
            taken.message += ", the server was not able to generate a unique name for the object";
            return Err(taken.retry_after(1));
        }
        if self
            .current(&key_of(&call.namespace, &name))
            .await?
            .is_some_and(|(_, holder)| holder.meta().deletion_timestamp().is_set())
        {
            taken.message.insert_str(0, "object is being deleted: ");
        }
        Err(taken)
    }

    /// Creates an object of the server's own from a document, with its type and defaults filled in.
    pub async fn create_document(&self, call: &Call, document: &keelson_object::Value) -> Result<Answer, Status> {
        let resource = self.body_of(&call.subresource);
        let mut object = resource.behaviour.conform(document).map_err(Status::internal)?.0;
        object.set_type(&resource.api_version, &resource.kind);
        resource.behaviour.default(&mut object, self.profile());
        self.create(call, object).await
    }

    /// Takes an admitted object the rest of the way. `None` means that its name is taken.
    pub(super) async fn insert(&self, subject: &Subject<'_>, mut object: Object) -> Result<Option<Arc<Entry>>, Status> {
        let is_terminating = match self.resource().ty {
            None => Some(self.family.is_terminating.read().await),
            Some(_) => None,
        };
        if is_terminating.as_deref() == Some(&true) {
            let why = "create not allowed while custom resource definition is terminating";
            return Err(Status::forbidden(self.resource().name(), object.name(), why));
        }
        wipe_system_metadata(&mut object);
        object.meta_mut().uid().set(new_uid());
        object.meta_mut().creation_timestamp().set(subject.now);
        let claim = self.claim(subject.call, &mut object, None).await?;
        let outcome = async {
            subject.judge(&mut object, None)?;
            subject.admit(&object, None).await?;
            if !subject.call.dry_run
                && object.meta().resource_version().parse::<u64>().is_ok_and(|version| version != 0)
            {
                return Err(Status::unclassified("resourceVersion should not be set on objects to be created"));
            }
            self.put(subject.call, object, None).await
        }
        .await;
        settle(claim, subject.call, &outcome).await;
        outcome
    }

    async fn act(&self, subject: &Subject<'_>, mut body: Object) -> Result<Answer, Status> {
        let Subject { call, resource, .. } = *subject;
        let action =
            self.family.actions.read().iter().find(|(name, _)| *name == call.subresource).map(|found| found.1.clone());
        let action = action.ok_or_else(|| Status::not_built(resource.kind_name()))?;
        let mut report = Report::default();
        resource.rules.prepare(&mut body, None, &subject.context());
        resource.rules.validate(&body, None, &subject.context(), &mut report);
        if !report.errors().is_empty() {
            let (mut kind, mut name) = (resource.kind_name(), body.name());
            if resource.rules.is_nameless() {
                (kind.name, name) = ("", "");
            }
            return Err(Status::invalid(kind, name, report.errors()));
        }
        subject.admit(&body, None).await?;
        action.run(self, call, body).await
    }
}
