//! Reads an EncryptionConfiguration.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use keelson_auth::config_file::{self, Field};
use keelson_net::grpc::Address;
use keelson_net::{Live, Reloader};
use keelson_object::base64;
use keelson_store::encryption::{Algorithm, Encryption, Provider};

use crate::config::Encoding;

const KMS_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the plugins of a changed file get to answer, before the file is turned down.
const KMS_RELOAD_PATIENCE: Duration = Duration::from_secs(30);
const ALGORITHMS: [Algorithm; 3] = [Algorithm::AesCbc, Algorithm::AesGcm, Algorithm::Secretbox];
/// What the store holds besides the API's objects.
const NEVER_ENCRYPTED: [&str; 3] = ["apiserveripinfo", "serviceipallocations", "servicenodeportallocations"];

pub(super) fn load(encoding: &Encoding, reloader: &Reloader) -> Result<Live<Encryption>, String> {
    let read =
        |file: &Path| config_file::load(file, parse).map_err(|why| format!("--encryption-provider-config: {why}"));
    match encoding.encryption_file.clone() {
        None => Ok(Encryption::default().into()),
        Some(file) if !encoding.reloads_encryption => read(&file).map(Live::from),
        Some(file) => reloader.follow(vec![file.clone()], move |in_force| {
            let (encryption, began) = (read(&file)?, Instant::now());
            while let Some(Err(why)) = encryption.kms_health().filter(|_| in_force.is_some()) {
                if began.elapsed() > KMS_RELOAD_PATIENCE {
                    return Err(why);
                }
                std::thread::sleep(Duration::from_millis(200));
            }
            Ok(encryption)
        }),
    }
}

fn parse(root: Field<'_>) -> Result<Encryption, String> {
    let [version, kind, rules] = root.fields(["apiVersion", "kind", "resources"])?;
    // The second pair is how the file began before 1.13.
    if (version.text()?, kind.text()?) != ("v1", "EncryptionConfig") {
        kind.one_of(&["EncryptionConfiguration"])?;
        version.one_of(&["apiserver.config.k8s.io/v1"])?;
    }
    let rules = non_empty(&rules)?.into_iter().map(|rule| rule.fields(["resources", "providers"]));
    let rules = rules.collect::<Result<Vec<_>, _>>()?;
    // Each resource with the rules that name it. One that several name has all their providers, in order.
    let mut named: Vec<(&str, Vec<usize>)> = Vec::new();
    for (at, [resources, _]) in rules.iter().enumerate() {
        for resource in non_empty(resources)? {
            let name = resource_name(&resource)?;
            let covering = named.iter().find(|(earlier, _)| *earlier != name && covers(earlier, name));
            if let Some((wildcard, _)) = covering {
                return Err(resource.fault(format_args!("is hidden by {wildcard:?} before it; put it first")));
            }
            match named.iter_mut().find(|(earlier, _)| *earlier == name) {
                Some((_, rules)) if rules.contains(&at) => return Err(resource.fault("is listed twice")),
                Some((_, rules)) => rules.push(at),
                None => named.push((name, vec![at])),
            }
        }
    }
    let mut plugins = HashSet::new();
    let mut providers = Vec::new();
    for [_, listed] in &rules {
        let each = non_empty(listed)?.iter().map(|one| provider(one, &mut plugins)).collect::<Result<Vec<_>, _>>()?;
        providers.push(each.concat());
    }
    let mut encryption = Encryption::default();
    for (name, rules) in named {
        encryption.add(name, rules.into_iter().flat_map(|at| providers[at].clone()).collect());
    }
    Ok(encryption)
}

fn non_empty<'a>(list: &Field<'a>) -> Result<Vec<Field<'a>>, String> {
    let items = list.items(1024)?;
    list.require(!items.is_empty(), "must have at least one item").map(|()| items)
}

fn covers(wildcard: &str, name: &str) -> bool {
    let group = name.split_once('.').map_or("", |(_, group)| group);
    wildcard.strip_prefix("*.").is_some_and(|covered| covered == "*" || covered == group)
}

fn resource_name<'a>(resource: &Field<'a>) -> Result<&'a str, String> {
    let name = resource.required_text()?;
    let (plural, group) = name.split_once('.').unwrap_or((name, ""));
    Err(resource.fault(match group {
        _ if name == "*" => "must be \"*.\" for the core group, or \"*.*\" for all groups",
        _ if name.contains(|c: char| c.is_uppercase() || c.is_whitespace()) => "must be in lower case, without spaces",
        _ if NEVER_ENCRYPTED.contains(&name) => "is no resource of the API, and is never encrypted",
        "events.k8s.io" => "must be \"events\", under which the Events of both groups are stored",
        "extensions" => "is in a group that no longer exists",
        "*" if plural != "*" => "must name its group",
        "" if plural != "*" => return Ok(plural),
        _ => return Ok(name),
    }))
}

