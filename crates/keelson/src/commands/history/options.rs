//! The words after `keelson history`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;

use crate::Result;

const MAX_LIMIT: u64 = 999;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    #[default]
    List,
    Show(u64),
    Restore(u64),
}

#[derive(Default)]
pub struct Options {
    /// As kubectl takes it: `deploy`, `deployments.apps`.
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub action: Action,
    pub before: Option<u64>,
    pub limit: u64,
    pub is_brief: bool,
    pub is_dry_run: bool,
    pub shows_secrets: bool,
    pub has_colour: bool,
}

fn number(flag: &str, text: &str, most: u64) -> Result<u64> {
    let number = text.parse().ok().filter(|number| (1..=most).contains(number));
    number.ok_or_else(|| format!("{flag} cannot be {text:?}; give a number from 1 to {most}").into())
}

impl Options {
    pub fn parse(words: &[OsString]) -> Result<Self> {
        let is_wanted = std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
        let (mut options, mut operands) = (Self { limit: 20, has_colour: is_wanted, ..Self::default() }, Vec::new());
        let words = words.iter().map(|word| word.to_str().ok_or_else(|| format!("{word:?} is not UTF-8")));
        let mut words = words.collect::<Result<Vec<_>, _>>()?.into_iter();
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let mut value = || attached.or_else(|| words.next()).ok_or_else(|| format!("{flag} needs a value"));
            let mut revision = || number(flag, value()?, i64::MAX.cast_unsigned() - 1);
            match flag {
                "--show" | "--restore" if options.action != Action::List => {
                    return Err("give one --show or one --restore".into());
                }
                "--show" => options.action = Action::Show(revision()?),
                "--restore" => options.action = Action::Restore(revision()?),
                "--before" => options.before = Some(revision()?),
                "--limit" => options.limit = number(flag, value()?, MAX_LIMIT)?,
                "-n" | "--namespace" => options.namespace = Some(value()?.into()),
                "--kubeconfig" => options.kubeconfig = Some(value()?.into()),
                "--context" => options.context = Some(value()?.into()),
                "--color" => match value()? {
                    "auto" => options.has_colour = is_wanted,
                    choice @ ("always" | "never") => options.has_colour = choice == "always",
                    other => return Err(format!("--color cannot be {other:?}; give auto, always or never").into()),
                },
                "--brief" | "--dry-run" | "--show-secrets" if attached.is_some() => {
                    return Err(format!("{flag} takes no value").into());
                }
                "--brief" => options.is_brief = true,
                "--dry-run" => options.is_dry_run = true,
                "--show-secrets" => options.shows_secrets = true,
                _ if flag.starts_with('-') => {
                    return Err(format!("unknown flag {flag:?}; see keelson history --help").into());
                }
                _ => operands.push(word),
            }
        }
        if options.is_dry_run && !matches!(options.action, Action::Restore(_)) {
            return Err("--dry-run goes with --restore".into());
        }
        match operands.join("/").split('/').collect::<Vec<_>>()[..] {
            [kind, name] if !kind.is_empty() && !name.is_empty() => {
                Ok(Self { kind: kind.to_ascii_lowercase(), name: name.into(), ..options })
            }
            _ => Err("name one object, such as: keelson history deployment/web".into()),
        }
    }
}
