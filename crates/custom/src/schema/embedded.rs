//! A resource inside another has a type, and metadata that follows the usual rules.

use keelson_api::Object;
use keelson_kinds::rules::metadata;
use keelson_object::view::{Places, Report, View};
use keelson_object::{FieldError, FieldErrorKind, Value, names};

use super::Node;
use crate::definition::names::kind_faults;
use crate::trail::Trail;

impl Node {
    /// Checks the embedded resources at or below a value.
    pub fn check_embedded(&self, value: &Value, at: &Trail<'_>, report: &mut Report) {
        if self.is_embedded && value.as_map().is_some() {
            check_type(value, at, report);
            check_metadata(value, at, report);
        }
        self.for_each_part(value, at, |holds| holds.embedded, |node, part, at| node.check_embedded(part, at, report));
    }
}

fn check_type(resource: &Value, at: &Trail<'_>, report: &mut Report) {
    for name in ["apiVersion", "kind"] {
        let (value, at) = (resource.at(name), at.field(name));
        let fault = match value.as_str() {
            None if value.is_null() => {
                report.push(|| FieldError::new(FieldErrorKind::Required, at, ""));
                continue;
            }
            None => Some("must be a string".into()),
            Some("") => Some("must not be empty".into()),
            Some(kind) if name == "kind" => kind_faults(kind).pop(),
            Some(text) => (text.matches('/').count() > 1).then(|| format!("unexpected GroupVersion string: {text}")),
        };
        fault.into_iter().for_each(|fault| report.push(|| FieldError::invalid(at, value, fault)));
    }
}

fn check_metadata(resource: &Value, at: &Trail<'_>, report: &mut Report) {
    let Some(map) = resource.as_map().filter(|map| map.contains_key("metadata")) else { return };
    let mut object = match Object::conform_metadata(map.clone()) {
        Ok((object, _)) => object,
        Err(why) => return report.push(|| FieldError::invalid(at.field("metadata"), resource.at("metadata"), why)),
    };
    // It needs no name.
    object.meta_mut().name().default_to("unnamed");
    let (places, mut found) = (Places::default(), Report::default());
    metadata::validate(object.meta().reported_at(places.root().child("metadata")), names::path_segment, &mut found);
    for error in found.into_parts().0 {
        report.push(|| FieldError { path: at.field(&error.path).to_string(), ..error.clone() });
    }
}
