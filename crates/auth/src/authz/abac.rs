//! Attribute-based access control: a file with one policy in JSON on each line.

use std::future::ready;
use std::path::Path;

use futures_util::future::BoxFuture;
use keelson_object::{Text, json};

use super::{Attributes, Authorizer, Decision, Rights, Rule, Target, Verdict};
use crate::config_file::{self, Field};
use crate::{AUTHENTICATED, User};

const READING_VERBS: [&str; 3] = ["get", "list", "watch"];

/// Allows what any line of its file allows.
pub struct Abac(Vec<Policy>);

struct Policy {
    user: Text,
    group: Text,
    readonly: bool,
    api_group: Text,
    resource: Text,
    namespace: Text,
    path: Text,
}

impl Abac {
    /// Reads the file.
    pub fn load(file: &Path) -> Result<Self, String> {
        Self::parse(&String::from_utf8_lossy(&config_file::read(file)?)).map_err(|why| format!("{file:?}: {why}"))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let policies = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(line, number)| {
            let document = json::parse(line.as_bytes()).map_err(|why| why.to_string());
            document.and_then(|line| Policy::read(&Field::root(&line))).map_err(|why| format!("line {number}: {why}"))
        });
        policies.collect::<Result<_, _>>().map(Self)
    }
}

fn covers(allowed: &str, wanted: &str) -> bool {
    allowed == "*" || allowed == wanted
}

impl Policy {
    fn read(line: &Field<'_>) -> Result<Self, String> {
        line.require(line.value.as_map().is_some(), "must be an object")?;
        let is_versioned = line.at("apiVersion").is_set();
        let spec = if is_versioned { line.at("spec") } else { line.clone() };
        if is_versioned {
            let [version, kind, _] = line.fields(["apiVersion", "kind", "spec"])?;
            version.one_of(&["abac.authorization.kubernetes.io/v1beta1"])?;
            kind.one_of(&["Policy"])?;
            spec.fields(["user", "group", "readonly", "apiGroup", "resource", "namespace", "nonResourcePath"])?;
        } else {
            spec.fields(["user", "group", "readonly", "resource", "namespace"])?;
        }
        let text = |name| spec.at(name).text().map(Text::from);
        let mut policy = Self {
            user: text("user")?,
            group: text("group")?,
            readonly: spec.at("readonly").switch(false)?,
            api_group: text("apiGroup")?,
            resource: text("resource")?,
            namespace: text("namespace")?,
            path: text("nonResourcePath")?,
        };
        // In the form without a version, what is left out is unrestricted.
        if !is_versioned {
            if policy.resource.is_empty() && policy.namespace.is_empty() {
                policy.path = "*".into();
            }
            if policy.user.is_empty() && policy.group.is_empty() {
                policy.user = "*".into();
            }
            let parts = [&mut policy.api_group, &mut policy.resource, &mut policy.namespace];
            parts.into_iter().filter(|part| part.is_empty()).for_each(|part| *part = "*".into());
        }
        if policy.user == "*" || policy.group == "*" {
            (policy.user, policy.group) = (Text::default(), AUTHENTICATED.into());
        }
        Ok(policy)
    }

    fn is_for(&self, user: &User) -> bool {
        !(self.user.is_empty() && self.group.is_empty())
            && (self.user.is_empty() || self.user == user.name)
            && (self.group.is_empty() || user.is_in(&self.group))
    }

    fn allows(&self, attributes: &Attributes<'_>) -> bool {
        let is_covered = match attributes.target {
            Target::Path(path) if self.path.ends_with('*') => path.starts_with(self.path.trim_end_matches('*')),
            Target::Path(path) => self.path == path,
            Target::Resource(target) => {
                covers(&self.namespace, target.namespace)
                    && covers(&self.api_group, target.group)
                    && covers(&self.resource, target.resource)
            }
        };
        is_covered && self.is_for(attributes.user) && (!self.readonly || READING_VERBS.contains(&attributes.verb))
    }

    fn rule(&self) -> Rule {
        let stated = |text: &Text| (!text.is_empty()).then(|| text.clone()).into_iter().collect();
        Rule {
            verbs: if self.readonly { READING_VERBS.map(Text::from).into() } else { vec!["*".into()] },
            groups: vec![self.api_group.clone()],
            resources: stated(&self.resource),
            urls: stated(&self.path),
            names: Vec::new(),
        }
    }
}

impl Authorizer for Abac {
    fn authorize<'a>(&'a self, attributes: &'a Attributes<'a>) -> BoxFuture<'a, Verdict> {
        Box::pin(ready(match self.0.iter().any(|policy| policy.allows(attributes)) {
            true => Decision::Allow.into(),
            false => Verdict::new(Decision::NoOpinion, "No policy matched."),
        }))
    }

    fn rights(&self, user: &User, namespace: &str) -> Rights {
        let own = self.0.iter().filter(|policy| policy.is_for(user) && covers(&policy.namespace, namespace));
        Rights { rules: own.map(Policy::rule).collect(), ..Rights::default() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::authz::Resource;

    fn versioned(spec: &str) -> String {
        format!(r#"{{"apiVersion": "abac.authorization.kubernetes.io/v1beta1", "kind": "Policy", "spec": {{{spec}}}}}"#)
    }

    #[test]
    fn a_policy_allows_only_what_it_names() {
        let (al, anonymous) = (User::new("al", ["dev"]).authenticated(), User::new(crate::ANONYMOUS, [""; 0]));
        let pods = Target::Resource(Resource { resource: "pods", namespace: "a", ..Resource::default() });
        for (line, user, verb, target, allowed) in [
            (versioned(r#""user": "al", "namespace": "a", "resource": "pods""#), &al, "delete", pods, true),
            (versioned(r#""user": "al", "resource": "pods""#), &al, "get", pods, false),
            (
                versioned(r#""group": "dev", "namespace": "*", "resource": "*", "readonly": true"#),
                &al,
                "patch",
                pods,
                false,
            ),
            (versioned(r#""user": "al", "group": "ops", "namespace": "*", "resource": "*""#), &al, "get", pods, false),
            (versioned(r#""namespace": "*", "resource": "*""#), &al, "get", pods, false),
            (versioned(r#""user": "*", "nonResourcePath": "/a/*""#), &al, "get", Target::Path("/a/b"), true),
            (versioned(r#""user": "*", "nonResourcePath": "*""#), &anonymous, "get", Target::Path("/a"), false),
            (r#"{"user": "al"}"#.into(), &al, "delete", pods, true),
            (r#"{"user": "al", "resource": "pods"}"#.into(), &al, "get", Target::Path("/a"), false),
        ] {
            let Abac(policies) = Abac::parse(&format!("\u{feff}# comment\r\n\r\n {line}\r\n")).unwrap();
            assert_eq!(policies[0].allows(&Attributes { user, verb, target }), allowed, "{line}");
        }
    }

    #[test]
    fn a_misspelt_restriction_is_refused_with_its_line() {
        let error = Abac::parse(&format!("\n{}", versioned(r#""user": "al", "readOnly": true"#))).err().unwrap();
        assert!(error.starts_with("line 2: spec has the unknown or unsupported field \"readOnly\""), "{error}");
        assert!(Abac::parse("null").is_err());
    }
}
