//! Plain requests, and an admission webhook that a test controls.

use std::sync::Arc;

use anyhow::{Result, ensure};
use keelson_object::{Value, value};
use keelson_testkit::{Mock, Reply, Server, until};
use tokio::sync::Semaphore;

pub const MAPS: &str = "/api/v1/namespaces/default/configmaps";

pub async fn get(server: &Server, user: &str, path: &str) -> Result<Reply> {
    Reply::fetch(&server.client(user).await?, http::Request::get(path).body(Vec::new())?).await
}

pub async fn post(server: &Server, user: &str, path: &str, body: Value) -> Result<Reply> {
    Reply::fetch(&server.client(user).await?, http::Request::post(path).body(body.to_string().into())?).await
}

pub async fn create(server: &Server, path: &str, body: Value) -> Result<Value> {
    let reply = post(server, "admin", path, body).await?;
    ensure!(reply.code == 201, "{path}: {}", reply.body);
    Ok(reply.body)
}

pub fn named(name: &str) -> Value {
    value!({"metadata": {"name": name}})
}

/// Lets the group `dev` do anything.
pub async fn trust_developers(server: &Server) -> Result<()> {
    let binding = value!({
        "metadata": {"name": "dev"}, "subjects": [{"kind": "Group", "name": "dev"}],
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
    });
    create(server, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding).await.map(drop)
}

/// A validating webhook for new ConfigMaps, which allows each once it is let go.
pub struct Gate {
    pub mock: Mock,
    permits: Arc<Semaphore>,
}

impl Gate {
    pub async fn install(server: &Server) -> Result<Self> {
        let permits = Arc::new(Semaphore::new(0));
        let shared = permits.clone();
        let mock = Mock::start(move |review| {
            let permits = shared.clone();
            async move {
                let response = value!({
                    "uid": (review.at("request").at("uid")), "allowed": (permits.acquire().await.is_err()),
                    "auditAnnotations": {"seen": "yes"},
                });
                value!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
            }
        })?;
        let configuration = value!({"metadata": {"name": "gate"}, "webhooks": [{
            "name": "gate.example.com", "clientConfig": (mock.client_config()), "sideEffects": "None",
            "admissionReviewVersions": ["v1"], "timeoutSeconds": 30,
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}],
        }]});
        create(server, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", configuration).await?;
        Ok(Self { mock, permits })
    }

    /// Waits until a write is held up.
    pub async fn reached(&self) -> Result<()> {
        until("the webhook is called", async || Ok(self.mock.received().first().map(drop))).await
    }

    pub fn open(&self) {
        self.permits.close();
    }
}
