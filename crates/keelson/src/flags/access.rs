//! The flags for OpenID providers, webhooks and authorizers.

use keelson_server::config::{Authorization, AuthorizationMode, OidcOptions, WebhookOptions};

use super::Flags;

impl Flags {
    pub(super) fn is_given(&self, name: &str) -> bool {
        self.given.get(name).is_some_and(|values| !values.is_empty())
    }

    /// The first flag given whose name starts with `prefix`.
    fn first_given(&self, prefix: &str) -> Option<&'static str> {
        self.given.keys().copied().find(|name| name.starts_with(prefix) && self.is_given(name))
    }

    fn exclude(&mut self, file_flag: &str, prefix: &str) {
        if let Some(other) = self.first_given(prefix).filter(|_| self.is_given(file_flag)) {
            self.mistakes.push(format!("--{file_flag} and --{other} conflict; give one"));
        }
    }

    pub(super) fn oidc(&mut self) -> Option<OidcOptions> {
        self.exclude("authentication-config", "oidc-");
        if self.is_given("oidc-issuer-url") != self.is_given("oidc-client-id") {
            self.mistakes.push("--oidc-issuer-url and --oidc-client-id go together; give both".into());
        }
        let required_claims = self.each("oidc-required-claim", |text| {
            let pair = text.split_once('=').map(|(claim, value)| (claim.trim().into(), value.trim().into()));
            pair.ok_or("write claim=value")
        });
        let algorithms = self.each("oidc-signing-algs", |name| match name.split_at_checked(2) {
            Some(("RS" | "PS" | "ES", "256" | "384" | "512")) => Ok(name.into()),
            _ => Err("give RS, PS or ES with 256, 384 or 512, such as RS256"),
        });
        Some(OidcOptions {
            issuer_url: self.text("oidc-issuer-url")?,
            client_id: self.text("oidc-client-id")?,
            ca_file: self.path("oidc-ca-file"),
            username_claim: self.text("oidc-username-claim").unwrap_or_default(),
            username_prefix: self.text("oidc-username-prefix"),
            groups_claim: self.text("oidc-groups-claim").unwrap_or_default(),
            groups_prefix: self.text("oidc-groups-prefix").unwrap_or_default(),
            required_claims,
            algorithms,
        })
    }

    /// The webhook whose flags start with `prefix`. Those for how long a yes and a no are kept end in `ttls`.
    pub(super) fn webhook(&mut self, prefix: &str, ttls: [&str; 2]) -> Option<WebhookOptions> {
        let kubeconfig = self.path(&format!("{prefix}-config-file"))?;
        let mut version = self.each(&format!("{prefix}-version"), |version| match version {
            "v1" | "v1beta1" => Ok(version.into()),
            _ => Err("give v1 or v1beta1"),
        });
        let [accepted_ttl, refused_ttl] = ttls.map(|ttl| self.duration(&format!("{prefix}-{ttl}")));
        Some(WebhookOptions { kubeconfig, version: version.pop().unwrap_or_default(), accepted_ttl, refused_ttl })
    }

    pub(super) fn authorization(&mut self) -> Authorization {
        self.exclude("authorization-config", "authorization-mode");
        self.exclude("authorization-config", "authorization-webhook-");
        let config_file = self.path("authorization-config");
        let mut modes = Vec::new();
        if config_file.is_none() {
            modes = self.each("authorization-mode", AuthorizationMode::named);
            for (mode, name, flag) in [
                (AuthorizationMode::Abac, "ABAC", "authorization-policy-file"),
                (AuthorizationMode::Webhook, "Webhook", "authorization-webhook-config-file"),
            ] {
                if modes.contains(&mode) != self.is_given(flag) {
                    self.mistakes.push(format!("--authorization-mode={name} and --{flag} go together; give both"));
                }
            }
        }
        let webhook = self.webhook("authorization-webhook", ["cache-authorized-ttl", "cache-unauthorized-ttl"]);
        Authorization { modes, config_file, policy_file: self.path("authorization-policy-file"), webhook }
    }
}
