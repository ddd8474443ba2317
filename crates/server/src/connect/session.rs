//! `exec`, `attach` and `portforward`.
//!
//! The kubelet speaks SPDY and the older WebSocket protocols itself, and such a client is joined to it. The two
//! WebSocket protocols of kubectl end here.

use http::header::{CONNECTION, HeaderName, UPGRADE};
use http::{HeaderValue, Method, StatusCode};
use hyper::upgrade::Upgraded;
use keelson_api::core::v1::{PodAttachOptions, PodExecOptions, PodPortForwardOptions};
use keelson_api::{Gate, Object};
use keelson_net::OutboundBody;
use keelson_object::{Map, Quoted, Status, Text, Value, value};

use super::target::{self, Target};
use super::{Visit, query_string, relay};
use crate::reply::Response;
use crate::request::header;
use crate::streams::command::{CLIENT_PROTOCOL, KUBELET_PROTOCOL, Wiring};
use crate::streams::websocket::{self, Accepted};
use crate::streams::{self, command};

const STREAM_PROTOCOL: HeaderName = HeaderName::from_static("x-stream-protocol-version");
/// A WebSocket subprotocol with this prefix carries the SPDY protocol that follows it.
const TUNNEL_PREFIX: &str = "SPDY/3.1+";

pub(super) async fn command(mut visit: Visit<'_>) -> Result<Response, Status> {
    let (query, verb) = (&visit.request.info.query, &visit.call.subresource);
    let switches = ["stdin", "stdout", "stderr", "tty"].map(|name| (name, query.flag(name) == Some(true)));
    let mut options: Map = switches.into_iter().map(|(name, on)| (name, Value::from(on))).collect();
    options.insert("container", query.text("container"));
    if verb == "exec" {
        options.insert("command", query.all("command").map(Value::from).collect::<Value>());
    }
    let (wiring, container, words) = read_options(&visit.admit(options.into()).await?);

    let pod = visit.find("pods", &visit.call.name).await?;
    let container = target::container(&pod, &container)?;
    let kubelet = visit.upgradable_kubelet(&pod).await?;
    let switches = [("error", wiring.stderr), ("input", wiring.stdin), ("output", wiring.stdout), ("tty", wiring.tty)];
    let switches = switches.into_iter().filter(|(_, on)| *on).map(|(name, _)| (name, "1".into()));
    let query = query_string(words.into_iter().map(|word| ("command", word)).chain(switches));
    let path = format!("/{verb}/{}/{}/{container}{query}", visit.call.namespace, visit.call.name);

    let translates = visit.collection.profile().has(Gate::TranslateStreamCloseWebsocketRequests)
        && websocket::protocols(&visit.request.head.headers).any(|protocol| protocol == CLIENT_PROTOCOL);
    if !translates {
        return relay::upgrade(visit, &kubelet, &path).await;
    }
    let client = Accepted::new(&mut visit.request.head)?;
    let response = client.response(Some(CLIENT_PROTOCOL))?;
    let outbound = spdy_request(&kubelet, &path, [KUBELET_PROTOCOL])?;
    visit.request.exchange.spawn(command::translate(
        client,
        open_command(kubelet, outbound),
        wiring,
        visit.state.backends.pace,
    ));
    Ok(response)
}

/// The wiring, the container and the command.
fn read_options(options: &Object) -> (Wiring, Text, Vec<String>) {
    if options.type_meta().kind() == "PodAttachOptions" {
        let own: PodAttachOptions<'_> = options.view();
        let [stdin, stdout, stderr, tty] = [own.stdin(), own.stdout(), own.stderr(), own.tty()].map(|on| on.get());
        return (Wiring { stdin, stdout, stderr, tty }, own.container().into(), Vec::new());
    }
    let own: PodExecOptions<'_> = options.view();
    let [stdin, stdout, stderr, tty] = [own.stdin(), own.stdout(), own.stderr(), own.tty()].map(|on| on.get());
    (Wiring { stdin, stdout, stderr, tty }, own.container().into(), own.command().values().map(String::from).collect())
}

