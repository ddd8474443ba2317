//! The columns and cells that `kubectl get` prints.

use keelson_api::meta::v1::{ObjectMeta, PartialObjectMetadata};
use keelson_object::time::Time;
use keelson_object::view::{Stamp, View};
use keelson_object::{Text, Value};

/// A column of a Table.
#[derive(Clone, Debug)]
pub struct Column {
    /// The heading.
    pub name: Text,
    /// The OpenAPI type of its cells.
    pub ty: Text,
    /// The OpenAPI format of its cells, or `name`.
    pub format: Text,
    /// What it shows.
    pub description: Text,
    /// 0 if it is always shown; more if only `-o wide` shows it.
    pub priority: i32,
}

impl Column {
    /// The object's name.
    pub const NAME: Self = Self::new("Name", "string", "name", "The name of the object.", 0);
    /// The time since it was created, for [`age`].
    pub const AGE: Self = Self::text("Age", "The time since the object was created.");
    /// The time at which it was created.
    pub const CREATED_AT: Self = Self::new("Created At", "date", "", "The time at which the object was created.", 0);

    /// Any column.
    pub const fn new(
        name: &'static str,
        ty: &'static str,
        format: &'static str,
        description: &'static str,
        priority: i32,
    ) -> Self {
        Self {
            name: Text::new_static(name),
            ty: Text::new_static(ty),
            format: Text::new_static(format),
            description: Text::new_static(description),
            priority,
        }
    }

    /// A column of strings.
    pub const fn text(name: &'static str, description: &'static str) -> Self {
        Self::new(name, "string", "", description, 0)
    }

    /// A column of integers.
    pub const fn integer(name: &'static str, description: &'static str) -> Self {
        Self::new(name, "integer", "", description, 0)
    }

    /// A column of booleans.
    pub const fn boolean(name: &'static str, description: &'static str) -> Self {
        Self::new(name, "boolean", "", description, 0)
    }

    /// The same column, always shown.
    pub const fn narrow(mut self) -> Self {
        self.priority = 0;
        self
    }

    /// The same column, shown only by `-o wide`.
    pub const fn wide(mut self) -> Self {
        self.priority = 1;
        self
    }
}

/// One object in a Table.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// One cell for each column.
    pub cells: Vec<Value>,
    /// TableRowConditions, as documents.
    pub conditions: Vec<Value>,
}

/// Builds a [`Row`] from anything that converts to a [`Value`].
macro_rules! row {
    ($($cell:expr),* $(,)?) => {
        $crate::table::Row { cells: vec![$(keelson_object::Value::from($cell)),*], conditions: Vec::new() }
    };
}
pub(crate) use row;

pub(crate) fn name_and_creation(object: &Value) -> Row {
    let meta = PartialObjectMetadata::of(object).metadata();
    row![meta.name(), meta.creation_timestamp().as_value()]
}

/// The cell for [`Column::AGE`].
pub fn age(meta: ObjectMeta<'_>, now: Time) -> String {
    since(meta.creation_timestamp(), now)
}

/// The time since a stamp, or `<unknown>`.
pub fn since(stamp: Stamp<'_>, now: Time) -> String {
    if stamp.is_zero() { "<unknown>".into() } else { human_duration(now.seconds_since(stamp.get())) }
}

/// A span of time in at most two units, as `90s`, `5m30s`, `3h` or `2y14d`.
pub fn human_duration(seconds: i64) -> String {
    const MINUTE: (i64, char) = (60, 'm');
    const HOUR: (i64, char) = (3600, 'h');
    const DAY: (i64, char) = (86_400, 'd');
    const YEAR: (i64, char) = (365 * DAY.0, 'y');
    let (major, minor) = match seconds {
        ..-1 => return "<invalid>".into(),
        _ if seconds < 2 * MINUTE.0 => return format!("{}s", seconds.max(0)),
        _ if seconds < 10 * MINUTE.0 => (MINUTE, Some((1, 's'))),
        _ if seconds < 3 * HOUR.0 => (MINUTE, None),
        _ if seconds < 8 * HOUR.0 => (HOUR, Some(MINUTE)),
        _ if seconds < 2 * DAY.0 => (HOUR, None),
        _ if seconds < 8 * DAY.0 => (DAY, Some(HOUR)),
        _ if seconds < 2 * YEAR.0 => (DAY, None),
        _ if seconds < 8 * YEAR.0 => (YEAR, Some(DAY)),
        _ => (YEAR, None),
    };
    match minor.map(|(size, unit)| (seconds % major.0 / size, unit)) {
        Some((count @ 1.., unit)) => format!("{}{}{count}{unit}", seconds / major.0, major.1),
        _ => format!("{}{}", seconds / major.0, major.1),
    }
}

/// The text, or `<none>` if it is empty.
pub fn or_none(text: impl AsRef<str>) -> Value {
    if text.as_ref().is_empty() { "<none>".into() } else { text.as_ref().into() }
}

/// The items, with commas between them.
pub fn joined(items: impl IntoIterator<Item: ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(",")
}

/// The first three items and the number of the others, or `empty` if there are none.
pub fn first_few(items: impl IntoIterator<Item: ToString>, empty: &str) -> String {
    let mut items = items.into_iter().peekable();
    if items.peek().is_none() {
        return empty.into();
    }
    let shown = joined(items.by_ref().take(3));
    match items.count() {
        0 => shown,
        more => format!("{shown} + {more} more..."),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_lose_detail_as_they_grow() {
        let printed = [-5, -1, 119, 150, 600, 12_600, 100_000, 180_000, 70_000_000].map(super::human_duration);
        assert_eq!(printed, ["<invalid>", "0s", "119s", "2m30s", "10m", "3h30m", "27h", "2d2h", "2y80d"]);
    }
}
