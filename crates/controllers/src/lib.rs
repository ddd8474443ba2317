//! What the server keeps in place by itself.

use keelson_object::{Status, value};
use keelson_registry::{Call, Registry};

/// Creates the system namespaces.
pub async fn bootstrap(registry: &Registry) -> Result<(), Status> {
    let namespaces = registry.collection("v1", "namespaces")?;
    for name in ["default", "kube-system", "kube-public", "kube-node-lease"] {
        if namespaces.lookup("", name).await?.is_none() {
            namespaces.create_document(&Call::internal("", ""), &value!({"metadata": {"name": name}})).await?;
        }
    }
    Ok(())
}
