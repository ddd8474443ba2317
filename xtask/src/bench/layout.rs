//! Lists the functions that a server commonly runs, for the linker to keep together.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use keelson_net::{Client, ClientOptions, Identity, Trust};
use keelson_testkit::{Process, free_port, until};

use super::subject::Subject;
use super::workloads;
use crate::{output, root, run};

const HEADER: &str = "# Written by `cargo xtask layout`: the functions that a server commonly runs.\n";
/// Callgrind is slow, so the workloads shrink by this factor.
const SHRINK: usize = 40;
/// A function with this many calls is on the path of some request, and not only of the start.
const BUSY_CALLS: u64 = 50;
/// Long enough for what a server does soon after it is ready.
const IDLE: Duration = Duration::from_secs(15);
const KUBEADM: &str = "--client-ca-file=crt --tls-cert-file=crt --tls-private-key-file=key --service-account-key-file=key \
    --service-account-signing-key-file=key --service-account-issuer=https://kubernetes.default.svc \
    --kubelet-client-certificate=crt --kubelet-client-key=key --kubelet-preferred-address-types=InternalIP,Hostname \
    --proxy-client-cert-file=crt --proxy-client-key-file=key --requestheader-client-ca-file=crt \
    --requestheader-allowed-names=proxy --requestheader-username-headers=X-Remote-User \
    --requestheader-group-headers=X-Remote-Group --requestheader-extra-headers-prefix=X-Remote-Extra- \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction --enable-bootstrap-token-auth=true \
    --advertise-address=192.0.2.1 --bind-address=127.0.0.1 --data-dir=kubeadm";

/// How often each function that ran was called.
type Calls = HashMap<String, u64>;

/// Traces the benchmark's workloads, a start with kubeadm's flags and `keelson up`, and writes the layout.
pub fn write(keelson: &Path) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (folder, traced) = (scratch.path(), scratch.path().join("traced"));
    fs::create_dir(folder.join("traces"))?;
    std::os::unix::fs::symlink(keelson.canonicalize()?, folder.join("keelson"))?;
    let script = "#!/bin/sh\nhere=$(dirname \"$0\")\nexec valgrind -q --tool=callgrind --demangle=no --separate-recs=1 \
        --compress-strings=no --callgrind-out-file=\"$here/traces/%p\" \"$here/keelson\" \"$@\"\n";
    fs::write(&traced, script)?;
    fs::set_permissions(&traced, fs::Permissions::from_mode(0o700))?;
    let certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -subj /O=system:masters/CN=admin";
    run(Command::new("openssl").args(certificate.split(' ')).current_dir(folder).stderr(Stdio::null()))?;

    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(start_and_idle(&traced, folder, KUBEADM))?;
    runtime.block_on(start_and_idle(&traced, folder, "up --data-dir=up"))?;
    let at_start = take_traces(folder)?;
    runtime
        .block_on(async { workloads::all(Subject { shrink: SHRINK, ..Subject::start(&traced, None).await? }).await })?;
    let at_work = take_traces(folder)?;

    let symbols = String::from_utf8(output(Command::new("readelf").arg("-sW").arg(keelson))?)?;
    let layout = arrange(&symbols, &at_start, &at_work);
    ensure!(!layout.is_empty(), "no traced function is in the program; is it stripped?");
    Ok(fs::write(root().join("crates/keelson/layout.txt"), [HEADER, &layout].concat())?)
}

async fn start_and_idle(program: &Path, folder: &Path, flags: &str) -> Result<()> {
    let (port, mut command) = (free_port()?, Command::new(program));
    command.args(flags.split_whitespace()).arg(format!("--secure-port={port}")).current_dir(folder);
    let mut server = Process::spawn(&mut command, &folder.join("log"))?;
    let identity = Some(Identity::load(&folder.join("crt"), &folder.join("key"))?);
    let client = Client::new(ClientOptions { trust: Trust::Anyone, identity, ..ClientOptions::default() })?;
    until("the server answers", async || {
        ensure!(server.0.try_wait()?.is_none(), "the server ended:\n{}", fs::read_to_string(folder.join("log"))?);
        let probe = http::Request::get(format!("https://127.0.0.1:{port}/readyz")).body(Default::default())?;
        Ok(client.fetch(probe, 1 << 20).await.ok())
    })
    .await?;
    tokio::time::sleep(IDLE).await;
    server.stop().await
}

