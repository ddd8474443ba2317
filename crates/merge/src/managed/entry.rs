//! One entry of `managedFields`. Its set stays text until someone has to look inside, and is rewritten only if it changes.

use std::cell::OnceCell;
use std::fmt::{self, Display, Formatter};

use keelson_object::{Map, Quoted, Text, Value};

use crate::fields::{FieldSet, count_members};

/// How a manager came to own its fields. Appliers sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Operation {
    Apply,
    Update,
}

/// Who wrote, and how.
#[derive(Clone, Debug)]
pub(super) struct Owner {
    pub manager: Text,
    pub operation: Operation,
    pub api_version: Text,
    pub subresource: Text,
}

impl Owner {
    /// What makes an entry distinct. An applier is the same in every version; an updater is not.
    pub fn id(&self) -> (&str, Operation, &str, &str) {
        let version = if self.operation == Operation::Apply { "" } else { &self.api_version };
        (&self.manager, self.operation, version, &self.subresource)
    }
}

/// As a conflict names it.
impl Display for Owner {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Quoted(&self.manager).fmt(f)?;
        if !self.subresource.is_empty() {
            write!(f, " with subresource {}", Quoted(&self.subresource))?;
        }
        if self.operation == Operation::Update { write!(f, " using {}", self.api_version) } else { Ok(()) }
    }
}

pub(super) struct Entry {
    pub owner: Owner,
    /// RFC 3339 in UTC, which sorts as text; empty if there is none.
    time: Text,
    /// The entry as it was read, while nothing in it has changed.
    source: Option<Value>,
    /// The set as it was read, while it has not changed.
    stored: Option<Map>,
    set: OnceCell<FieldSet>,
}

impl Entry {
    pub fn new(owner: Owner, time: Text, set: FieldSet) -> Self {
        Self { owner, time, source: None, stored: None, set: set.into() }
    }

    /// Reads the entry at `index` of a list, all but its set.
    pub fn read(value: &Value, index: usize) -> Result<Self, String> {
        let text = |key| if let Value::Str(text) = value.at(key) { text.clone() } else { Text::default() };
        let operation = match value.at("operation").as_str() {
            Some("Apply") => Operation::Apply,
            Some("Update") => Operation::Update,
            _ => return Err("operation must be `Apply` or `Update`".into()),
        };
        let api_version = text("apiVersion");
        match text("fieldsType").as_str() {
            _ if api_version.is_empty() => return Err("apiVersion must not be empty".into()),
            "FieldsV1" => {}
            "" => return Err(format!("missing fieldsType in managed fields entry {index}")),
            other => return Err(format!("invalid fieldsType {} in managed fields entry {index}", Quoted(other))),
        }
        let stored = match value.at("fieldsV1") {
            Value::Map(fields) => Some(fields.clone()),
            Value::Null => None,
            _ => return Err(format!("fieldsV1 is not an object in managed fields entry {index}")),
        };
        let owner = Owner { manager: text("manager"), operation, api_version, subresource: text("subresource") };
        Ok(Self { owner, time: text("time"), source: Some(value.clone()), stored, set: OnceCell::new() })
    }

    /// Makes sure of a set that a client sent. If it is what `live` stores, that text is used; otherwise it is parsed,
    /// and will be written afresh.
    pub fn verify(&mut self, live: Option<&Map>) -> Result<(), String> {
        let Some(sent) = self.stored.take() else { return Ok(()) };
        if live.is_some_and(|live| live.is_same(&sent)) {
            self.stored = Some(sent);
            return Ok(());
        }
        self.source = None;
        let is_sent = |text: &str| keelson_object::json::to_vec(&sent.clone().into()) == text.as_bytes();
        self.stored = live.filter(|live| live.json_text().is_some_and(is_sent)).cloned();
        if self.stored.is_none() {
            let owner = &self.owner;
            let set =
                FieldSet::read(&sent).map_err(|why| format!("error decoding versioned set from {owner}: {why}"))?;
            self.set = set.into();
        }
        Ok(())
    }

    /// The set as text, if it has not been parsed.
    fn text(&self) -> Option<&str> {
        self.stored.as_ref().filter(|_| self.set.get().is_none())?.json_text()
    }

    pub fn is_parsed(&self) -> bool {
        self.set.get().is_some()
    }

    /// A stored set that cannot be read counts as empty, and so its entry is dropped.
    pub fn set(&self) -> &FieldSet {
        self.set.get_or_init(|| self.stored.as_ref().and_then(|fields| FieldSet::read(fields).ok()).unwrap_or_default())
    }

    pub fn into_set(mut self) -> FieldSet {
        self.set();
        self.set.take().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.text().map_or_else(|| self.set().is_empty(), |text| text == "{}")
    }

    /// How many of `fields` this entry owns.
    pub fn count_owned(&self, fields: &FieldSet) -> usize {
        if fields.is_empty() {
            return 0;
        }
        let scanned = self.text().and_then(|text| count_members(text, fields).ok());
        scanned.unwrap_or_else(|| self.set().intersection(fields).len())
    }

    /// Lets `edit` change the set; it returns whether it did.
    pub fn edit(&mut self, edit: impl FnOnce(&mut FieldSet) -> bool) {
        self.set();
        if self.set.get_mut().is_some_and(edit) {
            (self.source, self.stored) = (None, None);
        }
    }

    pub fn lose(&mut self, fields: &FieldSet) {
        if self.count_owned(fields) > 0 {
            self.edit(|set| {
                set.subtract(fields);
                true
            });
        }
    }

    pub fn gain(&mut self, fields: FieldSet) {
        if self.count_owned(&fields) < fields.len() {
            self.edit(|set| {
                *set = FieldSet::union([std::mem::take(set), fields]);
                true
            });
        }
    }

    pub fn time(&self) -> &Text {
        &self.time
    }

    pub fn set_time(&mut self, time: &Text) {
        if self.time != *time {
            (self.time, self.source) = (time.clone(), None);
        }
    }

    pub fn into_value(self) -> Value {
        if let Some(source) = self.source {
            return source;
        }
        let fields = self.stored.clone().unwrap_or_else(|| self.set().write());
        let operation = if self.owner.operation == Operation::Apply { "Apply" } else { "Update" };
        let members: [(_, Value); 7] = [
            ("apiVersion", self.owner.api_version.into()),
            ("fieldsType", "FieldsV1".into()),
            ("fieldsV1", fields.into()),
            ("manager", self.owner.manager.into()),
            ("operation", operation.into()),
            ("subresource", self.owner.subresource.into()),
            ("time", self.time.into()),
        ];
        let stated = members.into_iter().filter(|(_, value)| value.as_str() != Some(""));
        stated.map(|(key, value)| (Text::new_static(key), value)).collect::<Map>().into()
    }
}
