//! Builds the authenticators and authorizers that the configuration asks for.

use std::path::Path;

use keelson_auth::authn::{
    Authentication, Authenticator, BearerTokens, ClientCertificates, TokenAuthenticator, TokenFile,
};
use keelson_auth::authz::{AlwaysAllow, AlwaysDeny, Authorization, Authorizer, PublicInfo};
use keelson_controllers::{AuthenticationInfo, RequestHeaderInfo};
use keelson_net::{TrustStore, pem};
use keelson_object::base64;

use crate::StartError;
use crate::config::{self, AuthorizationMode, Config};

pub(crate) struct Access {
    pub authentication: Authentication,
    pub authorization: Authorization,
    /// The subjects of the authorities whose client certificates the handshake asks for.
    pub client_authorities: Vec<Vec<u8>>,
}

impl Access {
    pub fn load(config: &Config) -> Result<Self, StartError> {
        let mut chain = Vec::<Box<dyn Authenticator>>::new();
        let mut client_authorities = Vec::new();
        if let Some(file) = &config.authentication.client_ca_file {
            let trust = TrustStore::load(file).map_err(StartError::new)?;
            client_authorities.extend(trust.subjects());
            chain.push(Box::new(ClientCertificates::new(trust)));
        }
        let mut tokens = Vec::<Box<dyn TokenAuthenticator>>::new();
        if let Some(file) = &config.authentication.token_file {
            tokens.push(Box::new(TokenFile::load(file).map_err(StartError::new)?));
        }
        chain.push(Box::new(BearerTokens(tokens)));

        let authorizers = config.authorization.modes.iter().filter_map(|mode| -> Option<Box<dyn Authorizer>> {
            match mode {
                AuthorizationMode::AlwaysAllow => Some(Box::new(AlwaysAllow)),
                AuthorizationMode::AlwaysDeny => Some(Box::new(AlwaysDeny)),
                AuthorizationMode::Rbac => Some(Box::new(PublicInfo)),
                AuthorizationMode::Node => None,
            }
        });
        let authentication = Authentication::new(chain, config.authentication.anonymous);
        Ok(Self { authentication, authorization: Authorization::new(authorizers.collect()), client_authorities })
    }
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
