//! Builds the authenticators and authorizers that the configuration asks for.

use std::path::Path;
use std::sync::Arc;

use keelson_auth::authn::{
    Authentication, Authenticator, BearerTokens, ClientCertificates, TokenAuthenticator, TokenFile,
};
use keelson_auth::authz::{self, AlwaysAllow, AlwaysDeny, Authorization, Authorizer, NodeAuthorizer, Rbac};
use keelson_controllers::{AuthenticationInfo, RequestHeaderInfo};
use keelson_net::{TrustStore, pem};
use keelson_object::{Status, base64};
use keelson_registry::Registry;

use crate::StartError;
use crate::config::{self, AuthorizationMode};

/// The authenticators, and the subjects of the authorities whose client certificates the handshake asks for.
pub(crate) fn authentication(config: &config::Authentication) -> Result<(Authentication, Vec<Vec<u8>>), StartError> {
    let mut chain = Vec::<Box<dyn Authenticator>>::new();
    let mut client_authorities = Vec::new();
    if let Some(file) = &config.client_ca_file {
        let trust = TrustStore::load(file).map_err(StartError::new)?;
        client_authorities.extend(trust.subjects());
        chain.push(Box::new(ClientCertificates::new(trust)));
    }
    let mut tokens = Vec::<Box<dyn TokenAuthenticator>>::new();
    if let Some(file) = &config.token_file {
        tokens.push(Box::new(TokenFile::load(file).map_err(StartError::new)?));
    }
    chain.push(Box::new(BearerTokens(tokens)));
    Ok((Authentication::new(chain, config.anonymous), client_authorities))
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
            ("allowed-names", proxy.allowed_names.clone()),
            ("username-headers", proxy.username_headers.clone()),
            ("group-headers", proxy.group_headers.clone()),
            ("extra-headers-prefix", proxy.extra_header_prefixes.clone()),
        ];
        lists.extend((!proxy.uid_headers.is_empty()).then(|| ("uid-headers", proxy.uid_headers.clone())));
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
