//! Reads an EgressSelectorConfiguration.

use std::path::Path;

use keelson_auth::config_file::{self, Field};
use keelson_net::{Client, ClientOptions, Dialer, Egress, Identity, Proxy, Reloader, Trust, TrustStore};

use crate::StartError;

const VERSIONS: [&str; 5] = [
    "apiserver.k8s.io/v1beta1",
    "apiserver.k8s.io/v1alpha1",
    "apiserver.config.k8s.io/v1",
    "apiserver.config.k8s.io/v1beta1",
    "apiserver.config.k8s.io/v1alpha1",
];

/// Without a file, everything is dialled directly.
pub(crate) fn load(file: Option<&Path>, reloader: &Reloader) -> Result<Egress, StartError> {
    let Some(file) = file else { return Ok(Egress::default()) };
    config_file::load(file, |root| read(&root, reloader))
        .map_err(|why| StartError::new(format_args!("--egress-selector-config-file: {why}")))
}

fn read(root: &Field<'_>, reloader: &Reloader) -> Result<Egress, String> {
    let [version, kind, selections] = root.fields(["apiVersion", "kind", "egressSelections"])?;
    kind.one_of(&["EgressSelectorConfiguration"])?;
    version.one_of(&VERSIONS)?;
    let mut chosen = [None, None, None];
    for selection in selections.items(chosen.len())? {
        let [name, connection] = selection.fields(["name", "connection"])?;
        let slot = match name.text()?.to_ascii_lowercase().as_str() {
            "cluster" => &mut chosen[0],
            "controlplane" | "master" => &mut chosen[1],
            "etcd" => &mut chosen[2],
            _ => return Err(name.fault("must be cluster, controlplane or etcd")),
        };
        name.require(slot.replace(dialer(&connection, reloader)?).is_none(), "is given twice")?;
    }
    let [cluster, control_plane, etcd] = chosen.map(Option::unwrap_or_default);
    Ok(Egress { cluster, control_plane, etcd })
}

fn dialer(connection: &Field<'_>, reloader: &Reloader) -> Result<Dialer, String> {
    let [protocol, transport] = connection.fields(["proxyProtocol", "transport"])?;
    let [tcp, uds] = transport.fields(["tcp", "uds"])?;
    let socket = || uds.fields(["udsName"])?[0].required_text().map(Into::into);
    let proxy = match (protocol.one_of(&["Direct", "GRPC", "HTTPConnect"])?, tcp.is_set(), uds.is_set()) {
        ("Direct", false, false) => return Ok(Dialer::default()),
        ("Direct", ..) => return Err(transport.fault("must be absent for Direct")),
        ("GRPC", false, true) => Proxy::Grpc(socket()?),
        ("GRPC", ..) => return Err(transport.fault("must have uds, and only that, for GRPC")),
        (_, false, true) => Proxy::ConnectUnix(socket()?),
        (_, true, false) => over_tcp(&tcp, reloader)?,
        _ => return Err(transport.fault("must have either tcp or uds")),
    };
    Ok(Dialer::through(proxy))
}

fn over_tcp(tcp: &Field<'_>, reloader: &Reloader) -> Result<Proxy, String> {
    let [url, tls] = tcp.fields(["url", "tlsConfig"])?;
    let [bundle, certificate, key] = tls.fields(["caBundle", "clientCert", "clientKey"])?;
    let address = url.required_text()?.parse::<http::Uri>().unwrap_or_default();
    let has_user = address.authority().is_some_and(|authority| authority.as_str().contains('@'));
    let options = match address.scheme_str().filter(|_| !has_user) {
        Some("http") => {
            tls.require(!tls.is_set(), "must be absent for an http URL").map(|()| ClientOptions::default())?
        }
        Some("https") => {
            let trust = match bundle.text()? {
                "" => Trust::System,
                file => Trust::Bundle(TrustStore::load(Path::new(file)).map_err(|why| why.to_string())?),
            };
            let identity =
                Identity::follow(reloader, certificate.required_text()?.as_ref(), key.required_text()?.as_ref())?;
            ClientOptions { trust, identity: Some(identity), ..ClientOptions::default() }
        }
        _ => return Err(url.fault("must be an http or https URL without a user")),
    };
    Ok(Proxy::ConnectTcp(address, Client::new(options).map_err(|why| why.to_string())?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(selections: &str) -> Result<Egress, String> {
        let text =
            format!("apiVersion: {}\nkind: EgressSelectorConfiguration\negressSelections: [{selections}]", VERSIONS[0]);
        config_file::parse(text.as_bytes(), |root| read(&root, &Reloader::default()))
    }

    #[test]
    fn each_network_gets_its_own_route() {
        let egress = parse(
            "{name: Cluster, connection: {proxyProtocol: GRPC, transport: {uds: {udsName: /k.sock}}}},
             {name: master, connection: {proxyProtocol: HTTPConnect, transport: {tcp: {url: 'http://127.0.0.1:8131'}}}}",
        );
        let Egress { cluster, control_plane, etcd } = egress.unwrap();
        assert!(format!("{cluster:?}").contains("/k.sock") && format!("{control_plane:?}").contains(":8131"));
        assert_eq!(format!("{etcd:?}"), format!("{:?}", Dialer::default()));
    }

    #[test]
    fn a_selection_that_cannot_be_honoured_is_refused() {
        let cluster = |connection: &str| format!("{{name: cluster, connection: {{proxyProtocol: {connection}}}}}");
        for (selections, expected) in [
            ("{name: nodes}".into(), "name must be cluster, controlplane or etcd"),
            (format!("{0}, {0}", cluster("Direct")), "name is given twice"),
            (cluster("SOCKS"), "proxyProtocol must be Direct or"),
            (cluster("Direct, transport: {uds: {udsName: /a}}"), "must be absent"),
            (cluster("GRPC, transport: {tcp: {url: 'http://127.0.0.1:1'}}"), "must have uds"),
            (cluster("HTTPConnect"), "either tcp or uds"),
            (cluster("HTTPConnect, transport: {uds: {}}"), "udsName is required"),
            (cluster("HTTPConnect, transport: {tcp: {url: '127.0.0.1:1'}}"), "url must be"),
            (cluster("HTTPConnect, transport: {tcp: {url: 'https://127.0.0.1:1'}}"), "clientCert is required"),
        ] {
            let error = parse(&selections).unwrap_err();
            assert!(error.contains(expected), "{error}");
        }
    }
}
