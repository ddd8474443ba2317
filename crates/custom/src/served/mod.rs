//! The resources that a definition makes: one for each of its versions.

mod columns;
mod objects;
mod writes;

use std::sync::Arc;

use keelson_api::apiextensions::v1::{CustomResourceDefinition, CustomResourceDefinitionVersion};
use keelson_api::{Object, Profile};
use keelson_kinds::{
    Deletion, FacetRules, Fields, Ownership, Propagation, Resource, ScalePaths, Selectable, Subresource,
    SubresourceKind, Verb, version_rank,
};
use keelson_object::{Status, Text, Value};
use objects::Objects;
use writes::{StatusWrites, Writes};

/// All of them, in the order in which the reference's discovery has them for a custom resource.
const VERBS: &[Verb] = &[
    Verb::Delete,
    Verb::DeleteCollection,
    Verb::Get,
    Verb::List,
    Verb::Patch,
    Verb::Create,
    Verb::Update,
    Verb::Watch,
];

/// Decodes the whole definition. Schemas are read from it when they are first needed, so that a definition that is not
/// used costs no more than its bytes.
pub type Source = Arc<dyn Fn() -> Result<Object, Status> + Send + Sync>;

/// One version of a custom resource.
pub struct CustomVersion {
    /// The resource.
    pub resource: Resource,
    /// Whether clients can use it.
    pub is_served: bool,
    /// Builds its type for server-side apply.
    pub ownership: Box<dyn FnOnce() -> keelson_merge::Schema + Send>,
}

/// The versions of a definition, in its order and under its accepted names. It need not have its schemas.
pub fn versions(definition: CustomResourceDefinition<'_>, source: &Source, profile: &Profile) -> Vec<CustomVersion> {
    let (spec, names) = (definition.spec(), definition.status().accepted_names());
    let selectable = selectable_fields(definition);
    let custom_version = |version: CustomResourceDefinitionVersion<'_>| {
        let objects = Arc::new(Objects::new(definition, version, source.clone(), profile.minor()));
        let writes =
            Arc::new(Writes { objects: objects.clone(), kind: names.kind().into(), scale: scale_paths(version) });
        let has_status = version.subresources().or_zero().status().is_set();
        let resource = Resource {
            group: spec.group().into(),
            stored_group: spec.group().into(),
            version: version.name().into(),
            api_version: format!("{}/{}", spec.group(), version.name()).into(),
            plural: spec.names().plural().into(),
            singular: names.singular().into(),
            kind: names.kind().into(),
            list_kind: names.list_kind().into(),
            short_names: names.short_names().iter().map(Text::from).collect(),
            categories: names.categories().iter().map(Text::from).collect(),
            namespaced: spec.scope() == "Namespaced",
            verbs: VERBS,
            ty: None,
            storage_folder: Some(format!("{}/{}", spec.group(), spec.names().plural()).into()),
            conversion: None,
            deprecation: deprecation(definition, version),
            created_by_update: false,
            update_needs_version: true,
            has_generation: true,
            status_on_create: false,
            expires: false,
            deletion: Deletion::Immediate,
            default_propagation: Some(Propagation::Background),
            orphan_warning: None,
            returns_deleted: false,
            owns: Ownership::AllBut(if has_status { &["status"] } else { &[] }),
            fields: fields(version, selectable.clone(), spec.scope() == "Namespaced"),
            subresources: subresources(&writes, has_status),
            behaviour: objects.clone(),
            rules: writes,
        };
        CustomVersion { resource, is_served: version.served().get(), ownership: Box::new(move || objects.ownership()) }
    };
    spec.versions().iter().map(custom_version).collect()
}

fn scale_paths(version: CustomResourceDefinitionVersion<'_>) -> Option<ScalePaths> {
    let dotted = |path: &str| Text::from(path.strip_prefix('.').unwrap_or(path));
    version.subresources().or_zero().scale().some().map(|scale| ScalePaths {
        spec_replicas: dotted(&scale.spec_replicas_path()),
        status_replicas: dotted(&scale.status_replicas_path()),
        selector: scale.label_selector_path().get().filter(|path| !path.is_empty()).map(dotted),
    })
}

fn subresources(writes: &Arc<Writes>, has_status: bool) -> Vec<Subresource> {
    let rules = || FacetRules { owns: Ownership::AllBut(&["spec"]), rules: Arc::new(StatusWrites(writes.clone())) };
    let status = has_status.then(|| ("status", SubresourceKind::Facet(rules())));
    let scale = writes.scale.clone().map(|paths| ("scale", SubresourceKind::Scale(paths)));
    status.into_iter().chain(scale).map(|(name, kind)| Subresource { name, verbs: Verb::EDIT, kind }).collect()
}

/// The cache holds objects of any version side by side, so each keeps the fields of all versions, by their paths.
fn selectable_fields(definition: CustomResourceDefinition<'_>) -> Vec<Selectable> {
    let fields = definition.spec().versions().iter().flat_map(|version| version.selectable_fields());
    let paths: std::collections::BTreeSet<Text> = fields.map(|field| field.json_path().into()).collect();
    let selectable = |path: Text| Selectable {
        name: path.clone(),
        read: Arc::new(move |object| path.split('.').skip(1).fold(&**object, Value::at).clone()),
    };
    paths.into_iter().map(selectable).collect()
}

fn fields(version: CustomResourceDefinitionVersion<'_>, own: Vec<Selectable>, namespaced: bool) -> Fields {
    let paths = version.selectable_fields().iter().map(|field| field.json_path());
    Fields {
        own,
        aliases: paths.map(|path| (path.trim_start_matches('.').into(), path.into())).collect(),
        namespace: namespaced,
        refusal: Some(|name| format!("field label not supported: {name}")),
    }
}

/// Unless the definition has words of its own, the warning names the best version to move to.
fn deprecation(definition: CustomResourceDefinition<'_>, version: CustomResourceDefinitionVersion<'_>) -> Option<Text> {
    if !version.deprecated().get() {
        return None;
    }
    if let Some(warning) = version.deprecation_warning().some() {
        return Some(warning.into());
    }
    let (spec, own) = (definition.spec(), version.name().get());
    let named = |version: &str| format!("{}/{version} {}", spec.group(), spec.names().kind());
    let current = spec.versions().iter().filter(|other| other.served().get() && !other.deprecated().get());
    let best = current.map(|other| other.name().get()).min_by_key(|name| version_rank(name));
    let advice =
        best.filter(|best| version_rank(best) < version_rank(own)).map(|best| format!("; use {}", named(best)));
    Some(format!("{} is deprecated{}", named(own), advice.unwrap_or_default()).into())
}
