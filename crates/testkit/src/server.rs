//! An API server in a process of its own, on loopback: keelson or kube-apiserver, with the same flags.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use http_body_util::BodyExt;
use keelson_net::issue::{self, Authority, Subject};
use keelson_object::{Value, json, value};
use kube::config::Kubeconfig;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const PATIENCE: Duration = Duration::from_secs(120);
/// Each token is also its user's name.
const TOKENS: &str = "admin,admin,1,system:masters\nalice,alice,2,dev\nbob,bob,3,\"dev,ops\"\n\
                      node1,system:node:node1,4,system:nodes\n\
                      kube-scheduler,system:kube-scheduler,5\n\
                      kube-controller-manager,system:kube-controller-manager,6\n";

/// A port that was free a moment ago.
pub fn free_port() -> Result<u16> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Asks again and again until there is an answer.
pub async fn until<T>(what: &str, mut attempt: impl AsyncFnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    while began.elapsed() < PATIENCE {
        if let Some(answer) = attempt().await? {
            return Ok(answer);
        }
        tokio::time::sleep(Duration::from_millis(2) + began.elapsed() / 20).await;
    }
    bail!("timed out waiting until {what}")
}

/// A child process that is killed when this is dropped.
pub struct Process(pub Child);

impl Process {
    /// Starts a command, with its output appended to a file.
    pub fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let log = File::options().create(true).append(true).open(log)?;
        let child = command.stdout(log.try_clone()?).stderr(log).spawn();
        child.map(Self).with_context(|| format!("cannot run {}", command.get_program().display()))
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }

    /// Sends it SIGTERM, and waits until it has ended.
    pub async fn stop(&mut self) -> Result<()> {
        self.signal(Signal::TERM)?;
        until("the process has ended", async || Ok(self.0.try_wait()?)).await.map(drop)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A response, read to its end.
#[derive(Debug)]
pub struct Reply {
    /// The status code.
    pub code: u16,
    /// The headers.
    pub headers: http::HeaderMap,
    /// The body: JSON if it is that, and otherwise a string.
    pub body: Value,
}

/// A running server. Dropping this kills it and removes its files.
pub struct Server {
    process: Option<Process>,
    binary: PathBuf,
    flags: Vec<String>,
    port: u16,
    folder: TempDir,
}

impl Server {
    /// Starts a server and waits until it is ready. Unless `flags` name an etcd, it gets a data folder.
    pub async fn start(binary: impl Into<PathBuf>, flags: &[String]) -> Result<Self> {
        let (folder, port, day) = (tempfile::tempdir()?, free_port()?, Duration::from_secs(86_400));
        let (authority, own) = Authority::generate("test-ca", day)?;
        let hosts = ["127.0.0.1".to_owned()];
        let serving = authority.issue(Subject {
            common_name: "server",
            organization: None,
            hosts: &hosts,
            usage: keelson_net::Usage::Server,
            lifetime: day,
        })?;
        let signing_key = issue::private_key()?;
        let mut all = Vec::new();
        for (flag, content) in [
            ("client-ca-file", own.certificate.as_str()),
            ("tls-cert-file", &serving.certificate),
            ("tls-private-key-file", &serving.key),
            ("service-account-key-file", &issue::public_key(&signing_key)?),
            ("service-account-signing-key-file", &signing_key),
            ("token-auth-file", TOKENS),
        ] {
            fs::write(folder.path().join(flag), content)?;
            all.push(format!("--{flag}={}", folder.path().join(flag).display()));
        }
        let fixed = "--bind-address=127.0.0.1 --advertise-address=192.0.2.1 --authorization-mode=Node,RBAC --allow-privileged \
                     --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range=10.96.0.0/12";
        all.extend(
            fixed.split(' ').map(String::from).chain([format!("--secure-port={port}")]).chain(flags.iter().cloned()),
        );
        if !flags.iter().any(|flag| flag.starts_with("--etcd-servers")) {
            all.push(format!("--data-dir={}", folder.path().join("data").display()));
        }
        let mut server = Self { process: None, binary: binary.into(), flags: all, port, folder };
        server.restart().await.map(|()| server)
    }

    /// Kills the server without warning if it runs, starts it again, and waits until it is ready.
    pub async fn restart(&mut self) -> Result<()> {
        self.restart_until("/readyz").await
    }

    /// The same, with one more flag from now on.
    pub async fn restart_with(&mut self, flag: &str) -> Result<()> {
        self.flags.push(flag.into());
        self.restart().await
    }

    /// The same, waiting for another probe.
    pub async fn restart_until(&mut self, probe: &str) -> Result<()> {
        self.process = None;
        let log = self.folder.path().join("log");
        let mut process = Process::spawn(Command::new(&self.binary).args(&self.flags), &log)?;
        let client = self.client("admin").await?;
        until("the server is ready", async || {
            if process.0.try_wait()?.is_some() {
                bail!("the server ended:\n{}", fs::read_to_string(&log)?);
            }
            // kube-apiserver can report ready before it has made this Service.
            let mut ready = true;
            for path in [probe, "/api/v1/namespaces/default/services/kubernetes"] {
                ready = ready
                    && Reply::fetch(&client, http::Request::get(path).body(Vec::new())?)
                        .await
                        .is_ok_and(|reply| reply.code == 200);
            }
            Ok(ready.then_some(()))
        })
        .await?;
        self.process = Some(process);
        Ok(())
    }

    /// Where it listens.
    pub fn address(&self) -> std::net::SocketAddr {
        ([127, 0, 0, 1], self.port).into()
    }

    /// The id of its process, while it runs.
    pub fn process_id(&self) -> Option<u32> {
        self.process.as_ref().map(|process| process.0.id())
    }

    /// Sends it SIGTERM.
    pub fn ask_to_stop(&self) -> Result<()> {
        self.process.as_ref().context("it is not running")?.signal(Signal::TERM)
    }

    /// The same, and waits until it has ended.
    pub async fn stop(&mut self) -> Result<()> {
        self.process.as_mut().context("it is not running")?.stop().await
    }

    /// Stops it from running, or lets it run again.
    pub fn pause(&self, is_paused: bool) -> Result<()> {
        let process = self.process.as_ref().context("it is not running")?;
        process.signal(if is_paused { Signal::STOP } else { Signal::CONT })
    }

    /// Sends a request as the administrator, with a body of JSON unless that is null.
    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Result<Reply> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", "application/json");
        let body = if body.is_null() { Vec::new() } else { json::to_vec(body) };
        Reply::fetch(&self.client("admin").await?, request.body(body)?).await
    }

    /// The same, for the body of a reply that must have this status code.
    pub async fn expect(&self, code: u16, method: &str, path: &str, body: &Value) -> Result<Value> {
        let reply = self.send(method, path, body).await?;
        anyhow::ensure!(reply.code == code, "{method} {path} gave {}: {}", reply.code, reply.body);
        Ok(reply.body)
    }

    /// Waits until it has ended.
    pub async fn exit_status(&mut self) -> Result<std::process::ExitStatus> {
        let process = self.process.as_mut().context("it is not running")?;
        until("the server has ended", async || Ok(process.0.try_wait()?)).await
    }

    /// The folder for its files, which a test may use too.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a kubeconfig for a token, or for an anonymous user given an empty one.
    pub fn kubeconfig(&self, token: &str) -> Result<PathBuf> {
        let authority = self.folder.path().join("client-ca-file").display().to_string();
        let config = value!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": (format!("https://127.0.0.1:{}", self.port)), "certificate-authority": authority}}],
            "users": [{"name": "test", "user": (if token.is_empty() { value!({}) } else { value!({"token": token}) })}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        let path = tempfile::NamedTempFile::new_in(self.folder.path())?.keep()?.1;
        fs::write(&path, config.to_string())?;
        Ok(path)
    }

    /// A client for a token (`admin`, `alice`, `bob`, `node1`, or a component's name), or an anonymous one given an empty token.
    pub async fn client(&self, token: &str) -> Result<kube::Client> {
        let mut config =
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(self.kubeconfig(token)?)?, &Default::default())
                .await?;
        // A test must see a 429 or a 503, which the client would otherwise retry for minutes.
        config.default_retry = false;
        Ok(config.try_into()?)
    }
}

impl Reply {
    /// Sends a request as it is.
    pub async fn fetch(client: &kube::Client, request: http::Request<Vec<u8>>) -> Result<Self> {
        let (head, body) = client.send(request.map(Into::into)).await?.into_parts();
        let bytes = body.collect().await?.to_bytes();
        let body = json::parse(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into_owned().into());
        Ok(Self { code: head.status.as_u16(), headers: head.headers, body })
    }
}
