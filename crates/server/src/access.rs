//! Builds the authenticators and authorizers that the configuration asks for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use keelson_auth::authn::{
    self, Anonymous, Authentication, AuthenticationConfig, Authenticator, BearerTokens, BootstrapTokens,
    ClientCertificates, FrontProxy, ServiceAccounts, TokenFile, TokenWebhook,
};
use keelson_auth::authz::{
    self, Abac, AlwaysAllow, AlwaysDeny, Authorization, Authorizer, Link, NodeAuthorizer, Rbac, Webhook,
};
use keelson_controllers::{AuthenticationInfo, RequestHeaderInfo};
use keelson_net::{Live, Reloader, TrustStore, pem};
use keelson_registry::Registry;

use crate::StartError;
use crate::config::{self, AuthorizationMode};

/// What authentication is made of.
pub(crate) struct Authenticators {
    pub chain: Authentication,
    pub service_accounts: Arc<ServiceAccounts>,
}

/// The authenticators, which from now on also answer token requests and reviews.
pub(crate) fn authentication(
    config: &config::Authentication,
    modes: &[AuthorizationMode],
    registry: &Registry,
    reloader: &Reloader,
) -> Result<Authenticators, StartError> {
    let mut chain = Vec::<Arc<dyn Authenticator>>::new();
    let trust = |file: &Path| {
        let file = file.to_owned();
        let bundle =
            reloader.follow(vec![file.clone()], move |_| TrustStore::load(&file).map_err(|why| why.to_string()));
        bundle.map_err(StartError::new)
    };
    if let Some(proxy) = &config.front_proxy {
        chain.push(Arc::new(FrontProxy::new(trust(&proxy.client_ca_file)?, proxy.headers.clone())));
    }
    if let Some(file) = &config.client_ca_file {
        let reads_uids = registry.profile().has(keelson_api::Gate::AllowParsingUserUIDFromCertAuth);
        chain.push(Arc::new(ClientCertificates::new(trust(file)?).reading_uids(reads_uids)));
    }
    let mut tokens = BearerTokens { kinds: Vec::new(), audiences: config.service_accounts.own_audiences() };
    if let Some(file) = &config.token_file {
        tokens.kinds.push(Arc::new(TokenFile::load(file).map_err(StartError::new)?));
    }
    let service_accounts =
        ServiceAccounts::install(config.service_accounts.clone(), registry).map_err(StartError::new)?;
    tokens.kinds.push(service_accounts.clone());
    if config.bootstrap_tokens {
        tokens.kinds.push(Arc::new(BootstrapTokens(registry.collection("v1", "secrets").map_err(StartError::new)?)));
    }
    let own_issuers = &config.service_accounts.issuers;
    let providers = match (&config.config_file, &config.oidc) {
        (Some(file), _) => Some(AuthenticationConfig::follow(file, own_issuers, reloader)),
        (None, flags) => flags.as_ref().map(|flags| AuthenticationConfig::from_flags(flags, own_issuers, reloader)),
    };
    let providers = providers.transpose().map_err(StartError::new)?;
    let anonymous = anonymous(config, providers.as_ref().and_then(|file| file.get().anonymous.clone()), modes)?;
    if let Some(providers) = providers {
        tokens.kinds.push(Arc::new(providers));
    }
    if let Some(webhook) = &config.token_webhook {
        tokens.kinds.push(Arc::new(TokenWebhook::load(webhook, reloader).map_err(StartError::new)?));
    }
    let tokens = Arc::new(tokens);
    authn::serve_reviews(registry, tokens.clone()).map_err(StartError::new)?;
    chain.push(tokens);
    Ok(Authenticators { chain: Authentication::new(chain, anonymous), service_accounts })
}

fn anonymous(
    config: &config::Authentication,
    in_file: Option<Anonymous>,
    modes: &[AuthorizationMode],
) -> Result<Anonymous, StartError> {
    if in_file.is_some() && config.anonymous_is_stated {
        return Err(StartError::new(
            "--anonymous-auth and the anonymous field of --authentication-config conflict; give one",
        ));
    }
    Ok(match in_file.or(config.anonymous.then_some(Anonymous::Everywhere)) {
        // Together they would open the server to anyone who can reach it.
        Some(Anonymous::Everywhere) if modes.contains(&AuthorizationMode::AlwaysAllow) => Anonymous::Only(Vec::new()),
        chosen => chosen.unwrap_or(Anonymous::Only(Vec::new())),
    })
}

type Chain = Vec<Arc<dyn Authorizer>>;
type Builtin = BTreeMap<AuthorizationMode, Arc<dyn Authorizer>>;

