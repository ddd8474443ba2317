//! A history as text for a terminal.

use std::time::Duration;

use keelson_object::{Value, yaml};
use similar::{ChangeTag, TextDiff};

use super::options::Options;

/// After this long, a diff settles for one that is not the shortest.
const DIFF_PATIENCE: Duration = Duration::from_secs(1);
const CONTEXT_LINES: usize = 3;
const PLAIN: &str = "";
const FAINT: &str = "2";
const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";

/// The text, with all that could move the cursor, break the line or reorder it spelt as an escape.
pub fn inert(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders { out.extend(character.escape_default()) } else { out.push(character) }
    }
    out
}

struct Page {
    text: String,
    has_colour: bool,
}

impl Page {
    /// All output passes through here, and so through [`inert`].
    fn line(&mut self, colour: &str, text: &str) {
        let text = inert(text);
        self.text +=
            &if self.has_colour && colour != PLAIN { format!("\x1b[{colour}m{text}\x1b[0m\n") } else { text + "\n" };
    }

    fn diff(&mut self, old: &str, new: &str) {
        let diff = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(old, new);
        for (index, hunk) in diff.grouped_ops(CONTEXT_LINES).iter().enumerate() {
            if index > 0 {
                self.line(FAINT, "  ...");
            }
            for change in hunk.iter().flat_map(|step| diff.iter_changes(step)) {
                let (sign, colour) = match change.tag() {
                    ChangeTag::Equal => (' ', PLAIN),
                    ChangeTag::Delete => ('-', RED),
                    ChangeTag::Insert => ('+', GREEN),
                };
                self.line(colour, &format!("{sign} {}", change.value().trim_end_matches('\n')));
            }
        }
    }
}

/// An object as YAML, without the two fields that nearly every write changes.
fn text_of(object: &Value) -> String {
    let mut object = object.clone();
    if let Some(metadata) = object.as_map_mut().and_then(|map| map.get_mut("metadata")).and_then(Value::as_map_mut) {
        metadata.retain(|key, _| key != "managedFields" && key != "resourceVersion");
    }
    String::from_utf8_lossy(&yaml::to_vec(&object)).into()
}

pub fn whole(object: &Value) -> String {
    text_of(object).lines().map(|line| inert(line) + "\n").collect()
}

fn heading(change: &Value) -> String {
    let [revision, kind, time, user, manager] =
        ["resourceVersion", "change", "time", "user", "manager"].map(|key| change.text_at(key));
    let made = match (time, user, manager) {
        ("", ..) => "time and author unknown".to_owned(),
        (_, "", _) => format!("{time}  by the store"),
        (_, _, "") => format!("{time}  by {user}"),
        _ => format!("{time}  by {user} ({manager})"),
    };
    format!("{revision}  {kind}  {made}")
}

/// The latest changes, oldest first, each with what it did.
pub fn changes(history: &Value, options: &Options) -> String {
    let (all, mut page) = (history.at("items").items(), Page { text: String::new(), has_colour: options.has_colour });
    let (earlier, shown) = all.split_at(all.len().saturating_sub(options.limit as usize));
    let content = |change: &Value| change.at("object").as_map().map(|_| text_of(change.at("object")));
    if let Some(first) = shown.first().filter(|_| !earlier.is_empty() || history.at("hasOlder").as_bool() == Some(true))
    {
        page.line(FAINT, &format!("For older changes, add --before {}", first.text_at("resourceVersion")));
    }
    let mut previous = earlier.last().and_then(content);
    for change in shown {
        page.line(YELLOW, &heading(change));
        if options.is_brief {
            continue;
        }
        let current = content(change);
        match (change.text_at("change"), &previous, &current) {
            ("Deleted", ..) => {}
            (_, _, None) => page.line(RED, &format!("  {}", change.text_at("error"))),
            ("Created", _, Some(new)) => page.diff("", new),
            (_, Some(old), Some(new)) => page.diff(old, new),
            (_, None, Some(new)) => {
                page.line(FAINT, "  There is no earlier version to compare with.");
                new.lines().for_each(|line| page.line(PLAIN, &format!("  {line}")));
            }
        }
        page.line(PLAIN, "");
        previous = current;
    }
    if shown.iter().any(|change| change.at("time").is_null()) {
        page.line(FAINT, "etcd keeps neither times nor authors, and only the versions since its last compaction.");
    }
    page.text
}
