//! Builds the authenticators and authorizers that the configuration asks for.

use keelson_auth::authn::{
    Authentication, Authenticator, BearerTokens, ClientCertificates, TokenAuthenticator, TokenFile,
};
use keelson_auth::authz::{AlwaysAllow, AlwaysDeny, Authorization, Authorizer, PublicInfo};
use keelson_net::TrustStore;

use crate::StartError;
use crate::config::{AuthorizationMode, Config};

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
