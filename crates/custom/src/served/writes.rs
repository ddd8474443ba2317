//! What a write of a custom resource must satisfy.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use keelson_api::meta::v1::PartialObjectMetadata;
use keelson_api::{Gate, Object};
use keelson_kinds::rules::metadata::{self, FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use keelson_kinds::{Context, ScalePaths, WriteRules};
use keelson_object::view::{Places, Report};
use keelson_object::{FieldError, FieldErrorKind, Quoted, Text, Value, names};

use super::objects::Objects;
use crate::schema::Node;
use crate::trail::Trail;

/// The rules of the main resource.
pub(super) struct Writes {
    pub objects: Arc<Objects>,
    pub kind: Text,
    pub scale: Option<ScalePaths>,
}

/// The rules of `status`.
pub(super) struct StatusWrites(pub Arc<Writes>);

impl Writes {
    /// Checks the kind and the metadata, and returns the schema if it makes sense to go on.
    fn check_head(&self, object: &Object, old: Option<&Object>, report: &mut Report) -> Option<&Node> {
        let kind = object.type_meta().kind();
        if kind != self.kind.as_str() {
            report.push(|| FieldError::invalid("kind", kind, format_args!("must be {}", self.kind)));
            return None;
        }
        let places = Places::default();
        let meta = places.view::<PartialObjectMetadata<'_>>(object).metadata();
        match old {
            None => metadata::validate(meta, names::dns_subdomain, report),
            Some(old) => metadata::validate_update(meta, old.meta(), report),
        }
        let failed = |why| report.push(|| FieldError::new(FieldErrorKind::Internal, Trail::Root.path(), why));
        self.objects.schema().map_err(failed).ok()
    }

    fn check_scale_status(&self, object: &Object, report: &mut Report) {
        let Some(paths) = &self.scale else { return };
        check_replicas(object, &paths.status_replicas, report);
        if let Some(path) = &paths.selector
            && let Err(why) = read(object, path, "string", |value| value.as_str().map(drop))
        {
            report.push(|| FieldError::invalid(format_args!(".{path}"), "", why));
        }
    }
}

impl WriteRules for Writes {
    fn prepare(&self, _: &mut Object, _: Option<&Object>, _: &Context<'_>) {}

    /// Without the subresource, `status` counts too; with it, `status` has been put back by now.
    fn starts_generation(&self, object: &Object, old: &Object) -> bool {
        fn content(object: &Object) -> impl Iterator<Item = (&Text, &Value)> {
            object.as_map().into_iter().flatten().filter(|(key, _)| *key != "metadata")
        }
        !content(object).eq(content(old))
    }

    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let Some(schema) = self.check_head(object, old, report) else { return };
        let (old, ratchets) = (old.map(|old| &**old), cx.profile.has(Gate::CRDValidationRatcheting));
        schema.check_keywords(object, old.filter(|_| ratchets), &Trail::Root, report);
        self.scale.iter().for_each(|paths| check_replicas(object, &paths.spec_replicas, report));
        self.check_scale_status(object, report);
        schema.check_embedded(object, &Trail::Root, report);
        schema.check_lists(object, old, report);
        schema.check_rules(object, old, ratchets, report);
    }

    fn warn(&self, object: &Object, old: Option<&Object>, _: &Context<'_>, report: &mut Report) {
        let known: HashSet<_> = old.into_iter().flat_map(|old| old.meta().finalizers().values()).collect();
        let is_doubtful = |name: &&str| {
            !name.contains('/') && ![ORPHAN_FINALIZER, FOREGROUND_FINALIZER].contains(name) && !known.contains(name)
        };
        for name in object.meta().finalizers().values().filter(is_doubtful).collect::<BTreeSet<_>>() {
            let path = if name.contains('.') { " including a path (/)" } else { "" };
            report.warn_plainly(format_args!(
                "metadata.finalizers: {}: prefer a domain-qualified finalizer name{path} to avoid accidental conflicts \
                 with other finalizer writers",
                Quoted(name)
            ));
        }
    }
}

impl WriteRules for StatusWrites {
    fn prepare(&self, object: &mut Object, old: Option<&Object>, _: &Context<'_>) {
        old.into_iter().for_each(|old| metadata::keep_all(object.meta_mut(), old.meta()));
    }

    fn validate(&self, object: &Object, old: Option<&Object>, cx: &Context<'_>, report: &mut Report) {
        let Some(schema) = self.0.check_head(object, old, report) else { return };
        let (old, ratchets) = (old.map(|old| &**old), cx.profile.has(Gate::CRDValidationRatcheting));
        if let Some((node, status)) = schema.property("status").zip(object.as_map().and_then(|map| map.get("status"))) {
            let before = old.filter(|_| ratchets).map(|old| old.at("status"));
            node.check_keywords(status, before, &Trail::Root.field("status"), report);
        }
        self.0.check_scale_status(object, report);
        schema.check_lists(object, old, report);
        schema.check_rules(object, old, ratchets, report);
    }

    fn warn(&self, _: &Object, _: Option<&Object>, _: &Context<'_>, _: &mut Report) {}
}

fn check_replicas(object: &Value, path: &str, report: &mut Report) {
    let (shown, why) = match read(object, path, "int64", Value::as_int) {
        Err(why) => (0, why),
        Ok(Some(count @ ..0)) => (count, "should be a non-negative integer".into()),
        Ok(Some(count)) if count > i32::MAX.into() => (count, format!("should be less than or equal to {}", i32::MAX)),
        Ok(_) => return,
    };
    report.push(|| FieldError::invalid(format_args!(".{path}"), shown, why));
}

/// The value at a dotted path, if there is one. The error for one of another type is the reference's.
fn read<T>(object: &Value, path: &str, wanted: &str, cast: fn(&Value) -> Option<T>) -> Result<Option<T>, String> {
    let mismatch = |path: &str, value: &Value, wanted: &str| {
        let found = value.go_type_name();
        let shown = value.as_str().map_or_else(|| value.to_string(), String::from);
        format!(".{path} accessor error: {shown} is of the type {found}, expected {wanted}")
    };
    let (mut value, mut end) = (object, 0);
    for key in path.split('.') {
        end += key.len() + 1;
        value = match value {
            Value::Map(map) if map.contains_key(key) => value.at(key),
            Value::Map(_) | Value::Null => return Ok(None),
            _ => return Err(mismatch(&path[..end - 1], value, "map[string]interface{}")),
        };
    }
    cast(value).map(Some).ok_or_else(|| mismatch(path, value, wanted))
}
