//! Encryption at rest, on the embedded store.

use std::path::{Path, PathBuf};

use anyhow::Result;
use keelson_object::{Value, base64, value};
use keelson_testkit::{Kms, Server, until};

use crate::KEELSON;

const SECRETS: &str = "/api/v1/namespaces/default/secrets";
const SECRET: &str = "/api/v1/namespaces/default/secrets/a";
const MARKER: &str = "a marker in the clear";

fn configure(folder: &Path, providers: Value) -> Result<PathBuf> {
    let rules = value!([{"resources": ["secrets"], "providers": providers}]);
    let config =
        value!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": rules});
    std::fs::write(folder.join("encryption.json"), config.to_string())?;
    Ok(folder.join("encryption.json"))
}

fn key(algorithm: &str, name: &str) -> Value {
    let secret = base64::encode(&name.repeat(32)[..32]);
    value!({algorithm: {"keys": [{"name": name, "secret": secret}]}})
}

async fn start_with_a_secret(config: &Path) -> Result<(Server, Value)> {
    let flags = [
        format!("--encryption-provider-config={}", config.display()),
        "--encryption-provider-config-automatic-reload".into(),
    ];
    let server = Server::start(KEELSON, &flags).await?;
    let secret =
        server.expect(201, "POST", SECRETS, &value!({"metadata": {"name": "a"}, "stringData": {"k": MARKER}})).await?;
    Ok((server, secret))
}

fn files_hold(server: &Server, text: &str) -> Result<bool> {
    let mut bytes = Vec::new();
    for file in std::fs::read_dir(server.folder().join("data"))? {
        bytes.extend(std::fs::read(file?.path())?);
    }
    Ok(bytes.windows(text.len()).any(|window| window == text.as_bytes()))
}

async fn answers(server: &Server, code: u16, path: &str) -> Result<()> {
    until(path, async || Ok((server.send("GET", path, &Value::Null).await?.code == code).then_some(()))).await
}

#[tokio::test]
async fn a_key_is_rotated_without_a_restart_and_a_missing_one_is_named() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (mut server, secret) =
        start_with_a_secret(&configure(folder.path(), value!([(key("aescbc", "old"))]))?).await?;
    assert_eq!(server.expect(200, "PUT", SECRET, &secret).await?, secret);

    configure(folder.path(), value!([(key("secretbox", "new")), (key("aescbc", "old"))]))?;
    let rewritten = until("an update that changes nothing is written", async || {
        Ok(Some(server.expect(200, "PUT", SECRET, &secret).await?).filter(|now| *now != secret))
    })
    .await?;
    assert!(files_hold(&server, "k8s:enc:secretbox:v1:new:")? && !files_hold(&server, MARKER)?);

    configure(folder.path(), value!([(key("aescbc", "old"))]))?;
    server.restart().await?;
    for path in [SECRET, SECRETS, "/api/v1/secrets"] {
        let why = server.expect(500, "GET", path, &Value::Null).await?.text_at("message").to_owned();
        assert!(why.contains("\"/registry/secrets/default/a\"") && why.contains("secretbox:v1:new"), "{why}");
    }
    server.expect(200, "GET", "/api/v1/namespaces/kube-system/secrets", &Value::Null).await?;

    configure(folder.path(), value!([(key("secretbox", "new"))]))?;
    answers(&server, 200, SECRETS).await?;
    assert_eq!(server.expect(200, "GET", SECRET, &Value::Null).await?, rewritten);
    Ok(())
}

#[tokio::test]
async fn old_secrets_stay_encrypted_and_go_with_their_key() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (mut server, _) = start_with_a_secret(&configure(folder.path(), value!([(key("aesgcm", "a"))]))?).await?;
    configure(folder.path(), value!([(key("aesgcm", "b")), (key("aesgcm", "a"))]))?;
    server.restart_with("--history").await?;
    server.expect(200, "PUT", SECRET, &value!({"metadata": {"name": "a"}})).await?;
    let path = "/apis/history.keelson/v1/namespaces/default/secrets/a?reveal=true";
    let history = server.expect(200, "GET", path, &Value::Null).await?;
    assert_eq!(history.at("items").items()[0].at("object").at("data").text_at("k"), base64::encode(MARKER));
    assert!(!files_hold(&server, MARKER)?);

    configure(folder.path(), value!([(key("aesgcm", "b"))]))?;
    server.restart().await?;
    let history = server.expect(200, "GET", path, &Value::Null).await?;
    let [old, new] = history.at("items").items() else { panic!("{history}") };
    assert!(old.text_at("error").contains("cannot be read") && !new.at("object").is_null(), "{history}");
    Ok(())
}

#[tokio::test]
async fn a_server_that_starts_without_its_kms_plugin_is_unready_until_that_returns() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("kms.sock");
    let plugin = Kms::start(&socket, "first")?;
    let provider =
        value!({"kms": {"apiVersion": "v2", "name": "vault", "endpoint": (format!("unix://{}", socket.display()))}});
    let (mut server, secret) = start_with_a_secret(&configure(folder.path(), value!([provider]))?).await?;
    assert!(files_hold(&server, "k8s:enc:kms:v2:vault:")? && !files_hold(&server, MARKER)?);

    drop(plugin);
    server.restart_until("/livez").await?;
    server.expect(500, "GET", "/readyz/kms-providers", &Value::Null).await?;
    server.expect(500, "GET", SECRET, &Value::Null).await?;
    server.expect(500, "POST", SECRETS, &value!({"metadata": {"name": "b"}})).await?;

    let _plugin = Kms::start(&socket, "second")?;
    answers(&server, 200, "/readyz").await?;
    answers(&server, 200, SECRET).await?;
    let rewritten = server.expect(200, "PUT", SECRET, &secret).await?;
    assert!(rewritten != secret && rewritten.at("data") == secret.at("data"));
    assert_eq!(server.expect(200, "PUT", SECRET, &rewritten).await?, rewritten);
    Ok(())
}
