//! No request is known to cause a panic, so these tests plant some in a running server.

use std::path::Path;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use keelson_api::Object;
use keelson_net::issue::{Authority, Subject};
use keelson_net::{Client, ClientOptions, ListenOptions, Trust, Usage};
use keelson_registry::Call;
use keelson_registry::seams::{Guard, Source};

use super::*;
use crate::config::{self, Concurrency};

const CONFIG_MAPS: &str = "/api/v1/namespaces/default/configmaps";

struct Fault;

impl Guard for Fault {
    fn check<'a>(&'a self, _: &'a Call, new: &'a Object, _: Option<&'a Object>) -> BoxFuture<'a, Result<(), Status>> {
        Box::pin(async move {
            assert!(new.name() != "at-once", "a planted fault");
            tokio::task::yield_now().await;
            assert!(new.name() != "after-a-wait", "a planted fault");
            Ok(())
        })
    }
}

impl Source for Fault {
    fn objects(&self) -> BoxFuture<'_, Result<Vec<Object>, Status>> {
        panic!("a planted fault")
    }
}

fn config(folder: &Path) -> Config {
    let write = |name: &str, content: &str| {
        std::fs::write(folder.join(name), content).unwrap();
        folder.join(name)
    };
    let lifetime = Duration::from_hours(1);
    let subject = Subject { common_name: "server", organization: None, hosts: &[], usage: Usage::Server, lifetime };
    let issued = Authority::generate("ca", lifetime).unwrap().0.issue(subject).unwrap();
    Config {
        serving: config::Serving {
            listen: ListenOptions::new(([127, 0, 0, 1], 0).into()),
            identity: config::CertificateFiles {
                certificate: write("certificate", &issued.certificate),
                key: write("key", &issued.key),
            },
            named_identities: Vec::new(),
            tls: Default::default(),
        },
        storage: config::Storage::Memory,
        authentication: config::Authentication {
            token_file: Some(write("tokens", "alice,alice,1")),
            ..Default::default()
        },
        authorization: config::Authorization {
            modes: vec![AuthorizationMode::AlwaysAllow],
            config_file: None,
            policy_file: None,
            webhook: None,
        },
        admission: Default::default(),
        services: config::Services {
            cluster_ip_ranges: vec![config::Cidr::parse("10.96.0.0/24").unwrap()],
            node_ports: 30000..=30010,
            advertise_address: None,
        },
        outbound: Default::default(),
        timeouts: config::Timeouts { request: lifetime, min_watch: lifetime },
        event_ttl: lifetime,
        allow_privileged: false,
        emulated_version: None,
        feature_gates: Vec::new(),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_ends_its_own_request_and_no_other() {
    for http2 in [true, false] {
        let folder = tempfile::tempdir().unwrap();
        // With one seat of each kind, a seat that a panic kept would refuse the next request.
        let extras = Extras { concurrency: Concurrency { fairness: false, reads: 1, writes: 1 }, ..Extras::default() };
        let server = Server::start_with(config(folder.path()), extras).await.unwrap();
        let (address, state) = (server.address(), server.state.clone());
        state.registry.collection("v1", "configmaps").unwrap().guard_with(Arc::new(Fault));
        state.registry.collection("v1", "podtemplates").unwrap().read_from(Arc::new(Fault));
        let serving = tokio::spawn(server.run_until(std::future::pending()));

        let client = Client::new(ClientOptions { trust: Trust::Anyone, http2, ..ClientOptions::default() }).unwrap();
        let send = async |method: &str, path: &str, body: String| {
            let request = http::Request::builder().method(method).uri(format!("https://{address}{path}"));
            let body = Full::new(Bytes::from(body)).map_err(Into::into).boxed();
            client.send(request.header("authorization", "Bearer alice").body(body).unwrap()).await.unwrap()
        };
        let create =
            async |name: &str| send("POST", CONFIG_MAPS, format!(r#"{{"metadata":{{"name":"{name}"}}}}"#)).await;
        let mut watch = send("GET", &format!("{CONFIG_MAPS}?watch=1"), String::new()).await.into_body();

        let read = send("GET", "/api/v1/podtemplates", String::new()).await;
        for failed in [read, create("at-once").await, create("after-a-wait").await] {
            assert_eq!(failed.status(), 500);
            let status = keelson_object::json::parse(&failed.collect().await.unwrap().to_bytes()).unwrap();
            assert!(status.text_at("message").contains("caused a panic"), "{status}");
        }

        assert_eq!(create("sound").await.status(), 201);
        assert_eq!(send("GET", &format!("{CONFIG_MAPS}/after-a-wait"), String::new()).await.status(), 404);
        let event = watch.frame().await.unwrap().unwrap().into_data().unwrap();
        assert!(String::from_utf8_lossy(&event).contains(r#""name":"sound""#));
        serving.abort();
    }
}
