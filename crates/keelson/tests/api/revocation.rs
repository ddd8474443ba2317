//! `--client-revocation-file`.

use std::fs;

use anyhow::{Context, Result};
use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::body::Incoming;
use keelson_net::{Client, ClientOptions, Identity, Trust};
use keelson_testkit::{Server, until};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::AsyncReadExt;

use crate::KEELSON;
use crate::requests::{MAPS, create, named};

type Authority = CertifiedIssuer<'static, KeyPair>;

fn params(name: &str, serial: u64) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    params.distinguished_name.push(DnType::OrganizationName, "system:masters");
    params.serial_number = Some(serial.into());
    params
}

fn authority(name: &str, serial: u64, parent: Option<&Authority>) -> Result<Authority> {
    let (mut params, key) = (params(name, serial), KeyPair::generate()?);
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    Ok(match parent {
        Some(parent) => CertifiedIssuer::signed_by(params, key, parent)?,
        None => CertifiedIssuer::self_signed(params, key)?,
    })
}

fn crl(issuer: &Authority, serial: u64) -> Result<rcgen::CertificateRevocationList> {
    let [this_update, next_update] = [2020, 2021].map(|year| rcgen::date_time_ymd(year, 1, 1));
    let entry = rcgen::RevokedCertParams {
        serial_number: serial.into(),
        revocation_time: this_update,
        reason_code: None,
        invalidity_date: None,
    };
    let list = rcgen::CertificateRevocationListParams {
        this_update,
        next_update,
        crl_number: 1.into(),
        issuing_distribution_point: None,
        revoked_certs: vec![entry],
        key_identifier_method: rcgen::KeyIdMethod::Sha256,
    };
    Ok(list.signed_by(issuer)?)
}

fn holder(issuer: &Authority, serial: u64, http2: bool) -> Result<Client> {
    let key = KeyPair::generate()?;
    let chain = params("holder", serial).signed_by(&key, issuer)?.pem() + &issuer.pem();
    let identity = Identity::from_pem(chain.as_bytes(), key.serialize_pem().as_bytes());
    Ok(Client::new(ClientOptions { trust: Trust::Anyone, identity, server_name: None, http2 })?)
}

async fn send(
    server: &Server,
    client: &Client,
    query: &str,
    headers: &[(&str, &str)],
) -> Result<http::Response<Incoming>> {
    let request = http::Request::get(format!("https://{}{MAPS}{query}", server.address()));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    Ok(client.send(request.body(Empty::<Bytes>::new().map_err(Into::into).boxed())?).await?)
}

/// A connection that is being cut gives no answer.
async fn answers(server: &Server, client: &Client, code: u16) -> Result<()> {
    let has_code = |response: http::Response<_>| response.status() == code;
    until("the code changes", async || Ok(send(server, client, "", &[]).await.is_ok_and(has_code).then_some(()))).await
}

async fn start(roots: &[&Authority], list: &[u8]) -> Result<(Server, tempfile::TempDir)> {
    let folder = tempfile::tempdir()?;
    let mut flags = Vec::new();
    let bundle: String = roots.iter().map(|root| root.pem()).collect();
    for (flag, content) in [("client-ca-file", bundle.as_bytes()), ("client-revocation-file", list)] {
        fs::write(folder.path().join(flag), content)?;
        flags.push(format!("--{flag}={}", folder.path().join(flag).display()));
    }
    Ok((Server::start(KEELSON, &flags).await?, folder))
}

#[tokio::test]
async fn revoking_a_certificate_ends_its_watches_and_streams_and_no_others() -> Result<()> {
    let root = authority("root", 1, None)?;
    let (server, folder) = start(&[&root], b"").await?;
    let [http2, http1, other] = [holder(&root, 0xa1, true)?, holder(&root, 0xa1, false)?, holder(&root, 0xa2, true)?];
    let mut watches = Vec::new();
    for client in [&http2, &http1, &other] {
        let response = send(&server, client, "?watch=1", &[]).await?;
        assert_eq!(response.status(), 200);
        watches.push(response.into_body());
    }
    let upgrade = [
        ("connection", "Upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
        ("origin", "https://127.0.0.1"),
    ];
    let stream = hyper::upgrade::on(send(&server, &http1, "?watch=1", &upgrade).await?).await?;

    let file = folder.path().join("client-revocation-file");
    fs::write(&file, "\u{feff}# a lost laptop\r\nserial=A1\r\n")?;
    let mut spared = watches.pop().context("no watch")?;
    for watch in watches {
        assert!(watch.collect().await.is_err());
    }
    assert!(!matches!(hyper_util::rt::TokioIo::new(stream).read(&mut [0]).await, Ok(1..)));
    answers(&server, &http2, 401).await?;
    assert_eq!(send(&server, &http2, "", &[("authorization", "Bearer admin")]).await?.status(), 401);
    create(&server, MAPS, named("a")).await?;
    assert!(spared.frame().await.context("it has ended")??.is_data());

    fs::write(&file, "a mistake")?;
    let is_logged = || Ok(fs::read_to_string(server.folder().join("log"))?.contains("line 1 is neither").then_some(()));
    until("the file is refused", async || is_logged()).await?;
    answers(&server, &http2, 401).await?;
    fs::write(&file, "")?;
    answers(&server, &http2, 200).await
}

#[tokio::test]
async fn a_crl_revokes_what_its_own_issuer_signed_and_all_below_that() -> Result<()> {
    let [root, rival] = [authority("root", 1, None)?, authority("rival", 1, None)?];
    let middle = authority("middle", 0x90, Some(&root))?;
    let (server, folder) = start(&[&root, &rival], crl(&root, 0x80)?.der()).await?;
    let [direct, namesake, below] =
        [holder(&root, 0x80, true)?, holder(&rival, 0x80, true)?, holder(&middle, 5, true)?];
    for (client, code) in [(&direct, 401), (&namesake, 200), (&below, 200)] {
        assert_eq!(send(&server, client, "", &[]).await?.status(), code);
    }
    fs::write(folder.path().join("client-revocation-file"), crl(&root, 0x90)?.pem()? + &crl(&rival, 0x80)?.pem()?)?;
    for (client, code) in [(&direct, 200), (&namesake, 401), (&below, 401)] {
        answers(&server, client, code).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_file_that_cannot_be_understood_stops_the_start() -> Result<()> {
    let root = authority("root", 1, None)?;
    let (text, whole) = (root.pem(), crl(&root, 2)?);
    for (list, complaint) in [(text.as_bytes(), "line 1 is neither"), (&whole.der()[..50], "the CRL is damaged")] {
        let error = start(&[&root], list).await.err().context("it has started")?.to_string();
        assert!(error.contains("--client-revocation-file") && error.contains(complaint), "{error}");
    }
    Ok(())
}
