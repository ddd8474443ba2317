//! Values as Go's formatting verbs print them, for the messages that quote one.

use std::fmt::{self, Display, Formatter};

use keelson_object::{Quoted, Value};

/// Writes `items` with `separator` between them.
pub(crate) fn join<T>(
    f: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    separator: &str,
    write: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(f, item)?;
    }
    Ok(())
}

/// `%v`.
pub(crate) struct Plain<'a>(pub &'a Value);

impl Display for Plain<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("<nil>"),
            Value::Str(text) => f.write_str(text),
            Value::List(items) => {
                f.write_str("[")?;
                join(f, items.iter(), " ", |f, item| Plain(item).fmt(f))?;
                f.write_str("]")
            }
            Value::Map(map) => {
                f.write_str("map[")?;
                join(f, map, " ", |f, (key, value)| write!(f, "{key}:{}", Plain(value)))?;
                f.write_str("]")
            }
            scalar => scalar.fmt(f),
        }
    }
}

/// `%#v`.
pub(crate) struct Literal<'a>(pub &'a Value);

impl Display for Literal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.0 {
            Value::Null => f.write_str("interface {}(nil)"),
            Value::Str(text) => Quoted(text).fmt(f),
            Value::List(items) => {
                f.write_str("[]interface {}{")?;
                join(f, items.iter(), ", ", |f, item| Literal(item).fmt(f))?;
                f.write_str("}")
            }
            Value::Map(map) => {
                f.write_str("map[string]interface {}{")?;
                join(f, map, ", ", |f, (key, value)| write!(f, "{}:{}", Quoted(key), Literal(value)))?;
                f.write_str("}")
            }
            scalar => scalar.fmt(f),
        }
    }
}
