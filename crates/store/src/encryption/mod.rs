//! Encryption at rest, in kube-apiserver's formats. A sealed value starts with the name of its provider and key.

mod cipher;
mod kms;

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use keelson_net::grpc::Address;

pub use self::cipher::Algorithm;
use self::cipher::Key;
use self::kms::Plugin;

const MARK: &str = "k8s:enc:";

/// Tells apart the keys that values are sealed with, so that one under an old key can be rewritten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seal(u32);

impl Seal {
    /// The seal of no key that is in use.
    pub const OUTDATED: Self = Self(u32::MAX);

    fn of(key: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        key.hash(&mut hasher);
        Self((hasher.finish() as u32).clamp(1, u32::MAX - 1))
    }
}

/// A value in the clear with the seal that it had, or why it cannot be had.
pub type Opened<'a> = Result<(Cow<'a, [u8]>, Seal), String>;

/// One way to protect values. Cheap to clone.
#[derive(Clone)]
pub struct Provider {
    prefix: String,
    method: Method,
}

#[derive(Clone)]
enum Method {
    Identity,
    Key(Arc<Key>),
    Kms(Arc<Plugin>),
}

impl Provider {
    /// Leaves values as they are.
    pub fn identity() -> Self {
        Self { prefix: String::new(), method: Method::Identity }
    }

    /// A key from the configuration. The error says which lengths will do.
    pub fn key(algorithm: Algorithm, name: &str, secret: &[u8]) -> Result<Self, &'static str> {
        let method = Method::Key(Arc::new(Key::new(algorithm, secret)?));
        Ok(Self { prefix: format!("{MARK}{}:v1:{name}:", algorithm.name()), method })
    }

    /// A KMS v2 plugin. It blocks until the plugin has been asked once, and keeps asking whatever the answer was.
    pub fn kms(name: &str, address: Address, timeout: Duration) -> Result<Self, String> {
        Ok(Self {
            prefix: format!("{MARK}kms:v2:{name}:"),
            method: Method::Kms(Plugin::start(name, address, timeout)?.into()),
        })
    }

    fn open<'a>(&self, key: &str, stored: &'a [u8]) -> Option<Opened<'a>> {
        let sealed = stored.strip_prefix(self.prefix.as_bytes())?;
        let opened = match &self.method {
            Method::Identity => {
                return (!stored.starts_with(MARK.as_bytes())).then(|| Ok((stored.into(), Seal::default())));
            }
            Method::Key(cipher) => cipher.open(key, sealed).map(|plain| (plain, Seal::of(&self.prefix))),
            Method::Kms(plugin) => plugin.open(key, sealed),
        };
        Some(opened.map(|(plain, seal)| (plain.into(), seal)))
    }
}

/// Which providers protect which resources. The default protects none.
#[derive(Default)]
pub struct Encryption(Vec<(String, Vec<Provider>)>);

/// The providers of one resource. The first seals, and any may open.
#[derive(Clone, Copy)]
pub struct Providers<'a>(&'a [Provider]);

impl Encryption {
    /// Sets the providers of a resource such as `secrets`, `deployments.apps`, `*.apps`, `*.` or `*.*`.
    pub fn add(&mut self, resource: &str, providers: Vec<Provider>) {
        self.0.push((resource.into(), providers));
    }

    /// Those of a resource itself, or else those of its group's wildcard, or else those of `*.*`.
    pub fn of(&self, group: &str, plural: &str) -> Providers<'_> {
        let naming = |wanted| self.0.iter().find(|(name, _)| name.split_once('.').unwrap_or((name, "")) == wanted);
        let rule = [(plural, group), ("*", group), ("*", "*")].into_iter().find_map(naming);
        Providers(rule.map_or(&[], |(_, providers)| providers))
    }

    /// Whether the KMS plugins answered when they were last asked; `None` if there are none.
    pub fn kms_health(&self) -> Option<Result<(), String>> {
        let plugins =
            self.0.iter().flat_map(|(_, providers)| providers).filter_map(|provider| match &provider.method {
                Method::Kms(plugin) => Some(plugin.health()),
                _ => None,
            });
        plugins.reduce(Result::and)
    }
}

