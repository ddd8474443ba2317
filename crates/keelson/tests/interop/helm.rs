//! Helm.

use anyhow::Result;
use keelson_testkit::Server;

use crate::{KEELSON, run};

#[tokio::test]
async fn helm_installs_upgrades_and_rolls_back_a_chart() -> Result<()> {
    let mut server = Server::start(KEELSON, &[]).await?;
    let replicas =
        |server: &Server| run(server, "kubectl get deployment -n shop -o jsonpath={.items[0].spec.replicas}");
    run(&server, "helm create web")?;
    run(&server, "helm install web ./web --namespace=shop --create-namespace")?;
    run(&server, "helm upgrade web ./web --namespace=shop --set=replicaCount=4")?;

    server.restart().await?;
    assert_eq!(replicas(&server)?, "4");
    run(&server, "helm rollback web 1 --namespace=shop")?;
    assert_eq!(replicas(&server)?, "1");
    run(&server, "helm uninstall web --namespace=shop")?;
    assert_eq!(run(&server, "kubectl get deployments,services -n shop -o name")?, "");
    Ok(())
}
