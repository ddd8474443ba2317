//! From flags to the server's [`Config`], with the checks that go beyond a value's form.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use keelson_net::{ListenOptions, TlsOptions, TlsVersion};
use keelson_server::config::{
    Admission, Authentication, AuthorizationMode, CertificateFiles, Cidr, Config, FrontProxy, Outbound, ProxyHeaders,
    ServiceAccountOptions, Services, Serving, Timeouts,
};

use super::Flags;

/// kube-apiserver has this plugin and keelson does not, so it can only be disabled.
const MISSING_PLUGIN: &str = "ImagePolicyWebhook";

impl Flags {
    /// The configuration, which is sound only if there are no [`Self::mistakes`] afterwards.
    ///
    /// The serving identity is left empty if the flags name none.
    pub fn config(&mut self) -> Config {
        let authorization = self.authorization();
        Config {
            serving: self.serving(),
            storage: self.storage(),
            authentication: self.authentication(&authorization.modes),
            authorization,
            admission: self.admission(),
            services: self.services(),
            outbound: Outbound {
                kubelet_identity: self.pair("kubelet-client-certificate", "kubelet-client-key"),
                kubelet_address_types: self.list("kubelet-preferred-address-types"),
                proxy_identity: self.pair("proxy-client-cert-file", "proxy-client-key-file"),
            },
            timeouts: Timeouts {
                request: self.duration("request-timeout"),
                min_watch: Duration::from_secs(
                    self.number::<u32>("min-request-timeout", "give seconds, from 0").into(),
                ),
            },
            event_ttl: self.duration("event-ttl"),
            allow_privileged: self.is_on("allow-privileged"),
            emulated_version: self.emulated_version(),
            feature_gates: self.each("feature-gates", feature_gate),
        }
    }

    /// Parses each value of a flag. The parser's error is the cure.
    pub fn each<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T, &'static str>) -> Vec<T> {
        let values = self.list(name);
        values.iter().filter_map(|value| parse(value).map_err(|cure| self.reject(name, value, cure)).ok()).collect()
    }

    pub(super) fn pair(&mut self, certificate: &str, key: &str) -> Option<CertificateFiles> {
        match (self.path(certificate), self.path(key)) {
            (Some(certificate), Some(key)) => return Some(CertificateFiles { certificate, key }),
            (None, None) => {}
            _ => self.mistakes.push(format!("--{certificate} and --{key} go together; give both")),
        }
        None
    }

    fn serving(&mut self) -> Serving {
        let port_cure = "give a port from 1 to 65535";
        if !self.up && self.text("secure-port").is_some_and(|port| port == "0") {
            self.reject("secure-port", "0", port_cure);
        }
        let ip = self.ip("bind-address").unwrap_or(Ipv4Addr::UNSPECIFIED.into());
        let mut listen = ListenOptions::new(SocketAddr::new(ip, self.number("secure-port", port_cure)));
        listen.share_port = self.is_on("permit-port-sharing");
        if let streams @ 1.. = self.number("http2-max-streams-per-connection", "give a count, from 0") {
            listen.max_streams = streams;
        }
        let min_version = self.each("tls-min-version", |version| match version {
            "VersionTLS10" | "VersionTLS11" | "VersionTLS12" => Ok(TlsVersion::Tls12),
            "VersionTLS13" => Ok(TlsVersion::Tls13),
            _ => Err("give VersionTLS12 or VersionTLS13"),
        });
        let tls = TlsOptions {
            min_version: min_version.first().copied().unwrap_or_default(),
            cipher_suites: self.each("tls-cipher-suites", super::serving::cipher_suite),
            disable_http2: self.is_on("disable-http2-serving"),
            client_authorities: Vec::new(),
        };
        Serving {
            listen,
            identity: self.pair("tls-cert-file", "tls-private-key-file").unwrap_or_default(),
            named_identities: self.each("tls-sni-cert-key", named_identity),
            tls,
        }
    }

    fn authentication(&mut self, modes: &[AuthorizationMode]) -> Authentication {
        Authentication {
            // Together they would open the server to anyone who can reach it.
            anonymous: self.is_on("anonymous-auth") && !modes.contains(&AuthorizationMode::AlwaysAllow),
            anonymous_is_stated: self.is_given("anonymous-auth"),
            config_file: self.path("authentication-config"),
            oidc: self.oidc(),
            token_webhook: self.webhook("authentication-token-webhook", ["cache-ttl"; 2]),
            client_ca_file: self.path("client-ca-file"),
            token_file: self.path("token-auth-file"),
            bootstrap_tokens: self.is_on("enable-bootstrap-token-auth"),
            front_proxy: self.path("requestheader-client-ca-file").map(|client_ca_file| FrontProxy {
                client_ca_file,
                headers: ProxyHeaders {
                    allowed_names: self.list("requestheader-allowed-names"),
                    username: self.list("requestheader-username-headers"),
                    uid: self.list("requestheader-uid-headers"),
                    group: self.list("requestheader-group-headers"),
                    extra_prefixes: self.list("requestheader-extra-headers-prefix"),
                },
            }),
            service_accounts: ServiceAccountOptions {
                issuers: self.list("service-account-issuer"),
                audiences: self.list("api-audiences"),
                key_files: self.list("service-account-key-file").into_iter().map(PathBuf::from).collect(),
                signing_key_file: self.path("service-account-signing-key-file"),
                max_lifetime: Some(self.duration("service-account-max-token-expiration")).filter(|max| !max.is_zero()),
                extend_lifetime: self.is_on("service-account-extend-token-expiration"),
                skip_lookup: !self.is_on("service-account-lookup"),
                jwks_uri: self.text("service-account-jwks-uri"),
            },
        }
    }

    fn admission(&mut self) -> Admission {
        let known = |plugin: &str| match Admission::is_default(plugin).is_some() || plugin == MISSING_PLUGIN {
            true => Ok(plugin.to_owned()),
            false => Err("there is no such plugin, so check its spelling"),
        };
        let mut disable = self.each("disable-admission-plugins", known);
        // Even an empty list counts, and is how kwokctl turns admission off.
        let is_whole_list = self.given.contains_key("admission-control");
        if is_whole_list && (self.is_given("enable-admission-plugins") || !disable.is_empty()) {
            self.mistakes
                .push("--admission-control is the whole list of plugins; enable or disable none besides".into());
        }
        let enabling = if is_whole_list { "admission-control" } else { "enable-admission-plugins" };
        let enable = self.each(enabling, |plugin| match plugin {
            _ if disable.iter().any(|disabled| disabled == plugin) => Err("it is also disabled, so choose one"),
            MISSING_PLUGIN => Err("this keelson does not have that plugin, so remove it"),
            _ => known(plugin),
        });
        if is_whole_list {
            disable = Admission::defaults().map(String::from).filter(|plugin| !enable.contains(plugin)).collect();
        }
        let cure = "give a number of seconds";
        Admission {
            enable,
            disable,
            config_file: self.path("admission-control-config-file"),
            not_ready_toleration_seconds: self.number("default-not-ready-toleration-seconds", cure),
            unreachable_toleration_seconds: self.number("default-unreachable-toleration-seconds", cure),
        }
    }

    fn services(&mut self) -> Services {
        let bound = self.ip("bind-address");
        Services {
            cluster_ip_ranges: self.each("service-cluster-ip-range", cluster_ip_ranges).concat(),
            node_ports: self.each("service-node-port-range", port_range).pop().unwrap_or(0..=0),
            advertise_address: self.ip("advertise-address").into_iter().chain(bound).find(|ip| !ip.is_unspecified()),
        }
    }
}

