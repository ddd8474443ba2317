//! Scenarios: requests in a data file, whose answers are recorded from kube-apiserver and expected of keelson.
//!
//! `docs/testing.md` describes the format.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT, WARNING};
use http_body_util::BodyExt;
use keelson_object::{Map, Value, json, value, yaml};

use crate::mask::Mask;
use crate::{Reply, Server, until};

/// The key that names a step's request, with its method and media type.
const REQUESTS: [(&str, &str, &str); 9] = [
    ("get", "GET", ""),
    ("watch", "GET", ""),
    ("post", "POST", "application/json"),
    ("put", "PUT", "application/json"),
    ("delete", "DELETE", "application/json"),
    ("merge", "PATCH", "application/merge-patch+json"),
    ("json-patch", "PATCH", "application/json-patch+json"),
    ("strategic", "PATCH", "application/strategic-merge-patch+json"),
    ("apply", "PATCH", "application/apply-patch+yaml"),
];
const OPTIONS: [&str; 9] = ["body", "type", "as", "accept", "show", "until", "events", "setup", "remember"];

/// One file of cases.
pub struct Scenario {
    /// The file.
    pub path: PathBuf,
    /// The flags that its server needs, beyond the usual ones.
    pub flags: Vec<String>,
    cases: Map,
}

/// The scenarios in a folder whose names contain `wanted`.
pub fn load_all(folder: &Path, wanted: &str) -> Result<Vec<Scenario>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.retain(|path| {
        path.extension().is_some_and(|end| end == "yaml")
            && path.file_stem().is_some_and(|name| name.to_string_lossy().contains(wanted))
    });
    paths.sort();
    ensure!(!paths.is_empty(), "no scenario in {} has {wanted:?} in its name", folder.display());
    let load = |path: PathBuf| {
        let document = yaml::parse(&fs::read(&path)?).with_context(|| path.display().to_string())?.document;
        let cases = document.at("cases").as_map().with_context(|| format!("{} has no cases", path.display()))?.clone();
        Ok(Scenario {
            flags: document.at("flags").items().iter().filter_map(Value::as_str).map(String::from).collect(),
            path,
            cases,
        })
    };
    paths.into_iter().map(load).collect()
}

impl Scenario {
    /// The file of recorded answers.
    pub fn answers_path(&self) -> PathBuf {
        self.path.with_extension("answers")
    }

    /// Runs every case, and returns the transcript: two lines for each step.
    pub async fn run(&self, server: &Server) -> Result<String> {
        let mut transcript = String::new();
        for (name, steps) in &self.cases {
            transcript += &format!("# {name}\n");
            let mut case = Case {
                server,
                admin: server.client("admin").await?,
                namespace: name,
                mask: Mask::new()?,
                latest: Value::Null,
            };
            let prelude = [
                value!({"post": "/api/v1/namespaces", "body": {"metadata": {"name": name}}, "setup": true}),
                value!({"post": "v1:serviceaccounts", "body": {"metadata": {"name": "default"}}, "setup": true}),
            ];
            for step in prelude.iter().chain(steps.items()) {
                transcript += &case
                    .step(step)
                    .await
                    .with_context(|| format!("{}, case {name}, step {step}", self.path.display()))?;
            }
        }
        Ok(transcript)
    }

    /// The steps of a transcript whose answers are not the recorded ones, described for a reader.
    pub fn differences(&self, transcript: &str) -> Result<Vec<String>> {
        let recorded = fs::read_to_string(self.answers_path())
            .with_context(|| format!("{} is not recorded; run `cargo xtask record`", self.path.display()))?;
        ensure!(
            recorded.lines().count() == transcript.lines().count(),
            "{} has changed; run `cargo xtask record`",
            self.path.display()
        );
        let (mut case, mut request, mut found) = ("", "", Vec::new());
        for (expected, actual) in recorded.lines().zip(transcript.lines()) {
            if expected != actual {
                found
                    .push(format!("{} {case}: {request}\nexpected:{expected}\n  actual:{actual}", self.path.display()));
            }
            *if expected.starts_with('#') { &mut case } else { &mut request } = expected;
        }
        Ok(found)
    }
}

struct Case<'a> {
    server: &'a Server,
    admin: kube::Client,
    namespace: &'a str,
    mask: Mask,
    /// The metadata of the latest reply that had a resourceVersion.
    latest: Value,
}

