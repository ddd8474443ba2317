//! The two ConfigMaps in `kube-system` that the server owns.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{BoxFuture, try_join};
use keelson_api::Object;
use keelson_api::core::v1::{ConfigMap, ConfigMapMut};
use keelson_net::Live;
use keelson_object::{Map, Status, Value, json, value};
use keelson_registry::{Registry, now};
use tokio::sync::Notify;

use crate::{Controller, Watched, ensure};

/// Tells extension servers how to recognise this cluster's clients, and this server when it proxies to them.
const AUTHENTICATION: &str = "extension-apiserver-authentication";
/// Says since when the use of legacy service-account tokens has been recorded.
const TOKEN_TRACKING: &str = "kube-apiserver-legacy-service-account-token-tracking";

/// How the server authenticates clients.
#[derive(Clone, Debug, Default)]
pub struct AuthenticationInfo {
    /// The authorities for client certificates, as PEM.
    pub client_ca: Option<String>,
    /// How a proxy in front names the user.
    pub request_header: Option<RequestHeaderInfo>,
}

/// The `--requestheader-*` flags.
#[derive(Clone, Debug, Default)]
pub struct RequestHeaderInfo {
    /// The authorities for the proxy's certificate, as PEM.
    pub client_ca: String,
    /// Each list by the end of its flag's name, such as `group-headers`.
    pub lists: Vec<(&'static str, Vec<String>)>,
}

pub(crate) struct SystemConfigMaps(pub Live<AuthenticationInfo>);

impl Controller for SystemConfigMaps {
    fn name(&self) -> &'static str {
        "the system ConfigMaps"
    }

    fn watches(&self) -> &'static [Watched] {
        &[Watched {
            api_version: "v1",
            plural: "configmaps",
            selects: |entry| {
                entry.namespace() == "kube-system" && [AUTHENTICATION, TOKEN_TRACKING].contains(&entry.name())
            },
        }]
    }

    fn trigger(&self) -> Arc<Notify> {
        self.0.replaced()
    }

    fn sync<'a>(&'a self, registry: &'a Registry) -> BoxFuture<'a, Result<Option<Duration>, Status>> {
        let info = self.0.get();
        let mut data: Map = info.client_ca.iter().map(|pem| ("client-ca-file", pem)).collect();
        if let Some(proxy) = &info.request_header {
            data.insert("requestheader-client-ca-file", &proxy.client_ca);
            for (name, list) in &proxy.lists {
                data.insert(format!("requestheader-{name}"), Value::from(list.clone()).to_string());
            }
        }
        let config_map = |name, data| value!({"metadata": {"name": name, "namespace": "kube-system"}, "data": data});
        let authentication = config_map(AUTHENTICATION, Value::from(data));
        let tracking = config_map(TOKEN_TRACKING, value!({"since": (&now().to_text()[..10])}));
        Box::pin(async move {
            let maps = registry.collection("v1", "configmaps")?;
            try_join(ensure(&maps, &authentication, add_ours), ensure(&maps, &tracking, |_, _| ())).await.map(|_| None)
        })
    }
}

/// A PEM bundle, and after it those of `more` that it lacks.
pub(crate) fn with_certificates(bundle: &str, more: &str) -> String {
    let missing = more.split_inclusive("-----END CERTIFICATE-----\n").filter(|one| !bundle.contains(one));
    [bundle].into_iter().chain(missing).collect()
}

/// Adds to what is there: another server, or an earlier run of this one, may trust other authorities and names.
fn add_ours(found: &mut Object, wanted: &Object) {
    for (key, ours) in wanted.view::<ConfigMap<'_>>().data().iter() {
        let mut merged = found.view::<ConfigMap<'_>>().data().at(key).to_string();
        if key.ends_with("ca-file") {
            merged = with_certificates(&merged, &ours);
        } else {
            let [theirs, ours] = [merged.as_str(), &ours].map(|list| json::parse(list.as_bytes()).unwrap_or_default());
            let added = ours.items().iter().filter(|item| !theirs.items().contains(item));
            merged = theirs.items().iter().chain(added).collect::<Value>().to_string();
        }
        found.edit::<ConfigMapMut<'_>>().data().insert(key, merged);
    }
}
