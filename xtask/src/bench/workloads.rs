//! The workloads. They run in order on one store, and every answer is checked.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use http_body_util::{BodyExt, Empty};
use keelson_object::{json, value, yaml};
use keelson_testkit::until;

use super::subject::{Ask, Subject, new_client};

const PODS: usize = 10_000;
const NODES: usize = 250;
const WATCHERS: usize = 500;
const JSON: &str = "application/json";
const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";
const POD_URL: &str = "/api/v1/namespaces/default/pods";

pub struct Figure {
    pub name: &'static str,
    pub unit: &'static str,
    pub value: f64,
}

fn micros(name: &'static str, time: Duration) -> Figure {
    Figure { name, unit: "µs", value: time.as_secs_f64() * 1e6 }
}

fn millis(name: &'static str, time: Duration) -> Figure {
    Figure { name, unit: "ms", value: time.as_secs_f64() * 1e3 }
}

/// The objects of `objects.yaml`, as JSON in which `NUMBER`, `NODE` and `ROUND` are to be filled in.
fn template(name: &str) -> Result<impl Fn(usize, usize) -> String + use<>> {
    let text = yaml::parse(include_bytes!("objects.yaml"))?.document.at(name).to_string();
    Ok(move |number: usize, round: usize| {
        let numbered = text.replace("NUMBER", &number.to_string()).replace("NODE", &(number % NODES).to_string());
        numbered.replace("ROUND", &format!("{round:06}"))
    })
}

fn read(path: String, media_type: &'static str, expected: String) -> Ask {
    Ask { method: "GET", path, media_type, body: String::new(), expected }
}

fn create(path: &str, body: String) -> Ask {
    Ask { method: "POST", path: path.into(), media_type: JSON, body, expected: "\"uid\"".into() }
}

fn patch_status(pod: usize, round: usize) -> Ask {
    let (path, expected) = (format!("{POD_URL}/web-{pod}/status"), format!("round {round}."));
    let body =
        value!({"status": {"conditions": [{"type": "Ready", "status": "True", "message": (&expected)}]}}).to_string();
    Ask { method: "PATCH", path, media_type: "application/strategic-merge-patch+json", body, expected }
}

pub async fn all(mut subject: Subject) -> Result<Vec<Figure>> {
    let memory = |name, subject: &Subject| anyhow::Ok(Figure { name, unit: "MiB", value: subject.memory()? });
    let mut figures = vec![millis("Start on an empty store", subject.started_in)];
    tokio::time::sleep(Duration::from_secs(5)).await;
    figures.push(memory("Memory when idle", &subject)?);
    prepare(&subject).await?;

    let (pod, pods) = (template("pod")?, subject.scaled(PODS));
    figures.push(micros("CPU to create a pod", subject.load(pods, 32, |at| create(POD_URL, pod(at, 0))).await?));
    figures.push(memory("Memory with 10,000 pods", &subject)?);

    subject.server.stop().await?;
    let began = Instant::now();
    subject.server.restart().await?;
    subject.client = new_client()?;
    let on_node = |at: usize| {
        let node = format!("node-{}", at % NODES);
        read(format!("{POD_URL}?fieldSelector=spec.nodeName%3D{node}"), JSON, format!("\"{node}\""))
    };
    until("the pods are listed", async || Ok(subject.ask(on_node(0)).await.ok())).await?;
    figures.push(millis("Restart, to the first list of pods", began.elapsed()));

    for (name, media_type) in [("CPU to get a pod, JSON", JSON), ("CPU to get a pod, protobuf", PROTOBUF)] {
        let get = |at| read(format!("{POD_URL}/web-{at}"), media_type, format!("web-{at}"));
        figures.push(micros(name, subject.load(pods, 16, get).await?));
    }
    let listed = json::parse(&subject.ask(read(POD_URL.into(), JSON, String::new())).await?)?;
    ensure!(listed.at("items").items().len() == pods, "pods are missing after the restart");
    for (name, media_type) in [("CPU to list all pods, JSON", JSON), ("CPU to list all pods, protobuf", PROTOBUF)] {
        let list = |_| read(POD_URL.into(), media_type, format!("web-{}", pods - 1));
        figures.push(millis(name, subject.load(subject.scaled(10), 1, list).await?));
    }
    figures.push(micros("CPU to list the pods of a node", subject.load(subject.scaled(1000), 4, on_node).await?));
    figures.push(micros(
        "CPU to patch a pod's status",
        subject.load(subject.scaled(2000), 16, |at| patch_status(at, at)).await?,
    ));
    figures.extend(other_writes(&subject).await?);
    figures.push(micros("CPU for each event to 500 watchers", fan_out(&subject).await?));
    subject.server.stop().await.map(|()| figures)
}

