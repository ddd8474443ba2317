//! The security options of Windows containers.

use keelson_api::core::v1::WindowsSecurityContextOptions;

use super::all_containers;
use super::spec::Scope;
use crate::prelude::*;

const MAX_CREDENTIAL_KIB: usize = 64;
const MAX_DOMAIN_BYTES: usize = 255;
const MAX_USER_BYTES: usize = 104;
const NOT_IN_USER: &str = "\"/\\:;|=,+*?<>@[]";

pub(super) fn options(options: WindowsSecurityContextOptions<'_>, report: &mut Report) {
    report.check(options.gmsa_credential_spec_name(), |name, report| report.spelling(name, names::dns_subdomain));
    match options.gmsa_credential_spec().some() {
        Some(spec) if spec.is_empty() => report.invalid(spec, "gmsaCredentialSpec cannot be an empty string"),
        Some(spec) if spec.len() > MAX_CREDENTIAL_KIB << 10 => {
            report.invalid(spec, format_args!("gmsaCredentialSpec size must be under {MAX_CREDENTIAL_KIB} KiB"));
        }
        _ => {}
    }
    report.check(options.run_as_user_name(), |name, report| report.spelling(name, user_name));
}

/// `user` or `domain\user`.
fn user_name(name: &str) -> Vec<String> {
    let (domain, user) = name.split_once('\\').map_or((None, name), |(domain, user)| (Some(domain), user));
    if name.is_empty() {
        return vec!["runAsUserName cannot be an empty string".into()];
    } else if name.contains(|c: char| c.is_ascii_control()) {
        return vec!["runAsUserName cannot contain control characters".into()];
    } else if user.contains('\\') {
        return vec!["runAsUserName cannot contain more than one backslash".into()];
    }
    let faults = [
        (
            domain.is_some_and(|domain| domain.len() > MAX_DOMAIN_BYTES),
            format!("Domain length must be under {} characters", MAX_DOMAIN_BYTES + 1),
        ),
        (domain.is_some_and(|domain| !is_domain(domain)), "Domain doesn't match the NetBios nor the DNS format".into()),
        (user.is_empty(), "User cannot be empty".into()),
        (user.len() > MAX_USER_BYTES, format!("User length must not be longer than {MAX_USER_BYTES} characters")),
        (
            !user.is_empty() && user.trim_matches(['.', ' ']).is_empty(),
            "User cannot contain only periods or spaces".into(),
        ),
        (
            user.contains(|c| NOT_IN_USER.contains(c)),
            format!("User cannot contain the following characters: {NOT_IN_USER}"),
        ),
    ];
    faults.into_iter().filter(|fault| fault.0).map(|fault| format!("runAsUserName's {}", fault.1)).collect()
}

fn is_domain(domain: &str) -> bool {
    let is_net_bios = (1..=15).contains(&domain.chars().count())
        && !domain.starts_with('.')
        && !domain.contains(|c| "\\/:*?\"<>|".contains(c));
    is_net_bios || domain.split('.').all(|label| names::dns_label(&label.to_ascii_lowercase()).is_empty())
}

/// Either all of a pod's containers are host processes or none is.
pub(super) fn host_process(scope: Scope<'_>, report: &mut Report) {
    let spec = scope.spec;
    let of_pod = spec.security_context().or_zero().windows_options().or_zero().host_process().get();
    let (mut any, mut all) = (false, true);
    for container in all_containers(spec) {
        let own = container.security_context().or_zero().windows_options().or_zero().host_process();
        if let Some(of_pod) = of_pod.filter(|of_pod| own.get() == Some(!of_pod)) {
            report.invalid(
                own,
                format_args!("pod hostProcess value must be identical if both are specified, was {of_pod}"),
            );
        }
        let effective = own.get().or(of_pod) == Some(true);
        (any, all) = (any || effective, all && effective);
    }
    if !any {
        return;
    }
    if !all {
        report.invalid_value(
            spec,
            "",
            "If pod contains any hostProcess containers then all containers must be HostProcess containers",
        );
    }
    if !spec.host_network().get() {
        report.invalid(spec.host_network(), "hostNetwork must be true if pod contains any hostProcess containers");
    }
    if !scope.cx.settings.allow_privileged {
        report.forbidden(spec, "hostProcess containers are disallowed by cluster policy");
    }
}
