//! An etcd cluster on loopback, whose members can be killed and brought back.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use keelson_net::{Client, ClientOptions};
use keelson_object::{Value, base64, json, value};
use tempfile::TempDir;

use crate::{Process, free_port, until};

const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A running cluster. Dropping this kills it and removes its files.
pub struct Etcd {
    members: Vec<Member>,
    binary: PathBuf,
    folder: TempDir,
}

struct Member {
    process: Option<Process>,
    url: String,
    peer_url: String,
}

impl Etcd {
    /// Starts a cluster, and waits until it has a leader.
    pub async fn start(binary: impl Into<PathBuf>, size: usize) -> Result<Self> {
        let url = || anyhow::Ok(format!("http://127.0.0.1:{}", free_port()?));
        let members = (0..size).map(|_| Ok(Member { process: None, url: url()?, peer_url: url()? }));
        let mut etcd =
            Self { members: members.collect::<Result<_>>()?, binary: binary.into(), folder: tempfile::tempdir()? };
        (0..size).try_for_each(|at| etcd.revive(at))?;
        etcd.leader().await.map(|_| etcd)
    }

    /// Where each member serves clients.
    pub fn urls(&self) -> Vec<&str> {
        self.members.iter().map(|member| member.url.as_str()).collect()
    }

    /// The flag that puts an API server on the cluster.
    pub fn flag(&self) -> String {
        format!("--etcd-servers={}", self.urls().join(","))
    }

    /// The ids of the members' processes.
    pub fn process_ids(&self) -> Vec<u32> {
        self.members.iter().filter_map(|member| Some(member.process.as_ref()?.0.id())).collect()
    }

    /// Kills a member without warning.
    pub fn kill(&mut self, at: usize) {
        self.members[at].process = None;
    }

    /// Starts a member with the data that it had.
    pub fn revive(&mut self, at: usize) -> Result<()> {
        let peers: Vec<_> =
            self.members.iter().enumerate().map(|(at, member)| format!("m{at}={}", member.peer_url)).collect();
        let (Member { url, peer_url, process }, data) =
            (&mut self.members[at], self.folder.path().join(format!("m{at}")));
        let mut command = Command::new(&self.binary);
        command.args(["--unsafe-no-fsync", &format!("--name=m{at}"), "--initial-cluster", &peers.join(",")]);
        command.args(["--listen-client-urls", url, "--advertise-client-urls", url]);
        command.args(["--listen-peer-urls", peer_url, "--initial-advertise-peer-urls", peer_url]);
        *process = Some(Process::spawn(command.arg("--data-dir").arg(&data), &data.with_extension("log"))?);
        Ok(())
    }

    /// Waits until a member leads, and tells which.
    pub async fn leader(&self) -> Result<usize> {
        until("etcd has a leader", async || {
            for at in 0..self.members.len() {
                let status = self.post(at, "maintenance/status", value!({})).await.unwrap_or_default();
                if !status.at("leader").is_null() && status.at("leader") == status.at("header").at("member_id") {
                    return Ok(Some(at));
                }
            }
            Ok(None)
        })
        .await
    }

    /// Calls the leader through etcd's JSON gateway, such as `kv/range`.
    pub async fn call(&self, method: &str, request: Value) -> Result<Value> {
        self.post(self.leader().await?, method, request).await
    }

    /// What is stored under a key, with its lease.
    pub async fn get(&self, key: &str) -> Result<Option<(Vec<u8>, Value)>> {
        let found = self.call("kv/range", value!({"key": (base64::encode(key))})).await?;
        let read =
            |kv: &Value| Ok((base64::decode(kv.text_at("value")).map_err(anyhow::Error::msg)?, kv.at("lease").clone()));
        found.at("kvs").items().first().map(read).transpose()
    }

    async fn post(&self, at: usize, method: &str, request: Value) -> Result<Value> {
        let request =
            http::Request::post(format!("{}/v3/{method}", self.members[at].url)).body(request.to_string().into())?;
        let answer = Client::new(ClientOptions::default())?.fetch(request, MAX_ANSWER_BYTES).await?;
        ensure!(answer.status().is_success(), "{method}: {:?}", answer.body());
        Ok(json::parse(answer.body())?)
    }
}
