//! The `scale` subresource: a write to a Scale, carried over to its parent.

use std::sync::Arc;

use keelson_api::Object;
use keelson_api::autoscaling::v1::{Scale, ScaleMut};
use keelson_kinds::{ScalePaths, SubresourceKind, scale};
use keelson_merge::ScaleFields;
use keelson_object::view::{Report, View};
use keelson_object::{Status, Value};

use super::Edit;
use super::subject::Subject;
use crate::{Answer, Collection, Entry};

/// What a patch finds in the Scale of a custom resource that has no replicas, and must replace.
const NO_REPLICAS: i64 = i32::MIN as i64;

impl Collection {
    /// An object as a subresource shows it: itself, or its Scale.
    pub fn show(&self, subresource: &str, entry: Arc<Entry>) -> Result<Answer, Status> {
        match self.resource().subresource(subresource).map(|subresource| &subresource.kind) {
            Some(SubresourceKind::Scale(paths)) => {
                let object = entry.object()?;
                if self.lacks_replicas(paths, &object) {
                    return Err(Status::internal(format_args!(
                        "the spec replicas field \".{}\" does not exist",
                        paths.spec_replicas
                    )));
                }
                paths.scale_of(&object).map(Answer::Computed)
            }
            _ => Ok(Answer::Entry(entry)),
        }
    }

    /// A custom resource need not have the field, and no number can be assumed for it.
    fn lacks_replicas(&self, paths: &ScalePaths, object: &Value) -> bool {
        self.resource().ty.is_none() && paths.spec_replicas.split('.').fold(object, Value::at).is_null()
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
        if self.lacks_replicas(paths, old) {
            old_scale.edit::<ScaleMut<'_>>().spec().replicas().set(NO_REPLICAS);
        }
        let new_scale = subject.edited(edit, Some(&old_scale)).await?;
        let mut report = Report::default();
        if self.resource().ty.is_some() {
            subject.resource.rules.validate(&new_scale, Some(&old_scale), &subject.context(), &mut report);
        } else if new_scale.view::<Scale<'_>>().spec().replicas() == NO_REPLICAS {
            return Err(Status::bad_request(format_args!(
                "the spec replicas field \".{}\" cannot be empty",
                paths.spec_replicas
            )));
        }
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
