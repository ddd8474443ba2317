//! Image references, as far as the default pull policy depends on them.

const MAX_NAME_BYTES: usize = 255;
const DEFAULT_PREFIX: &str = "docker.io/library/";

/// An image that may change under its name is always pulled. A reference that cannot be parsed is not such an image.
pub(super) fn pull_policy(reference: &str) -> &'static str {
    let (named, digest) = reference.split_once('@').map_or((reference, None), |(named, digest)| (named, Some(digest)));
    let (name, tag) = match named.rsplit_once(':') {
        Some((name, tag)) if !tag.contains('/') => (name, Some(tag)),
        _ => (named, None),
    };
    let floats = tag.map_or(digest.is_none(), |tag| tag == "latest");
    if floats && is_name(name) && digest.is_none_or(is_digest) && !is_hex(reference, 64) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

fn is_name(name: &str) -> bool {
    let (path, implied) = match name.split_once('/') {
        Some((first, path)) if is_registry(first) => (path, 0),
        Some(_) => (name, "docker.io/".len()),
        None => (name, DEFAULT_PREFIX.len()),
    };
    name.len() + implied <= MAX_NAME_BYTES && path.split('/').all(is_path_component)
}

/// A first component is a registry only if it could not be a user's name.
fn is_registry(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "0"));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_host = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => !address.is_empty() && address.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':'),
        None => host.split('.').all(is_label),
    };
    (text == "localhost" || text.contains(|c: char| c == '.' || c == ':' || c.is_ascii_uppercase()))
        && is_host
        && !port.is_empty()
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_path_component(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |gap: &str| matches!(gap, "." | "_" | "__") || gap.bytes().all(|byte| byte == b'-');
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.split(is_plain).all(is_separator)
}

fn is_digest(text: &str) -> bool {
    let lengths = [("sha256:", 64), ("sha384:", 96), ("sha512:", 128)];
    lengths.iter().any(|(algorithm, length)| text.strip_prefix(algorithm).is_some_and(|hex| is_hex(hex, *length)))
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::pull_policy;

    #[test]
    fn only_a_valid_reference_to_latest_is_always_pulled() {
        let digest = format!("sha256:{}", "a".repeat(64));
        for image in ["nginx", "nginx:latest", "Host:5000/a__b/c--d", &format!("nginx:latest@{digest}")] {
            assert_eq!(pull_policy(image), "Always", "{image}");
        }
        for image in ["", "nginx:1", "Nginx", "a b", "a..b", "nginx:latest@sha256:0", &format!("nginx@{digest}")] {
            assert_eq!(pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
