//! The real controller manager and scheduler, each with its own identity and only the default roles.

use anyhow::Result;
use keelson_testkit::{Process, Server, until};

use crate::{KEELSON, run, tool};

const OBJECTS: &str = "
apiVersion: v1
kind: Node
metadata: {name: node1}
status: {allocatable: {cpu: 4, memory: 4Gi, pods: 10}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {tolerations: [{operator: Exists}], containers: [{name: main, image: web}]}
";

fn component(server: &Server, name: &str, flags: &[&str]) -> Result<Process> {
    let mut command = tool(server, name)?;
    command.arg("--secure-port=0").arg("--kubeconfig").arg(server.kubeconfig(name)?).args(flags);
    Process::spawn(&mut command, &server.folder().join(format!("{name}.log")))
}

#[tokio::test]
async fn a_deployment_becomes_scheduled_pods_and_is_collected() -> Result<()> {
    let server = Server::start(KEELSON, &[]).await?;
    let controllers = "--controllers=deployment,replicaset,serviceaccount,garbagecollector";
    let _manager = component(&server, "kube-controller-manager", &[controllers, "--use-service-account-credentials"])?;
    let _scheduler = component(&server, "kube-scheduler", &[])?;
    std::fs::write(server.folder().join("objects.yaml"), OBJECTS)?;
    run(&server, "kubectl create -f objects.yaml")?;

    let is = |line: &str, expected: &str| -> Result<Option<()>> { Ok((run(&server, line)? == expected).then_some(())) };
    let nodes = "kubectl get pods -o jsonpath={.items[*].spec.nodeName}";
    until("both pods have a node", async || is(nodes, "node1 node1")).await?;
    run(&server, "kubectl delete deployment web")?;
    until("the replica set is collected", async || is("kubectl get replicasets -o name", "")).await
}
