//! Connections to a kubelet, which here accepts any upgrade and speaks no protocol. `interop/node.rs` has real ones.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::{StreamExt, TryStreamExt, stream};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use keelson_net::{Identity, ListenOptions, Listener, Peer, ServerTls, TlsOptions, TrustStore};
use keelson_object::{Value, value};
use keelson_testkit::{Pki, Reply, Server, until};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixListener;

use crate::KEELSON;

const POD: &str = "/api/v1/namespaces/default/pods/web";
/// The frames that accept the streams of a command that has only standard output.
const SPDY_REPLIES: &[u8] = b"\x80\x03\0\x02\0\0\0\x04\0\0\0\x03\x80\x03\0\x02\0\0\0\x04\0\0\0\x07";

/// It holds a stream until the other side ends it, or drops it at once if the container or the port is 1.
async fn kubelet(mut request: Request<Incoming>, peer: Arc<Peer>) -> Response<String> {
    let (url, headers) = (request.uri().to_string(), request.headers());
    let Some(upgrade) = headers.get("upgrade").cloned() else {
        return Response::new(format!("{url} with {} certificate", peer.chain().len()));
    };
    let mut response = Response::builder().status(101).header("connection", "Upgrade").header("upgrade", upgrade);
    if let Some(protocol) = headers.get("x-stream-protocol-version") {
        response = response.header("x-stream-protocol-version", protocol);
    }
    tokio::spawn(async move {
        let mut connection = TokioIo::new(hyper::upgrade::on(&mut request).await?);
        connection.write_all(SPDY_REPLIES).await?;
        if !url.contains("/web/1") && !url.contains("port=1") {
            tokio::io::copy(&mut connection, &mut tokio::io::sink()).await?;
        }
        anyhow::Ok(())
    });
    response.body(String::new()).unwrap_or_default()
}

struct Cluster {
    server: Server,
    admin: kube::Client,
}

