//! Chains, PEM files and real connections on loopback.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo};
use keelson_net::*;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, GeneralSubtree, IsCa, KeyPair};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use tempfile::NamedTempFile;
use tokio::net::TcpStream;

type Made = CertifiedIssuer<'static, KeyPair>;

fn make(name: &str, issuer: Option<&Made>, edit: impl FnOnce(&mut CertificateParams)) -> Made {
    let mut params = CertificateParams::new(["localhost".into()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    edit(&mut params);
    let key = KeyPair::generate().unwrap();
    match issuer {
        Some(issuer) => Made::signed_by(params, key, issuer).unwrap(),
        None => Made::self_signed(params, key).unwrap(),
    }
}

fn ca(params: &mut CertificateParams) {
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
}

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn judge(root: &Made, chain: &[&Made]) -> Result<String, ChainError> {
    let chain: Vec<_> = chain.iter().map(|made| made.der().clone()).collect();
    Ok(TrustStore::load(file(&root.pem()).path()).unwrap().verify(&chain, Usage::Client, unix_now())?.common_name)
}

#[test]
fn chains_are_judged_as_go_does() {
    use ChainError::*;
    let root = make("root", None, ca);
    let middle = make("middle", Some(&root), ca);
    let leaf = make("leaf", Some(&middle), |_| ());
    assert_eq!(judge(&root, &[&leaf, &middle]).unwrap(), "leaf");
    assert_eq!(judge(&root, &[&middle]).unwrap(), "middle");
    assert_eq!(judge(&leaf, &[&leaf]).unwrap(), "leaf");
    assert_eq!(judge(&root, &[&leaf]), Err(UnknownAuthority));
    assert_eq!(judge(&make("root", None, ca), &[&leaf, &middle, &root]), Err(UnknownAuthority));
    assert_eq!(judge(&root, &[&make("under", Some(&leaf), |_| ()), &leaf, &middle]), Err(NotAuthorized));

    let under = |edit: fn(&mut CertificateParams)| {
        let top = make("top", Some(&root), |params| {
            ca(params);
            edit(params);
        });
        let middle = make("middle", Some(&top), ca);
        judge(&root, &[&make("leaf", Some(&middle), |_| ()), &middle, &top]).err()
    };
    fn only(domain: &str) -> Option<rcgen::NameConstraints> {
        Some(rcgen::NameConstraints {
            permitted_subtrees: vec![GeneralSubtree::DnsName(domain.into())],
            excluded_subtrees: vec![],
        })
    }
    assert_eq!(under(|top| top.not_after = rcgen::date_time_ymd(2001, 1, 1)), Some(Expired));
    assert_eq!(under(|top| top.is_ca = IsCa::Ca(BasicConstraints::Constrained(0))), Some(NotAuthorized));
    assert_eq!(under(|top| top.key_usages = vec![rcgen::KeyUsagePurpose::CrlSign]), Some(NotAuthorized));
    assert_eq!(
        under(|top| top.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth]),
        Some(WrongUsage)
    );
    assert_eq!(under(|top| top.name_constraints = only("host")), Some(NotAuthorized));
    assert_eq!(under(|top| top.name_constraints = only("localhost")), None);
}

#[test]
fn version_1_certificates_are_accepted() {
    let trust = TrustStore::load(file(include_str!("data/v1-root.crt")).path()).unwrap();
    let chain = pem::certificates(file(include_str!("data/v1-leaf.crt")).path()).unwrap();
    let in_2065 = 3_000_000_000;
    assert_eq!(trust.verify(&chain, Usage::Client, in_2065).unwrap().common_name, "leaf");
}

#[test]
fn pem_files_load_as_editors_save_them_and_a_wrong_key_is_refused() {
    let made = make("a", None, |_| ());
    let both = file(&format!("\u{feff}{}\u{feff}{}", made.pem(), made.key().serialize_pem()).replace('\n', " \r\n  "));
    assert_eq!(Identity::load(both.path(), both.path()).unwrap().chain().len(), 1);
    let other = file(&issue::private_key().unwrap());
    assert!(matches!(Identity::load(both.path(), other.path()), Err(pem::PemError::Mismatch { .. })));
    assert!(matches!(pem::certificates(other.path()), Err(pem::PemError::NoCertificate(_))));
}

#[tokio::test]
async fn both_protocols_are_served_to_clients_that_hold_their_certificates_key() {
    let root = make("root", None, ca);
    let serving = make("server", Some(&root), |_| ());
    let pem = file(&(serving.pem() + &serving.key().serialize_pem()));
    let options =
        TlsOptions { client_authorities: TrustStore::load(pem.path()).unwrap().subjects(), ..TlsOptions::default() };
    let tls = ServerTls::new(Identity::load(pem.path(), pem.path()).unwrap(), &[], &options).unwrap();
    let listener = Listener::bind(ListenOptions::new(([127, 0, 0, 1], 0).into())).unwrap();
    let address = listener.address();
    assert!(Listener::bind(ListenOptions::new(address)).err().unwrap().to_string().contains("the port is in use"));
    let (stop, stopped) = tokio::sync::oneshot::channel();
    let handler = |request: http::Request<_>, peer: Arc<Peer>| async move {
        http::Response::new(Full::<Bytes>::from(format!("{:?} {}", request.version(), peer.chain().len())))
    };
    let server =
        tokio::spawn(listener.serve(tls.into(), handler, async { stopped.await.unwrap() }, Duration::from_hours(1)));

    let stranger = make("stranger", None, |_| ());
    let get = async |version, alpn: &str, key: &KeyPair| -> Result<Bytes, Box<dyn std::error::Error>> {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(root.der().clone())?;
        let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key.serialize_der().try_into()?)?;
        let mut config =
            rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
                .with_protocol_versions(&[version])?
                .with_root_certificates(roots)
                .with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(
                    vec![stranger.der().clone()],
                    key,
                ))));
        config.alpn_protocols = vec![alpn.into()];
        let connector = tokio_rustls::TlsConnector::from(Arc::new(config));
        let stream =
            TokioIo::new(connector.connect("localhost".try_into()?, TcpStream::connect(address).await?).await?);
        let request = http::Request::get("https://localhost/").body(Full::<Bytes>::default())?;
        let response = if alpn == "h2" {
            let (mut client, connection) = http2::handshake(TokioExecutor::new(), stream).await?;
            tokio::spawn(connection);
            client.send_request(request).await?
        } else {
            let (mut client, connection) = http1::handshake(stream).await?;
            tokio::spawn(connection);
            client.send_request(request).await?
        };
        Ok(response.collect().await?.to_bytes())
    };
    for version in rustls::ALL_VERSIONS {
        assert_eq!(get(version, "h2", stranger.key()).await.unwrap(), "HTTP/2.0 1");
        assert_eq!(get(version, "http/1.1", stranger.key()).await.unwrap(), "HTTP/1.1 1");
        assert!(get(version, "h2", root.key()).await.is_err());
    }

    let _silent = TcpStream::connect(address).await.unwrap();
    stop.send(()).unwrap();
    server.await.unwrap();
}