/// One provider for each key of an item.
fn provider<'a>(item: &Field<'a>, plugins: &mut HashSet<&'a str>) -> Result<Vec<Provider>, String> {
    let kinds = item.fields(["aescbc", "aesgcm", "secretbox", "identity", "kms"])?;
    let stated: Vec<_> = kinds.iter().enumerate().filter(|(_, kind)| !kind.value.is_null()).collect();
    let [(at, settings)] = stated[..] else {
        return Err(item.fault("must have exactly one of aescbc, aesgcm, secretbox, kms and identity: {}"));
    };
    let Some(algorithm) = ALGORITHMS.get(at) else {
        let one = if at == ALGORITHMS.len() {
            settings.fields([]).map(|[]| Provider::identity())
        } else {
            kms(settings, plugins)
        };
        return Ok(vec![one?]);
    };
    let [keys] = settings.fields(["keys"])?;
    let key = |key: &Field<'_>| {
        let [name, secret] = key.fields(["name", "secret"])?;
        let bytes = base64::decode(secret.required_text()?).map_err(|_| secret.fault("must be base64"))?;
        Provider::key(*algorithm, name.required_text()?, &bytes).map_err(|why| secret.fault(why))
    };
    non_empty(&keys)?.iter().map(key).collect()
}

fn kms<'a>(settings: &Field<'a>, plugins: &mut HashSet<&'a str>) -> Result<Provider, String> {
    let version = settings.at("apiVersion");
    version.require(version.text()? == "v2", "must be v2; move from KMS v1 with kube-apiserver first")?;
    let [_, name, endpoint, timeout] = settings.fields(["apiVersion", "name", "endpoint", "timeout"])?;
    name.require(!name.required_text()?.contains(':'), "must not contain a colon")?;
    name.require(plugins.insert(name.text()?), "is that of another KMS provider")?;
    let path = endpoint.text()?.strip_prefix("unix://").filter(|path| path.starts_with('/'));
    let path = path.ok_or_else(|| endpoint.fault("must be a socket, such as unix:///run/kms.sock"))?;
    let path = if path.starts_with("/@") { &path[1..] } else { path };
    Provider::kms(name.text()?, Address::Unix(path.into()), timeout.duration()?.unwrap_or(KMS_TIMEOUT))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "c2l4dGVlbiBieXRlcy4uLg==";

    fn read(rules: &str) -> Result<Encryption, String> {
        let text = format!(
            "\u{feff}apiVersion: apiserver.config.k8s.io/v1\r\nkind: EncryptionConfiguration\r\nresources: {rules}\r\n"
        );
        config_file::parse(
            text.replace("KEYS", &format!("{{keys: [{{name: k, secret: {SECRET}}}]}}")).as_bytes(),
            parse,
        )
    }

    #[test]
    fn a_resource_in_two_rules_has_the_providers_of_both() {
        let rules = "[{resources: [secrets], providers: [aesgcm: KEYS]}, {resources: [secrets, '*.apps'], providers: [identity: {}]}]";
        let encryption = read(rules).unwrap();
        let secrets = encryption.of("", "secrets");
        assert!(secrets.seal("/a", "x".into()).unwrap().0.starts_with(b"k8s:enc:aesgcm:v1:k:"));
        assert!(secrets.open("/a", b"plain").is_ok());
    }

    #[test]
    fn a_mistake_is_named_by_its_field_and_never_quotes_a_secret() {
        for (resources, provider, expected) in [
            ("", "identity: {}", "resources[0].resources must have at least one item"),
            ("Secrets", "identity: {}", "must be in lower case"),
            ("'*.', secrets", "identity: {}", "resources[0].resources[1] is hidden by \"*.\""),
            ("secrets, secrets.", "identity: {}", "is listed twice"),
            ("'secrets.*'", "identity: {}", "must name its group"),
            ("events.events.k8s.io", "identity: {}", "must be \"events\""),
            ("secrets", "{identity: {}, aescbc: KEYS}", "must have exactly one of"),
            ("secrets", "secretbox: KEYS", "secretbox.keys[0].secret must be 32 bytes"),
            ("secrets", "aescbc: {keys: [{name: k, secret: '!'}]}", "secret must be base64"),
            ("secrets", "aescbc: {keys: [{name: k, secret: YQ==}]}", "must be 16, 24 or 32 bytes"),
            ("secrets", "kms: {name: a, endpoint: 'unix:///a'}", "apiVersion must be v2"),
            ("secrets", "kms: {apiVersion: v2, name: a, endpoint: 'tcp://a'}", "must be a socket"),
        ] {
            let why = read(&format!("[{{resources: [{resources}], providers: [{provider}]}}]")).err().unwrap();
            assert!(why.contains(expected) && !why.contains(SECRET), "{why}");
        }
    }
}
