//! Before 1.34, the metadata of a template is printed with `"creationTimestamp":null`, and tools that compare see it.

use keelson_object::Value;

/// The members that hold a template, in any built-in kind.
const TEMPLATES: [&str; 4] = ["template", "jobTemplate", "volumeClaimTemplate", "volumeClaimTemplates"];
/// The other members on the way to one.
const PASSAGES: [&str; 3] = ["spec", "volumes", "ephemeral"];

/// Whether an object's JSON can have a template. Most pods have none, and are spared decoding.
pub(crate) fn may_apply(json: &[u8]) -> bool {
    str::from_utf8(json).is_ok_and(|text| text.contains("emplate\":{"))
}

pub(crate) fn add(value: &mut Value, is_template: bool) {
    if let Some(items) = value.as_list_mut() {
        return items.iter_mut().for_each(|item| add(item, is_template));
    }
    for (name, member) in value.as_map_mut().into_iter().flat_map(|map| map.iter_mut()) {
        match name.as_str() {
            "metadata" if is_template => _ = member.as_map_mut().map(|meta| meta.entry("creationTimestamp")),
            name if TEMPLATES.contains(&name) => add(member, true),
            name if PASSAGES.contains(&name) => add(member, false),
            _ => {}
        }
    }
}
