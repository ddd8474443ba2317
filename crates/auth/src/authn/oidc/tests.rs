use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use keelson_net::Reloader;
use keelson_object::value;

use super::*;
use crate::config_file;

const FILE: &str = "\u{feff}apiVersion: apiserver.config.k8s.io/v1\r
kind: AuthenticationConfiguration\r
anonymous: {enabled: true, conditions: [{path: /livez}]}
jwt:
- issuer: {url: 'https://id.example.com', audiences: [kube]}
  claimValidationRules: [{claim: tenant, requiredValue: acme}]
  claimMappings:
    username: {expression: claims.sub}
    groups: {claim: groups, prefix: 'team:'}
    extra: [{key: example.com/a, valueExpression: 'claims.?a.orValue([])'}]
  userValidationRules: [{expression: \"user.username != 'root'\"}]
";

fn read(text: &str, old: Option<&AuthenticationConfig>) -> Result<AuthenticationConfig, String> {
    config_file::parse(text.as_bytes(), |root| {
        AuthenticationConfig::read(&root, &["https://own".into()], &Default::default(), old)
    })
}

#[test]
fn claims_become_a_user_only_if_every_rule_holds() {
    let config = read(FILE, None).unwrap();
    assert_eq!(config.anonymous, Some(Anonymous::Only(vec!["/livez".into()])));
    let user = |claims| config.providers[0].rules.user(&claims);
    assert_eq!(user(value!({"tenant": "acme", "sub": "al", "groups": "g"})), Ok(User::new("al", ["team:g"])));
    for claims in [
        value!({"sub": "al"}),
        value!({"tenant": "acme"}),
        value!({"tenant": "acme", "sub": ""}),
        value!({"tenant": "acme", "sub": "root"}),
        value!({"tenant": "acme", "sub": "al", "a": [1]}),
        value!({"tenant": "acme", "sub": "al", "_claim_names": {"groups": "elsewhere"}}),
    ] {
        assert!(user(claims.clone()).is_err(), "{claims}");
    }
}

#[test]
fn a_mistake_is_refused_by_its_field() {
    for (right, wrong, named) in [
        (
            "userValidationRules",
            "userValidationRule",
            "jwt[0] has the unknown or unsupported field \"userValidationRule\"",
        ),
        ("audiences: [kube]", "audiences: [kube], egressSelectorType: etcd", "egressSelectorType must be"),
        ("[kube]", "[kube, cli]", "audienceMatchPolicy must be MatchAny"),
        ("[kube]", "[]", "audiences is required"),
        ("https://id", "http://id", "url must be an https URL"),
        ("id.example.com", "own", "--service-account-issuer"),
        ("claims.sub", "claims.email", "claims.email_verified"),
        ("claims.sub", "claim.sub", "username.expression is invalid"),
        (" != 'root'", "", "must evaluate to bool"),
        (", prefix: 'team:'", "", "groups.prefix is required"),
        ("example.com/a", "x.k8s.io/a", "reserves"),
        ("enabled: true", "enabled: false", "anonymous.enabled"),
        ("jwt:", "jwt: []\njwt:", "already set"),
    ] {
        let error = read(&FILE.replace(right, wrong), None).err().unwrap();
        assert!(error.contains(named), "{error}");
    }
}

#[test]
fn a_reload_keeps_fetched_keys_and_cannot_open_anonymous_paths() {
    let old = read(FILE, None).unwrap();
    let new = read(&FILE.replace("acme", "other"), Some(&old)).unwrap();
    assert!(Arc::ptr_eq(&old.providers[0].keys, &new.providers[0].keys));
    assert!(read(&FILE.replace("/livez", "/api"), Some(&old)).is_err());
}

#[test]
fn flags_prefix_a_name_with_its_issuer_unless_it_is_an_email() {
    for (claim, prefix, name) in
        [("sub", None, "https://id#al"), ("sub", Some("-"), "al"), ("sub", Some("x:"), "x:al"), ("email", None, "a@b")]
    {
        let flags = OidcOptions {
            issuer_url: "https://id".into(),
            client_id: "kube".into(),
            username_claim: claim.into(),
            username_prefix: prefix.map(String::from),
            ..OidcOptions::default()
        };
        let config = AuthenticationConfig::from_flags(&flags, &[], &Reloader::default()).unwrap().get();
        assert_eq!(config.providers[0].rules.user(&value!({"sub": "al", "email": "a@b"})).unwrap().name, name);
    }
}

#[test]
fn a_token_counts_only_for_its_audience_its_time_and_an_allowed_algorithm() {
    let provider = Provider { algorithms: vec!["RS256".into()], ..read(FILE, None).unwrap().providers.remove(0) };
    for (algorithm, claims, is_valid) in [
        ("RS256", value!({"aud": ["x", "kube"], "exp": 1000.5, "nbf": 1060}), true),
        ("PS256", value!({"aud": "kube", "exp": 2000}), false),
        ("RS256", value!({"aud": "x", "exp": 2000}), false),
        ("RS256", value!({"aud": "kube"}), false),
        ("RS256", value!({"aud": "kube", "exp": 1000}), false),
        ("RS256", value!({"aud": "kube", "exp": 2000, "nbf": 1061}), false),
    ] {
        let parts = [&value!({"alg": algorithm}), &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let token = parts.join(".") + ".";
        assert_eq!(provider.check_validity(&Jwt::parse(&token).unwrap(), 1000).is_ok(), is_valid, "{claims}");
    }
}
