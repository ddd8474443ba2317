//! Reads an AuthenticationConfiguration. The `--oidc-*` flags are a short way to write one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use http::Uri;
use keelson_net::{Dialer, Egress, Live, Reloader};
use keelson_object::{Text, Value, value};

use super::Provider;
use super::claims::Rules;
use super::keys::{Keys, Source};
use crate::config_file::{self, Field};

const MAX_PROVIDERS: usize = 64;

/// The `--oidc-*` flags.
#[derive(Clone, Debug, Default)]
pub struct OidcOptions {
    /// The provider.
    pub issuer_url: String,
    /// The audience of its tokens.
    pub client_id: String,
    /// The authorities of its certificate; `None` for the machine's.
    pub ca_file: Option<PathBuf>,
    /// The claim that holds the user's name.
    pub username_claim: String,
    /// Put before that name. `-` is none; `None` is the issuer and `#`, unless the claim is `email`.
    pub username_prefix: Option<String>,
    /// The claim that holds groups, or empty.
    pub groups_claim: String,
    /// Put before each group.
    pub groups_prefix: String,
    /// Claims, and the values that they must have.
    pub required_claims: Vec<(String, String)>,
    /// The signature algorithms accepted.
    pub algorithms: Vec<String>,
}

/// Where a request without credentials acts as `system:anonymous`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Anonymous {
    /// On any path.
    Everywhere,
    /// On exactly these paths, which may be none.
    Only(Vec<String>),
}

/// The OpenID providers, and what the file says about anonymous requests.
pub struct AuthenticationConfig {
    pub(super) providers: Vec<Provider>,
    /// `None` leaves it to the flag.
    pub anonymous: Option<Anonymous>,
}

impl AuthenticationConfig {
    /// Reads the file, now and whenever it changes. No provider may be one of the `reserved` issuers.
    pub fn follow(file: &Path, reserved: &[String], reloader: &Reloader) -> Result<Live<Self>, String> {
        let (file, reserved) = (file.to_owned(), reserved.to_vec());
        let egress = reloader.egress().clone();
        reloader.follow(vec![file.clone()], move |old| {
            config_file::load(&file, |root| Self::read(&root, &reserved, &egress, old))
        })
    }

    /// The same from flags. It follows the file of authorities.
    pub fn from_flags(flags: &OidcOptions, reserved: &[String], reloader: &Reloader) -> Result<Live<Self>, String> {
        let (flags, reserved) = (flags.clone(), reserved.to_vec());
        reloader.follow(flags.ca_file.iter().cloned().collect(), move |old| {
            let provider = provider(&Field::root(&flags.document()?), &reserved, &Egress::default(), old);
            let provider = provider.map_err(|why| format!("check the --oidc flags: {why}"))?;
            Ok(Self { providers: vec![Provider { algorithms: flags.algorithms.clone(), ..provider }], anonymous: None })
        })
    }

    pub(super) fn read(
        root: &Field<'_>,
        reserved: &[String],
        egress: &Egress,
        old: Option<&Self>,
    ) -> Result<Self, String> {
        root.expect_kind("AuthenticationConfiguration")?;
        let [jwt, section, ..] = root.fields(["jwt", "anonymous", "apiVersion", "kind"])?;
        let mut providers = Vec::<Provider>::new();
        for item in jwt.items(MAX_PROVIDERS)? {
            let new = provider(&item, reserved, egress, old)?;
            let is_new = providers.iter().all(|other| other.keys.source.issuer != new.keys.source.issuer);
            item.at("issuer").at("url").require(is_new, "is given twice")?;
            providers.push(new);
        }
        let anonymous = section.is_set().then(|| anonymous(&section)).transpose()?;
        section.require(old.is_none_or(|old| old.anonymous == anonymous), "changes only with a restart")?;
        Ok(Self { providers, anonymous })
    }
}

