//! The audit policy. The first rule that matches a request decides how much of it is recorded.

use std::path::Path;

use keelson_auth::config_file::{self, Field};
use keelson_kinds::User;
use keelson_object::Text;
use keelson_telemetry::AuditLevel;

use super::Stage;
use crate::request::{RequestInfo, ResourcePath};

pub(super) const LEVELS: [(&str, AuditLevel); 4] = [
    ("None", AuditLevel::None),
    ("Metadata", AuditLevel::Metadata),
    ("Request", AuditLevel::Request),
    ("RequestResponse", AuditLevel::RequestResponse),
];

pub(crate) struct Policy(Vec<Rule>);

/// What is recorded of a request.
#[derive(Clone)]
pub(crate) struct Detail {
    pub level: AuditLevel,
    pub omitted_stages: Vec<Stage>,
    pub omits_managed_fields: bool,
}

/// An empty list matches anything.
struct Rule {
    detail: Detail,
    users: Vec<Text>,
    groups: Vec<Text>,
    verbs: Vec<Text>,
    namespaces: Vec<Text>,
    resources: Vec<Resources>,
    urls: Vec<Text>,
}

struct Resources {
    group: Text,
    resources: Vec<Text>,
    names: Vec<Text>,
}

fn texts(list: &Field<'_>) -> Result<Vec<Text>, String> {
    list.each(|item| item.text().map(Text::from))
}

/// The value of the name that a field has.
fn choice<T: Copy>(field: &Field<'_>, table: [(&str, T); 4]) -> Result<T, String> {
    let name = field.one_of(&table.map(|row| row.0))?;
    Ok(table.iter().find(|row| row.0 == name).unwrap_or(&table[0]).1)
}

fn stages(list: &Field<'_>) -> Result<Vec<Stage>, String> {
    list.each(|item| choice(item, Stage::ALL.map(|stage| (stage.name(), stage))))
}

fn allows(list: &[Text], value: &str) -> bool {
    list.is_empty() || list.iter().any(|listed| listed == value)
}

impl Policy {
    pub fn load(file: &Path) -> Result<Self, String> {
        config_file::load(file, Self::read).map_err(|why| format!("--audit-policy-file: {why}"))
    }

    fn read(root: Field<'_>) -> Result<Self, String> {
        let [api_version, kind, rules, omitted, omits_fields, _] =
            root.fields(["apiVersion", "kind", "rules", "omitStages", "omitManagedFields", "metadata"])?;
        api_version.one_of(&["audit.k8s.io/v1"])?;
        kind.one_of(&["Policy"])?;
        let (omitted, omits_fields) = (stages(&omitted)?, omits_fields.switch(false)?);
        let read = rules.each(|rule| Rule::read(rule, &omitted, omits_fields))?;
        rules.require(!read.is_empty(), "must have at least one rule").map(|()| Self(read))
    }

    /// `None` if nothing is recorded.
    pub fn detail(&self, info: &RequestInfo, user: &User) -> Option<&Detail> {
        let rule = self.0.iter().find(|rule| rule.matches(info, user))?;
        Some(&rule.detail).filter(|detail| detail.level > AuditLevel::None)
    }
}

