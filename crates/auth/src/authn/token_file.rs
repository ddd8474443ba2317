//! Static tokens from a CSV file: `token,user,uid` and optionally `"group1,group2"`.

use std::collections::HashMap;
use std::fs::File;
use std::future::ready;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::{Recognised, Recognition, TokenAuthenticator};
use crate::User;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Why the token file was refused. It never quotes the file's contents.
#[derive(Debug, thiserror::Error)]
pub enum TokenFileError {
    /// The file could not be read as text.
    #[error("cannot read the token file {0:?}: {1}; check --token-auth-file")]
    Unreadable(PathBuf, io::Error),
    /// A line is not a record.
    #[error("line {1} of the token file {0:?} {2}; write each as token,user,uid,\"group1,group2\"")]
    Malformed(PathBuf, usize, &'static str),
}

/// The users of a token file.
pub struct TokenFile {
    /// The map's hash is keyed at random, so the time of a lookup says nothing useful about a token.
    users: HashMap<String, Arc<User>>,
}

impl TokenFile {
    /// Reads the file. Of two lines with one token, the later counts.
    pub fn load(path: &Path) -> Result<Self, TokenFileError> {
        let text = read_text(path).map_err(|error| TokenFileError::Unreadable(path.into(), error))?;
        let mut users = HashMap::new();
        for (line, number) in text.replace("\r\n", "\n").split(['\n', '\r']).zip(1..) {
            let malformed = |how| TokenFileError::Malformed(path.into(), number, how);
            let warn = |what| tracing::warn!("line {number} of the token file {path:?} {what}");
            let fields = fields(line).ok_or_else(|| malformed("has a misplaced quote"))?;
            match fields.as_slice() {
                blank if blank.iter().all(String::is_empty) => {}
                [token, _, _, ..] if token.is_empty() => warn("has no token and is ignored"),
                [token, name, uid, rest @ ..] => {
                    if rest.iter().skip(1).any(|field| !field.is_empty()) {
                        warn(
                            "has columns after the fourth, which are ignored; put several groups in one pair of quotes",
                        );
                    }
                    let groups = rest.iter().take(1).flat_map(|groups| groups.split(','));
                    let groups = groups.map(str::trim).filter(|group| !group.is_empty());
                    let user = User { uid: uid.into(), ..User::new(name, groups) }.authenticated();
                    if users.insert(token.clone(), Arc::new(user)).is_some() {
                        warn("repeats an earlier token, and replaces it");
                    }
                }
                _ => return Err(malformed("has fewer than three columns")),
            }
        }
        Ok(Self { users })
    }
}

/// UTF-8, or UTF-16 with a byte-order mark as Windows tools write it.
fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit)).map(Result::ok).collect::<Option<String>>()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok(),
    };
    text.map(|text| text.replace('\u{feff}', "")).ok_or_else(|| io::Error::other("it is not UTF-8 text"))
}

/// The fields of one line, without the space around them. `None` if a quote is unclosed or inside a bare field.
fn fields(mut line: &str) -> Option<Vec<String>> {
    let mut fields = Vec::new();
    loop {
        let mut field = String::new();
        line = line.trim_start();
        // A doubled quote reads as two quoted runs, side by side.
        let mut runs = 0;
        while let Some(quoted) = line.strip_prefix('"') {
            let (run, rest) = quoted.split_once('"')?;
            field.extend([if runs > 0 { "\"" } else { "" }, run]);
            (line, runs) = (rest, runs + 1);
        }
        let (bare, rest) = line.split_once(',').map_or((line, None), |(bare, rest)| (bare, Some(rest)));
        let bare = bare.trim_end();
        if bare.contains('"') || (runs > 0 && !bare.is_empty()) {
            return None;
        }
        fields.push(field + bare);
        match rest {
            Some(rest) => line = rest,
            None => return Some(fields),
        }
    }
}

impl TokenAuthenticator for TokenFile {
    fn authenticate<'a>(&'a self, token: &'a str, _: &'a [keelson_object::Text]) -> BoxFuture<'a, Recognition> {
        Box::pin(ready(Ok(self.users.get(token).cloned().map(Recognised::from))))
    }
}
