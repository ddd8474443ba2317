//! Reads a webhook's kubeconfig: its current context, or its users by the host that each is for.

use std::collections::HashMap;
use std::path::Path;

use http::{HeaderValue, Uri};
use keelson_net::{Client, ClientOptions, Identity, Live, Reloader, Trust, TrustStore};
use keelson_object::base64;

use super::Endpoint;
use crate::config_file::{self, Field};

const SECTIONS: [&str; 8] =
    ["current-context", "contexts", "clusters", "users", "apiVersion", "kind", "preferences", "extensions"];

/// What the server presents to a webhook.
#[derive(Clone, Default)]
pub struct Credentials {
    /// A client certificate.
    pub identity: Option<Identity>,
    /// The value of an `Authorization` header.
    pub authorization: Option<Live<HeaderValue>>,
}

/// The users of a kubeconfig, each named after the hosts that it is for.
#[derive(Default)]
pub struct Keyring {
    by_name: HashMap<String, Credentials>,
    /// The user of the current context.
    current: Option<String>,
}

impl Keyring {
    /// The files of client certificates and tokens are followed from now on.
    pub fn load(kubeconfig: &Path, reloader: &Reloader) -> Result<Self, String> {
        let reader = Reader { folder: kubeconfig.parent().unwrap_or(kubeconfig), reloader };
        config_file::load(kubeconfig, |root| reader.keyring(&root))
    }

    /// The credentials for `host:port`: by that name, then by ever wider `*.suffix`, then the same without port 443.
    pub fn for_authority(&self, authority: &str) -> Credentials {
        let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| !port.contains(']'));
        let full = if has_port { authority.to_owned() } else { format!("{authority}:443") };
        let names = [Some(full.as_str()), full.strip_suffix(":443")].into_iter().flatten().flat_map(|name| {
            let wildcards = name.match_indices('.').map(move |(at, _)| format!("*{}", &name[at..]));
            [name.to_owned()].into_iter().chain(wildcards)
        });
        let mut names = names.chain(["*".into()]).chain(self.current.clone());
        names.find_map(|name| self.by_name.get(&name)).cloned().unwrap_or_default()
    }
}

impl Endpoint {
    /// The files of a client certificate or a token are followed from now on.
    pub fn load(kubeconfig: &Path, reloader: &Reloader) -> Result<Self, String> {
        let reader = Reader { folder: kubeconfig.parent().unwrap_or(kubeconfig), reloader };
        config_file::load(kubeconfig, |root| reader.endpoint(&root))
    }

    /// From the contents of a kubeconfig, for a command that ends before any file changes.
    pub(super) fn read_once(kubeconfig: &Path, root: &Field<'_>) -> Result<Self, String> {
        Reader { folder: kubeconfig.parent().unwrap_or(kubeconfig), reloader: &Reloader::default() }.endpoint(root)
    }
}

struct Reader<'a> {
    /// Relative paths start here.
    folder: &'a Path,
    reloader: &'a Reloader,
}

/// The part called `part` of the list's entry that `name` refers to.
fn named<'a>(list: &Field<'a>, part: &str, name: &Field<'a>) -> Result<Field<'a>, String> {
    let wanted = name.text()?;
    let entry = list.items(usize::MAX)?.into_iter().find(|entry| entry.at("name").text() == Ok(wanted));
    let [_, found] = entry.ok_or_else(|| name.fault(format_args!("must name a {part}")))?.fields(["name", part])?;
    Ok(found)
}

fn header(scheme: &str, secret: &[u8]) -> Result<HeaderValue, String> {
    let header = HeaderValue::from_bytes(&[scheme.as_bytes(), secret.trim_ascii()].join(&b' ')).ok();
    let mut header = header.filter(|_| !secret.trim_ascii().is_empty()).ok_or("the token must be one line of text")?;
    header.set_sensitive(true);
    Ok(header)
}

