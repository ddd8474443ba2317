//! The default objects of API Priority and Fairness, and whether each FlowSchema's priority level exists.

use std::time::Duration;

use futures_util::future::{BoxFuture, try_join_all};
use keelson_api::Object;
use keelson_object::{Quoted, Status, value, yaml};
use keelson_registry::{Collection, Filter, PatchKind, Registry};

use crate::{Condition, Controller, Watched, ensure};

const API_VERSION: &str = "flowcontrol.apiserver.k8s.io/v1";
/// For a profile that does not serve v1: managed fields must name a version that its kube-apiserver knows.
const BETA_VERSION: &str = "flowcontrol.apiserver.k8s.io/v1beta3";
const LEVELS: &str = "prioritylevelconfigurations";
const SCHEMAS: &str = "flowschemas";
/// An operator sets this to `false` to keep their own spec for a default object.
const AUTO_UPDATE: &str = "apf.kubernetes.io/autoupdate-spec";

pub(crate) struct FlowControlObjects;

impl Controller for FlowControlObjects {
    fn name(&self) -> &'static str {
        "the flow control objects"
    }

    fn watches(&self) -> &'static [Watched] {
        &[
            Watched { api_version: API_VERSION, plural: LEVELS, selects: |_| true },
            Watched { api_version: API_VERSION, plural: SCHEMAS, selects: |_| true },
        ]
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        Box::pin(async move {
            let defaults = yaml::parse(include_bytes!("flow_control.yaml")).map_err(Status::internal)?.document;
            let defaults = registry.profile().default_objects("flowcontrol", defaults).map_err(Status::internal)?;
            let version = if registry.profile().serves(API_VERSION, LEVELS) { API_VERSION } else { BETA_VERSION };
            let (levels, schemas) = (registry.collection(version, LEVELS)?, registry.collection(version, SCHEMAS)?);
            let mut wanted = Vec::new();
            for collection in [&levels, &schemas] {
                for (name, spec) in defaults.at(&collection.resource().plural).as_map().into_iter().flatten() {
                    wanted.push((
                        collection,
                        value!({"metadata": {"name": name, "annotations": {AUTO_UPDATE: "true"}}, "spec": spec}),
                    ));
                }
            }
            try_join_all(wanted.iter().map(|(collection, document)| ensure(collection, document, restore_spec)))
                .await?;
            let all = schemas.objects(&Filter::default()).await?;
            try_join_all(all.iter().map(|schema| report_level(&levels, &schemas, schema))).await.map(|_| None)
        })
    }
}

fn restore_spec(found: &mut Object, wanted: &Object) {
    if found.meta().annotations().lookup(AUTO_UPDATE) != Some("false") {
        found.copy_member("spec", wanted);
    }
}

async fn report_level(levels: &Collection, schemas: &Collection, schema: &Object) -> Result<(), Status> {
    let level = schema.at("spec").at("priorityLevelConfiguration").text_at("name");
    let (status, reason, ending) = match levels.lookup("", level).await? {
        Some(_) => ("False", "Found", "and it exists"),
        None => ("True", "NotFound", "but there is no such object"),
    };
    let message =
        format!("This FlowSchema references the PriorityLevelConfiguration object named {} {ending}", Quoted(level));
    Condition { type_: "Dangling", status, reason, message }
        .report(schemas, schema, "api-priority-and-fairness-config-consumer-v1", PatchKind::Apply { force: true })
        .await
}
