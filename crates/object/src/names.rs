//! The rules for names, keys and other short strings.
//!
//! Each rule returns the reference's messages for what is wrong, and so nothing for a valid string.

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const LABEL_WITH_UNDERSCORE: &str = "_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?";
const NAME_PART: &str = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
const NAME_PART_RULE: &str = "consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
                              alphanumeric character";
const MAX_LABEL_BYTES: usize = 63;
const MAX_SUBDOMAIN_BYTES: usize = 253;

/// The messages for one string. A message is built only if its rule is broken.
#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn longer_than(limit: usize, text: &str) -> Self {
        Self::default().unless(text.len() <= limit, || format!("must be no more than {limit} characters"))
    }

    fn unless<M: Into<String>>(mut self, holds: bool, message: impl FnOnce() -> M) -> Self {
        if !holds {
            self.0.push(message().into());
        }
        self
    }

    /// A key that may become a file's name must not name another folder.
    fn climbing(self, text: &str) -> Self {
        self.unless(text != ".", || "must not be '.'")
            .unless(text != "..", || "must not be '..'")
            .unless(text == ".." || !text.starts_with(".."), || "must not start with '..'")
    }
}

fn explain(rule: &str, pattern: &str, examples: &[&str]) -> String {
    let examples: Vec<_> = examples.iter().map(|example| format!("'{example}', ")).collect();
    format!("{rule} (e.g. {}regex used for validation is '{pattern}')", examples.join(" or "))
}

fn dotted(label: &str) -> String {
    format!("{label}(\\.{label})*")
}

fn is_lower_or_digit(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Whether the text starts and ends with a `plain` byte, and has only those and `inner` between.
fn is_word(text: &str, plain: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(plain)
        && bytes.last().is_some_and(plain)
        && bytes.iter().all(|byte| plain(byte) || inner.contains(byte))
}

fn is_alphanumeric_or(text: &str, others: &[u8]) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || others.contains(&byte))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit())
}

fn is_label(text: &str) -> bool {
    is_word(text, is_lower_or_digit, b"-")
}

fn is_subdomain(text: &str) -> bool {
    text.split('.').all(is_label)
}