impl Rule {
    fn read(rule: &Field<'_>, omitted_everywhere: &[Stage], omits_fields: bool) -> Result<Self, String> {
        let [level, users, groups, verbs, namespaces, resources, urls, omitted, own_omits_fields] = rule.fields([
            "level",
            "users",
            "userGroups",
            "verbs",
            "namespaces",
            "resources",
            "nonResourceURLs",
            "omitStages",
            "omitManagedFields",
        ])?;
        let url = |url: &Field<'_>| {
            let text = url.text()?;
            let is_sound =
                text == "*" || (text.starts_with('/') && text.find('*').is_none_or(|at| at + 1 == text.len()));
            url.require(is_sound, "must start with / and may have a * only at its end").map(|()| text.into())
        };
        let read = Self {
            detail: Detail {
                level: choice(&level, LEVELS)?,
                omitted_stages: [omitted_everywhere, &stages(&omitted)?].concat(),
                omits_managed_fields: own_omits_fields.switch(omits_fields)?,
            },
            users: texts(&users)?,
            groups: texts(&groups)?,
            verbs: texts(&verbs)?,
            namespaces: texts(&namespaces)?,
            resources: resources.each(Resources::read)?,
            urls: urls.each(url)?,
        };
        urls.require(
            read.urls.is_empty() || !read.is_about_resources(),
            "cannot stand beside resources or namespaces",
        )?;
        Ok(read)
    }

    fn is_about_resources(&self) -> bool {
        !self.namespaces.is_empty() || !self.resources.is_empty()
    }

    fn matches(&self, info: &RequestInfo, user: &User) -> bool {
        let covers_path =
            |url: &Text| url.strip_suffix('*').map_or(*url == info.path, |start| info.path.starts_with(start));
        let covers_target = match &info.resource {
            Some(path) => {
                self.urls.is_empty()
                    && allows(&self.namespaces, &path.namespace)
                    && (self.resources.is_empty() || self.resources.iter().any(|listed| listed.cover(path)))
            }
            None => !self.is_about_resources() && (self.urls.is_empty() || self.urls.iter().any(covers_path)),
        };
        covers_target
            && allows(&self.users, &user.name)
            && allows(&self.verbs, &info.verb)
            && (self.groups.is_empty() || self.groups.iter().any(|group| user.is_in(group)))
    }
}

impl Resources {
    fn read(entry: &Field<'_>) -> Result<Self, String> {
        let [group, resources, names] = entry.fields(["group", "resources", "resourceNames"])?;
        let read = Self { group: group.text()?.into(), resources: texts(&resources)?, names: texts(&names)? };
        let is_group = read.group.is_empty() || keelson_object::names::dns_subdomain(&read.group).is_empty();
        group.require(is_group, "must be the name of one API group")?;
        names.require(read.names.is_empty() || !read.resources.is_empty(), "needs at least one resource")?;
        Ok(read)
    }

    fn cover(&self, path: &ResourcePath) -> bool {
        let names_it = |listed: &Text| match listed.split_once('/') {
            None => listed == "*" || (*listed == path.resource && path.subresource.is_empty()),
            Some(("*", below)) => below == path.subresource,
            Some((resource, below)) => resource == path.resource && (below == "*" || below == path.subresource),
        };
        self.group == path.group
            && allows(&self.names, path.object_name())
            && (self.resources.is_empty() || self.resources.iter().any(names_it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(rules: &str) -> Result<Policy, String> {
        let text = format!("\u{feff}apiVersion: audit.k8s.io/v1\r\nkind: Policy\r\nrules: [{rules}]\r\n");
        config_file::parse(text.as_bytes(), Policy::read)
    }

    #[test]
    fn a_rule_matches_only_what_it_names() {
        let log = "/api/v1/namespaces/n/pods/p/log";
        for (rule, url, matches) in [
            ("resources: [{resources: [pods]}]", log, false),
            ("resources: [{resources: [pods/*]}]", log, true),
            ("resources: [{resources: ['*/log'], resourceNames: [p]}]", log, true),
            ("resources: [{group: apps}]", log, false),
            ("namespaces: ['']", "/api/v1/nodes", true),
            ("namespaces: [n]", "/version", false),
            ("nonResourceURLs: ['/api*']", log, false),
            ("nonResourceURLs: ['/api*']", "/apis", true),
            ("userGroups: [other]", log, false),
            ("users: [u], userGroups: [g], verbs: [get]", log, true),
        ] {
            let info = RequestInfo::parse(&http::Method::GET, &url.parse().unwrap());
            let policy = policy(&format!("{{level: Metadata, {}}}", rule.replace("[n]", "['n']"))).unwrap();
            assert_eq!(policy.detail(&info, &User::new("u", ["g"])).is_some(), matches, "{rule} {url}");
        }
    }

    #[test]
    fn a_mistake_is_refused_by_name() {
        for (rules, named) in [
            ("", "at least one rule"),
            ("{level: metadata}", "rules[0].level"),
            ("{level: None, user: [a]}", "\"user\""),
            ("{level: None, omitStages: [Done]}", "omitStages[0]"),
            ("{level: None, nonResourceURLs: ['/a*/b']}", "nonResourceURLs[0]"),
            ("{level: None, nonResourceURLs: [/a], namespaces: [b]}", "beside resources"),
        ] {
            assert!(policy(rules).err().unwrap().contains(named), "{rules}");
        }
    }
}