async fn open_command(kubelet: Target, outbound: http::Request<OutboundBody>) -> Result<Upgraded, String> {
    let url = outbound.uri().clone();
    let answer = kubelet.client.send(outbound).await;
    let answer = answer.map_err(|why| format!("error sending request: Post \"{url}\": {why}"))?;
    if answer.status() != StatusCode::SWITCHING_PROTOCOLS {
        return Err(format!("unable to upgrade connection: {}", relay::text_of(answer.into_body()).await.trim()));
    }
    if header(answer.headers(), STREAM_PROTOCOL) != KUBELET_PROTOCOL {
        return Err(format!("unable to upgrade connection: the kubelet does not speak {KUBELET_PROTOCOL}"));
    }
    hyper::upgrade::on(answer).await.map_err(|why| format!("unable to upgrade connection: {why}"))
}

pub(super) async fn port_forward(mut visit: Visit<'_>) -> Result<Response, Status> {
    let port = |text: &str| {
        text.parse::<u16>().map(|port| Value::from(i64::from(port))).map_err(|_| {
            let why = if text.parse::<u128>().is_ok() { "value out of range" } else { "invalid syntax" };
            let text = Quoted(text);
            Status::bad_request(format_args!("cannot convert to []int32: strconv.ParseUint: parsing {text}: {why}"))
        })
    };
    let ports = visit.request.info.query.all("ports").flat_map(|list| list.split(',')).map(port);
    let ports = ports.collect::<Result<Value, _>>()?;
    let options = visit.admit(value!({"ports": ports})).await?;
    let ports: Vec<_> = options.view::<PodPortForwardOptions<'_>>().ports().values().map(|n| n.to_string()).collect();

    let kubelet = visit.upgradable_kubelet(&visit.find("pods", &visit.call.name).await?).await?;
    let query = query_string((!ports.is_empty()).then(|| ("port", ports.join(","))));
    let path = format!("/portForward/{}/{}{query}", visit.call.namespace, visit.call.name);

    let offered = websocket::protocols(&visit.request.head.headers).filter_map(|name| name.strip_prefix(TUNNEL_PREFIX));
    let tunnelled: Vec<_> = offered.filter(|name| name.ends_with(".k8s.io")).collect();
    if tunnelled.is_empty() || !visit.collection.profile().has(Gate::PortForwardWebsockets) {
        return relay::upgrade(visit, &kubelet, &path).await;
    }
    let outbound = spdy_request(&kubelet, &path, tunnelled)?;
    let client = Accepted::new(&mut visit.request.head)?;
    let answer = match relay::ask_to_upgrade(&kubelet, outbound).await? {
        Ok(answer) => answer,
        Err(refusal) => return Ok(refusal),
    };
    let agreed = Some(header(answer.headers(), STREAM_PROTOCOL)).filter(|name| !name.is_empty());
    let response = client.response(agreed.map(|name| format!("{TUNNEL_PREFIX}{name}")).as_deref())?;
    visit.request.exchange.spawn(streams::tunnel(client, hyper::upgrade::on(answer), visit.state.backends.pace));
    Ok(response)
}

fn spdy_request<'a>(
    kubelet: &Target,
    path: &str,
    protocols: impl IntoIterator<Item = &'a str>,
) -> Result<http::Request<OutboundBody>, Status> {
    let mut outbound = relay::bodiless();
    (*outbound.method_mut(), *outbound.uri_mut()) = (Method::POST, kubelet.url(path)?);
    let headers = outbound.headers_mut();
    headers
        .extend([(CONNECTION, "Upgrade"), (UPGRADE, "SPDY/3.1")].map(|(name, v)| (name, HeaderValue::from_static(v))));
    for protocol in protocols {
        headers.append(STREAM_PROTOCOL, protocol.try_into().map_err(Status::bad_request)?);
    }
    Ok(outbound)
}

impl Visit<'_> {
    /// The kubelet of a pod, for a request that must be an upgrade.
    async fn upgradable_kubelet(&self, pod: &Object) -> Result<Target, Status> {
        let unplaced = || Status::bad_request(format_args!("pod {} does not have a host assigned", self.call.name));
        let kubelet = self.kubelet_of(pod).await?.ok_or_else(unplaced)?;
        if !streams::is_upgrade(&self.request.head.headers) {
            return Err(Status::bad_request("Upgrade request required"));
        }
        Ok(kubelet)
    }
}