fn is_name_part(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

/// An RFC 1123 label, such as `my-name`.
pub fn dns_label(text: &str) -> Vec<String> {
    let rule = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start \
                and end with an alphanumeric character";
    let message = || match is_subdomain(text) {
        true => "must not contain dots".into(),
        false => explain(rule, LABEL, &["my-name", "123-abc"]),
    };
    Faults::longer_than(MAX_LABEL_BYTES, text).unless(is_label(text), message).0
}

/// An RFC 1123 subdomain, such as `example.com`.
pub fn dns_subdomain(text: &str) -> Vec<String> {
    let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and \
                must start and end with an alphanumeric character";
    let message = || explain(rule, &dotted(LABEL), &["example.com"]);
    Faults::longer_than(MAX_SUBDOMAIN_BYTES, text).unless(is_subdomain(text), message).0
}

/// A subdomain whose labels may hold underscores, such as `_sip._tcp.example.com`.
pub fn dns_subdomain_with_underscore(text: &str) -> Vec<String> {
    let rule = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', \
                and must start and end with an alphanumeric character";
    let valid = text.split('.').all(|part| is_word(part.strip_prefix('_').unwrap_or(part), is_lower_or_digit, b"-_"));
    let message = || explain(rule, &dotted(LABEL_WITH_UNDERSCORE), &["example.com"]);
    Faults::longer_than(MAX_SUBDOMAIN_BYTES, text).unless(valid, message).0
}

/// An RFC 1035 label, which starts with a letter.
pub fn dns_1035_label(text: &str) -> Vec<String> {
    let rule = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
                character, and end with an alphanumeric character";
    let message = || explain(rule, "[a-z]([-a-z0-9]*[a-z0-9])?", &["my-name", "abc-123"]);
    Faults::longer_than(MAX_LABEL_BYTES, text).unless(is_label(text) && !starts_with_digit(text), message).0
}

/// `*.` and a subdomain.
pub fn wildcard_dns_subdomain(text: &str) -> Vec<String> {
    let rule = "a wildcard DNS-1123 subdomain must start with '*.', followed by a valid DNS subdomain, which must \
                consist of lower case alphanumeric characters, '-' or '.' and end with an alphanumeric character";
    let message = || explain(rule, &format!("\\*\\.{}", dotted(LABEL)), &["*.example.com"]);
    Faults::longer_than(MAX_SUBDOMAIN_BYTES, text).unless(text.strip_prefix("*.").is_some_and(is_subdomain), message).0
}

/// A name with an optional subdomain in front, such as `example.com/MyName`: the key of a label or an annotation.
pub fn qualified_name(text: &str) -> Vec<String> {
    let rule = || explain(&format!("must {NAME_PART_RULE}"), NAME_PART, &["MyName", "my.name", "123-abc"]);
    let (faults, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            let prefix = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
            return vec![format!("a qualified name {} {prefix}", rule())];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".into()], name),
        Some((prefix, name)) => {
            (dns_subdomain(prefix).iter().map(|fault| format!("prefix part {fault}")).collect(), name)
        }
    };
    Faults(faults)
        .unless(!name.is_empty(), || "name part must be non-empty")
        .unless(name.len() <= MAX_LABEL_BYTES, || "name part must be no more than 63 characters")
        .unless(is_name_part(name), || format!("name part {}", rule()))
        .0
}

/// The value of a label, which may be empty.
pub fn label_value(text: &str) -> Vec<String> {
    let message = || {
        let rule = format!("a valid label must be an empty string or {NAME_PART_RULE}");
        explain(&rule, &format!("({NAME_PART})?"), &["MyValue", "my_value", "12345"])
    };
    Faults::longer_than(MAX_LABEL_BYTES, text).unless(text.is_empty() || is_name_part(text), message).0
}

/// A name that can stand as one segment of a URL's path.
pub fn path_segment(text: &str) -> Vec<String> {
    Faults::default()
        .unless(!matches!(text, "." | ".."), || format!("may not be '{text}'"))
        .unless(!text.contains('/'), || "may not contain '/'")
        .unless(!text.contains('%'), || "may not contain '%'")
        .0
}

/// A key of a ConfigMap or a Secret.
pub fn config_map_key(text: &str) -> Vec<String> {
    let rule = "a valid config key must consist of alphanumeric characters, '-', '_' or '.'";
    let message = || explain(rule, "[-._a-zA-Z0-9]+", &["key.name", "KEY_NAME", "key-name"]);
    Faults::longer_than(MAX_SUBDOMAIN_BYTES, text).unless(is_alphanumeric_or(text, b"-._"), message).climbing(text).0
}

/// The name of an environment variable, by the strict rule.
pub fn env_var_name(text: &str) -> Vec<String> {
    let rule = "a valid environment variable name must consist of alphabetic characters, digits, '_', '-', or '.', \
                and must not start with a digit";
    let message = || explain(rule, "[-._a-zA-Z][-._a-zA-Z0-9]*", &["my.env-name", "MY_ENV.NAME", "MyEnvName1"]);
    Faults::default().unless(is_alphanumeric_or(text, b"-._") && !starts_with_digit(text), message).climbing(text).0
}

/// The name of an environment variable: printable ASCII without `=`.
pub fn relaxed_env_var_name(text: &str) -> Vec<String> {
    let rule = "a valid environment variable name must consist only of printable ASCII characters other than '='";
    Faults::default()
        .unless(!text.is_empty(), || "environment variable name must be non-empty")
        .unless(text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'='), || rule)
        .0
}

/// An identifier of the C language.
pub fn c_identifier(text: &str) -> Vec<String> {
    let rule = "a valid C identifier must start with alphabetic character or '_', followed by a string of \
                alphanumeric characters or '_'";
    let message = || explain(rule, "[A-Za-z_][A-Za-z0-9_]*", &["my_name", "MY_NAME", "MyName"]);
    Faults::default().unless(is_alphanumeric_or(text, b"_") && !starts_with_digit(text), message).0
}

