//! The three kinds of patch that need no record of who owns what.

mod json;
mod merge;
mod strategic;
mod strategic_list;

use keelson_object::{Details, Map, Status, Text, Value};

pub use json::{json_patch, json_patch_unknown_fields};
pub use merge::merge_patch;
pub use strategic::strategic_merge_patch;

/// A patch that is well formed but does not fit the object. kube-apiserver withholds the reason.
fn unprocessable() -> Status {
    Status::new(422, "Invalid", "the server rejected our request due to an error in our request")
        .with_details(Details::default())
}

fn cannot_unmarshal(found: &Value, go_type: &str) -> String {
    format!("json: cannot unmarshal {} into Go value of type {go_type}", found.type_name())
}

fn undecodable(why: String) -> Status {
    Status::bad_request(format_args!("error decoding patch: {why}"))
}

/// A value with no null entry in any of its maps. Null items of lists stay.
fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Map(map) => {
            let mut kept: Vec<(Text, Value)> = Vec::with_capacity(map.len());
            for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
                kept.push((key.clone(), without_nulls(value)));
            }
            Map::from_entries(kept).into()
        }
        Value::List(items) => items.iter().map(without_nulls).collect(),
        scalar => scalar.clone(),
    }
}

/// The work that one patch may still cause, in values visited. A small patch can name one large list thousands of
/// times; a patch that goes over everything once uses a fraction of this.
struct Budget(usize);

impl Budget {
    fn new() -> Self {
        Self(32 << 20)
    }

    fn spend(&mut self, values: usize) -> Result<(), Status> {
        let exhausted = || Status::too_large("the patch rewrites large lists or maps too many times; split it up");
        self.0 = self.0.checked_sub(values).ok_or_else(exhausted)?;
        Ok(())
    }
}
