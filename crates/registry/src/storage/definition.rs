//! A CustomResourceDefinition as it is stored: the JSON of v1beta1, which no server serves any more.
//!
//! There, what all versions agree on is stated once in the spec, a column's path is `JSONPath`, and the conversion
//! webhook has no field of its own.

use keelson_object::{Map, Value, json, value};

pub const STORED_VERSION: &str = "apiextensions.k8s.io/v1beta1";

/// What can be stated once: its name in a version, and in the spec.
const SHARED: [(&str, &str); 4] = [
    ("schema", "validation"),
    ("subresources", "subresources"),
    (COLUMNS, COLUMNS),
    ("selectableFields", "selectableFields"),
];
const COLUMNS: &str = "additionalPrinterColumns";

/// Writes the members of a JSON object in the order given, and leaves out those that are null.
struct Members<'a>(&'a mut Vec<u8>);

impl Members<'_> {
    fn object(out: &mut Vec<u8>, fill: impl FnOnce(&mut Members<'_>)) {
        out.push(b'{');
        fill(&mut Members(out));
        out.push(b'}');
    }

    fn key(&mut self, name: &str) -> &mut Vec<u8> {
        if self.0.last() != Some(&b'{') {
            self.0.push(b',');
        }
        json::write_string(self.0, name.as_bytes());
        self.0.push(b':');
        self.0
    }

    fn put(&mut self, name: &str, value: &Value) {
        match value {
            Value::Null => {}
            _ if name == COLUMNS => self.objects(name, value.items(), |column, out| {
                out.copy(column, &["name", "type", "format", "description", "priority"]);
                out.put("JSONPath", column.at("jsonPath"));
            }),
            _ => json::write(self.key(name), value),
        }
    }

    fn copy(&mut self, from: &Value, names: &[&str]) {
        names.iter().for_each(|name| self.put(name, from.at(name)));
    }

    fn objects(&mut self, name: &str, items: &[Value], fill: impl Fn(&Value, &mut Members<'_>)) {
        self.key(name).push(b'[');
        for (at, item) in items.iter().enumerate() {
            self.0.extend((at > 0).then_some(b','));
            Self::object(self.0, |out| fill(item, out));
        }
        self.0.push(b']');
    }
}

/// Appends an object of v1 as v1beta1.
pub fn write(out: &mut Vec<u8>, definition: &Value) {
    Members::object(out, |out| {
        out.copy(definition, &["kind"]);
        out.put("apiVersion", &STORED_VERSION.into());
        out.copy(definition, &["metadata"]);
        Members::object(out.key("spec"), |out| write_spec(out, definition.at("spec")));
        out.copy(definition, &["status"]);
    });
}

fn write_spec(out: &mut Members<'_>, spec: &Value) {
    let versions = spec.at("versions").items();
    let first = versions.first().unwrap_or(&Value::Null);
    let is_shared = SHARED.map(|(name, _)| versions.iter().all(|version| version.at(name) == first.at(name)));
    let parts =
        |shared: bool| SHARED.into_iter().zip(is_shared).filter(move |part| part.1 == shared).map(|part| part.0);
    out.copy(spec, &["group"]);
    out.put("version", first.at("name"));
    out.copy(spec, &["names", "scope"]);
    let comes_first = |(name, _): &(&str, &str)| matches!(*name, "schema" | "subresources");
    parts(true).filter(comes_first).for_each(|(name, in_spec)| out.put(in_spec, first.at(name)));
    out.objects("versions", versions, |version, out| {
        out.copy(version, &["name", "served", "storage", "deprecated", "deprecationWarning"]);
        parts(false).for_each(|(name, _)| out.put(name, version.at(name)));
    });
    parts(true).filter(|part| !comes_first(part)).for_each(|(name, in_spec)| out.put(in_spec, first.at(name)));
    Members::object(out.key("conversion"), |out| {
        let conversion = spec.at("conversion");
        out.copy(conversion, &["strategy"]);
        out.put("webhookClientConfig", conversion.at("webhook").at("clientConfig"));
        out.copy(conversion.at("webhook"), &["conversionReviewVersions"]);
    });
    out.put("preserveUnknownFields", &spec.at("preserveUnknownFields").as_bool().unwrap_or(false).into());
}

/// A document of v1beta1 as one of v1. Clusters keep definitions from long ago, so v1beta1's own defaults apply.
pub fn read(stored: &Value) -> Value {
    let spec = stored.at("spec");
    let or = |value: &Value, default: Value| if value.is_null() { default } else { value.clone() };
    let versions = or(spec.at("versions"), value!([{"name": (spec.at("version")), "served": true, "storage": true}]));
    let version = |version: &Value| {
        let mut converted = version.as_map().cloned().unwrap_or_default();
        for (name, in_spec) in SHARED {
            let part = or(spec.at(in_spec), version.at(name).clone());
            converted.insert(name, if name == COLUMNS { part.items().iter().map(column).collect() } else { part });
        }
        Value::from(converted)
    };
    let conversion = spec.at("conversion");
    let webhook = (conversion.text_at("strategy") == "Webhook").then(|| {
        let review_versions = or(conversion.at("conversionReviewVersions"), value!(["v1beta1"]));
        value!({"clientConfig": (conversion.at("webhookClientConfig")), "conversionReviewVersions": review_versions})
    });
    value!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": (stored.at("kind")),
        "metadata": (stored.at("metadata")),
        "spec": {
            "group": (spec.at("group")),
            "names": (spec.at("names")),
            "scope": (or(spec.at("scope"), "Namespaced".into())),
            "versions": (versions.items().iter().map(version).collect::<Value>()),
            "conversion": {"strategy": (or(conversion.at("strategy"), "None".into())), "webhook": webhook},
            "preserveUnknownFields": (or(spec.at("preserveUnknownFields"), true.into())),
        },
        "status": (stored.at("status")),
    })
}

fn column(stored: &Value) -> Value {
    let mut column: Map = stored.as_map().cloned().unwrap_or_default();
    let path = column.remove("JSONPath").unwrap_or_default();
    column.insert("jsonPath", path);
    column.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_from_before_versions_gets_the_defaults_of_its_time() {
        let columns = value!([{"name": "a", "JSONPath": ".a"}]);
        let spec = value!({"version": "v2", "validation": {"openAPIV3Schema": {}}, COLUMNS: columns});
        let read = read(&value!({"spec": spec}));
        let (spec, version) = (read.at("spec"), &read.at("spec").at("versions").items()[0]);
        assert_eq!((spec.text_at("scope"), spec.at("preserveUnknownFields").as_bool()), ("Namespaced", Some(true)));
        assert_eq!((version.text_at("name"), version.at("storage").as_bool()), ("v2", Some(true)));
        assert_eq!(version.at("schema"), &value!({"openAPIV3Schema": {}}));
        assert_eq!(version.at(COLUMNS), &value!([{"name": "a", "jsonPath": ".a"}]));
    }
}
