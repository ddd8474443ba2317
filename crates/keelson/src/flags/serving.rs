//! The values of the flags for the HTTPS port.

/// The suites that Go knows. Those without ECDHE and an AEAD can be named, and are never offered.
const CIPHER_SUITES: &str = "\
    TLS_AES_128_GCM_SHA256 TLS_AES_256_GCM_SHA384 TLS_CHACHA20_POLY1305_SHA256 \
    TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256 TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384 \
    TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305 TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256 \
    TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384 \
    TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305 TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256 \
    TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256 TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA \
    TLS_ECDHE_ECDSA_WITH_RC4_128_SHA TLS_ECDHE_RSA_WITH_3DES_EDE_CBC_SHA TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA \
    TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256 TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA TLS_ECDHE_RSA_WITH_RC4_128_SHA \
    TLS_RSA_WITH_3DES_EDE_CBC_SHA TLS_RSA_WITH_AES_128_CBC_SHA TLS_RSA_WITH_AES_128_CBC_SHA256 \
    TLS_RSA_WITH_AES_128_GCM_SHA256 TLS_RSA_WITH_AES_256_CBC_SHA TLS_RSA_WITH_AES_256_GCM_SHA384 \
    TLS_RSA_WITH_RC4_128_SHA";

pub(super) fn cipher_suite(name: &str) -> Result<String, &'static str> {
    let known = CIPHER_SUITES.split(' ').any(|suite| suite == name);
    known.then(|| name.into()).ok_or("give names such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256")
}

pub(super) fn hsts_directive(text: &str) -> Result<String, &'static str> {
    let is_age = text.strip_prefix("max-age=").is_some_and(|seconds| seconds.parse::<u64>().is_ok());
    let known = is_age || matches!(text, "includeSubDomains" | "preload");
    known.then(|| text.into()).ok_or("give max-age=SECONDS, includeSubDomains or preload")
}

pub(super) fn goaway_chance(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|chance| (0.0..=0.02).contains(chance)).ok_or("give a share from 0 to 0.02")
}
