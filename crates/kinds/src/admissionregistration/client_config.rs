//! Where a webhook is: at a URL, or behind a Service.

use keelson_api::admissionregistration::v1::{ServiceReference, WebhookClientConfig};
use keelson_object::Quoted;

use crate::prelude::*;

const FORM: &str = "; desired format: https://host[/path]";

/// The address of an admission or conversion webhook.
pub fn validate(config: WebhookClientConfig<'_>, report: &mut Report) {
    match (config.url().some(), config.service().some()) {
        (Some(url), None) => validate_url(url, report),
        (None, Some(service)) => validate_service(service, report),
        _ => report.required(config, "exactly one of url or service is required"),
    }
}

fn validate_service(service: ServiceReference<'_>, report: &mut Report) {
    // The reference has the paths of these two the wrong way round.
    report.require(service.name().reported_at(service.namespace()));
    report.require(service.namespace().reported_at(service.name()));
    rules::service_port(service.port().or_zero(), report);
    let path = service.path().or_zero();
    match path.get() {
        "" | "/" => return,
        "//" => return report.invalid(path, "segment[0] may not be empty"),
        _ if !path.starts_with('/') => report.invalid(path, "must start with a '/'"),
        _ => {}
    }
    // The first byte is skipped even if it is no slash.
    let rest = String::from_utf8_lossy(&path.as_bytes()[1..]);
    for (index, segment) in rest.strip_suffix('/').unwrap_or(&rest).split('/').enumerate() {
        if segment.is_empty() {
            report.invalid(path, format_args!("segment[{index}] may not be empty"));
        } else {
            names::dns_subdomain(segment)
                .iter()
                .for_each(|fault| report.invalid(path, format_args!("segment[{index}]: {fault}")));
        }
    }
}

fn validate_url(text: Str<'_>, report: &mut Report) {
    let url = match Url::parse(&text) {
        Ok(url) => url,
        Err(fault) => {
            let shown = Quoted(text.split('#').next().unwrap_or_default());
            return report.required(text, format_args!("url must be a valid URL: parse {shown}: {fault}{FORM}"));
        }
    };
    if !url.scheme.eq_ignore_ascii_case("https") {
        report.invalid_value(
            text,
            url.scheme.to_lowercase(),
            format_args!("'https' is the only allowed URL scheme{FORM}"),
        );
    }
    if url.host.is_empty() {
        report.invalid_value(text, "", format_args!("host must be specified{FORM}"));
    }
    if let Some(user) = url.user {
        // A password stays out of the message.
        let shown = user.split_once(':').map_or(user.into(), |(name, _)| format!("{name}:xxxxx"));
        report.invalid_value(text, shown, "user information is not permitted in the URL");
    }
    for (part, name) in [(url.fragment, "fragments"), (url.query, "query parameters")] {
        if !part.is_empty() {
            report.invalid_value(text, part, format_args!("{name} are not permitted in the URL"));
        }
    }
}

/// The parts of a URL, split as leniently as the reference splits them.
struct Url<'a> {
    scheme: &'a str,
    user: Option<&'a str>,
    host: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl<'a> Url<'a> {
    fn parse(text: &'a str) -> Result<Self, String> {
        let (rest, fragment) = text.split_once('#').unwrap_or((text, ""));
        if rest.contains(|c: char| c.is_ascii_control()) {
            return Err("net/url: invalid control character in URL".into());
        }
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let is_scheme = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphabetic())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = match rest.split_once(':') {
            Some(("", _)) => return Err("missing protocol scheme".into()),
            Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
            Some((start, _)) if !start.contains('/') => {
                return Err("first path segment in URL cannot contain colon".into());
            }
            _ => ("", rest),
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None if scheme.is_empty() || rest.starts_with('/') => ("", rest),
            None => ("", ""),
        };
        let (user, host) = authority.rsplit_once('@').map_or((None, authority), |(user, host)| (Some(user), host));
        check_host(host)?;
        [host, path, fragment].into_iter().try_for_each(check_escapes)?;
        Ok(Self { scheme, user, host, query, fragment })
    }
}

fn check_host(host: &str) -> Result<(), String> {
    let port = match host.starts_with('[') {
        true => host.rsplit_once(']').ok_or("missing ']' in host")?.1,
        false => host.rfind(':').map_or("", |at| &host[at..]),
    };
    if !port.is_empty()
        && !port.strip_prefix(':').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return Err(format!("invalid port {} after host", Quoted(port)));
    }
    match host.matches([' ', '\\', '^', '`', '{', '|', '}']).next() {
        Some(character) => Err(format!("invalid character {} in host name", Quoted(character))),
        None => Ok(()),
    }
}

fn check_escapes(part: &str) -> Result<(), String> {
    for (at, _) in part.match_indices('%') {
        let escape: String = part[at..].chars().take(3).collect();
        if escape.chars().filter(char::is_ascii_hexdigit).count() != 2 {
            return Err(format!("invalid URL escape {}", Quoted(&escape)));
        }
    }
    Ok(())
}