impl Providers<'_> {
    /// What the store is to hold under `key`.
    pub fn seal(self, key: &str, plain: Bytes) -> Result<(Bytes, Seal), String> {
        let Some(Provider { prefix, method }) = self.0.first() else { return Ok((plain, Seal::default())) };
        let (sealed, seal) = match method {
            Method::Identity => return Ok((plain, Seal::default())),
            Method::Key(cipher) => (cipher.seal(key, &plain)?, Seal::of(prefix)),
            Method::Kms(plugin) => plugin.seal(key, &plain)?,
        };
        Ok(([prefix.as_bytes(), &sealed].concat().into(), seal))
    }

    /// The seal that a value would get now.
    pub fn current(self) -> Seal {
        match self.0.first() {
            None | Some(Provider { method: Method::Identity, .. }) => Seal::default(),
            Some(Provider { method: Method::Key(_), prefix }) => Seal::of(prefix),
            Some(Provider { method: Method::Kms(plugin), .. }) => plugin.current(),
        }
    }

    /// What was sealed under `key`. It blocks while a KMS plugin is asked for a seed that it has not yet given.
    pub fn open<'a>(self, key: &str, stored: &'a [u8]) -> Opened<'a> {
        if self.0.is_empty() && !stored.starts_with(MARK.as_bytes()) {
            return Ok((stored.into(), Seal::default()));
        }
        let mut failure = None;
        for attempt in self.0.iter().filter_map(|provider| provider.open(key, stored)) {
            match attempt {
                Ok(opened) => return Ok(opened),
                Err(why) => failure = failure.or(Some(why)),
            }
        }
        Err(failure.unwrap_or_else(|| match stored.strip_prefix(MARK.as_bytes()) {
            Some(rest) => {
                let named = rest[..rest.len().min(128)].splitn(4, |byte| *byte == b':').take(3);
                let named = named.map(|part| part.escape_ascii().to_string()).collect::<Vec<_>>().join(":");
                format!("it is encrypted with {named}, which --encryption-provider-config does not list for it")
            }
            None => "it is not encrypted, and --encryption-provider-config does not list identity for it".into(),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALGORITHMS: [Algorithm; 3] = [Algorithm::AesCbc, Algorithm::AesGcm, Algorithm::Secretbox];

    #[test]
    fn any_key_opens_and_the_first_seals() {
        for algorithm in ALGORITHMS {
            let key = |name, byte| Provider::key(algorithm, name, &[byte; 32]).unwrap();
            let (old, both) = ([key("old", 1)], [key("new", 2), key("old", 1), Provider::identity()]);
            let (old, both) = (Providers(&old), Providers(&both));
            for plain in [&b""[..], b"sixteen bytes...", b"k8s:enc:text"] {
                let (stored, seal) = old.seal("/a", Bytes::from_static(plain)).unwrap();
                assert_eq!(both.open("/a", &stored), Ok((plain.into(), seal)));
                assert!(seal == old.current() && seal != both.current());
                let unknown = old.open("/a", &both.seal("/a", Bytes::from_static(plain)).unwrap().0).unwrap_err();
                assert!(unknown.contains(&format!("{}:v1:new,", algorithm.name())), "{unknown}");
                assert!(Providers(&[]).open("/a", &stored).is_err());
            }
            assert!(both.open("/a", b"plain").is_ok() && old.open("/a", b"plain").is_err());
        }
    }

    #[test]
    fn a_value_that_was_cut_short_or_moved_does_not_open() {
        for algorithm in ALGORITHMS {
            let providers = [Provider::key(algorithm, "k", &[7; 32]).unwrap()];
            let stored = Providers(&providers).seal("/a", "plain".into()).unwrap().0;
            assert!((0..stored.len()).all(|end| Providers(&providers).open("/a", &stored[..end]).is_err()));
            assert_eq!(Providers(&providers).open("/b", &stored).is_err(), algorithm == Algorithm::AesGcm);
        }
    }

    #[test]
    fn a_name_goes_before_its_group_and_a_group_before_everything() {
        let mut encryption = Encryption::default();
        for name in ["jobs.batch", "*.batch", "secrets", "*.", "*.*"] {
            encryption.add(name, vec![Provider::key(Algorithm::AesGcm, name, &[0; 16]).unwrap()]);
        }
        let rule = |group, plural| encryption.of(group, plural).0[0].prefix.split(':').nth(4).unwrap();
        let found = [("batch", "jobs"), ("batch", "cronjobs"), ("", "secrets"), ("", "pods"), ("a.io", "secrets")];
        assert_eq!(found.map(|(group, plural)| rule(group, plural)), ["jobs.batch", "*.batch", "secrets", "*.", "*.*"]);
    }
}
