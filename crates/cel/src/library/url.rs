//! URLs, by the lenient rules of Go's parser.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Args, Table, network};
use crate::cost::Price::*;
use crate::val::{Entries, Fault, Outcome, Val, quoted};

pub(super) const FUNCTIONS: Table = &[
    ("url(string) url", Rewrite, url),
    ("isURL(string) bool", Unit, |args| {
        args.work.allocate(args.text(0).len()).map(|()| check(args.text(0)).is_ok().into())
    }),
    ("getScheme(self url) string", Unit, |args| args.string(&receiver(args)?.scheme)),
    ("getHost(self url) string", Unit, |args| args.string(&receiver(args)?.host)),
    ("getHostname(self url) string", Unit, |args| args.string(receiver(args)?.host_and_port().0)),
    ("getPort(self url) string", Unit, |args| args.string(receiver(args)?.host_and_port().1)),
    ("getEscapedPath(self url) string", Unit, |args| args.string(&receiver(args)?.escaped_path)),
    ("getQuery(self url) map(string, list(string))", Unit, query),
];

#[derive(Default)]
pub(crate) struct Url {
    /// As it was written, with the scheme in lower case.
    pub text: String,
    scheme: String,
    host: String,
    escaped_path: String,
    query: String,
}

/// Checks that the text is an absolute URL or an absolute path.
pub(crate) fn check(text: &str) -> Result<(), String> {
    Url::parse(text, true).map(drop)
}

impl Url {
    /// In a request's URL, `#` is an ordinary character.
    fn parse(text: &str, is_request: bool) -> Result<Self, String> {
        let (main, fragment) = text.split_once('#').filter(|_| !is_request).unwrap_or((text, ""));
        let url = Self::parts(main, is_request).map_err(|why| format!("parse {}: {why}", quoted(main)))?;
        unescape(fragment).map_err(|why| format!("parse {}: {why}", quoted(text)))?;
        Ok(Self { text: format!("{}{}", url.scheme, &text[url.scheme.len()..]), ..url })
    }

    fn parts(text: &str, is_request: bool) -> Result<Self, String> {
        match text {
            _ if text.contains(|c: char| c.is_ascii_control()) => {
                return Err("net/url: invalid control character in URL".into());
            }
            _ if text.starts_with(':') => return Err("missing protocol scheme".into()),
            "" => return Err("empty url".into()),
            "*" => return Ok(Self { escaped_path: "*".into(), ..Self::default() }),
            _ => {}
        }
        let is_scheme =
            |scheme: &str| scheme.starts_with(|c: char| c.is_ascii_alphabetic()) && consists_of(scheme, "+-.");
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let has_authority = !scheme.is_empty() || !(is_request || rest.starts_with("///"));
        let (host, path) = match rest.strip_prefix("//").filter(|_| has_authority) {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (host(authority)?, path)
            }
            None if rest.starts_with('/') => (String::new(), rest),
            None if scheme.is_empty() => return Err("invalid URI for request".into()),
            None => (String::new(), ""),
        };
        let (scheme, query) = (scheme.to_ascii_lowercase(), query.into());
        Ok(Self { text: String::new(), scheme, host, escaped_path: escaped_path(path)?, query })
    }

    fn host_and_port(&self) -> (&str, &str) {
        let (name, port) = self.host.rsplit_once(':').filter(|(_, port)| is_port(port)).unwrap_or((&self.host, ""));
        (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
    }
}

fn consists_of(text: &str, punctuation: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

fn host(authority: &str) -> Result<String, String> {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let (literal, port) = match host.rfind('[') {
        Some(at) => {
            host[at + 1..].rsplit_once(']').map(|(literal, port)| (Some(literal), port)).ok_or("missing ']' in host")?
        }

        None => (None, &host[host.rfind(':').unwrap_or(host.len())..]),
    };
    if !port.is_empty() && !port.strip_prefix(':').is_some_and(is_port) {
        return Err(format!("invalid port {} after host", quoted(port)));
    }
    let decoded = unescape(host)?;
    for (at, c) in host.match_indices(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric()) {
        match c {
            // Only what is not ASCII may be escaped, and the percent sign itself.
            "%" if host.as_bytes()[at + 1] < b'8' && !host[at..].starts_with("%25") => {
                return Err(format!("invalid URL escape {}", quoted(&host[at..at + 3])));
            }
            _ if consists_of(c, "%-_.~!$&'()*+,;=:[]<>\"") => {}
            _ => return Err(format!("invalid character {} in host name", quoted(c))),
        }
    }
    if let Some(literal) = literal
        && network::parse_address(literal).map_err(|why| format!("invalid host: {why}"))?.0.is_ipv4()
    {
        return Err("invalid IP-literal".into());
    }
    if !consists_of(user, "-._:~!$&'()*+,;=%@") {
        return Err("net/url: invalid userinfo".into());
    }
    unescape(user).map(|_| String::from_utf8_lossy(&decoded).into())
}

fn unescape(text: &str) -> Result<Vec<u8>, String> {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part.get(..2).filter(|digits| !digits.starts_with('+'));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.ok_or_else(|| format!("invalid URL escape {}", quoted(&format!("%{part:.2}"))))?);
        bytes.extend(&part.as_bytes()[2..]);
    }
    Ok(bytes)
}

/// The path as it was written if that is a valid way to escape it, and otherwise escaped anew.
fn escaped_path(path: &str) -> Result<String, String> {
    let decoded = unescape(path)?;
    if consists_of(path, "-_.~$&+,/:;=@!'()*[]%") {
        return Ok(path.into());
    }
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    Ok(decoded.into_iter().map(escape).collect())
}

fn url(args: &Args<'_>) -> Outcome {
    args.work.allocate(4 * args.text(0).len())?;
    let url = check(args.text(0)).and_then(|()| Url::parse(args.text(0), false));
    Ok(Val::Url(Arc::new(url.map_err(|why| format!("URL parse error during conversion from string: {why}"))?)))
}

fn receiver<'a>(args: &Args<'a>) -> Result<&'a Url, Fault> {
    if let Val::Url(url) = &args.values[0] { Ok(url) } else { Err(Fault::no_overload()) }
}

/// Malformed pairs are left out.
fn query(args: &Args<'_>) -> Outcome {
    let decode =
        |text: &str| unescape(&text.replace('+', " ")).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for pair in receiver(args)?.query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        if let (Ok(key), Ok(value)) = (decode(key), decode(value)) {
            values.entry(key).or_default().push(args.string(&value)?);
        }
    }
    let mut entries = Entries::default();
    for (key, values) in values {
        entries.insert(key.into(), values.into(), args.work)?;
    }
    Ok(entries.into())
}