impl Cluster {
    /// A server with one pod, which has the containers `0` and `1`.
    async fn start(pki: &Pki, flags: &[String]) -> Result<Self> {
        let [serving, authority] = ["server.pem", "ca.pem"].map(|name| pki.file(name));
        let client_authorities = TrustStore::load(Path::new(&authority))?.subjects();
        let options = TlsOptions { client_authorities, ..TlsOptions::default() };
        let tls = ServerTls::new(Identity::load(serving.as_ref(), serving.as_ref())?, &[], &options)?;
        let listener = Listener::bind(ListenOptions::new(([127, 0, 0, 1], 0).into()))?;
        let port = listener.address().port();
        tokio::spawn(listener.serve(tls.into(), kubelet, std::future::pending(), Duration::ZERO));

        let server = Server::start(KEELSON, flags).await?;
        let cluster = Self { admin: server.client("admin").await?, server };
        let status = value!({"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}], "daemonEndpoints": {"kubeletEndpoint": {"Port": port}}});
        cluster.create("/api/v1/nodes", value!({"metadata": {"name": "node"}, "status": status})).await?;
        cluster.create("/api/v1/namespaces/default/serviceaccounts", value!({"metadata": {"name": "default"}})).await?;
        let spec =
            value!({"nodeName": "node", "containers": [{"name": "0", "image": "i"}, {"name": "1", "image": "i"}]});
        cluster.create("/api/v1/namespaces/default/pods", value!({"metadata": {"name": "web"}, "spec": spec})).await?;
        Ok(cluster)
    }

    async fn create(&self, path: &str, object: Value) -> Result<()> {
        let request = Request::post(path).header("content-type", "application/json").body(object.to_string().into())?;
        let reply = Reply::fetch(&self.admin, request).await?;
        anyhow::ensure!(reply.code == 201, "{}", reply.body);
        Ok(())
    }

    /// The status code, and the text or the message.
    async fn get(&self, path: &str) -> Result<(u16, String)> {
        let Reply { code, body, .. } = Reply::fetch(&self.admin, Request::get(path).body(Vec::new())?).await?;
        Ok((code, body.as_str().or(body.at("message").as_str()).unwrap_or_default().into()))
    }

    /// The server's open files and live tasks.
    async fn holdings(&self) -> Result<[f64; 2]> {
        let metrics = self.get("/metrics").await?.1;
        let gauge = |name| metrics.lines().find_map(|line| line.strip_prefix(name)?.parse().ok()).context(name);
        Ok([gauge("process_open_fds ")?, gauge("keelson_tasks ")?])
    }
}

#[tokio::test]
async fn a_thousand_dropped_streams_leave_no_sockets_or_tasks() -> Result<()> {
    let cluster = Cluster::start(&Pki::generate()?, &[]).await?;
    // This client keeps to the one connection, which an upgrade would take away.
    let streams = cluster.server.client("admin").await?;
    let open = async |number: usize| {
        let kubelet_drops = number % 2;
        let exec = format!("{POD}/exec?command=x&stdout=1&container={kubelet_drops}");
        let (url, upgrade, protocol) = match number / 2 % 3 {
            0 => (exec, "SPDY/3.1", "none"),
            1 => (exec, "websocket", "v5.channel.k8s.io"),
            _ => (format!("{POD}/portforward?ports={kubelet_drops}"), "websocket", "SPDY/3.1+portforward.k8s.io"),
        };
        let request = Request::get(url).header("connection", "Upgrade").header("upgrade", upgrade);
        let request = request.header("sec-websocket-key", "a2V5").header("sec-websocket-protocol", protocol);
        let response = streams.send(request.body(Vec::new().into())?).await?;
        assert_eq!(response.status(), 101);
        let mut connection = TokioIo::new(hyper::upgrade::on(response).await?);
        // These wait for the server to hang up, which takes seconds since they never answer a WebSocket's close.
        if kubelet_drops == 1 && number < 120 {
            tokio::io::copy(&mut connection, &mut tokio::io::sink()).await.ok();
        }
        anyhow::Ok(connection)
    };
    // The first one loads what it needs.
    let first = open(0).await?;
    cluster.holdings().await?;
    let with_one = cluster.holdings().await?;

    let held: Vec<_> = stream::iter((0..100).map(|number| open(number * 2))).buffered(20).try_collect().await?;
    assert!(cluster.holdings().await?[0] >= with_one[0] + 100.0, "the gauges must show open streams");
    drop((first, held));
    stream::iter(0..1000).map(open).buffer_unordered(200).try_for_each(async |_| Ok(())).await?;
    drop(streams);
    until("the server holds less than it did with one stream", async || {
        let [files, tasks] = cluster.holdings().await?;
        Ok((files <= with_one[0] - 2.0 && tasks < with_one[1]).then_some(()))
    })
    .await
}

#[tokio::test]
async fn a_kubelet_is_checked_by_its_authority_and_shown_the_client_certificate() -> Result<()> {
    let (pki, other) = (Pki::generate()?, Pki::generate()?);
    let [client, authority] = [pki.file("client.pem"), other.file("ca.pem")];
    let flags = [("client-certificate", &client), ("client-key", &client), ("certificate-authority", &authority)];
    let cluster = Cluster::start(&pki, &flags.map(|(name, file)| format!("--kubelet-{name}={file}"))).await?;
    let (log, served) =
        (format!("{POD}/log?container=0"), (200, "/containerLogs/default/web/0 with 1 certificate".into()));

    let (code, message) = cluster.get(&log).await?;
    assert!(code == 500 && message.contains("certificate"), "{message}");
    assert_eq!(cluster.get(&format!("{log}&insecureSkipTLSVerifyBackend=true")).await?, served);
    std::fs::copy(pki.file("ca.pem"), authority)?;
    until("the new authority counts", async || Ok((cluster.get(&log).await? == served).then_some(()))).await
}

#[tokio::test]
async fn a_proxy_does_not_dial_the_servers_own_machine() -> Result<()> {
    let cluster = Cluster::start(&Pki::generate()?, &[]).await?;
    for path in ["/api/v1/nodes/node/proxy/", &format!("{POD}/proxy/")] {
        assert_eq!(cluster.get(path).await?, (400, "address not allowed".into()));
    }
    Ok(())
}

#[tokio::test]
async fn admission_sees_the_options_of_every_connection() -> Result<()> {
    let cluster = Cluster::start(&Pki::generate()?, &[]).await?;
    let rule = value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CONNECT"], "resources": ["*/*"]});
    let shown = "object.kind + ' ' + (has(object.command) ? object.command[1] : has(object.ports) ? string(object.ports[0]) \
                 : has(object.path) ? object.path : object.container)";
    let validation = value!({"expression": "false", "messageExpression": shown});
    let policy = value!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    let binding = value!({"policyName": "none", "validationActions": ["Deny"]});
    for (plural, spec) in [("policies", policy), ("policybindings", binding)] {
        let path = format!("/apis/admissionregistration.k8s.io/v1/validatingadmission{plural}");
        cluster.create(&path, value!({"metadata": {"name": "none"}, "spec": spec})).await?;
    }
    for (path, expected) in [
        (format!("{POD}/exec?command=ls&command=-l"), "PodExecOptions -l"),
        (format!("{POD}/attach?container=1"), "PodAttachOptions 1"),
        (format!("{POD}/portforward?ports=80"), "PodPortForwardOptions 80"),
        (format!("{POD}/proxy/a"), "PodProxyOptions /a"),
        ("/api/v1/namespaces/default/services/web/proxy/b".into(), "ServiceProxyOptions /b"),
        ("/api/v1/nodes/node/proxy/c".into(), "NodeProxyOptions /c"),
    ] {
        let (code, message) = cluster.get(&path).await?;
        assert!(code == 422 && message.ends_with(expected), "{message}");
    }
    assert_eq!(cluster.get(&format!("{POD}/log?container=0")).await?.0, 200, "a log is only read");
    Ok(())
}

/// Routes each network through a socket of its name.
fn egress_flag(pki: &Pki, protocol: &str, networks: &[&str]) -> Result<String> {
    let selection = |name: &&str| {
        let transport = value!({"uds": {"udsName": (pki.file(name))}});
        value!({"name": (*name), "connection": {"proxyProtocol": protocol, "transport": transport}})
    };
    let selections: Value = networks.iter().map(selection).collect();
    let file = value!({"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration", "egressSelections": selections});
    std::fs::write(pki.file("egress.yaml"), file.to_string())?;
    Ok(format!("--egress-selector-config-file={}", pki.file("egress.yaml")))
}

#[tokio::test]
async fn etcd_takes_its_route() -> Result<()> {
    let pki = Pki::generate()?;
    let proxy = UnixListener::bind(pki.file("etcd"))?;
    let flags = [egress_flag(&pki, "HTTPConnect", &["etcd"])?, "--etcd-servers=http://127.0.0.1:1".into()];
    let request = tokio::select! {
        line = async { BufReader::new(proxy.accept().await?.0).lines().next_line().await } => line?,
        started = Server::start(KEELSON, &flags) => anyhow::bail!("the proxy was not asked: {:?}", started.err()),
    };
    assert_eq!(request.unwrap(), "CONNECT 127.0.0.1:1 HTTP/1.1");
    Ok(())
}

#[tokio::test]
async fn webhooks_take_the_route_of_their_network() -> Result<()> {
    let pki = Pki::generate()?;
    let kubeconfig = pki.file("kubeconfig");
    let contexts = "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]";
    std::fs::write(
        &kubeconfig,
        format!("{contexts}\nclusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:1'}}}}]"),
    )?;
    let flags = [
        egress_flag(&pki, "GRPC", &["cluster", "controlplane"])?,
        format!("--authentication-token-webhook-config-file={kubeconfig}"),
    ];
    let cluster = Cluster::start(&pki, &flags).await?;
    // No proxy listens, so the error shows which was tried.
    let is_through = |text: String, name| assert!(text.contains(&format!("through {}", pki.file(name))), "{text}");

    is_through(cluster.get(&format!("{POD}/log?container=0")).await?.1, "cluster");
    let service = value!({"metadata": {"name": "hook"}, "spec": {"type": "ExternalName", "externalName": "localhost"}});
    cluster.create("/api/v1/namespaces/default/services", service).await?;
    for (plural, config, network) in [
        ("secrets", value!({"url": "https://127.0.0.1:1"}), "controlplane"),
        ("configmaps", value!({"service": {"namespace": "default", "name": "hook", "port": 1}}), "cluster"),
    ] {
        let rule = value!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": [plural]});
        let hook = value!({"name": "a.b.c", "clientConfig": config, "rules": [rule], "sideEffects": "None", "admissionReviewVersions": ["v1"]});
        let hooks = value!({"metadata": {"name": plural}, "webhooks": [hook]});
        cluster.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", hooks).await?;
        let created =
            cluster.create(&format!("/api/v1/namespaces/default/{plural}"), value!({"metadata": {"name": "a"}})).await;
        is_through(created.unwrap_err().to_string(), network);
    }
    let review =
        Request::post("/apis/authentication.k8s.io/v1/tokenreviews").header("content-type", "application/json");
    let review = Reply::fetch(&cluster.admin, review.body(r#"{"spec":{"token":"unknown"}}"#.into())?).await?;
    is_through(review.body.to_string(), "controlplane");
    Ok(())
}
