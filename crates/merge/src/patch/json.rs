//! JSON patch, RFC 6902, with kube-apiserver's liberties: a missing entry of a map reads as null and can be replaced,
//! indexes may count from the end, and only `replace` and `test` can address the whole document.

use keelson_object::{MAX_DEPTH, Status, Text, Value, json};

use super::{Budget, cannot_unmarshal, undecodable, unprocessable};
use crate::compare::entries;

const MAX_OPERATIONS: usize = 10_000;
const MAX_COPIED_BYTES: usize = 3 << 20;
const TEXT_FIELDS: [&str; 3] = ["op", "path", "from"];
/// How many values are shifted along in the time that it takes to visit one.
const SHIFTS_PER_VISIT: usize = 8;

/// Applies an `application/json-patch+json` document.
pub fn json_patch(current: &Value, patch: &Value) -> Result<Value, Status> {
    let operations = operations(patch).map_err(undecodable)?;
    if operations.len() > MAX_OPERATIONS {
        let count = operations.len();
        let why = format!("The allowed maximum operations in a JSON patch is {MAX_OPERATIONS}, got {count}");
        return Err(Status::too_large(why));
    }
    let mut editor = Editor { document: current.clone(), copied_bytes: 0, budget: Budget::new() };
    operations.iter().try_for_each(|operation| editor.run(operation))?;
    Ok(editor.document)
}

/// The members of a JSON patch's operations that mean nothing, as paths such as `[0].note`, for `fieldValidation`.
pub fn json_patch_unknown_fields(patch: &Value) -> Vec<String> {
    let operations = patch.items().iter().enumerate();
    operations
        .flat_map(|(index, operation)| entries(operation).map(move |(key, _)| (index, key)))
        .filter(|(_, key)| *key != "value" && !TEXT_FIELDS.contains(&key.as_str()))
        .map(|(index, key)| format!("[{index}].{key}"))
        .collect()
}

fn operations(patch: &Value) -> Result<&[Value], String> {
    if !matches!(patch, Value::List(_) | Value::Null) {
        return Err(cannot_unmarshal(patch, "[]handlers.jsonPatchOp"));
    }
    for operation in patch.items() {
        if !matches!(operation, Value::Map(_) | Value::Null) {
            return Err(cannot_unmarshal(operation, "handlers.jsonPatchOp"));
        }
        if let Some(name) = TEXT_FIELDS.iter().find(|name| !matches!(operation.at(name), Value::Str(_) | Value::Null)) {
            let found = operation.at(name).type_name();
            return Err(format!(
                "json: cannot unmarshal {found} into Go struct field jsonPatchOp.{name} of type string"
            ));
        }
    }
    Ok(patch.items())
}

/// A JSON pointer to something inside the document.
struct Pointer {
    parents: Vec<Text>,
    last: Text,
}

impl Pointer {
    /// Whatever comes before the first slash is ignored.
    fn parse(text: &Value) -> Result<Self, Status> {
        let unescape = |token: &str| Text::from(token.replace("~1", "/").replace("~0", "~"));
        let mut parents: Vec<_> = text.as_str().unwrap_or_default().split('/').skip(1).map(unescape).collect();
        let last = parents.pop().ok_or_else(unprocessable)?;
        Ok(Self { parents, last })
    }

    fn depth(&self) -> usize {
        self.parents.len() + 1
    }

    fn read<'a>(&self, document: &'a Value) -> Result<&'a Value, Status> {
        let step = |parent: &'a Value, token: &Text| match parent {
            Value::Map(_) => Some(parent.at(token)),
            Value::List(items) => index(token, items.len()).map(|at| &items[at]),
            _ => None,
        };
        self.parents.iter().chain([&self.last]).try_fold(document, step).ok_or_else(unprocessable)
    }

    fn parent<'a>(&self, document: &'a mut Value) -> Result<&'a mut Value, Status> {
        let step = |parent: &'a mut Value, token: &Text| match parent {
            Value::Map(map) => map.get_mut(token),
            Value::List(items) => index(token, items.len()).map(|at| &mut items.make_mut()[at]),
            _ => None,
        };
        self.parents.iter().try_fold(document, step).ok_or_else(unprocessable)
    }
}

