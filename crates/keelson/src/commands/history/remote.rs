//! The server that the user's kubeconfig names.

use std::path::PathBuf;
use std::{env, fmt};

use keelson_auth::UserClient;
use keelson_object::{Value, json};

use super::options::Options;
use super::show::inert;
use crate::Result;

pub struct Remote(UserClient);

/// An object's place in the API.
pub struct Located {
    group: String,
    version: String,
    plural: String,
    /// `/namespaces/NAME`, or empty.
    scope: String,
    name: String,
}

fn escape(segment: &str) -> String {
    keelson_net::escape_percent(segment, b"")
}

fn root(group: &str, version: &str) -> String {
    if group.is_empty() {
        format!("/api/{}", escape(version))
    } else {
        format!("/apis/{}/{}", escape(group), escape(version))
    }
}

impl Located {
    pub fn collection_path(&self) -> String {
        format!("{}{}/{}", root(&self.group, &self.version), self.scope, escape(&self.plural))
    }

    pub fn path(&self) -> String {
        format!("{}/{}", self.collection_path(), escape(&self.name))
    }

    fn resource(&self) -> String {
        if self.group.is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group) }
    }
}

impl fmt::Display for Located {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.resource(), self.name)
    }
}

/// Whether an entry of discovery is a resource that goes by this name.
fn goes_by(resource: &Value, name: &str) -> bool {
    let short = resource.at("shortNames").items().iter().filter_map(Value::as_str);
    let mut names = ["name", "singularName", "kind"].map(|key| resource.text_at(key)).into_iter().chain(short);
    !resource.text_at("name").contains('/') && names.any(|own| own.eq_ignore_ascii_case(name))
}

fn accepted(code: u16, body: Value) -> Result<Value> {
    match body.text_at("message") {
        _ if (200..300).contains(&code) => Ok(body),
        "" => Err(format!("the server answered with the code {code}").into()),
        message => Err(message.into()),
    }
}

impl Remote {
    pub fn connect(options: &Options) -> Result<Self> {
        let files: Vec<PathBuf> = match (&options.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty()))
        {
            (Some(file), _) => vec![file.clone()],
            (None, Some(list)) => env::split_paths(&list).filter(|file| file.exists()).collect(),
            (None, None) => env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        Ok(Self(UserClient::load(&files, options.context.as_deref())?))
    }

    /// The status code, and the body if it is JSON.
    async fn send(&self, method: &str, path: &str, body: &Value) -> Result<(u16, Value)> {
        let body = if body.is_null() { Vec::new() } else { json::to_vec(body) };
        let response = self.0.send(method, path, body).await?;
        for warning in response.headers().get_all("warning") {
            let text = String::from_utf8_lossy(warning.as_bytes());
            eprintln!("Warning: {}", inert(text.trim_start_matches("299 - ")));
        }
        Ok((response.status().as_u16(), json::parse(response.body()).unwrap_or_default()))
    }

    pub async fn expect(&self, method: &str, path: &str, body: &Value) -> Result<Value> {
        self.send(method, path, body).await.and_then(|(code, body)| accepted(code, body))
    }

    /// Finds the resource as kubectl does: the first of that name, in the order of discovery.
    pub async fn locate(&self, options: &Options) -> Result<Located> {
        let (kind, wanted_group) = options.kind.split_once('.').unwrap_or((&options.kind, ""));
        let groups = self.expect("GET", "/apis", &Value::Null).await?;
        let named = groups.at("groups").items().iter().flat_map(|group| {
            group.at("versions").items().iter().map(|version| (group.text_at("name"), version.text_at("version")))
        });
        for (group, version) in [("", "v1")].into_iter().chain(named) {
            if !wanted_group.is_empty() && group != wanted_group {
                continue;
            }
            // An aggregated API that is down lists nothing, and has no history either.
            let (_, listed) = self.send("GET", &root(group, version), &Value::Null).await?;
            let Some(resource) = listed.at("resources").items().iter().find(|one| goes_by(one, kind)) else { continue };
            let namespace = options.namespace.as_deref().unwrap_or(self.0.namespace());
            let is_namespaced = resource.at("namespaced").as_bool() == Some(true);
            return Ok(Located {
                group: group.into(),
                version: version.into(),
                plural: resource.text_at("name").into(),
                scope: if is_namespaced { format!("/namespaces/{}", escape(namespace)) } else { String::new() },
                name: options.name.clone(),
            });
        }
        Err(format!("the server has no resource {:?}; see kubectl api-resources", options.kind).into())
    }

    pub async fn history(&self, object: &Located, before: Option<u64>, limit: u64, reveal: bool) -> Result<Value> {
        let [resource, name, version] = [&object.resource(), &object.name, &object.version].map(|part| escape(part));
        let mut path = format!(
            "/apis/history.keelson/v1{}/{resource}/{name}?version={version}&limit={limit}&reveal={reveal}",
            object.scope
        );
        path.extend(before.map(|before| format!("&before={before}")));
        match self.send("GET", &path, &Value::Null).await? {
            (404, Value::Null) => Err("the server keeps no history; it must be keelson, started with --history".into()),
            (404, _) if before.is_some() => Err(format!("{object} has no version that old").into()),
            (404, _) => Err(format!("{object} has no history; check its name and namespace").into()),
            (code, body) => accepted(code, body),
        }
    }

    /// The object, unless it is deleted.
    pub async fn current(&self, object: &Located) -> Result<Option<Value>> {
        match self.send("GET", &object.path(), &Value::Null).await? {
            (404, _) => Ok(None),
            (code, body) => accepted(code, body).map(Some),
        }
    }
}
