//! kubectl.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::Result;
use keelson_testkit::{Process, Server};

use crate::{KEELSON, run, tool};

fn deployment(image: &str, extra: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  selector: {{matchLabels: {{app: web}}}}\n  \
         template:\n    metadata: {{labels: {{app: web}}}}\n    spec: {{containers: [{{name: main, image: '{image}'{extra}}}]}}\n"
    )
}

#[tokio::test]
async fn kubectl_manages_a_deployment_across_a_kill() -> Result<()> {
    let mut server = Server::start(KEELSON, &[]).await?;
    let manifest = server.folder().join("web.yaml");
    for (image, flag) in [("web:1", ""), ("web:2", ""), ("web:3", " --server-side")] {
        fs::write(&manifest, deployment(image, ""))?;
        run(&server, &format!("kubectl apply -f web.yaml{flag}"))?;
    }
    run(&server, "kubectl scale deployment/web --replicas=3")?;
    run(&server, r#"kubectl patch deployment web -p {"metadata":{"labels":{"tier":"front"}}}"#)?;

    server.restart().await?;
    let table = run(&server, "kubectl get deployments -l tier=front -o wide")?;
    assert!(table.contains("0/3") && table.contains("web:3"), "{table}");

    fs::write(&manifest, deployment("web:4", ", imagee: typo"))?;
    assert!(run(&server, "kubectl apply -f web.yaml").unwrap_err().to_string().contains("unknown field"));
    run(&server, "kubectl delete deployment web")?;
    assert_eq!(run(&server, "kubectl get deployments -o name")?, "");
    Ok(())
}

#[tokio::test]
async fn kubectl_explains_a_field_from_both_openapi_versions() -> Result<()> {
    let server = Server::start(KEELSON, &[]).await?;
    for output in ["plaintext", "plaintext-openapiv2"] {
        let text = run(&server, &format!("kubectl explain pod.spec.containers.image --output={output}"))?;
        assert!(text.contains("image <string>") && text.contains("Container image name"), "{text}");
    }
    Ok(())
}

#[tokio::test]
async fn kubectl_sees_changes_while_it_watches() -> Result<()> {
    let server = Server::start(KEELSON, &[]).await?;
    run(&server, "kubectl create configmap first")?;
    let mut watch = Process(
        tool(&server, "kubectl")?
            .args(["get", "configmaps", "--watch", "-o", "name"])
            .stdout(Stdio::piped())
            .spawn()?,
    );
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap()?, "configmap/first");
    run(&server, "kubectl create configmap second")?;
    assert_eq!(lines.next().unwrap()?, "configmap/second");
    Ok(())
}
