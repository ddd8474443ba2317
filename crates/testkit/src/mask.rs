//! Hides what differs from run to run in an answer, and what is prose.

use std::collections::HashMap;

use anyhow::Result;
use keelson_object::time::Time;
use keelson_object::{Map, Value};
use regex_automata::meta::Regex;

/// What the server draws by chance, and what stands for it. Fixed addresses and ports are below these.
const DRAWN: [(&str, &str); 5] = [
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "<uid>"),
    (r"kube-api-access-[a-z0-9]{5}", "kube-api-access-<suffix>"),
    (r"generated-[bcdfghjklmnpqrstvwxz2-9]{5}", "generated-<suffix>"),
    (r"\b10\.(96\.[1-9][0-9]*|(9[7-9]|10[0-9]|11[01])\.[0-9]+)\.[0-9]+\b", "<cluster-ip>"),
    (r"^[0-9]+s$", "<seconds>"),
];
const DRAWN_NODE_PORTS: std::ops::RangeInclusive<i64> = 30_086..=32_767;
/// A time this close to now is the server's clock.
const RECENT_SECONDS: i64 = 2 * 86_400;

/// Masks the answers of one case. Equal resource versions get equal numbers.
pub(crate) struct Mask {
    drawn: Regex,
    versions: HashMap<String, usize>,
}

impl Mask {
    pub fn new() -> Result<Self> {
        Ok(Self { drawn: Regex::new_many(&DRAWN.map(|rule| rule.0))?, versions: HashMap::new() })
    }

    pub fn apply(&mut self, value: &Value) -> Value {
        self.under("", value)
    }

    fn under(&mut self, key: &str, value: &Value) -> Value {
        // A scenario may show a field under its dotted path.
        let key = key.rsplit('.').next().unwrap_or(key);
        match value {
            Value::Map(map) => {
                let is_list = map.contains_key("items") || map.contains_key("rows");
                let kept = map.iter().filter(|(name, _)| !(key == "columnDefinitions" && *name == "description"));
                let masked = kept.map(|(name, value)| match value.as_map() {
                    // A list has the version of the whole store, which the server's own writes move too.
                    Some(metadata) if is_list && name == "metadata" => {
                        let stable = metadata.iter().filter(|(name, _)| *name != "resourceVersion");
                        (
                            name.clone(),
                            self.under(
                                name,
                                &stable.map(|(name, value)| (name.clone(), value)).collect::<Map>().into(),
                            ),
                        )
                    }
                    _ => (name.clone(), self.under(name, value)),
                });
                masked.collect::<Map>().into()
            }
            Value::List(items) => {
                let mut items: Vec<_> = items.iter().map(|item| self.under(key, item)).collect();
                if matches!(key, "causes" | "managedFields" | "conditions") {
                    items.sort_by_key(Value::to_string);
                }
                items.into()
            }
            Value::Int(port) if key.ends_with("odePort") && DRAWN_NODE_PORTS.contains(port) => "<node-port>".into(),
            Value::Str(text) if key == "continue" && !text.is_empty() => "<token>".into(),
            Value::Str(text) if key == "resourceVersion" && text.parse::<u64>().is_ok() => {
                let next = self.versions.len() + 1;
                format!("<version-{}>", self.versions.entry(text.to_string()).or_insert(next)).into()
            }
            Value::Str(text) => self.text(text).into(),
            _ => value.clone(),
        }
    }

    fn text(&self, text: &str) -> String {
        if Time::parse(text)
            .is_ok_and(|time| time.seconds_since(std::time::SystemTime::now().into()).abs() < RECENT_SECONDS)
        {
            return "<now>".into();
        }
        let (mut masked, mut done) = (String::new(), 0);
        for found in self.drawn.find_iter(text) {
            masked.extend([&text[done..found.start()], DRAWN[found.pattern().as_usize()].1]);
            done = found.end();
        }
        masked + &text[done..]
    }
}