fn take_traces(folder: &Path) -> Result<Calls> {
    let mut calls = Calls::new();
    for trace in fs::read_dir(folder.join("traces"))? {
        let path = trace?.path();
        count_calls(&fs::read_to_string(&path)?, &mut calls);
        fs::remove_file(path)?;
    }
    Ok(calls)
}

/// Adds the calls in a file of callgrind's.
fn count_calls(trace: &str, calls: &mut Calls) {
    let mut callee = "";
    for (key, value) in trace.lines().filter_map(|line| line.split_once('=')) {
        match key {
            "fn" => drop(calls.entry(value.into()).or_default()),
            "cfn" => callee = value,
            "calls" => {
                let count = value.split(' ').next().and_then(|count| count.parse().ok());
                *calls.entry(callee.into()).or_default() += count.unwrap_or(0);
            }
            _ => {}
        }
    }
}

/// A Rust symbol without the hashes that change from build to build.
fn stem(symbol: &str) -> Option<&str> {
    let symbol = symbol.split(".llvm.").next()?;
    if symbol.starts_with("_R") { Some(symbol) } else { Some(&symbol[..symbol.rfind("17h")? + 3]) }
}

/// Without its hash, a generic function has many copies. Naming the crate leaves out those that other crates make. The
/// symbol table tells the crate of a local symbol only.
fn arrange(symbols: &str, at_start: &Calls, at_work: &Calls) -> String {
    let (mut file, mut uses) = ("", BTreeMap::<_, (bool, bool)>::new());
    for line in symbols.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, _, _, "FILE", _, _, _, name] => file = name.split('.').next().unwrap_or(name),
            [_, _, _, "FUNC", binding, _, _, name] if at_start.contains_key(name) || at_work.contains_key(name) => {
                let Some(stem) = stem(name) else { continue };
                let (starts, is_busy) = uses.entry((if binding == "LOCAL" { file } else { "*" }, stem)).or_default();
                *starts |= at_start.contains_key(name);
                *is_busy |= at_work.get(name).is_some_and(|calls| *calls >= BUSY_CALLS);
            }
            _ => {}
        }
    }
    // So all that an idle server has run is in one stretch, and so is all that a busy one runs.
    let tier = |used| [(true, false), (true, true), (false, true)].iter().take_while(|tier| **tier != used).count();
    let mut order: Vec<_> = uses.into_iter().map(|((file, stem), used)| (tier(used), file, stem)).collect();
    order.sort_unstable();
    let group = |group: &[(usize, &str, &str)]| {
        group.iter().fold(format!("[{}]\n", group[0].1), |text, (_, _, stem)| text + stem + "\n")
    };
    order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).map(group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_that_ran_are_listed_by_crate_from_those_of_the_start_to_the_rare() {
        let (mut at_start, mut at_work) = (Calls::new(), Calls::new());
        count_calls("fn=_ZN1c17h03E\nfn=memcpy\n", &mut at_start);
        count_calls("fn=_ZN1a17h01E\ncfn=_ZN1b17h02E.llvm.7\ncalls=60 0\ncfn=_ZN1c17h03E\ncalls=1 0\n", &mut at_work);
        let symbols = "1: 0 0 FILE LOCAL DEFAULT ABS net.5f-cgu.0\n2: 0 9 FUNC LOCAL DEFAULT 1 _ZN1a17h01E\n\
            3: 0 9 FUNC LOCAL HIDDEN 1 _ZN1b17h02E.llvm.7\n4: 0 9 FUNC LOCAL DEFAULT 1 _ZN1d17h04E\n\
            5: 0 9 FUNC GLOBAL DEFAULT 1 _ZN1c17h03E\n6: 0 9 FUNC GLOBAL DEFAULT 1 memcpy\n";
        assert_eq!(arrange(symbols, &at_start, &at_work), "[*]\n_ZN1c17h\n[net]\n_ZN1b17h\n[net]\n_ZN1a17h\n");
    }
}
