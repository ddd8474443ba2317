//! Builds the authenticators and authorizers that the configuration asks for.

use std::path::Path;
use std::sync::Arc;

use keelson_auth::authn::{
    self, Authentication, Authenticator, BearerTokens, BootstrapTokens, ClientCertificates, FrontProxy,
    ServiceAccounts, TokenFile,
};
use keelson_auth::authz::{self, AlwaysAllow, AlwaysDeny, Authorization, Authorizer, NodeAuthorizer, Rbac};
use keelson_controllers::{AuthenticationInfo, RequestHeaderInfo};
use keelson_net::{TrustStore, pem};
use keelson_object::{Status, base64};
use keelson_registry::Registry;

use crate::StartError;
use crate::config::{self, AuthorizationMode};

/// What authentication is made of.
pub(crate) struct Authenticators {
    pub chain: Authentication,
    pub service_accounts: Arc<ServiceAccounts>,
    /// The subjects of the authorities whose client certificates the handshake asks for.
    pub client_authorities: Vec<Vec<u8>>,
}

/// The authenticators, which from now on also answer token requests and reviews.
pub(crate) fn authentication(
    config: &config::Authentication,
    registry: &Registry,
) -> Result<Authenticators, StartError> {
    let (mut chain, mut client_authorities) = (Vec::<Arc<dyn Authenticator>>::new(), Vec::new());
    let mut trust = |file| {
        TrustStore::load(file).inspect(|trust| client_authorities.extend(trust.subjects())).map_err(StartError::new)
    };
    if let Some(proxy) = &config.front_proxy {
        chain.push(Arc::new(FrontProxy::new(trust(&proxy.client_ca_file)?, proxy.headers.clone())));
    }
    if let Some(file) = &config.client_ca_file {
        chain.push(Arc::new(ClientCertificates::new(trust(file)?)));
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
    let tokens = Arc::new(tokens);
    authn::serve_reviews(registry, tokens.clone()).map_err(StartError::new)?;
    chain.push(tokens);
    Ok(Authenticators { chain: Authentication::new(chain, config.anonymous), service_accounts, client_authorities })
}

/// The authorizers, which from now on also answer access reviews and judge writes of roles.
pub(crate) async fn authorization(
    config: &config::Authorization,
    registry: &Registry,
) -> Result<Arc<Authorization>, Status> {
    let rbac = Rbac::follow(registry).await?;
    let authorizers = config.modes.iter().map(|mode| -> Box<dyn Authorizer> {
        match mode {
            AuthorizationMode::AlwaysAllow => Box::new(AlwaysAllow),
            AuthorizationMode::AlwaysDeny => Box::new(AlwaysDeny),
            AuthorizationMode::Rbac => Box::new(rbac.clone()),
            AuthorizationMode::Node => Box::new(NodeAuthorizer::new(registry.clone())),
        }
    });
    let authorization = Arc::new(Authorization::new(authorizers.collect()));
    authz::prevent_escalation(registry, &rbac, &authorization)?;
    authz::serve_reviews(registry, &authorization)?;
    Ok(authorization)
}

/// What extension servers are told about how clients are authenticated.
pub(crate) fn published(config: &config::Authentication) -> Result<AuthenticationInfo, StartError> {
    let request_header = |proxy: &config::FrontProxy| {
        let mut lists = vec![
            ("allowed-names", proxy.headers.allowed_names.clone()),
            ("username-headers", proxy.headers.username.clone()),
            ("group-headers", proxy.headers.group.clone()),
            ("extra-headers-prefix", proxy.headers.extra_prefixes.clone()),
        ];
        lists.extend((!proxy.headers.uid.is_empty()).then(|| ("uid-headers", proxy.headers.uid.clone())));
        Ok(RequestHeaderInfo { client_ca: certificates_alone(&proxy.client_ca_file)?, lists })
    };
    Ok(AuthenticationInfo {
        client_ca: config.client_ca_file.as_deref().map(certificates_alone).transpose()?,
        request_header: config.front_proxy.as_ref().map(request_header).transpose()?,
    })
}

/// The certificates of a file as PEM, written afresh: the file may hold a key too.
fn certificates_alone(file: &Path) -> Result<String, StartError> {
    let mut text = String::new();
    for certificate in pem::certificates(file).map_err(StartError::new)? {
        let lines: String = certificate.chunks(48).map(|line| base64::encode(line) + "\n").collect();
        text += &format!("-----BEGIN CERTIFICATE-----\n{lines}-----END CERTIFICATE-----\n");
    }
    Ok(text)
}
