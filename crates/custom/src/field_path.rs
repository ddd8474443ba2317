//! The simple paths by which a rule's `fieldPath` and a selectable field point into a schema: `.a.b` or `.a['b.c']`.

use keelson_api::apiextensions::v1::JSONSchemaProps;
use keelson_object::view::View;

/// Follows a path from a schema. Returns the path as errors spell it, with a leading dot, and the schema at its end.
pub fn resolve<'a>(
    mut schema: JSONSchemaProps<'a>,
    mut rest: &str,
    allows_brackets: bool,
) -> Result<(String, JSONSchemaProps<'a>), String> {
    const MARKS: [char; 3] = ['.', '[', ']'];
    let token = |text: &str| text.find(MARKS).map_or(text.len(), |at| at.max(1));
    let mut spelled = String::new();
    while !rest.is_empty() {
        let name;
        (name, rest) = match rest.split_at(token(rest)) {
            ("[", _) if !allows_brackets => return Err("array notation is not allowed".into()),
            ("." | "[", "") => return Err("unexpected end of JSON path".into()),
            (".", after) => (after[..token(after)].to_owned(), &after[token(after)..]),
            ("[", after) => quoted(after).ok_or("expected a single quoted string and ]")?,
            (other, _) => return Err(format!("expected [ or . but got: {other}")),
        };
        let (properties, additional) = (schema.properties(), schema.additional_properties());
        let next = if properties.is_empty() {
            spelled.extend(["[", &name, "]"]);
            additional.as_value()
        } else {
            spelled.extend([".", &name]);
            properties.as_value().at(&name)
        };
        schema = next.as_map().map(|_| View::of(next)).ok_or("does not refer to a valid field")?;
    }
    Ok((spelled, schema))
}

/// Reads `'name']`, and returns the name and what follows.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut name, mut characters) = (String::new(), text.strip_prefix('\'')?.chars());
    loop {
        name.push(match characters.next()? {
            '\'' => return Some((name, characters.as_str().strip_prefix(']')?)),
            '\\' => "\u{7}\u{8}\u{c}\n\r\t\u{b}'\\".chars().nth("abfnrtv'\\".find(characters.next()?)?)?,
            other => other,
        });
    }
}