impl Case<'_> {
    async fn step(&mut self, step: &Value) -> Result<String> {
        let mut keys = step.as_map().into_iter().flat_map(Map::keys).filter(|key| !OPTIONS.contains(&key.as_str()));
        let (Some(key), None) = (keys.next(), keys.next()) else { bail!("a step has one request, and options") };
        let &(_, method, media_type) = REQUESTS.iter().find(|request| request.0 == key).context("unknown key")?;
        let address = step.at(key).as_str().context("a request's value is its address")?;
        let client = match step.at("as").as_str() {
            Some(token) => self.server.client(&self.substitute(token)).await?,
            None => self.admin.clone(),
        };
        let request = self.request(step, method, media_type, address)?;
        let answer = if key == "watch" {
            let events =
                events(&client, request, step.at("events").as_int().context("a watch needs `events`")?).await?;
            events.iter().map(|event| value!([(event.at("type")), (shown(event.at("object"), step))])).collect()
        } else {
            let wanted = step.at("until").as_int();
            let fetch = async || {
                Ok(Some(Reply::fetch(&client, request.clone()).await?)
                    .filter(|reply| wanted.is_none_or(|code| code == i64::from(reply.code))))
            };
            let reply = until("the reply has the wanted code", fetch).await?;
            if step.at("remember").as_bool() != Some(false)
                && !reply.body.at("metadata").at("resourceVersion").is_null()
            {
                self.latest = reply.body.at("metadata").clone();
            }
            if step.at("setup").as_bool() == Some(true) {
                ensure!(wanted.is_some() || reply.code < 300, "it failed: {}", reply.body);
                return Ok(String::new());
            }
            summary(&reply, step)
        };
        Ok(format!(
            "{key} {address}\n  {}\n",
            self.mask.apply(&answer).to_string().replace("\\u003c", "<").replace("\\u003e", ">")
        ))
    }

    fn substitute(&self, text: &str) -> String {
        let latest = |name| self.latest.at(name).as_str().unwrap_or_default();
        text.replace("$NS", self.namespace)
            .replace("$RV", latest("resourceVersion"))
            .replace("$UID", latest("uid"))
            .replace("$CONTINUE", latest("continue"))
    }

    fn request(&self, step: &Value, method: &str, media_type: &str, address: &str) -> Result<http::Request<Vec<u8>>> {
        let path = match address.split_once(':').filter(|_| !address.starts_with('/')) {
            Some(("v1", rest)) => format!("/api/v1/namespaces/$NS/{rest}"),
            Some((api_version, rest)) => format!("/apis/{api_version}/namespaces/$NS/{rest}"),
            None => address.to_owned(),
        };
        let body = match step.at("body") {
            Value::Null => String::new(),
            Value::Str(text) => text.to_string(),
            document => document.to_string(),
        };
        let accept = match step.at("accept").as_str() {
            Some(kind) if !kind.contains('/') => format!("application/json;as={kind};g=meta.k8s.io;v=v1"),
            other => other.unwrap_or("application/json").to_owned(),
        };
        let request = http::Request::builder()
            .method(method)
            .uri(self.substitute(&path))
            .header(ACCEPT, accept)
            .header(USER_AGENT, "scenario");
        Ok(request
            .header(CONTENT_TYPE, step.at("type").as_str().unwrap_or(media_type))
            .body(self.substitute(&body).into_bytes())?)
    }
}

async fn events(client: &kube::Client, request: http::Request<Vec<u8>>, count: i64) -> Result<Vec<Value>> {
    let (mut body, mut text) = (client.send(request.map(Into::into)).await?.into_body(), Vec::new());
    while (text.iter().filter(|byte| **byte == b'\n').count() as i64) < count {
        let frame = body
            .frame()
            .await
            .with_context(|| format!("the watch ended after {}", String::from_utf8_lossy(&text)))??;
        text.extend(frame.into_data().unwrap_or_default());
    }
    text.split(|byte| *byte == b'\n').take(count.try_into()?).map(|line| Ok(json::parse(line)?)).collect()
}

/// The code, the warnings and the body. Of an error with causes, the message only repeats them.
fn summary(reply: &Reply, step: &Value) -> Value {
    let causes = reply.body.at("details").at("causes");
    let body = match (reply.code, causes) {
        (..300, _) => shown(&reply.body, step),
        _ if step.at("show").as_str() == Some("reason") => reply.body.at("reason").clone(),
        (_, Value::List(_)) => value!({"causes": causes}),
        _ if reply.body.as_map().is_some() => value!([(reply.body.at("reason")), (reply.body.at("message"))]),
        _ => reply.body.clone(),
    };
    let mut warnings: Vec<_> = reply
        .headers
        .get_all(WARNING)
        .iter()
        .map(|text| String::from_utf8_lossy(text.as_bytes()).into_owned())
        .collect();
    warnings.sort();
    [reply.code.into(), body].into_iter().chain(warnings.into_iter().map(Value::from)).collect()
}

/// The parts of a body that a step asks for; by default all but its managed fields.
fn shown(body: &Value, step: &Value) -> Value {
    match step.at("show").as_list() {
        Some(paths) => {
            paths.iter().filter_map(Value::as_str).map(|path| (path, follow(body, path))).collect::<Map>().into()
        }
        None => without_managed_fields(body),
    }
}

/// A dotted path, which goes through every item of a list.
fn follow(value: &Value, path: &str) -> Value {
    match (value, path.split_once('.')) {
        (Value::List(items), _) => items.iter().map(|item| follow(item, path)).collect(),
        (_, Some((first, rest))) => follow(value.at(first), rest),
        (_, None) => value.at(path).clone(),
    }
}

fn without_managed_fields(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(without_managed_fields).collect(),
        Value::Map(map) => {
            let kept = map.iter().filter(|(key, _)| *key != "managedFields");
            kept.map(|(key, value)| (key.clone(), without_managed_fields(value))).collect::<Map>().into()
        }
        _ => value.clone(),
    }
}
