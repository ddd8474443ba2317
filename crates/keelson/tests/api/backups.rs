//! `keelson backup` and `keelson restore`.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};
use keelson_object::{Value, value};
use keelson_testkit::Server;

use crate::{KEELSON, start};

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// What a command line prints, or its complaint.
fn keelson(folder: &Path, line: &str) -> Result<String> {
    let output = Command::new(KEELSON).args(line.split(' ')).current_dir(folder).output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(anyhow!(String::from_utf8(output.stderr)?))
    }
}

#[track_caller]
fn refused(folder: &Path, line: &str, expected: &str) {
    let outcome = keelson(folder, line);
    assert!(outcome.as_ref().is_err_and(|error| error.to_string().contains(expected)), "{line}: {outcome:?}");
}

async fn create(server: &Server, name: &str) -> Result<Value> {
    server.expect(201, "POST", MAPS, &value!({"metadata": {"name": name}, "data": {"a": (format!("in-{name}"))}})).await
}

fn revision(object: &Value) -> Result<u64> {
    Ok(object.at("metadata").text_at("resourceVersion").parse()?)
}

#[tokio::test]
async fn a_restore_brings_back_the_backup_and_expires_every_earlier_revision() -> Result<()> {
    let mut server = start().await?;
    let folder = server.folder().to_owned();
    let kept = create(&server, "kept").await?;
    create(&server, "gone").await?;
    server.expect(200, "DELETE", &format!("{MAPS}/gone"), &Value::Null).await?;
    keelson(&folder, "backup saved --data-dir data")?;
    assert_eq!(folder.join("saved").metadata()?.permissions().mode() & 0o777, 0o600);
    assert!(!fs::read(folder.join("saved"))?.windows(7).any(|bytes| bytes == b"in-gone"));

    refused(&folder, "backup saved --data-dir data", "--force");
    refused(&folder, "backup data/store.db --data-dir data --force", "name a new file");
    refused(&folder, "restore saved --data-dir data --force", "in use");
    refused(&folder, "migrate --to etcd --data-dir data --etcd-servers unix://none", "in use");

    // The same backup twice: the second restore must also pass what the first has handed out.
    for _ in 0..2 {
        let lost = revision(&create(&server, "lost").await?)?;
        server.ask_to_stop()?;
        server.exit_status().await?;
        refused(&folder, "restore saved --data-dir data", "--force");
        assert!(keelson(&folder, "restore saved --data-dir=data --force")?.contains("replaced-"));
        server.restart().await?;

        assert_eq!(server.expect(200, "GET", &format!("{MAPS}/kept"), &Value::Null).await?, kept);
        for name in ["gone", "lost"] {
            server.expect(404, "GET", &format!("{MAPS}/{name}"), &Value::Null).await?;
        }
        assert!(revision(&server.expect(200, "GET", MAPS, &Value::Null).await?)? >= lost + 1_000_000_000);
        for from in [revision(&kept)?, lost] {
            let event = server.send("GET", &format!("{MAPS}?watch=1&resourceVersion={from}"), &Value::Null).await?.body;
            assert_eq!(event.at("object").text_at("reason"), "Expired", "{event}");
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_backup_that_is_damaged_newer_or_none_replaces_nothing() -> Result<()> {
    let server = start().await?;
    let folder = server.folder();
    create(&server, "kept").await?;
    keelson(folder, "backup saved --data-dir data")?;
    keelson(folder, "restore saved --data-dir copy")?;
    let (good, store) = (fs::read(folder.join("saved"))?, fs::read(folder.join("copy/store.db"))?);
    let with = |offset: usize, byte| [&good[..offset], &[byte], &good[offset + 1..]].concat();
    let in_value = good.windows(7).rposition(|bytes| bytes == b"in-kept").unwrap();
    for (bytes, expected) in [
        (with(in_value, b'o'), "checksum"),
        (with(63, 2), "has format 2, which is newer"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (Vec::new(), "damaged"),
        (store.clone(), "not a backup"),
    ] {
        fs::write(folder.join("bad"), bytes)?;
        refused(folder, "restore bad --data-dir copy --force", expected);
        assert!(fs::read(folder.join("copy/store.db"))? == store);
        assert_eq!(fs::read_dir(folder.join("copy"))?.count(), 2);
    }
    Ok(())
}

#[tokio::test]
async fn a_server_names_the_newer_format_that_it_refuses() -> Result<()> {
    let mut server = start().await?;
    server.ask_to_stop()?;
    server.exit_status().await?;
    let path = server.folder().join("data/store.db");
    let mut bytes = fs::read(&path)?;
    bytes[63] = 7;
    fs::write(&path, &bytes)?;
    assert!(server.restart().await.unwrap_err().to_string().contains("has format 7, which is newer"));
    assert!(fs::read(&path)? == bytes);
    Ok(())
}

#[test]
fn a_mistaken_command_line_creates_nothing() -> Result<()> {
    let folder = tempfile::tempdir()?;
    for (line, expected) in [
        ("backup saved", "there is no store"),
        ("backup", "name one file"),
        ("backup saved --data-dir", "needs a value"),
        ("backup saved --data-dir d --etcd-servers unix://none", "conflict"),
        ("restore saved", "No such file"),
        ("restore saved --bump-revision 0", "takes a number"),
        ("restore saved --forse", "does not take"),
        ("migrate --etcd-servers unix://none", "which way"),
        ("migrate --to embedded", "--etcd-servers is missing"),
    ] {
        refused(folder.path(), line, expected);
    }
    assert_eq!(fs::read_dir(folder.path())?.count(), 0);
    Ok(())
}

#[tokio::test]
async fn damage_in_the_middle_of_a_store_is_reported_and_a_restore_mends_it() -> Result<()> {
    let mut server = start().await?;
    let folder = server.folder().to_owned();
    let kept = create(&server, "kept").await?;
    // Far enough back that a start does not read it.
    for count in 0..300 {
        let lease = value!({"metadata": {"name": (format!("l{count}"))}});
        server.expect(201, "POST", "/apis/coordination.k8s.io/v1/namespaces/default/leases", &lease).await?;
    }
    keelson(&folder, "backup saved --data-dir data")?;
    server.ask_to_stop()?;
    server.exit_status().await?;
    let path = folder.join("data/store.db");
    let mut bytes = fs::read(&path)?;
    for page in bytes.chunks_mut(4096).filter(|page| page.windows(7).any(|bytes| bytes == b"in-kept")) {
        page.fill(0);
    }
    fs::write(&path, &bytes)?;
    refused(&folder, "backup other --data-dir data", "is damaged");

    // The start or the first read meets it, whichever needs that page.
    let complaint = match server.restart_until("/version").await {
        Err(error) => error.to_string(),
        Ok(()) => {
            let reply = server.send("GET", MAPS, &Value::Null).await?;
            assert_eq!(server.send("GET", "/livez", &Value::Null).await?.code, 500);
            server.ask_to_stop()?;
            server.exit_status().await?;
            reply.body.to_string()
        }
    };
    assert!(complaint.contains("is damaged"), "{complaint}");
    keelson(&folder, "restore saved --data-dir data --force")?;
    server.restart().await?;
    assert_eq!(server.expect(200, "GET", &format!("{MAPS}/kept"), &Value::Null).await?, kept);
    Ok(())
}