/// One of `places` positions, counted from the end if negative.
fn index(token: &str, places: usize) -> Option<usize> {
    let number: isize = token.parse().ok()?;
    let at = if number < 0 { places.checked_add_signed(number)? } else { number.unsigned_abs() };
    (at < places).then_some(at)
}

struct Editor {
    document: Value,
    copied_bytes: usize,
    budget: Budget,
}

impl Editor {
    fn run(&mut self, operation: &Value) -> Result<(), Status> {
        let (name, value) = (operation.at("op").as_str().unwrap_or_default(), operation.at("value"));
        let require = |holds: bool| if holds { Ok(()) } else { Err(unprocessable()) };
        if operation.at("path").as_str() == Some("") {
            if name == "replace" && matches!(value, Value::Map(_) | Value::List(_)) {
                self.document = value.clone();
            }
            return require(name == "replace" || (name == "test" && self.document == *value));
        }
        let path = Pointer::parse(operation.at("path"))?;
        match name {
            "test" => require(path.read(&self.document)? == value),
            "remove" => self.remove(&path).map(drop),
            "add" | "replace" => {
                self.check_depth(value, path.depth())?;
                if name == "add" { self.add(&path, value.clone()) } else { self.replace(&path, value.clone()) }
            }
            "move" => {
                let from = Pointer::parse(operation.at("from"))?;
                let moved = self.remove(&from)?;
                if path.depth() > from.depth() {
                    self.check_depth(&moved, path.depth())?;
                }
                self.add(&path, moved)
            }
            "copy" => {
                let copy = Pointer::parse(operation.at("from"))?.read(&self.document)?.clone();
                self.copied_bytes += json::to_vec(&copy).len();
                require(self.copied_bytes <= MAX_COPIED_BYTES)?;
                self.check_depth(&copy, path.depth())?;
                self.add(&path, copy)
            }
            _ => Err(unprocessable()),
        }
    }

    /// Refuses a value that would nest too deeply inside `above` lists and maps.
    fn check_depth(&mut self, value: &Value, above: usize) -> Result<(), Status> {
        self.budget.spend(1)?;
        if above >= MAX_DEPTH && matches!(value, Value::Map(_) | Value::List(_)) {
            return Err(unprocessable());
        }
        for child in value.items().iter().chain(entries(value).map(|(_, child)| child)) {
            self.check_depth(child, above + 1)?;
        }
        Ok(())
    }

    fn add(&mut self, path: &Pointer, value: Value) -> Result<(), Status> {
        let shifted = match path.parent(&mut self.document)? {
            Value::Map(map) => {
                let before = map.len();
                map.insert(path.last.clone(), value);
                if map.len() == before { 0 } else { before }
            }
            Value::List(items) => {
                let at = if path.last == "-" { Some(items.len()) } else { index(&path.last, items.len() + 1) };
                let at = at.ok_or_else(unprocessable)?;
                items.make_mut().insert(at, value);
                items.len() - at
            }
            _ => return Err(unprocessable()),
        };
        self.budget.spend(shifted / SHIFTS_PER_VISIT)
    }

    fn replace(&mut self, path: &Pointer, value: Value) -> Result<(), Status> {
        let Value::List(items) = path.parent(&mut self.document)? else { return self.add(path, value) };
        let at = index(&path.last, items.len()).ok_or_else(unprocessable)?;
        items.make_mut()[at] = value;
        Ok(())
    }

    fn remove(&mut self, path: &Pointer) -> Result<Value, Status> {
        let (shifted, removed) = match path.parent(&mut self.document)? {
            Value::Map(map) => (map.len(), map.remove(&path.last)),
            Value::List(items) => (items.len(), index(&path.last, items.len()).map(|at| items.make_mut().remove(at))),
            _ => (0, None),
        };
        self.budget.spend(shifted / SHIFTS_PER_VISIT)?;
        removed.ok_or_else(unprocessable)
    }
}
