//! The steps of a write that hold for every kind, so that no kind can forget one.

use keelson_api::Object;
use keelson_object::view::{Located, Places, Report, View};
use keelson_object::{Qualified, Status, Text, Value, names};

use crate::rules::metadata;
use crate::{Context, Ownership, Resource, SubresourceKind, Target};

/// The top-level fields that are neither `status` nor metadata: `spec`, or a ConfigMap's `data`.
fn is_content(key: &str) -> bool {
    !matches!(key, "apiVersion" | "kind" | "metadata" | "status")
}

fn content(object: &Object) -> impl Iterator<Item = (&Text, &Value)> {
    object.as_map().into_iter().flatten().filter(|(key, _)| is_content(key))
}

impl Resource {
    /// The endpoint that a subresource's name selects. Anything but a facet writes as the main resource does.
    pub fn target<'a>(&'a self, subresource: &'a str) -> Target<'a> {
        match self.subresource(subresource).map(|subresource| &subresource.kind) {
            Some(SubresourceKind::Facet(facet)) => Target { subresource, owns: facet.owns, rules: &*facet.rules },
            _ => Target { subresource, owns: self.owns, rules: &*self.rules },
        }
    }

    /// Puts back what the endpoint may not change, lets the kind prepare the object, and counts the generation.
    pub fn prepare(&self, target: Target<'_>, object: &mut Object, old: Option<&Object>, cx: &Context<'_>) {
        let has_status = self.subresource("status").is_some();
        let Some(old) = old else {
            if has_status && !self.status_on_create {
                self.edit_as_stored(object, None, |object, _| object.clear_member("status"));
            }
            if self.has_generation {
                object.meta_mut().generation().set(1);
            }
            return target.rules.prepare(object, None, cx);
        };
        object.meta_mut().generation().copy_from(old.meta().generation());
        if target.subresource == "status" {
            self.edit_as_stored(object, Some(old), |object, old| {
                let keys: Vec<_> = content(object).chain(content(old)).map(|(key, _)| key.clone()).collect();
                keys.iter().for_each(|key| object.copy_member(key, old));
            });
        } else if has_status && self.owns != Ownership::AllBut(&[]) && matches!(target.subresource, "" | "scale") {
            self.edit_as_stored(object, Some(old), |object, old| object.copy_member("status", old));
        }
        target.rules.prepare(object, Some(old), cx);
        if self.has_generation && (!same_content(object, old) || target.rules.starts_generation(object, old)) {
            object.meta_mut().generation().set(old.meta().generation().get().saturating_add(1));
        }
        keep_system_metadata(object, old);
    }

    /// Another version may keep parts of the spec or the status in annotations, so they are told apart as stored.
    fn edit_as_stored(&self, object: &mut Object, old: Option<&Object>, edit: impl FnOnce(&mut Object, &Object)) {
        let nothing = Object::blank(None);
        let Some(conversion) = self.conversion else { return edit(object, old.unwrap_or(&nothing)) };
        let mut stored = (conversion.to_stored)(object);
        edit(&mut stored, &old.map_or(nothing, conversion.to_stored));
        *object = (conversion.from_stored)(&stored);
        object.set_type(&self.api_version, &self.kind);
    }

    /// Validates a prepared object and makes it canonical. Returns the warnings.
    pub fn validate(
        &self,
        target: Target<'_>,
        object: &mut Object,
        old: Option<&Object>,
        cx: &Context<'_>,
    ) -> Result<Vec<String>, Status> {
        let mut report = Report::default();
        let check_metadata = |report: &mut Report| {
            let places = Places::default();
            let meta = object.meta().reported_at(places.root().child("metadata"));
            metadata::validate(meta, names::path_segment, report);
            if let Some(old) = old {
                metadata::validate_update(meta, old.meta().reported_at(meta.place()), report);
            }
        };
        // Most kinds check metadata again, and the reference reports both findings on update but one on create.
        if old.is_some() {
            check_metadata(&mut report);
        }
        target.rules.validate(object, old, cx, &mut report);
        if old.is_none() && report.errors().is_empty() {
            check_metadata(&mut report);
        }
        if !report.errors().is_empty() {
            // A custom object can get this far with a kind of its own.
            let name = if self.ty.is_some() { &self.kind } else { object.type_meta().kind().get() };
            return Err(Status::invalid(Qualified { name, ..self.kind_name() }, object.name(), report.errors()));
        }
        target.rules.warn(object, old, cx, &mut report);
        target.rules.canonicalize(object);
        Ok(report.into_parts().1)
    }
}

fn same_content(new: &Object, old: &Object) -> bool {
    use keelson_object::view::Node;
    content(new).count() == content(old).count()
        && content(new).zip(content(old)).all(|(new, old)| new.0 == old.0 && Node::of(new.1).same(Node::of(old.1)))
}

/// An update may leave these out. If it states other values, validation refuses it.
fn keep_system_metadata(object: &mut Object, old: &Object) {
    let (mut meta, old) = (object.meta_mut(), old.meta());
    meta.uid().default_to(old.uid());
    if !old.creation_timestamp().is_zero() {
        meta.creation_timestamp().copy_from(old.creation_timestamp());
    }
    if old.deletion_timestamp().is_set() {
        meta.deletion_timestamp().copy_from(old.deletion_timestamp());
    }
    if let Some(seconds) = old.deletion_grace_period_seconds().get() {
        meta.deletion_grace_period_seconds().default_to(seconds);
    }
}
