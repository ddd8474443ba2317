//! Writes one condition into an object's status.

use keelson_api::Object;
use keelson_object::{Status, Value, value};
use keelson_registry::{Call, Collection, Edit, Patch, PatchKind, now};

/// A condition, less the time since which it has held.
pub(crate) struct Condition {
    pub type_: &'static str,
    pub status: &'static str,
    pub reason: &'static str,
    pub message: String,
}

impl Condition {
    /// Writes nothing if the object has it already, or has since changed or gone: that makes its controller run again.
    pub async fn report(
        &self,
        collection: &Collection,
        object: &Object,
        manager: &str,
        how: PatchKind,
    ) -> Result<(), Status> {
        let is_ours = |condition: &&Value| condition.at("type").as_str() == Some(self.type_);
        let conditions = object.at("status").at("conditions").items();
        let before = conditions.iter().find(is_ours).filter(|before| before.at("status").as_str() == Some(self.status));
        if before.is_some_and(|before| {
            [before.at("reason").as_str(), before.at("message").as_str()] == [Some(self.reason), Some(&self.message)]
        }) {
            return Ok(());
        }
        let since = before.map_or_else(|| now().into(), |before| before.at("lastTransitionTime").clone());
        let ours = value!({"type": (self.type_), "status": (self.status), "reason": (self.reason), "message": (&self.message), "lastTransitionTime": since});
        // An apply keeps the other conditions by leaving them out, and a merge by repeating them.
        let others = conditions.iter().filter(|condition| matches!(how, PatchKind::Merge) && !is_ours(condition));
        let all: Value = others.chain([&ours]).collect();
        let resource = collection.resource();
        let patch = value!({
            "apiVersion": (format!("{}/{}", resource.group, resource.version)), "kind": (resource.kind.as_str()),
            "metadata": {"name": (object.name()), "resourceVersion": (object.meta().resource_version())},
            "status": {"conditions": all},
        });
        let call =
            Call { manager: manager.into(), ..Call::internal(object.namespace(), object.name()).through("status") };
        let written =
            collection.update(&call, Edit::Patch(Patch::parse(how, &call, patch.to_string().as_bytes())?)).await;
        written.map(drop).or_else(|status| if matches!(status.code, 404 | 409) { Ok(()) } else { Err(status) })
    }
}
