use std::collections::BTreeSet;

use keelson_api::{Gate, Profile, Support};
use keelson_server::Config;
use keelson_server::config::Storage;

use super::*;

fn read(line: &str) -> (Config, Flags) {
    let mut flags = Flags::parse(line.split(' ').map(OsString::from));
    (flags.config(), flags)
}

fn config(line: &str) -> Config {
    let (config, flags) = read(line);
    assert_eq!(flags.mistakes, [""; 0]);
    config
}

#[test]
fn the_table_has_each_of_kube_apiservers_flags_once_with_a_valid_default() {
    let names: BTreeSet<_> = FLAGS.iter().map(|flag| flag.name).collect();
    assert_eq!(names.len(), FLAGS.len());
    // Its help leaves the deprecated ones out.
    assert_eq!(FLAGS.iter().filter(|flag| !["keelson's own", "Deprecated"].contains(&flag.group)).count(), 170);
    for flag in FLAGS.iter().filter(|flag| !flag.default.is_empty()) {
        assert!(normalise(flag.kind, flag.default).is_ok(), "{}", flag.name);
    }
}

#[test]
fn flags_follow_pflags_habits() {
    let config = config(
        "--data_dir d --secure-port=1 --secure-port 2 --allow-privileged --anonymous-auth=F -v4 --event-ttl=1h30m \
         --feature-gates=A=true,kube:B=false --feature-gates C=1 --service-account-issuer=a,b --authorization-mode=RBAC \
         --service-cluster-ip-range=10.97.0.9/12,fd00::1/108 --service-node-port-range=100+5 --emulated-version=kube=1.31",
    );
    assert_eq!(config.storage, Storage::Folder("d".into()));
    assert_eq!(config.serving.listen.address.port(), 2);
    assert!(config.allow_privileged && !config.authentication.anonymous);
    assert_eq!(config.event_ttl, Duration::from_mins(90));
    assert_eq!(config.feature_gates, [("A".into(), true), ("B".into(), false), ("C".into(), true)]);
    assert_eq!(config.authentication.service_accounts.issuers, ["a,b"]);
    let ranges: Vec<_> = config.services.cluster_ip_ranges.iter().map(ToString::to_string).collect();
    assert_eq!(ranges, ["10.96.0.0/12", "fd00::/108"]);
    assert_eq!(config.services.node_ports, 100..=105);
    assert_eq!(config.emulated_version.unwrap(), "1.31");
}

#[test]
fn every_mistake_is_reported_on_a_line_of_its_own() {
    let line = "--secure-prot 1 --secure-port=70000 --event-ttl=soon\n --peer-ca-file=a --tls-cert-file=c --data-dir";
    assert_eq!(
        read(line).1.mistakes,
        [
            "unknown flag --secure-prot; did you mean --secure-port?",
            "--event-ttl cannot be \"soon\\n\"; give a duration such as 90s or 1h30m",
            "--data-dir needs a value; write --data-dir=VALUE",
            "--peer-ca-file is not supported by this keelson; remove the flag",
            "--secure-port cannot be \"70000\"; give a port from 1 to 65535",
            "--tls-cert-file and --tls-private-key-file go together; give both",
            "there is nowhere to keep objects; run keelson up, or give --data-dir or --etcd-servers",
        ]
    );
}

#[test]
fn a_refused_flag_passes_only_when_it_asks_for_nothing() {
    config("--in-memory --runtime-config= --enable-logs-handler=0 --peer-ca-file= --profiling=false");
    for flag in ["--enable-logs-handler", "--enable-admission-plugins=ImagePolicyWebhook", "--tls-san=a"] {
        assert_eq!(read(&format!("--in-memory {flag}")).1.mistakes.len(), 1, "{flag}");
    }
}

#[test]
fn access_flags_that_conflict_or_lack_their_partner_are_mistakes() {
    for flags in [
        "--authorization-config=a --authorization-mode=RBAC",
        "--authorization-config=a --authorization-webhook-version=v1",
        "--authorization-mode=Webhook",
        "--authorization-mode=RBAC --authorization-policy-file=a",
        "--authentication-config=a --oidc-groups-claim=g",
        "--oidc-issuer-url=https://a",
        "--oidc-signing-algs=HS256",
        "--tls-sni-cert-key=a,b:",
    ] {
        assert_eq!(read(&format!("--in-memory {flags}")).1.mistakes.len(), 1, "{flags}");
    }
}

#[test]
fn always_allow_turns_anonymous_requests_off() {
    assert!(!config("--in-memory").authentication.anonymous);
    assert!(!config("--in-memory --anonymous-auth --authorization-mode=RBAC,AlwaysAllow").authentication.anonymous);
    assert!(config("--in-memory --authorization-mode=RBAC").authentication.anonymous);
}

#[test]
fn the_flags_page_is_fresh() {
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p keelson flags_page -->\n";
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
    let page = std::fs::read_to_string(path).unwrap();
    let mut fresh = page.split_once(MARK).unwrap().0.to_owned() + MARK;
    for group in table::groups() {
        fresh += &format!(
            "\n## {}\n\n| Flag | Type | Default | Support | Meaning |\n|---|---|---|---|---|\n",
            group[0].group
        );
        for Flag { name, kind_name, default, support, help, .. } in group {
            fresh += &format!("| `--{name}` | {kind_name} | {default} | {} | {help} |\n", support.describe());
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/flags.md is stale: {MARK}");
    }
}

#[test]
fn the_gates_page_is_fresh() {
    const MARK: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test -p keelson gates_page -->\n";
    let (path, profile) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/gates.md"), Profile::default());
    let page = std::fs::read_to_string(path).unwrap();
    let mut fresh = page.split_once(MARK).unwrap().0.to_owned() + MARK;
    for (support, title, meaning) in [
        (Some(Support::Built), "Implemented", "keelson behaves as kube-apiserver does."),
        (Some(Support::Refused), "Refused", "The server does not start."),
        (Some(Support::Inert), "Without effect", "The gate is another component's, or tunes what keelson lacks."),
        (None, "Locked", "The server does not start, and neither would kube-apiserver."),
    ] {
        fresh += &format!("\n### {title}\n\n{meaning}\n\n| Gate | Stage | Default |\n|---|---|---|\n");
        for gate in Gate::all()
            .filter(|gate| profile.knows(*gate) && (!profile.locks(*gate)).then(|| gate.support()) == support)
        {
            fresh += &format!("| `{}` | {:?} | {} |\n", gate.name(), gate.stage(), profile.has(gate));
        }
    }
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, fresh).unwrap();
    } else {
        assert!(page == fresh, "docs/gates.md is stale: {MARK}");
    }
}