/// The URL of a server with a certificate of its own making, which sends each client away.
fn unwelcoming_server() -> String {
    let made = make("server", None, |_| ());
    let pem = file(&(made.pem() + &made.key().serialize_pem()));
    let tls = ServerTls::new(Identity::load(pem.path(), pem.path()).unwrap(), &[], &TlsOptions::default()).unwrap();
    let listener = Listener::bind(ListenOptions::new(([127, 0, 0, 1], 0).into())).unwrap();
    let url = format!("https://{}/", listener.address());
    let handler = |_, peer: Arc<Peer>| async move {
        peer.send_away();
        http::Response::new(Full::<Bytes>::from(peer.address().to_string()))
    };
    tokio::spawn(listener.serve(tls.into(), handler, std::future::pending(), Duration::ZERO));
    url
}

#[tokio::test]
async fn a_server_that_is_not_trusted_is_refused_in_plain_words() {
    let trust = Trust::Bundle(TrustStore::from_pem(make("root", None, ca).pem().as_bytes()).unwrap());
    let client = Client::new(ClientOptions { trust, ..ClientOptions::default() }).unwrap();
    let request = http::Request::get(unwelcoming_server()).body(Bytes::new()).unwrap();
    let error = client.fetch(request, 100).await.unwrap_err();
    assert_eq!(error.to_string(), "the certificate is signed by an unknown authority");
}

#[tokio::test]
async fn a_client_that_is_sent_away_gets_its_answer_and_connects_anew() {
    let url = unwelcoming_server();
    let client = Client::new(ClientOptions { trust: Trust::Anyone, http2: true, ..ClientOptions::default() }).unwrap();
    let get = async || client.fetch(http::Request::get(&url).body(Bytes::new()).unwrap(), 100).await;
    let first = get().await.unwrap();
    assert_eq!(first.version(), http::Version::HTTP_2);
    let another = async { while !get().await.is_ok_and(|next| next.body() != first.body()) {} };
    tokio::time::timeout(Duration::from_mins(1), another).await.unwrap();
}
