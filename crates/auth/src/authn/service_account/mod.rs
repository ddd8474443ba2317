//! Service-account tokens: issuing them, verifying them, and publishing the keys with which others can.

mod legacy;
mod request;
mod verify;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use keelson_object::{Status, Text, Value, value};
use keelson_registry::{Collection, Registry};

use crate::jwt::{PublicKey, SigningKey};

/// The `--service-account-*` flags.
#[derive(Clone, Debug, Default)]
pub struct ServiceAccountOptions {
    /// The issuers whose tokens are accepted. The first one is that of new tokens.
    pub issuers: Vec<String>,
    /// The audiences that mean this server; the issuers if there are none.
    pub audiences: Vec<String>,
    /// The files of the keys that verify tokens.
    pub key_files: Vec<PathBuf>,
    /// The file of the key that signs them.
    pub signing_key_file: Option<PathBuf>,
    /// The longest life of a new token.
    pub max_lifetime: Option<Duration>,
    /// Whether the tokens that kubelets mount stay valid past their stated end, for programs that never reread them.
    pub extend_lifetime: bool,
    /// Whether a legacy token is accepted without its Secret and its account being looked up.
    pub skip_lookup: bool,
    /// Where issuer discovery says that the keys are, if not on this server.
    pub jwks_uri: Option<String>,
}

impl ServiceAccountOptions {
    /// The audiences that mean this server.
    pub fn own_audiences(&self) -> Vec<Text> {
        if self.audiences.is_empty() { &self.issuers } else { &self.audiences }.iter().map(Text::from).collect()
    }
}

/// The issuer and the verifier of service-account tokens.
pub struct ServiceAccounts {
    options: ServiceAccountOptions,
    keys: Vec<PublicKey>,
    signer: Option<SigningKey>,
    verified: verify::Verified,
    accounts: Collection,
    pods: Collection,
    secrets: Collection,
    nodes: Collection,
}

impl ServiceAccounts {
    /// Reads the keys, and makes the registry answer TokenRequests. The error names a file and the cure.
    pub fn install(options: ServiceAccountOptions, registry: &Registry) -> Result<Arc<Self>, String> {
        let keys =
            options.key_files.iter().map(|file| PublicKey::load_all(file)).collect::<Result<Vec<_>, _>>()?.concat();
        let signer = options.signing_key_file.as_deref().map(SigningKey::load).transpose()?;
        let collection = |plural| registry.collection("v1", plural).map_err(|status: Status| status.message);
        let (accounts, pods, secrets, nodes) =
            (collection("serviceaccounts")?, collection("pods")?, collection("secrets")?, collection("nodes")?);
        let this = Arc::new(Self {
            options,
            keys,
            signer,
            verified: verify::Verified::default(),
            accounts,
            pods,
            secrets,
            nodes,
        });
        this.accounts.act_with("token", this.clone());
        Ok(this)
    }

    /// `/.well-known/openid-configuration`; `None` unless the issuer is an HTTPS URL.
    pub fn openid_configuration(&self, server_address: &str) -> Option<Value> {
        let issuer =
            self.options.issuers.first().filter(|issuer| issuer.starts_with("https://") && !self.keys.is_empty())?;
        let algorithms: std::collections::BTreeSet<_> = self.keys.iter().map(PublicKey::algorithm).collect();
        Some(value!({
            "issuer": issuer,
            "jwks_uri": (self.options.jwks_uri.clone().unwrap_or_else(|| format!("https://{server_address}/openid/v1/jwks"))),
            "response_types_supported": ["id_token"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": (algorithms.into_iter().collect::<Value>()),
        }))
    }

    /// `/openid/v1/jwks`.
    pub fn key_set(&self) -> Value {
        value!({"keys": (self.keys.iter().map(PublicKey::to_jwk).collect::<Value>())})
    }
}
