//! The `scale` subresource: a write to a Scale, carried over to its parent.

use std::sync::Arc;

use keelson_api::Object;
use keelson_kinds::{ScalePaths, SubresourceKind, scale};
use keelson_merge::ScaleFields;
use keelson_object::Status;
use keelson_object::view::{Report, View};

use super::Edit;
use super::subject::Subject;
use crate::{Answer, Collection, Entry};

impl Collection {
    /// An object as a subresource shows it: itself, or its Scale.
    pub fn show(&self, subresource: &str, entry: Arc<Entry>) -> Result<Answer, Status> {
        match self.resource().subresource(subresource).map(|subresource| &subresource.kind) {
            Some(SubresourceKind::Scale(paths)) => paths.scale_of(&entry.object()?).map(Answer::Computed),
            _ => Ok(Answer::Entry(entry)),
        }
    }

    /// `None` means that someone else wrote first.
    pub(super) async fn scale(
        &self,
        own: &Subject<'_>,
        paths: &ScalePaths,
        edit: &Edit<'_>,
        current: &Arc<Entry>,
        old: &Object,
    ) -> Result<Option<Answer>, Status> {
        let subject = Subject::foreign(self, own.call, scale::resource());
        let versions = self.family.versions.all().iter().map(|version| &version.resource);
        let replicas: Vec<_> = versions
            .map(|resource| match resource.subresource("scale").map(|subresource| &subresource.kind) {
                Some(SubresourceKind::Scale(paths)) => (resource.api_version.as_str(), paths.spec_replicas.as_str()),
                _ => (resource.api_version.as_str(), ""),
            })
            .collect();
        let fields = ScaleFields { api_version: &self.resource().api_version, replicas: &replicas };
        let managed = old.meta().managed_fields().as_value();

        let mut old_scale = paths.scale_of(old)?;
        old_scale.meta_mut().managed_fields().set_value(fields.to_scale(managed)?);
        let new_scale = subject.edited(edit, Some(&old_scale)).await?;
        let mut report = Report::default();
        subject.resource.rules.validate(&new_scale, Some(&old_scale), &subject.context(), &mut report);
        if !report.errors().is_empty() {
            return Err(Status::invalid(subject.resource.kind_name(), new_scale.name(), report.errors()));
        }

        let mut parent = paths.scaled(self.resource(), old, &new_scale)?;
        let managed = fields.to_parent(managed, new_scale.meta().managed_fields().as_value())?;
        parent.meta_mut().managed_fields().set_value(managed);
        if !new_scale.meta().resource_version().is_empty() {
            parent.meta_mut().resource_version().copy_from(new_scale.meta().resource_version());
        }
        let written = self.replace(own, parent, current, old, Some((&subject, &new_scale, &old_scale))).await?;
        written.map(|entry| self.show("scale", entry)).transpose()
    }
}