/// The name of a port: an IANA service name.
pub fn port_name(text: &str) -> Vec<String> {
    let known_bytes = !text.is_empty() && text.bytes().all(|byte| is_lower_or_digit(&byte) || byte == b'-');
    Faults::longer_than(15, text)
        .unless(known_bytes, || "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)")
        .unless(text.bytes().any(|byte| byte.is_ascii_lowercase()), || "must contain at least one letter (a-z)")
        .unless(!text.contains("--"), || "must not contain consecutive hyphens")
        .unless(!text.starts_with('-') && !text.ends_with('-'), || "must not begin or end with a hyphen")
        .0
}

/// The name of an HTTP header.
pub fn http_header_name(text: &str) -> Vec<String> {
    let rule = "a valid HTTP header must consist of alphanumeric characters or '-'";
    Faults::default().unless(is_alphanumeric_or(text, b"-"), || explain(rule, "[-A-Za-z0-9]+", &["X-Header-Name"])).0
}

/// Digits and a percent sign.
pub fn percent(text: &str) -> Vec<String> {
    let rule = "a valid percent string must be a numeric string followed by an ending '%'";
    let valid = text.strip_suffix('%').is_some_and(|digits| is_word(digits, u8::is_ascii_digit, b""));
    Faults::default().unless(valid, || explain(rule, "[0-9]+%", &["1%", "93%"])).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_tells_valid_from_invalid() {
        let check = |rule: fn(&str) -> Vec<String>, valid: &[&str], invalid: &[&str]| {
            valid.iter().for_each(|text| assert_eq!(rule(text), [""; 0], "{text}"));
            invalid.iter().for_each(|text| assert!(!rule(text).is_empty(), "{text}"));
        };
        check(dns_label, &["a", "1-a", &"a".repeat(63)], &["", "A", "-a", "a-", "a.b", "a\n", &"a".repeat(64)]);
        check(dns_subdomain, &["a.b-c", &"a".repeat(253)], &["", "a.", "a..b", "a.-b", "é", &"a".repeat(254)]);
        check(dns_subdomain_with_underscore, &["_a._b_c.d"], &["_", "__a", "a_"]);
        check(dns_1035_label, &["a1"], &["1a", ""]);
        check(wildcard_dns_subdomain, &["*.a.b"], &["*", "a.b", "*.*.a"]);
        check(qualified_name, &["A_b.c", "a.b/C"], &["", "/a", "a/", "A/b", "a/b/c", "_a"]);
        check(label_value, &["", "A_1"], &["a/b", "a "]);
        check(path_segment, &["", "a:b c", "..."], &[".", "..", "a/b", "a%"]);
        check(config_map_key, &[".a", "a..b"], &["", ".", "..", "..a", "a/b"]);
        check(env_var_name, &["a.b-1"], &["1a", "..a", ""]);
        check(relaxed_env_var_name, &["1 a!"], &["", "a=b", "é", "\t"]);
        check(c_identifier, &["_a1"], &["1a", "a-b"]);
        check(port_name, &["http-2"], &["80", "a--b", "-a", "HTTP", "abcdefghijklmnop"]);
        check(http_header_name, &["X-A"], &["", "a_b"]);
        check(percent, &["0%", "200%"], &["%", "1", "-1%"]);
    }

    #[test]
    fn messages_have_the_words_of_the_reference() {
        assert_eq!(dns_label("a.b"), ["must not contain dots"]);
        assert_eq!(qualified_name("/")[..2], ["prefix part must be non-empty", "name part must be non-empty"]);
        let expected = "a valid percent string must be a numeric string followed by an ending '%' (e.g. '1%',  or \
                        '93%', regex used for validation is '[0-9]+%')";
        assert_eq!(percent("x"), [expected]);
    }
}
