//! ComponentStatus: the health of the store, and of the scheduler and the controller manager on this machine.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::{BoxFuture, join3};
use keelson_api::Object;
use keelson_api::core::v1::COMPONENT_STATUS;
use keelson_net::{Client, ClientOptions, Trust};
use keelson_object::{Status, value};
use keelson_registry::seams::Source;
use keelson_store::Store;

const CONTROLLER_MANAGER_PORT: u16 = 10257;
const SCHEDULER_PORT: u16 = 10259;
const TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 10 << 10;

pub(crate) struct Components(pub Arc<dyn Store>);

/// Both serve under a certificate that they sign themselves.
async fn probe(port: u16) -> Result<String, String> {
    let url = format!("https://127.0.0.1:{port}/healthz");
    let failed = |why: &dyn std::fmt::Display| format!("Get \"{url}\": {why}");
    let client = Client::new(ClientOptions { trust: Trust::Anyone, ..ClientOptions::default() })
        .map_err(|error| failed(&error))?;
    let request = http::Request::get(&url).body(Bytes::new()).map_err(|error| failed(&error))?;
    let answer =
        tokio::time::timeout(TIMEOUT, client.fetch(request, MAX_ANSWER_BYTES)).await.map_err(|error| failed(&error))?;
    match answer.map_err(|error| failed(&error))? {
        answer if answer.status().is_success() => Ok(String::from_utf8_lossy(answer.body()).into_owned()),
        answer => Err(format!("HTTP probe failed with statuscode: {}", answer.status().as_u16())),
    }
}

impl Source for Components {
    fn objects(&self) -> BoxFuture<'_, Result<Vec<Object>, Status>> {
        Box::pin(async {
            let (manager, store, scheduler) =
                join3(probe(CONTROLLER_MANAGER_PORT), self.0.health(), probe(SCHEDULER_PORT)).await;
            let store = store.map(|()| "ok".to_owned()).map_err(|error| error.to_string());
            let status = |(name, health): (&str, Result<String, String>)| {
                let healthy = if health.is_ok() { "True" } else { "False" };
                let condition =
                    value!({"type": "Healthy", "status": healthy, "message": (health.unwrap_or_else(|why| why))});
                let document = value!({"metadata": {"name": name}, "conditions": [condition]});
                Ok(Object::conform(&COMPONENT_STATUS, &document).map_err(Status::internal)?.0)
            };
            [("controller-manager", manager), ("etcd-0", store), ("scheduler", scheduler)]
                .into_iter()
                .map(status)
                .collect()
        })
    }
}
