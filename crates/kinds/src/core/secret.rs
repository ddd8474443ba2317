//! Secret. No message here shows a value.

use keelson_api::Profile;
use keelson_api::core::v1::{Secret, SecretMut};
use keelson_object::{base64, json};

use super::config_map::{MAX_DATA_BYTES, validate_sealed};
use crate::prelude::*;

pub(super) fn resource() -> Resource {
    Resource::namespaced::<Secrets>("secrets").selectable("type", |secret| secret.type_().into()).build()
}

struct Secrets;

impl Strategy for Secrets {
    type Kind = Secret<'static>;

    const COLUMNS: &[Column] = &[
        Column::NAME,
        Column::text("Type", "What the secret is for."),
        Column::text("Data", "The number of keys."),
        Column::AGE,
    ];

    fn default(mut secret: SecretMut<'_>, _: &Profile) {
        secret.type_().default_to("Opaque");
        let plain = secret.view().string_data().iter();
        let encoded: Vec<_> = plain.map(|(key, value)| (key.to_owned(), base64::encode(value.get()))).collect();
        secret.data().extend(encoded);
        secret.string_data().clear();
    }

    fn validate(secret: Secret<'_>, old: Option<Secret<'_>>, _: &Context<'_>, report: &mut Report) {
        if let Some(old) = old {
            metadata::validate_update_strictly(secret.metadata(), old.metadata(), report);
            report.immutable(secret.type_(), old.type_());
            validate_sealed(secret.immutable(), old.immutable(), [(secret.data().cast(), old.data().cast())], report);
        }
        metadata::validate_strictly(secret.metadata(), names::dns_subdomain, report);
        for (key, value) in secret.data().iter() {
            report.spelling_at(value, key, names::config_map_key);
        }
        if secret.data().iter().map(|(_, value)| value.size()).sum::<usize>() > MAX_DATA_BYTES {
            report.too_long(secret.data(), MAX_DATA_BYTES);
        }
        validate_keys_for_type(secret, report);
    }

    fn warn(secret: Secret<'_>, _: Option<Secret<'_>>, _: &Context<'_>, report: &mut Report) {
        if secret.type_() == "kubernetes.io/tls"
            && let Err(fault) =
                rules::pem::check_key_pair(&secret.data().at("tls.crt").get(), &secret.data().at("tls.key").get())
        {
            report.warn_plainly(fault);
        }
    }

    fn row(secret: Secret<'_>, now: Time) -> Row {
        row![secret.metadata().name(), secret.type_(), secret.data().len(), age(secret.metadata(), now)]
    }
}

fn validate_keys_for_type(secret: Secret<'_>, report: &mut Report) {
    let data = secret.data();
    let mut require_keys = |keys: &[&'static str]| {
        keys.iter().filter(|key| !data.contains_key(key)).for_each(|key| report.required(data.at(key), ""));
    };
    match secret.type_().get() {
        "kubernetes.io/tls" => require_keys(&["tls.crt", "tls.key"]),
        "kubernetes.io/basic-auth" if !data.contains_key("username") && !data.contains_key("password") => {
            require_keys(&["username", "password"]);
        }
        "kubernetes.io/ssh-auth" => drop(report.require(data.at("ssh-privatekey"))),
        "kubernetes.io/service-account-token" => {
            report.require(secret.metadata().annotations().at("kubernetes.io/service-account.name"));
        }
        "kubernetes.io/dockercfg" => validate_docker_config(secret, ".dockercfg", report),
        "kubernetes.io/dockerconfigjson" => validate_docker_config(secret, ".dockerconfigjson", report),
        _ => {}
    }
}

fn validate_docker_config(secret: Secret<'_>, key: &'static str, report: &mut Report) {
    let Some(config) = secret.data().get(key) else { return report.required(secret.data().at(key), "") };
    let fault = match json::parse(&config.get()) {
        Ok(Value::Map(_) | Value::Null) => return,
        Ok(other) => {
            format!("json: cannot unmarshal {} into Go value of type map[string]interface {{}}", other.type_name())
        }
        Err(error) => error.to_string(),
    };
    report.invalid_value(config, "<secret contents redacted>", fault);
}
