//! The file of `--admission-control-config-file`. It is read strictly: a misspelt restriction must not go unnoticed.

use std::fmt::Display;
use std::path::Path;

use keelson_object::yaml;

use crate::Options;
use crate::prelude::*;

const FLAG: &str = "--admission-control-config-file";
/// The plugins that take settings.
const CONFIGURABLE: [&str; 7] = [
    "EventRateLimit",
    "MutatingAdmissionWebhook",
    "PodNodeSelector",
    "PodSecurity",
    "PodTolerationRestriction",
    "ResourceQuota",
    "ValidatingAdmissionWebhook",
];

/// A part of a configuration, which may be absent, and where it is.
#[derive(Clone, Default)]
pub(crate) struct Section {
    pub value: Value,
    path: String,
}

impl Section {
    fn read(file: &Path) -> Result<Self, Status> {
        let root = Self { value: Value::Null, path: format!("{}:", Quoted(&file.to_string_lossy())) };
        let bytes =
            keelson_auth::config_file::read(file).map_err(|why| Status::bad_request(format_args!("{FLAG}: {why}")))?;
        let parsed = yaml::parse(&bytes).map_err(|error| root.fault(error))?;
        match parsed.repeated.first() {
            Some(repeated) => Err(root.fault(repeated)),
            None => Ok(Self { value: parsed.document, ..root }),
        }
    }

    /// The error for something that is wrong here.
    pub fn fault(&self, why: impl Display) -> Status {
        Status::bad_request(format_args!("{FLAG}: {} {why}", self.path))
    }

    pub fn at(&self, key: &str) -> Self {
        let joint = if self.path.ends_with(':') { ' ' } else { '.' };
        Self { value: self.value.at(key).clone(), path: format!("{}{joint}{}", self.path, key.escape_debug()) }
    }

    pub fn keys(&self) -> Result<Vec<&str>, Status> {
        match &self.value {
            Value::Null => Ok(Vec::new()),
            Value::Map(map) => Ok(map.keys().map(Text::as_str).collect()),
            _ => Err(self.fault("must be a map")),
        }
    }

    /// Refuses any other field.
    pub fn only(&self, fields: &[&str]) -> Result<(), Status> {
        match self.keys()?.into_iter().find(|key| !fields.contains(key)) {
            Some(key) => Err(self.at(key).fault(format_args!("is unknown; the fields are {}", fields.join(", ")))),
            None => Ok(()),
        }
    }

    /// Unless it is absent, it must have one of the types, each an `apiVersion` and a `kind`, and only these fields.
    pub fn document(&self, types: &[(&str, &str)], fields: &[&str]) -> Result<(), Status> {
        self.only(&[&["apiVersion", "kind"], fields].concat())?;
        if self.value.is_null() || types.contains(&(self.at("apiVersion").text()?, self.at("kind").text()?)) {
            return Ok(());
        }
        Err(self.fault(format_args!("must have the apiVersion {} and the kind {}", types[0].0, types[0].1)))
    }

    pub fn text(&self) -> Result<&str, Status> {
        self.value.as_str().or(self.value.is_null().then_some("")).ok_or_else(|| self.fault("must be a string"))
    }

    pub fn items(&self) -> Result<Vec<Self>, Status> {
        let items =
            self.value.as_list().or(self.value.is_null().then_some(&[])).ok_or_else(|| self.fault("must be a list"))?;
        let item =
            |(index, value): (usize, &Value)| Self { value: value.clone(), path: format!("{}[{index}]", self.path) };
        Ok(items.iter().enumerate().map(item).collect())
    }

    /// A list of strings, none of them empty.
    pub fn names(&self) -> Result<Vec<Text>, Status> {
        let name = |item: &Self| {
            Some(item.text()?)
                .filter(|text| !text.is_empty())
                .map(Text::from)
                .ok_or_else(|| item.fault("must not be empty"))
        };
        self.items()?.iter().map(name).collect()
    }
}

/// The entries of the file, one for each plugin.
fn entries(options: &Options) -> Result<Vec<Section>, Status> {
    let Some(file) = &options.config_file else { return Ok(Vec::new()) };
    let root = Section::read(file)?;
    // It may be all that a failed write has left of the restrictions.
    if root.value.is_null() {
        return Err(root.fault("is empty; write an AdmissionConfiguration, or remove the flag"));
    }
    let types =
        ["apiserver.config.k8s.io/v1", "apiserver.k8s.io/v1alpha1"].map(|version| (version, "AdmissionConfiguration"));
    root.document(&types, &["plugins"])?;
    root.at("plugins").items()
}

/// Refuses a file with an entry that would have no effect, unless its plugin is off.
pub(crate) fn check(options: &Options) -> Result<(), Status> {
    let mut seen = Vec::new();
    for entry in entries(options)? {
        entry.only(&["name", "path", "configuration"])?;
        let section = entry.at("name");
        let name = section.text()?;
        let why = match Options::is_default(name) {
            None => "is no plugin; check its spelling",
            _ if seen.contains(&name.to_owned()) => "is there twice; keep one entry",
            Some(default) if options.runs(name, default) && !CONFIGURABLE.contains(&name) => {
                "takes no settings in this keelson; remove the entry"
            }
            _ => {
                seen.push(name.to_owned());
                continue;
            }
        };
        return Err(section.fault(format_args!("{} {why}", Quoted(name))));
    }
    Ok(())
}

/// The settings of a plugin: those in its entry, or else those in the file that the entry names.
pub(crate) fn of(plugin: &str, options: &Options) -> Result<Section, Status> {
    let entry = entries(options)?.into_iter().find(|entry| entry.value.at("name").as_str() == Some(plugin));
    let Some(entry) = entry else { return Ok(Section { value: Value::Null, path: format!("{plugin}:") }) };
    let (inline, path) = (entry.at("configuration"), entry.at("path"));
    match options.config_file.as_deref().and_then(Path::parent) {
        Some(folder) if inline.value.is_null() && !path.text()?.is_empty() => Section::read(&folder.join(path.text()?)),
        _ => Ok(inline),
    }
}