fn anonymous(section: &Field<'_>) -> Result<Anonymous, String> {
    let [enabled, conditions] = section.fields(["enabled", "conditions"])?;
    let paths = conditions.each(|condition| condition.fields(["path"])?[0].required_text().map(String::from))?;
    match (enabled.switch(false)?, paths.is_empty()) {
        (true, true) => Ok(Anonymous::Everywhere),
        (false, false) => Err(enabled.fault("must be true if there are conditions")),
        _ => Ok(Anonymous::Only(paths)),
    }
}

fn https_url<'a>(field: &Field<'a>) -> Result<&'a str, String> {
    let text = field.required_text()?;
    let has_no_user = text.parse::<Uri>().is_ok_and(|url| url.authority().is_some_and(|at| !at.as_str().contains('@')));
    let is_plain = has_no_user && text.starts_with("https://") && !text.contains(['?', '#']);
    field.require(is_plain, "must be an https URL without a user, a query or a fragment").map(|()| text)
}

fn provider(
    item: &Field<'_>,
    reserved: &[String],
    egress: &Egress,
    old: Option<&AuthenticationConfig>,
) -> Result<Provider, String> {
    let [issuer, ..] = item.fields(["issuer", "claimValidationRules", "claimMappings", "userValidationRules"])?;
    let [url, discovery, authorities, audiences, policy, route] = issuer.fields([
        "url",
        "discoveryURL",
        "certificateAuthority",
        "audiences",
        "audienceMatchPolicy",
        "egressSelectorType",
    ])?;
    let name = https_url(&url)?;
    url.require(!reserved.iter().any(|own| own == name), "is also a --service-account-issuer")?;
    let discovery_url = match discovery.is_set() {
        true => https_url(&discovery)?.to_owned(),
        false => format!("{}/.well-known/openid-configuration", name.trim_end_matches('/')),
    };
    discovery.require(discovery_url.trim_end_matches('/') != name.trim_end_matches('/'), "must differ from url")?;
    let accepted = audiences.each(|audience| audience.required_text().map(Text::from))?;
    audiences.require(!accepted.is_empty(), "is required")?;
    if policy.is_set() || accepted.len() > 1 {
        policy.one_of(&["MatchAny"])?;
    }
    let dialer = match route.text()? {
        "" => &Dialer::default(),
        "controlplane" => &egress.control_plane,
        "cluster" => &egress.cluster,
        _ => return Err(route.fault("must be controlplane or cluster")),
    };
    let source = Source {
        issuer: name.into(),
        discovery_url,
        authorities: authorities.text()?.into(),
        egress: route.text()?.into(),
    };
    // Keys outlive a reload, which may well happen while their provider is down.
    let keys = match old.into_iter().flat_map(|old| &old.providers).find(|known| known.keys.source == source) {
        Some(known) => known.keys.clone(),
        None => Arc::new(Keys::new(source, dialer).ok_or_else(|| authorities.fault("must hold a PEM certificate"))?),
    };
    Ok(Provider { keys, audiences: accepted, algorithms: Vec::new(), rules: Rules::read(item)? })
}

impl OidcOptions {
    fn document(&self) -> Result<Value, String> {
        let authorities = self.ca_file.as_deref().map(keelson_net::pem::certificates_text).transpose();
        let prefix = match self.username_prefix.as_deref() {
            None if self.username_claim != "email" => format!("{}#", self.issuer_url),
            None | Some("-") => String::new(),
            Some(prefix) => prefix.into(),
        };
        let groups = (!self.groups_claim.is_empty())
            .then(|| value!({"claim": (&self.groups_claim), "prefix": (&self.groups_prefix)}));
        let required =
            self.required_claims.iter().map(|(claim, value)| value!({"claim": claim, "requiredValue": value}));
        Ok(value!({
            "issuer": {
                "url": (&self.issuer_url), "audiences": [(&self.client_id)],
                "certificateAuthority": (authorities.map_err(|why| why.to_string())?),
            },
            "claimValidationRules": (required.collect::<Value>()),
            "claimMappings": {"username": {"claim": (&self.username_claim), "prefix": prefix}, "groups": groups},
        }))
    }
}
