//! The fields of a definition that feature gates hide. A definition that already has one keeps it.

use keelson_api::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionMut};
use keelson_api::{Gate, Profile};
use keelson_object::Value;
use keelson_object::view::{Editor, View, set_member};

pub(super) fn drop_hidden(
    definition: &mut CustomResourceDefinitionMut<'_>,
    old: Option<CustomResourceDefinition<'_>>,
    profile: &Profile,
) {
    let old_versions = || old.into_iter().flat_map(|old| old.spec().versions());
    if !profile.has(Gate::CustomResourceFieldSelectors) && old_versions().all(|old| old.selectable_fields().is_empty())
    {
        definition.spec().versions().into_iter().for_each(|mut version| version.selectable_fields().clear());
    }
    let has_option = |schema: &Value| without_optional_old_self(schema) != *schema;
    if !profile.has(Gate::CRDValidationRatcheting) && !old_versions().any(|old| has_option(old.schema().as_value())) {
        for mut version in definition.spec().versions() {
            let schema = without_optional_old_self(version.view().schema().as_value());
            set_member(version.value_mut(), "schema", Some(&schema).filter(|schema| !schema.is_null()));
        }
    }
}

/// Takes a schema, its holder or one of its rules.
fn without_optional_old_self(value: &Value) -> Value {
    let mut changed = value.clone();
    for (name, member) in value.as_map().into_iter().flatten() {
        let member = match name.as_str() {
            "optionalOldSelf" => None,
            "openAPIV3Schema" | "items" | "additionalProperties" => Some(without_optional_old_self(member)),
            "x-kubernetes-validations" => Some(member.items().iter().map(without_optional_old_self).collect()),
            "properties" => {
                let properties = member.as_map().into_iter().flatten();
                Some(Value::Map(properties.map(|(name, one)| (name.clone(), without_optional_old_self(one))).collect()))
            }
            _ => continue,
        };
        set_member(&mut changed, name, member.as_ref());
    }
    changed
}
