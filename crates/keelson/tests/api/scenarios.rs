//! Replays the scenarios, and expects the answers that were recorded from kube-apiserver.

use std::path::Path;

use anyhow::Result;
use keelson_testkit::{Server, scenario};

use crate::KEELSON;

#[tokio::test]
async fn every_scenario_gets_the_recorded_answers() -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/scenarios");
    let mut differences = Vec::new();
    for scenario in scenario::load_all(&folder, &std::env::var("SCENARIO").unwrap_or_default())? {
        let server = Server::start(KEELSON, &scenario.flags).await?;
        differences.extend(scenario.differences(&scenario.run(&server).await?)?);
    }
    assert!(differences.is_empty(), "{} steps differ:\n\n{}", differences.len(), differences.join("\n\n"));
    Ok(())
}
