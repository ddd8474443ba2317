//! The columns that `kubectl get` prints for a custom resource.

use keelson_api::Object;
use keelson_api::apiextensions::v1::CustomResourceDefinitionVersion;
use keelson_kinds::table::{Column, Row, human_duration};
use keelson_object::time::Time;
use keelson_object::{Value, json};

use crate::json_path::JsonPath;

pub(super) struct Columns {
    pub headings: Vec<Column>,
    /// For each heading but the name.
    paths: Vec<JsonPath>,
}

impl Columns {
    /// As in the reference, the table ends before the first column whose path is malformed.
    pub fn of(version: CustomResourceDefinitionVersion<'_>) -> Self {
        let (mut headings, mut paths) = (vec![Column::NAME], Vec::new());
        if version.additional_printer_columns().is_empty() {
            headings.push(Column { ty: "date".into(), ..Column::AGE });
            paths.extend(JsonPath::parse(".metadata.creationTimestamp"));
        }
        for column in version.additional_printer_columns() {
            let Some(path) = JsonPath::parse(&column.json_path()) else { break };
            let description = match column.description().is_empty() {
                true => {
                    format!("Custom resource definition column (in JSONPath format): {}", column.json_path()).into()
                }
                false => column.description().into(),
            };
            let (name, ty, format) = (column.name().into(), column.type_().into(), column.format().into());
            headings.push(Column { name, ty, format, description, priority: column.priority().get() as i32 });
            paths.push(path);
        }
        Self { headings, paths }
    }

    pub fn row(&self, object: &Object, now: Time) -> Row {
        let columns = self.headings[1..].iter().zip(&self.paths);
        let cells = columns.map(|(column, path)| path.first(object).map(|value| cell(&column.ty, value, now)).into());
        Row { cells: std::iter::once(object.name().into()).chain(cells).collect(), conditions: Vec::new() }
    }
}

fn cell(ty: &str, value: &Value, now: Time) -> Value {
    match (ty, value) {
        ("string", Value::Str(_))
        | ("integer" | "number", Value::Int(_))
        | ("number", Value::Float(_))
        | ("boolean", Value::Bool(_)) => value.clone(),
        ("string", Value::Null) => "<no value>".into(),
        ("string", _) => {
            let mut text = Vec::new();
            json::write_sorted(&mut text, value);
            String::from_utf8_lossy(&text).as_ref().into()
        }
        ("integer", Value::Float(number)) => Value::Int(*number as i64),
        ("date", Value::Str(text)) if matches!(text.as_str(), "" | "null") => "<unknown>".into(),
        ("date", Value::Str(text)) => {
            Time::parse(text).map_or("<invalid>".into(), |time| human_duration(now.seconds_since(time)).into())
        }
        _ => Value::Null,
    }
}