/// The authorizers, which from now on also answer access reviews and judge writes of roles, and their kinds.
pub(crate) async fn authorization(
    config: &config::Authorization,
    registry: &Registry,
    reloader: &Reloader,
) -> Result<(Arc<Authorization>, Vec<AuthorizationMode>), StartError> {
    let rbac = Rbac::follow(registry).await.map_err(StartError::new)?;
    let modes = match &config.config_file {
        Some(file) => builtin_modes(&authz::load_chain(file, reloader).map_err(StartError::new)?),
        None => config.modes.clone(),
    };
    let authorizer = |mode| -> Result<Arc<dyn Authorizer>, String> {
        Ok(match mode {
            AuthorizationMode::AlwaysAllow => Arc::new(AlwaysAllow),
            AuthorizationMode::AlwaysDeny => Arc::new(AlwaysDeny),
            AuthorizationMode::Rbac => Arc::new(rbac.clone()),
            AuthorizationMode::Node => Arc::new(NodeAuthorizer::new(registry.clone())),
            AuthorizationMode::Abac => {
                Arc::new(Abac::load(config.policy_file.as_ref().ok_or("ABAC needs --authorization-policy-file")?)?)
            }
            AuthorizationMode::Webhook => {
                let options = config.webhook.as_ref().ok_or("Webhook needs --authorization-webhook-config-file")?;
                Arc::new(Webhook::load(options, reloader)?)
            }
        })
    };
    let chain: Chain = modes.iter().copied().map(authorizer).collect::<Result<_, _>>().map_err(StartError::new)?;
    let chain = match config.config_file.clone() {
        Some(file) => follow_chain(file, modes.iter().copied().zip(chain).collect(), reloader)?,
        None => chain.into(),
    };
    let authorization = Arc::new(Authorization::new(chain));
    authz::prevent_escalation(registry, &rbac, &authorization).map_err(StartError::new)?;
    authz::serve_reviews(registry, &authorization).map_err(StartError::new)?;
    Ok((authorization, modes))
}

fn builtin_modes(links: &[Link]) -> Vec<AuthorizationMode> {
    let mut modes: Vec<_> = links.iter().filter(|link| link.webhook.is_none()).map(|link| link.mode).collect();
    modes.sort();
    modes
}

/// Webhooks come and go with the file. The other authorizers only change places, since the start depends on them.
fn follow_chain(file: PathBuf, builtin: Builtin, reloader: &Reloader) -> Result<Live<Chain>, StartError> {
    let inner = reloader.clone();
    let chain = reloader.follow(vec![file.clone()], move |_| {
        let links = authz::load_chain(&file, &inner)?;
        if !builtin_modes(&links).iter().eq(builtin.keys()) {
            return Err("adding or removing an authorizer other than a webhook takes a restart".into());
        }
        let authorizer = |Link { mode, webhook }| -> Arc<dyn Authorizer> {
            match webhook {
                Some(webhook) => Arc::new(webhook),
                None => builtin[&mode].clone(),
            }
        };
        Ok(links.into_iter().map(authorizer).collect())
    });
    chain.map_err(StartError::new)
}

/// The files of the authorities whose client certificates count.
pub(crate) fn bundle_files(config: &config::Authentication) -> Vec<PathBuf> {
    config.front_proxy.iter().map(|proxy| &proxy.client_ca_file).chain(&config.client_ca_file).cloned().collect()
}

/// The names and prefixes of the headers by which a front proxy names a user, in lower case.
pub(crate) fn identity_headers(config: &config::Authentication) -> Vec<String> {
    let headers = config.front_proxy.iter().map(|proxy| &proxy.headers);
    let names = headers.flat_map(|headers| [&headers.username, &headers.uid, &headers.group, &headers.extra_prefixes]);
    names.flatten().map(|name| name.to_ascii_lowercase()).collect()
}

/// What extension servers are told about how clients are authenticated.
pub(crate) fn published(
    config: &config::Authentication,
    reloader: &Reloader,
) -> Result<Live<AuthenticationInfo>, StartError> {
    let config = config.clone();
    reloader
        .follow(bundle_files(&config), move |_| describe(&config).map_err(|why| why.to_string()))
        .map_err(StartError::new)
}

fn describe(config: &config::Authentication) -> Result<AuthenticationInfo, pem::PemError> {
    let request_header = |proxy: &config::FrontProxy| {
        let mut lists = vec![
            ("allowed-names", proxy.headers.allowed_names.clone()),
            ("username-headers", proxy.headers.username.clone()),
            ("group-headers", proxy.headers.group.clone()),
            ("extra-headers-prefix", proxy.headers.extra_prefixes.clone()),
        ];
        lists.extend((!proxy.headers.uid.is_empty()).then(|| ("uid-headers", proxy.headers.uid.clone())));
        Ok(RequestHeaderInfo { client_ca: pem::certificates_text(&proxy.client_ca_file)?, lists })
    };
    Ok(AuthenticationInfo {
        client_ca: config.client_ca_file.as_deref().map(pem::certificates_text).transpose()?,
        request_header: config.front_proxy.as_ref().map(request_header).transpose()?,
    })
}
