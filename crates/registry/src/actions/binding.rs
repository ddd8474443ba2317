//! Binds a pod to a node, once.

use futures_util::future::BoxFuture;
use keelson_api::core::v1::{Binding, Pod, PodMut};
use keelson_api::{Gate, Object};
use keelson_object::{FieldError, FieldErrorKind, Qualified, Quoted, Status};

use crate::seams::Action;
use crate::{Answer, Call, Collection};

pub(super) struct Bind {
    /// `None` for the subresource, which is given the pods with each request.
    pub pods: Option<Collection>,
}

impl Action for Bind {
    fn run<'a>(
        &'a self,
        collection: &'a Collection,
        call: &'a Call,
        body: Object,
    ) -> BoxFuture<'a, Result<Answer, Status>> {
        Box::pin(async move {
            if self.pods.is_none() && call.name != body.name() {
                return Err(Status::bad_request("name in URL does not match name in Binding object"));
            }
            check_target(body.view())?;
            let pods = self.pods.as_ref().unwrap_or(collection);
            let with_labels = pods.profile().has(Gate::PodTopologyLabelsAdmission);
            let assign = |pod: &mut Object| {
                check_preconditions(pods, pod, &body)?;
                check_unbound(pod.view())?;
                assign(pod, body.view(), with_labels);
                Ok(())
            };
            pods.rewrite(&call.redirect(&call.namespace, body.name()), &assign).await?;
            Ok(super::done())
        })
    }
}

fn check_target(binding: Binding<'_>) -> Result<(), Status> {
    let (target, mut errors) = (binding.target(), Vec::new());
    if !matches!(target.kind().get(), "" | "Node") {
        errors.push(FieldError::not_supported("target.kind", target.kind(), &["Node", "<empty>"]));
    }
    if target.name().is_empty() {
        errors.push(FieldError::new(FieldErrorKind::Required, "target.name", ""));
    }
    if errors.is_empty() { Ok(()) } else { Err(Status::unclassified(Status::aggregate(errors))) }
}

/// A scheduler states which pod of that name it has in mind.
fn check_preconditions(pods: &Collection, pod: &Object, binding: &Object) -> Result<(), Status> {
    let (wanted, found) = (binding.meta(), pod.meta());
    let checks =
        [("UID", wanted.uid(), found.uid()), ("ResourceVersion", wanted.resource_version(), found.resource_version())];
    let Some((what, wanted, found)) =
        checks.into_iter().find(|(_, wanted, found)| !wanted.is_empty() && wanted != found)
    else {
        return Ok(());
    };
    let key = format!("{}/pods/{}/{}", pods.family.shared.key_prefix, pod.namespace(), pod.name());
    let why = format!(
        "StorageError: invalid object, Code: 4, Key: {key}, ResourceVersion: 0, AdditionalErrorMsg: \
         Precondition failed: {what} in precondition: {wanted}, {what} in object meta: {found}"
    );
    Err(Status::conflict(pods.resource().name(), pod.name(), why))
}

fn check_unbound(pod: Pod<'_>) -> Result<(), Status> {
    let (name, spec) = (pod.metadata().name(), pod.spec());
    let obstacle = if pod.metadata().deletion_timestamp().is_set() {
        "is being deleted, cannot be assigned to a host".into()
    } else if !spec.node_name().is_empty() {
        format!("is already assigned to node {}", Quoted(&spec.node_name()))
    } else if !spec.scheduling_gates().is_empty() {
        "has non-empty .spec.schedulingGates".into()
    } else {
        return Ok(());
    };
    Err(Status::conflict(Qualified { group: "", name: "pods/binding" }, &name, format_args!("pod {name} {obstacle}")))
}

fn assign(object: &mut Object, binding: Binding<'_>, with_labels: bool) {
    let mut pod: PodMut<'_> = object.edit();
    pod.spec().node_name().set(binding.target().name());
    pod.metadata().annotations().extend(binding.metadata().annotations().iter());
    if with_labels {
        pod.metadata().labels().extend(binding.metadata().labels().iter());
    }
    super::raise_condition(object, "PodScheduled", "", "");
}
