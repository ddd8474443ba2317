//! kubectl against the kubelet's own streaming code (`xtask/node`), directly and through the real Konnectivity.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, ensure};
use keelson_testkit::{Pki, Process, Server, free_port, until};

use crate::{KEELSON, run, tool};

/// Not loopback, which no proxy subresource dials. It exists only inside [`in_own_network`].
const POD_ADDRESS: &str = "192.0.2.7";

/// Runs a test again in a network of its own, unless this is that run, and tells which.
fn in_own_network(test: &str) -> Result<bool> {
    const MARK: &str = "KEELSON_TEST_OWN_NETWORK";
    if std::env::var_os(MARK).is_some() {
        return Ok(true);
    }
    let script = format!("ip link set lo up && ip address add {POD_ADDRESS}/32 dev lo && exec \"$@\"");
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "sh", "-c", &script, "sh"]).arg(std::env::current_exe()?);
    let output = command.args(["--exact", &format!("node::{test}")]).env(MARK, "1").output()?;
    let report = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(report.contains("ok. 1 passed"), "{report}");
    Ok(false)
}

fn spawn(server: &Server, line: &str) -> Result<Process> {
    let folder = std::env::var_os("KEELSON_TEST_NODE").context("run these tests with `cargo xtask interop`")?;
    let mut words = line.split_whitespace();
    let program = Path::new(&folder).join(words.next().unwrap_or_default());
    Process::spawn(Command::new(program).args(words).env_clear(), &server.folder().join("node.log"))
}

/// A server with a pod and a Service named `web` on a node at `host`.
async fn cluster(host: &str, flags: &[String]) -> Result<(Server, Process)> {
    let server = Server::start(KEELSON, flags).await?;
    let (kubelet, port) = (free_port()?, free_port()?);
    let node = spawn(&server, &format!("node {host}:{kubelet} {host}:{port}"))?;
    let objects = format!(
        "kind: List\napiVersion: v1\nitems:
- {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default}}}}
- {{apiVersion: v1, kind: Node, metadata: {{name: node}}, status: {{addresses: [{{type: InternalIP, address: {host}}}], daemonEndpoints: {{kubeletEndpoint: {{Port: {kubelet}}}}}}}}}
- {{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{nodeName: node, containers: [{{name: main, image: i, stdin: true, ports: [{{containerPort: {port}}}]}}]}}}}
- {{apiVersion: v1, kind: Service, metadata: {{name: web}}, spec: {{ports: [{{name: http, port: 80}}]}}}}
- {{apiVersion: v1, kind: Endpoints, metadata: {{name: web}}, subsets: [{{addresses: [{{ip: {POD_ADDRESS}, targetRef: {{name: web, namespace: default}}}}], ports: [{{name: http, port: {port}}}]}}]}}"
    );
    fs::write(server.folder().join("objects.yaml"), objects)?;
    run(&server, "kubectl create --validate=false -f objects.yaml")?;
    run(
        &server,
        &format!(
            r#"kubectl patch pod web --subresource=status -p {{"status":{{"phase":"Running","podIP":"{host}"}}}}"#
        ),
    )?;
    until("the node listens", async || Ok(TcpStream::connect((host, port)).ok())).await?;
    Ok((server, node))
}

/// kubectl, held to one protocol.
#[derive(Clone, Copy)]
struct Kubectl<'a> {
    server: &'a Server,
    websocket: bool,
}

