//! Who gets in, and what they may do.

#![allow(clippy::unwrap_used, reason = "a failure here is a failed test")]

use futures_util::FutureExt;
use http::HeaderMap;
use keelson_auth::authn::{Anonymous, Authentication, BearerTokens, TokenFile, TokenFileError};
use keelson_auth::authz::{AlwaysAllow, AlwaysDeny, Attributes, Authorization, Target};
use keelson_auth::{MASTERS, User};
use keelson_net::Peer;
use std::sync::Arc;

fn server(tokens: &[u8], anonymous: bool) -> Result<Authentication, TokenFileError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, tokens).unwrap();
    let tokens = BearerTokens { kinds: vec![Arc::new(TokenFile::load(file.path())?)], audiences: Vec::new() };
    Ok(Authentication::new(
        vec![Arc::new(tokens)],
        if anonymous { Anonymous::Everywhere } else { Anonymous::Only(vec!["/livez".into()]) },
    ))
}

/// The user as `name:groups` or `401`, and the headers that are left.
fn ask(server: &Authentication, headers: &[(&str, &str)]) -> (String, HeaderMap) {
    let mut headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
    let peer = Peer::new(([127, 0, 0, 1], 1).into(), Vec::new());
    let user = server.authenticate("/api", &mut headers, &peer, &Default::default()).now_or_never().unwrap();
    (user.map_or("401".into(), |user| format!("{}:{}", user.name, user.groups.join("+"))), headers)
}

#[test]
fn a_bad_token_is_401_and_no_token_is_anonymous() {
    let (open, anonymous) = (server(b"t,al,1", true).unwrap(), "system:anonymous:system:unauthenticated");
    for (header, user) in
        [("bEARER t", "al:system:authenticated"), ("Bearer T", "401"), ("Bearer", anonymous), ("Basic t", anonymous)]
    {
        assert_eq!(ask(&open, &[("authorization", header)]), (user.into(), HeaderMap::new()));
    }
    assert_eq!(ask(&server(b"", false).unwrap(), &[]).0, "401");
}

#[test]
fn a_websocket_may_offer_its_token_as_a_subprotocol() {
    let offer = [("upgrade", "websocket"), ("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io.dA, v5")];
    let (user, left) = ask(&server(b"t,al,1", true).unwrap(), &offer);
    assert_eq!(user, "al:system:authenticated");
    assert_eq!(left["sec-websocket-protocol"], "v5");
}

#[test]
fn the_token_file_is_read_as_people_save_it() {
    let text = "\u{feff}t , \"a\"\"l\" ,1, \"dev, ops\"\r\n\r\n,,,\r\nu,bo,2\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>()] {
        let user = ask(&server(&bytes, true).unwrap(), &[("authorization", "Bearer t")]).0;
        assert_eq!(user, "a\"l:dev+ops+system:authenticated");
    }
}

#[test]
fn a_bad_line_is_named_without_its_token() {
    for line in ["hunter2,al", "hunter2,al,1,\"dev", "hunter2,a\"l,1"] {
        let error = server(format!("t,al,1\n{line}").as_bytes(), true).err().unwrap().to_string();
        assert!(error.starts_with("line 2 ") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn masters_need_no_authorizer() {
    let allowed = |chain: &Authorization, group, verb, path| {
        let attributes = Attributes { user: &User::new("u", [group]), verb, target: Target::Path(path) };
        chain.authorize(&attributes).now_or_never().unwrap().is_allowed()
    };
    let closed = Authorization::new(vec![Arc::new(AlwaysDeny) as _].into());
    assert!(allowed(&closed, MASTERS, "post", "/api") && !allowed(&closed, "dev", "get", "/readyz"));
    assert!(allowed(
        &Authorization::new(vec![Arc::new(AlwaysDeny) as _, Arc::new(AlwaysAllow) as _].into()),
        "dev",
        "get",
        "/api"
    ));
}