async fn prepare(subject: &Subject) -> Result<()> {
    for (path, name) in [
        ("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", "binding"),
        ("/api/v1/namespaces/default/serviceaccounts", "account"),
        ("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", "definition"),
    ] {
        subject.server.expect(201, "POST", path, &json::parse(template(name)?(0, 0).as_bytes())?).await?;
    }
    let queues = || read("/apis/example.com/v1/queues".into(), JSON, "QueueList".into());
    until("alice may read queues", async || Ok(subject.ask(queues()).await.ok())).await.map(drop)
}

async fn other_writes(subject: &Subject) -> Result<[Figure; 3]> {
    let keys = subject.scaled(200);
    let (lease, deployment, queue) = (template("lease")?, template("deployment")?, template("queue")?);
    let leases = "/apis/coordination.k8s.io/v1/namespaces/default/leases";
    // Each holder renews its lease from the version that it last saw.
    let hold = async |number: usize| {
        let mut held = subject.ask(create(leases, lease(number, 0))).await?;
        for round in 1..25 {
            let version = json::parse(&held)?.at("metadata").text_at("resourceVersion").to_owned();
            let body =
                lease(number, round).replace("\"resourceVersion\":\"\"", &format!("\"resourceVersion\":\"{version}\""));
            let (path, expected) = (format!("{leases}/lease-{number}"), format!("{round:06}Z"));
            held = subject.ask(Ask { method: "PUT", path, media_type: JSON, body, expected }).await?;
        }
        anyhow::Ok(())
    };
    let renewal = subject.cost_of(keys * 25, async { try_join_all((0..keys).map(hold)).await.map(drop) }).await?;
    let apply = |at: usize| Ask {
        method: "PATCH",
        path: format!("/apis/apps/v1/namespaces/default/deployments/web-{}?fieldManager=bench", at % keys),
        media_type: "application/apply-patch+yaml",
        body: deployment(at % keys, at),
        expected: format!("web:{at:06}"),
    };
    let applied = subject.load(subject.scaled(2000), 16, apply).await?;
    let created =
        subject.load(subject.scaled(2000), 16, |at| create("/apis/example.com/v1/queues", queue(at, 0))).await?;
    Ok([
        micros("CPU to renew a lease", renewal),
        micros("CPU to apply a Deployment", applied),
        micros("CPU to create a custom object", created),
    ])
}

async fn fan_out(subject: &Subject) -> Result<Duration> {
    const WRITES: usize = 50;
    let page = json::parse(&subject.ask(read(format!("{POD_URL}?limit=1"), JSON, String::new())).await?)?;
    let path = format!("{POD_URL}?watch=1&resourceVersion={}", page.at("metadata").text_at("resourceVersion"));
    let (mut watches, watchers) = (Vec::new(), subject.scaled(WATCHERS));
    for _ in 0..watchers {
        let (client, request) =
            (new_client()?, subject.request("GET", &path).body(Empty::new().map_err(Into::into).boxed())?);
        watches.push((client.send(request).await?.into_body(), client));
    }
    let readers = try_join_all(watches.iter_mut().map(async |(body, _)| {
        let mut events = 0;
        while events < WRITES {
            let frame = body.frame().await.context("a watch ended early")??;
            events += frame.data_ref().map_or(0, |data| data.split(|byte| *byte == b'\n').count() - 1);
        }
        anyhow::Ok(())
    }));
    let writer = subject.load(WRITES, 1, |at| patch_status(at, PODS + at));
    subject.cost_of(watchers * WRITES, async { tokio::try_join!(readers, writer).map(drop) }).await
}