impl Kubectl<'_> {
    fn command(self, line: &str) -> Result<Command> {
        let mut command = tool(self.server, "kubectl")?;
        let switches = ["KUBECTL_REMOTE_COMMAND_WEBSOCKETS", "KUBECTL_PORT_FORWARD_WEBSOCKETS"];
        command.envs(switches.map(|name| (name, self.websocket.to_string()))).arg("-v=6").args(line.split(' '));
        Ok(command)
    }

    /// kubectl falls back from a WebSocket to SPDY without a word, but its log has the method that was upgraded.
    fn check_protocol(self, log: &str) {
        let upgrade = log.lines().find(|line| line.contains("101 Switching")).unwrap_or_else(|| panic!("{log}"));
        assert!(upgrade.contains(if self.websocket { "GET" } else { "POST" }), "{log}");
    }

    fn run(self, line: &str, input: &[u8]) -> Result<Output> {
        let file = self.server.folder().join("input");
        fs::write(&file, input)?;
        let output = self.command(line)?.stdin(File::open(file)?).output()?;
        self.check_protocol(&String::from_utf8_lossy(&output.stderr));
        Ok(output)
    }

    fn exec(self) -> Result<()> {
        let failed = self.run("exec web -- fail", b"")?;
        assert_eq!((failed.status.code(), &failed.stdout[..]), (Some(3), &b"to stdout\n"[..]));
        assert!(String::from_utf8(failed.stderr)?.contains("to stderr\n"));
        assert!(String::from_utf8(self.run("exec web -- other", b"")?.stderr)?.contains("no command \"other\""));
        // More than all buffers hold, and `cat` ends only when its input is closed.
        let input: Vec<u8> = (0..2_000_000_u32).flat_map(u32::to_le_bytes).collect();
        ensure!(self.run("exec -i web -- cat", &input)?.stdout == input, "the output differs from the input");
        Ok(())
    }

    fn terminal(self) -> Result<()> {
        let kubectl = self.command("exec -it web -- size")?;
        let words: Vec<_> = kubectl.get_args().map(|word| word.to_string_lossy()).collect();
        let line = format!("stty rows 33 cols 111; '{}' {}", kubectl.get_program().display(), words.join(" "));
        let mut script = Command::new("script");
        script.envs(kubectl.get_envs().filter_map(|(name, value)| Some((name, value?))));
        let mut script =
            Process(script.args(["-qec", &line, "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?);
        let screen = std::io::read_to_string(script.0.stdout.take().context("no output")?)?;
        self.check_protocol(&screen);
        assert!(screen.contains("111 by 33"), "{screen}");
        Ok(())
    }

    fn port_forward(self) -> Result<()> {
        let (port, log) = (free_port()?, self.server.folder().join("forward.log"));
        let mut command = self.command(&format!("port-forward --address=127.0.0.1 web {port}:80"))?;
        let mut forward = Process(command.stdout(Stdio::piped()).stderr(File::create(&log)?).spawn()?);
        let mut lines = BufReader::new(forward.0.stdout.take().context("no output")?).lines();
        lines.next().context("kubectl ended")??;
        for message in ["one", "two"] {
            let (mut connection, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, [0; 12]);
            connection.write_all(message.as_bytes())?;
            connection.read_exact(&mut answer)?;
            assert_eq!(answer, format!("port 80: {message}").as_bytes());
        }
        self.check_protocol(&fs::read_to_string(log)?);
        Ok(())
    }

    fn use_every_stream(self) -> Result<()> {
        self.exec()?;
        self.terminal()?;
        assert_eq!(self.run("attach -i web", b"hello")?.stdout, b"attached: hello");
        self.port_forward()
    }
}

#[tokio::test]
async fn kubectl_streams_over_websockets() -> Result<()> {
    let (server, _node) = cluster("127.0.0.1", &[]).await?;
    Kubectl { server: &server, websocket: true }.use_every_stream()
}

#[tokio::test]
async fn kubectl_streams_over_spdy() -> Result<()> {
    let (server, _node) = cluster("127.0.0.1", &[]).await?;
    Kubectl { server: &server, websocket: false }.use_every_stream()
}

#[tokio::test]
async fn proxies_pass_on_everything_but_credentials() -> Result<()> {
    if !in_own_network("proxies_pass_on_everything_but_credentials")? {
        return Ok(());
    }
    let (server, _node) = cluster(POD_ADDRESS, &[]).await?;
    let get = |path: &str| run(&server, &format!("kubectl get --raw /api/v1/{path}"));
    for object in ["namespaces/default/pods/web", "namespaces/default/services/http:web:80", "nodes/node"] {
        assert_eq!(get(&format!("{object}/proxy/a/../b?c=d"))?, "GET /b?c=d 0 bytes, authorization \"\"");
    }
    let proxy = "namespaces/default/services/web:http/proxy";
    assert_eq!(get(&format!("{proxy}/page"))?, format!("<a href=\"/api/v1/{proxy}/next\">next</a>"));
    assert!(get(&format!("{proxy}/moved"))?.starts_with("GET /here "));
    fs::write(server.folder().join("large"), vec![b'x'; 5 << 20])?;
    let posted = run(&server, &format!("kubectl create --raw /api/v1/{proxy}/up -f large"))?;
    assert!(posted.starts_with("POST /up 5242880 bytes"), "{posted}");
    assert!(run(&server, "kubectl logs web --tail=1")?.starts_with("GET /containerLogs/default/web/main?tailLines=1 "));

    run(&server, "kubectl delete pod web --force")?;
    assert!(get(&format!("{proxy}/")).unwrap_err().to_string().contains("no endpoints available"));
    Ok(())
}

#[tokio::test]
async fn the_cluster_is_reached_only_through_konnectivity() -> Result<()> {
    if !in_own_network("the_cluster_is_reached_only_through_konnectivity")? {
        return Ok(());
    }
    let pki = Pki::generate()?;
    let [ca, serving, client, socket, file] =
        ["ca.pem", "server.pem", "client.pem", "socket", "egress.yaml"].map(|name| pki.file(name));
    let (unix, on_unix) = (
        format!("uds: {{udsName: {socket}}}"),
        format!("--server-port=0 --uds-name={socket} --delete-existing-uds-file"),
    );
    let tcp = format!(
        "tcp: {{url: 'https://127.0.0.1:8090', tlsConfig: {{caBundle: {ca}, clientCert: {client}, clientKey: {client}}}}}"
    );
    let on_tcp = format!("--server-ca-cert={ca} --server-cert={serving} --server-key={serving}");
    for (protocol, mode, transport, listening) in [
        ("GRPC", "grpc", &unix, &on_unix),
        ("HTTPConnect", "http-connect", &unix, &on_unix),
        ("HTTPConnect", "http-connect", &tcp, &on_tcp),
    ] {
        let selection =
            format!("{{name: cluster, connection: {{proxyProtocol: {protocol}, transport: {{{transport}}}}}}}");
        fs::write(
            &file,
            format!(
                "apiVersion: apiserver.k8s.io/v1beta1\nkind: EgressSelectorConfiguration\negressSelections: [{selection}]"
            ),
        )?;
        let (server, _node) = cluster(POD_ADDRESS, &[format!("--egress-selector-config-file={file}")]).await?;
        let fetch = || run(&server, "kubectl get --raw /api/v1/namespaces/default/pods/web/proxy/");

        let _proxy = spawn(
            &server,
            &format!("server --mode={mode} {listening} --cluster-cert={serving} --cluster-key={serving}"),
        )?;
        assert!(fetch().is_err() && run(&server, "kubectl logs web").is_err(), "there is no agent yet");
        let _agent =
            spawn(&server, &format!("agent --ca-cert={ca} --proxy-server-host=127.0.0.1 --sync-interval=100ms"))?;
        until("the agent carries a request", async || Ok(fetch().ok())).await?;
        let kubectl = Kubectl { server: &server, websocket: true };
        kubectl.exec().and_then(|()| kubectl.port_forward()).with_context(|| format!("{protocol} {transport}"))?;
    }
    Ok(())
}