fn named_identity(text: &str) -> Result<(CertificateFiles, Vec<String>), &'static str> {
    let list = |text: &str| text.split(',').map(|item| item.trim().to_owned()).collect::<Vec<_>>();
    let (files, hosts) = text.split_once(':').map_or((text, Vec::new()), |(files, hosts)| (files, list(hosts)));
    match list(files).as_slice() {
        [certificate, key] if !hosts.iter().chain([certificate, key]).any(String::is_empty) => {
            Ok((CertificateFiles { certificate: certificate.into(), key: key.into() }, hosts))
        }
        _ => Err("write CERTIFICATE,KEY or CERTIFICATE,KEY:HOST,HOST"),
    }
}

fn feature_gate(text: &str) -> Result<(String, bool), &'static str> {
    let cure = "write Name=true or Name=false";
    let (name, value) = text.strip_prefix("kube:").unwrap_or(text).split_once('=').ok_or(cure)?;
    let value = super::normalise(super::Kind::Bool, value.trim()).map_err(|_| cure)?;
    Ok((name.trim().to_owned(), value == ["true"]))
}

fn cluster_ip_ranges(text: &str) -> Result<Vec<Cidr>, &'static str> {
    let ranges = text
        .split(',')
        .map(|range| Cidr::parse_strictly(range.trim()).map(Cidr::network))
        .collect::<Option<Vec<_>>>()
        .ok_or("give a range such as 10.96.0.0/12")?;
    match ranges.as_slice() {
        all if all.iter().any(|range| range.host_bits() < 3) => Err("give a range of at least 8 addresses"),
        [_] => Ok(ranges),
        [first, second] if first.address.is_ipv4() != second.address.is_ipv4() => Ok(ranges),
        _ => Err("give one range, or one of IPv4 and one of IPv6"),
    }
}

/// `first-last`, `first+offset` or a single port.
fn port_range(text: &str) -> Result<RangeInclusive<u16>, &'static str> {
    let port = |text: &str| text.trim().parse::<u16>().ok();
    let parse = || match (text.split_once('-'), text.split_once('+')) {
        (Some((first, last)), _) => Some(port(first)?..=port(last)?),
        (_, Some((first, offset))) => Some(port(first)?..=port(first)?.checked_add(port(offset)?)?),
        _ => Some(port(text)?..=port(text)?),
    };
    parse().filter(|range| !range.is_empty() && *range.start() > 0).ok_or("give a range such as 30000-32767")
}
