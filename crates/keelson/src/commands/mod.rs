//! The commands. To add one, write a file here and a row in [`COMMANDS`]; the help and the completions follow.

mod completion;
mod envtest;
mod history;
mod transfer;

use std::ffi::OsString;
use std::path::Path;

use crate::flags::Flags;
use crate::{Result, print, stand_in};

/// Takes the words after the command's name.
type Run = fn(&[OsString]) -> Result<()>;

struct Command {
    name: &'static str,
    /// What follows the name, for the help. Completion offers the `--flags` in it.
    arguments: &'static str,
    /// Lines after the first describe more flags, for the command's own help and for completion.
    summary: &'static str,
    /// `None` for a command of the server, whose flags are in the flag table.
    run: Option<Run>,
}

impl Command {
    fn headline(&self) -> &'static str {
        self.summary.lines().next().unwrap_or_default()
    }
}

const COMMANDS: &[Command] = &[
    Command {
        name: "up",
        arguments: "[--data-dir D] [--secure-port N] [flags]",
        summary: "Make certificates and a kubeconfig, and serve on loopback.",
        run: None,
    },
    Command {
        name: "envtest",
        arguments: "[--emulated-version V] [DIR]",
        summary: "Lay out a folder for KUBEBUILDER_ASSETS, and print its path.",
        run: Some(envtest::run),
    },
    Command {
        name: "history",
        arguments: "KIND/NAME [-n NAMESPACE] [flags]",
        summary: history::HELP,
        run: Some(history::run),
    },
    Command {
        name: "backup",
        arguments: "FILE [--data-dir D | --etcd-servers URLS] [--force]",
        summary: "Save a store in a file, also while it serves.",
        run: Some(transfer::backup),
    },
    Command {
        name: "restore",
        arguments: "FILE [--data-dir D] [--bump-revision N] [--force]",
        summary: "Make a store from a backup.",
        run: Some(transfer::restore),
    },
    Command {
        name: "migrate",
        arguments: "--to etcd|embedded --etcd-servers URLS [--data-dir D] [--force]",
        summary: "Copy a stopped cluster between the stores.",
        run: Some(transfer::migrate),
    },
    Command {
        name: "completion",
        arguments: "bash|zsh|fish",
        summary: "Print the completion script for a shell.",
        run: Some(completion::run),
    },
];

/// Runs what a command line asks for, given with the name of the program.
pub fn dispatch(mut words: impl Iterator<Item = OsString>) -> Result<()> {
    let (program, words) = (words.next().unwrap_or_default(), words.collect::<Vec<_>>());
    if Path::new(&program).file_name().is_some_and(|name| name == "etcd") {
        return stand_in::run(&words);
    }
    match COMMANDS.iter().find(|command| words.first().is_some_and(|first| first == command.name)) {
        Some(Command { name, arguments, summary, run: Some(run) }) => {
            if words.iter().any(|word| word == "--help" || word == "-h") {
                print(&format!("Usage: keelson {name} {arguments}\n\n{summary}\n"));
                return Ok(());
            }
            run(&words[1..])
        }
        _ => crate::run(Flags::parse(words)),
    }
}

/// The head of the help.
pub fn usage() -> String {
    let commands = COMMANDS.iter().map(|one| (format!("{} {}", one.name, one.arguments), one.headline()));
    let lines: Vec<_> = commands.chain([("[flags]".into(), "Serve with kube-apiserver's command line.")]).collect();
    let width = lines.iter().map(|(line, _)| line.len()).max().unwrap_or_default();
    let lines: String = lines.iter().map(|(line, summary)| format!("  keelson {line:width$}   {summary}\n")).collect();
    format!("keelson is a Kubernetes API server.\n\nUsage:\n{lines}")
}
