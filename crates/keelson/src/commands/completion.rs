//! `keelson completion`: scripts for shells, written from the tables of commands and flags.

use std::ffi::OsString;

use super::{COMMANDS, Command};
use crate::flags::{FLAGS, Flag, Kind, Support};
use crate::{Result, print};

const SHELLS: &str = "bash zsh fish";

pub fn run(words: &[OsString]) -> Result<()> {
    print(&match words {
        [shell] if shell == "bash" => bash(),
        [shell] if shell == "zsh" => zsh(),
        [shell] if shell == "fish" => fish(),
        _ => return Err("name one shell: keelson completion bash, zsh or fish".into()),
    });
    Ok(())
}

fn server_flags() -> impl Iterator<Item = &'static Flag> {
    FLAGS.iter().filter(|flag| !matches!(flag.support, Support::Refused(_)))
}

fn tools() -> impl Iterator<Item = &'static Command> {
    COMMANDS.iter().filter(|command| command.run.is_some())
}

/// The flags in a command's usage, with their dashes.
fn flags_of(command: &Command) -> String {
    let described = command.summary.lines().skip(1).flat_map(|line| line.split_whitespace().take(2));
    let words =
        command.arguments.split([' ', '[', ']', '|', '=']).chain(described).filter(|word| word.starts_with("--"));
    words.chain(["--help"]).collect::<Vec<_>>().join(" ")
}

fn bash() -> String {
    let names = COMMANDS.iter().map(|command| command.name).collect::<Vec<_>>().join(" ");
    let flags = server_flags().map(|flag| format!("--{}", flag.name)).collect::<Vec<_>>().join(" ");
    let tools: String =
        tools().map(|tool| format!("        *,{},-*) words='{}' ;;\n", tool.name, flags_of(tool))).collect();
    format!(
        r#"_keelson() {{
    local current=${{COMP_WORDS[COMP_CWORD]}} words=
    case $COMP_CWORD,${{COMP_WORDS[1]}},$current in
{tools}        *,*,-*) words='{flags}' ;;
        1,*) words='{names}' ;;
        2,completion,*) words='{SHELLS}' ;;
    esac
    COMPREPLY=($(compgen -W "$words" -- "$current"))
}}
complete -o default -F _keelson keelson
"#
    )
}

/// Text in single quotes, as zsh and fish both read it.
fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

fn zsh() -> String {
    let names: String = COMMANDS
        .iter()
        .map(|one| format!("\n        {}", quoted(&format!("{}:{}", one.name, one.headline()))))
        .collect();
    let flag = |Flag { name, kind, help, .. }: &Flag| {
        let help = help.replace('[', r"\[").replace(']', r"\]");
        let (equals, value) = if *kind == Kind::Bool { ("", "") } else { ("=", ":value:_files") };
        format!(" \\\n            {}", quoted(&format!("*--{name}{equals}[{help}]{value}")))
    };
    let flags: String = server_flags().map(flag).collect();
    let tools: String =
        tools().map(|tool| format!("        *,{}) compadd -- {}; _files ;;\n", tool.name, flags_of(tool))).collect();
    format!(
        r#"#compdef keelson
_keelson() {{
    local -a names=({names}
    )
    case $CURRENT,$words[2] in
        2,|2,[^-]*) _describe command names ;;
        3,completion) compadd {SHELLS} ;;
{tools}        *) _arguments '1::command:(up)'{flags} ;;
    esac
}}
if [[ $funcstack[1] == _keelson ]]; then _keelson "$@"; else compdef _keelson keelson; fi
"#
    )
}

fn fish() -> String {
    let mut script = format!("complete -c keelson -f -n '__fish_seen_subcommand_from completion' -a '{SHELLS}'\n");
    for (name, summary) in COMMANDS.iter().map(|one| (one.name, one.headline())) {
        script += &format!("complete -c keelson -f -n __fish_use_subcommand -a {name} -d {}\n", quoted(summary));
    }
    for tool in tools() {
        let flags = flags_of(tool).replace("--", "-l ");
        script += &format!("complete -c keelson -n '__fish_seen_subcommand_from {}' {flags}\n", tool.name);
    }
    let serving =
        format!("not __fish_seen_subcommand_from {}", tools().map(|tool| tool.name).collect::<Vec<_>>().join(" "));
    for Flag { name, kind, help, .. } in server_flags() {
        let value = if *kind == Kind::Bool { "" } else { " -r" };
        script += &format!("complete -c keelson -n '{serving}' -l {name}{value} -d {}\n", quoted(help));
    }
    script
}