impl Reader<'_> {
    fn keyring(&self, root: &Field<'_>) -> Result<Keyring, String> {
        let [current, contexts, _, users, ..] = root.fields(SECTIONS)?;
        let by_name = users.each(|entry| {
            let [name, user] = entry.fields(["name", "user"])?;
            Ok((name.required_text()?.to_owned(), self.credentials(&user)?))
        })?;
        let context = named(&contexts, "context", &current).ok();
        let current = context.map(|context| context.value.text_at("user").to_owned());
        Ok(Keyring { by_name: by_name.into_iter().collect(), current })
    }

    fn endpoint(&self, root: &Field<'_>) -> Result<Endpoint, String> {
        let [current, contexts, clusters, users, ..] = root.fields(SECTIONS)?;
        let [cluster, user, ..] =
            named(&contexts, "context", &current)?.fields(["cluster", "user", "namespace", "extensions"])?;
        let [server, authority, authority_data, insecure, server_name, ..] = named(&clusters, "cluster", &cluster)?
            .fields([
                "server",
                "certificate-authority",
                "certificate-authority-data",
                "insecure-skip-tls-verify",
                "tls-server-name",
                "disable-compression",
                "extensions",
            ])?;
        let user = if user.is_set() { named(&users, "user", &user)? } else { user.at("") };

        let url = server.required_text()?.parse::<Uri>().ok();
        let url = url.filter(|url| matches!(url.scheme_str(), Some("https" | "http")));
        let url = url.ok_or_else(|| server.fault("must be a URL such as https://example.com/review"))?;
        let trust = match (self.pem(&authority, &authority_data)?, insecure.switch(false)?) {
            (Some(_), true) => return Err(insecure.fault("conflicts with a certificate authority; give one")),
            (Some(pem), false) => Trust::Bundle(
                TrustStore::from_pem(&pem).ok_or_else(|| authority.fault("or its data must hold a PEM certificate"))?,
            ),
            (None, true) => Trust::Anyone,
            (None, false) => Trust::System,
        };
        let Credentials { identity, authorization } = self.credentials(&user)?;
        let server_name = Some(server_name.text()?.to_owned()).filter(|name| !name.is_empty());
        let client = Client::new(ClientOptions { trust, identity, server_name, http2: true });
        let client = client.map(|client| client.through(&self.reloader.egress().control_plane));
        // As in client-go, credentials never travel in the clear.
        let authorization = authorization.filter(|_| url.scheme_str() == Some("https"));
        Ok(Endpoint { client: client.map_err(|why| why.to_string())?, url, authorization })
    }

    fn credentials(&self, user: &Field<'_>) -> Result<Credentials, String> {
        let [certificate, certificate_data, key, key_data, ..] = user.fields([
            "client-certificate",
            "client-certificate-data",
            "client-key",
            "client-key-data",
            "token",
            "tokenFile",
            "username",
            "password",
            "extensions",
        ])?;
        let identity = match (self.pem(&certificate, &certificate_data)?, self.pem(&key, &key_data)?) {
            (None, None) => None,
            _ if certificate.is_set() && key.is_set() => {
                let (certificate, key) = (self.folder.join(certificate.text()?), self.folder.join(key.text()?));
                Some(Identity::follow(self.reloader, &certificate, &key)?)
            }
            (certificate, key) => Some(
                Identity::from_pem(&certificate.unwrap_or_default(), &key.unwrap_or_default())
                    .ok_or_else(|| user.fault("must have a client certificate and the key that belongs to it"))?,
            ),
        };
        Ok(Credentials { identity, authorization: self.authorization(user)? })
    }

    fn pem(&self, file: &Field<'_>, data: &Field<'_>) -> Result<Option<Vec<u8>>, String> {
        let bytes = match (file.text()?, data.text()?) {
            ("", "") => return Ok(None),
            (file, "") => config_file::read(&self.folder.join(file))?,
            ("", text) => base64::decode(text).map_err(|_| data.fault("must be base64"))?,
            _ => return Err(data.fault("conflicts with the file of the same name; give one")),
        };
        Ok(Some(String::from_utf8_lossy(&bytes).replace('\u{feff}', "").into()))
    }

    fn authorization(&self, user: &Field<'_>) -> Result<Option<Live<HeaderValue>>, String> {
        Ok(Some(match (user.at("tokenFile").text()?, user.at("token").text()?, user.at("username").text()?) {
            ("", "", "") => return Ok(None),
            ("", "", name) => {
                header("Basic", base64::encode(format!("{name}:{}", user.at("password").text()?)).as_bytes())?.into()
            }
            ("", token, "") => header("Bearer", token.as_bytes())?.into(),
            (file, _, "") => {
                let file = self.folder.join(file);
                self.reloader.follow(vec![file.clone()], move |_| header("Bearer", &config_file::read(&file)?))?
            }
            _ => return Err(user.fault("has both a token and a username; give one")),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn endpoint(server: &str, user: &str) -> Result<Endpoint, String> {
        let text = format!(
            "current-context: c\ncontexts: [{{name: c, context: {{cluster: a, user: b}}}}]\n\
             clusters: [{{name: a, cluster: {{server: '{server}'}}}}]\nusers: [{{name: b, user: {{{user}}}}}]"
        );
        let reader = Reader { folder: Path::new(""), reloader: &Reloader::default() };
        config_file::parse(text.as_bytes(), |root| reader.endpoint(&root))
    }

    #[test]
    fn a_host_gets_the_user_with_the_closest_name() {
        let users = ["a.n.svc:8443", "*.n.svc", "b.n.svc", "*"]
            .map(|name| format!("{{name: '{name}', user: {{token: '{name}'}}}}"));
        let reader = Reader { folder: Path::new(""), reloader: &Reloader::default() };
        let keyring =
            config_file::parse(format!("users: [{}]", users.join(",")).as_bytes(), |root| reader.keyring(&root))
                .unwrap();
        for (authority, name) in
            [("a.n.svc:8443", "a.n.svc:8443"), ("a.n.svc:443", "*.n.svc"), ("b.n.svc", "b.n.svc"), ("b.n.svc:1", "*")]
        {
            assert_eq!(*keyring.for_authority(authority).authorization.unwrap().get(), format!("Bearer {name}"));
        }
    }

    #[test]
    fn a_token_is_sent_over_tls_only() {
        assert_eq!(*endpoint("https://h/r", "token: t").unwrap().authorization.unwrap().get(), "Bearer t");
        assert!(endpoint("http://h/r", "token: t").unwrap().authorization.is_none());
    }

    #[test]
    fn a_mistake_names_its_field_and_no_secret() {
        for (user, named) in [
            ("exec: {command: SECRET}", "\"exec\""),
            ("token:SECRET", "\"token\""),
            ("token: [SECRET]", "users[0].user.token"),
            ("client-key-data: SECRET!", "client-key-data"),
            ("token: *SECRET", "yaml"),
        ] {
            let error = endpoint("https://h", user).err().unwrap();
            assert!(error.contains(named) && !error.contains("SECRET"), "{error}");
        }
    }
}
