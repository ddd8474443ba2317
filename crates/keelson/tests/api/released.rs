//! What a release stored opens whole. Each folder in `tests/released` has a store, and what that release answered.

use std::path::Path;

use anyhow::Result;
use keelson_object::{Value, json, value};

use crate::start;

#[tokio::test]
async fn a_store_of_format_1_opens_whole() -> Result<()> {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released/format-1");
    let mut server = start().await?;
    server.ask_to_stop()?;
    server.exit_status().await?;
    std::fs::copy(fixture.join("store.db"), server.folder().join("data/store.db"))?;
    server.restart().await?;

    let objects = json::parse(&std::fs::read(fixture.join("objects.json"))?)?;
    let sorted = |value: &Value| json::parse(&json::to_vec(value));
    for (path, object) in objects.as_map().unwrap() {
        assert_eq!(sorted(&server.expect(200, "GET", path, &Value::Null).await?)?, *object, "{path}");
        // Written again, it is stored as this release stores it, and still reads the same.
        let written = server.expect(200, "PUT", path, object).await?;
        server.restart().await?;
        assert_eq!(server.expect(200, "GET", path, &Value::Null).await?, written, "{path}");
        assert_eq!(written.at("spec"), object.at("spec"), "{path}");
    }
    for spec in [
        value!({"type": "NodePort", "ports": [{"port": 80, "nodePort": 30007}]}),
        value!({"clusterIP": "10.96.0.7", "ports": [{"port": 80}]}),
    ] {
        let rival = value!({"metadata": {"name": "b"}, "spec": spec});
        let refusal = server.expect(422, "POST", "/api/v1/namespaces/default/services", &rival).await?;
        assert!(refusal.text_at("message").contains("already allocated"), "{refusal}");
    }
    Ok(())
}
