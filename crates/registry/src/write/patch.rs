//! The four kinds of patch: from the body of a request to the patched object.

use keelson_api::Object;
use keelson_object::json::Repeats;
use keelson_object::{FieldError, Qualified, Quoted, Status, Value};

use super::subject::Subject;
use crate::decode::{self, Parsed, Stated};
use crate::{Call, FieldValidation};

/// The kind of a patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PatchKind {
    /// RFC 6902.
    Json,
    /// RFC 7386.
    Merge,
    /// A merge patch that merges lists by the keys in the tables. Only built-in kinds take it.
    Strategic,
    /// Server-side apply.
    Apply {
        /// Whether to take fields from their other managers instead of conflicting.
        force: bool,
    },
}

/// A parsed patch.
pub struct Patch {
    kind: PatchKind,
    parsed: Parsed,
}

impl Patch {
    /// Parses the body of a PATCH.
    pub fn parse(kind: PatchKind, call: &Call, body: &[u8]) -> Result<Self, Status> {
        let failed = |what: &str, why: &dyn std::fmt::Display| Status::bad_request(format_args!("error {what}: {why}"));
        let PatchKind::Apply { .. } = kind else {
            let parsed = Parsed::json(body, Repeats::Replace).map_err(|why| failed("decoding patch", &why))?;
            return Ok(Self { kind, parsed });
        };
        let mut parsed =
            Parsed::yaml(body).map_err(|why| failed("decoding YAML: error converting YAML to JSON", &why))?;
        if !matches!(parsed.document, Value::Map(_) | Value::Null) {
            let why = format!(
                "json: cannot unmarshal {} into Go value of type map[string]interface {{}}",
                parsed.document.type_name()
            );
            return Err(failed("decoding YAML: error unmarshaling JSON: while decoding JSON", &why));
        }
        if let Some(fault) = parsed.yaml_fault.take() {
            if call.field_validation == FieldValidation::Strict {
                return Err(failed("strict decoding YAML: error converting YAML to JSON", &fault));
            }
            decode::judge(call, &[fault]).map_err(Status::bad_request)?;
        }
        Ok(Self { kind, parsed })
    }

    pub(super) fn is_apply(&self) -> bool {
        matches!(self.kind, PatchKind::Apply { .. })
    }
}

impl Subject<'_> {
    /// The patched and defaulted object. Only an apply can do without an old one.
    pub(super) fn patched(&self, patch: &Patch, old: Option<&Object>) -> Result<Object, Status> {
        let (resource, sent) = (self.resource, &patch.parsed.document);
        let mut flaws = Vec::new();
        let document = match (patch.kind, old.map(|old| &**old), resource.ty) {
            (PatchKind::Apply { force }, live, _) => self.with_field_manager(|fields| {
                fields.apply(live, sent, &self.call.manager, force, &self.now.to_text())
            })?,
            (PatchKind::Json, Some(live), _) => {
                let unknown = keelson_merge::json_patch_unknown_fields(sent);
                flaws.extend(unknown.iter().map(|path| format!("json patch unknown field {}", Quoted(path))));
                keelson_merge::json_patch(live, sent)?
            }
            (PatchKind::Merge, Some(live), _) => keelson_merge::merge_patch(live, sent)?,
            (PatchKind::Strategic, Some(live), Some(ty)) => keelson_merge::strategic_merge_patch(live, sent, ty)?,
            (PatchKind::Strategic, _, None) => {
                return Err(Status::bad_request("a custom resource takes no strategic merge patch"));
            }
            (_, None, _) => return Err(Status::not_found(self.collection.resource().name(), &self.call.name)),
        };
        let refused = |why: String| match patch.kind {
            PatchKind::Apply { .. } => {
                let Call { namespace, name, .. } = self.call;
                let ty = format!("{}/{}, Kind={}", resource.group, resource.version, resource.kind);
                Status::unclassified(format_args!(
                    "failed to convert new object ({namespace}/{name}; {ty}) to proper version: \
                     unable to convert unstructured object to {ty}: {why}"
                ))
            }
            _ => Status::invalid(
                Qualified { group: "", name: "" },
                "",
                &[FieldError::invalid("patch", document.to_string(), why)],
            ),
        };
        let [api_version, kind] = decode::type_of(&document).map_err(refused)?;
        let stated = Stated::new(resource, api_version, kind);
        stated.mismatch().map_or_else(|| stated.check(), |why| Err(refused(why)))?;
        let (mut object, unknown) = resource.behaviour.conform(&document).map_err(|error| refused(error.0))?;
        if !patch.is_apply() {
            flaws.extend(patch.parsed.flaws(&unknown, None));
            decode::judge(self.call, &flaws).map_err(refused)?;
            decode::keep_reset(&document, &mut object);
        }
        if resource.ty.is_some() {
            object.set_type(&resource.api_version, &resource.kind);
        }
        resource.behaviour.default(&mut object, self.collection.profile());
        if let Some(uid) = Some(object.meta().uid()).filter(|uid| old.is_none() && !uid.is_empty()) {
            let why =
                format!("uid mismatch: the provided object specified uid {uid}, and no existing object was found");
            return Err(Status::conflict(self.collection.resource().name(), &self.call.name, why));
        }
        Ok(object)
    }
}
