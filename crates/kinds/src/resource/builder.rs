//! The vocabulary in which a built-in kind declares its resource.

use std::marker::PhantomData;
use std::sync::Arc;

use keelson_api::PACKAGES;
use keelson_object::schema::StructType;
use keelson_object::view::Structure;
use keelson_object::{Text, Value};

use super::erased::{Converted, ErasedFacet, ErasedStrategy, Mirrored};
use super::{
    Action, Conversion, Deletion, FacetRules, Fields, Ownership, Propagation, Resource, ScalePaths, Selectable,
    Subresource, SubresourceKind, Verb,
};
use crate::strategy::ViewOf;
use crate::{Facet, Strategy};

/// A [`Resource`] that is being declared. Each method states a way in which it differs from the usual.
pub struct Builder<S>(Resource, PhantomData<S>);

impl Resource {
    /// Starts to declare a resource whose objects are in namespaces.
    pub fn namespaced<S: Strategy>(plural: &'static str) -> Builder<S> {
        let strategy = Arc::new(ErasedStrategy::<S>(PhantomData));
        Builder(Self::built_in(plural, ViewOf::<S::Kind>::TYPE, strategy.clone(), strategy), PhantomData)
    }

    /// Starts to declare a resource whose objects are in no namespace.
    pub fn cluster_wide<S: Strategy>(plural: &'static str) -> Builder<S> {
        Self::namespaced(plural).with(|resource| resource.namespaced = false)
    }

    /// This resource in another version of its group, which has no defaults or columns of its own.
    pub(crate) fn in_version(&self, version: &'static str, ty: &'static StructType, conversion: Conversion) -> Self {
        Self {
            version: Text::new_static(version),
            api_version: format!("{}/{version}", self.group).into(),
            ty: Some(ty),
            behaviour: Arc::new(Mirrored { ty, conversion, stored: self.behaviour.clone() }),
            ..self.converted(conversion)
        }
    }

    /// This resource, with its rules and facets applied to objects of another version.
    fn converted(&self, conversion: Conversion) -> Self {
        let converted = |stored| Arc::new(Converted { stored, conversion });
        let mut other = Self { rules: converted(self.rules.clone()), conversion: Some(conversion), ..self.clone() };
        for subresource in &mut other.subresources {
            if let SubresourceKind::Facet(facet) = &mut subresource.kind {
                facet.rules = converted(facet.rules.clone());
            }
        }
        other
    }

    fn built_in(
        plural: &'static str,
        ty: &'static StructType,
        behaviour: Arc<dyn super::Behaviour>,
        rules: Arc<dyn super::WriteRules>,
    ) -> Self {
        let package = PACKAGES.iter().find(|package| package.kinds.contains(&ty));
        let (group, version) = package.map(|package| (package.group, package.version)).unwrap_or_default();
        let kind = ty.short_name();
        Self {
            group: Text::new_static(group),
            stored_group: Text::new_static(group),
            version: Text::new_static(version),
            api_version: if group.is_empty() { version.into() } else { format!("{group}/{version}").into() },
            plural: Text::new_static(plural),
            singular: kind.to_ascii_lowercase().into(),
            kind: Text::new_static(kind),
            list_kind: format!("{kind}List").into(),
            short_names: Vec::new(),
            categories: Vec::new(),
            namespaced: true,
            verbs: Verb::ALL,
            ty: Some(ty),
            storage_folder: Some(Text::new_static(plural)),
            conversion: None,
            deprecation: None,
            created_by_update: false,
            update_needs_version: false,
            has_generation: false,
            status_on_create: false,
            expires: false,
            deletion: Deletion::Immediate,
            default_propagation: Some(Propagation::Background),
            orphan_warning: None,
            returns_deleted: false,
            owns: Ownership::AllBut(&[]),
            fields: Fields::default(),
            subresources: Vec::new(),
            behaviour,
            rules,
        }
    }
}

impl<S: Strategy> Builder<S> {
    /// Sets a field of the [`Resource`] that few kinds change.
    pub fn with(mut self, change: impl FnOnce(&mut Resource)) -> Self {
        change(&mut self.0);
        self
    }

    /// Adds an abbreviation.
    pub fn short_name(self, name: &'static str) -> Self {
        self.with(|resource| resource.short_names.push(Text::new_static(name)))
    }

    /// Adds it to a category.
    pub fn category(self, name: &'static str) -> Self {
        self.with(|resource| resource.categories.push(Text::new_static(name)))
    }

    /// Its folder in the store is not its plural.
    pub fn stored_under(self, folder: &'static str) -> Self {
        self.with(|resource| resource.storage_folder = Some(Text::new_static(folder)))
    }

    /// It is never stored: the server computes the answer to each of these verbs.
    pub fn computed(self, verbs: &'static [Verb]) -> Self {
        self.with(|resource| (resource.storage_folder, resource.verbs) = (None, verbs))
    }

    /// See [`Resource::has_generation`].
    pub fn generation(self) -> Self {
        self.with(|resource| resource.has_generation = true)
    }

    /// See [`Resource::created_by_update`].
    pub fn created_by_update(self) -> Self {
        self.with(|resource| resource.created_by_update = true)
    }

    /// See [`Resource::update_needs_version`].
    pub fn update_needs_version(self) -> Self {
        self.with(|resource| resource.update_needs_version = true)
    }

    /// See [`Resource::returns_deleted`].
    pub fn returns_deleted(self) -> Self {
        self.with(|resource| resource.returns_deleted = true)
    }

    /// Adds a field that selectors may name.
    pub fn selectable(self, name: &'static str, read: fn(ViewOf<'_, S::Kind>) -> Value) -> Self {
        let selectable = Selectable { name: Text::new_static(name), read: Arc::new(move |object| read(object.view())) };
        self.with(|resource| resource.fields.own.push(selectable))
    }

    /// Adds another name for a selectable field of the stored version.
    pub fn alias(self, name: &'static str, meant: &'static str) -> Self {
        self.with(|resource| resource.fields.aliases.push((Text::new_static(name), Text::new_static(meant))))
    }

    /// Adds a subresource.
    pub fn subresource(self, name: &'static str, verbs: &'static [Verb], kind: SubresourceKind) -> Self {
        self.with(|resource| resource.subresources.push(Subresource { name, verbs, kind }))
    }

    /// Adds `status`, or another subresource that writes part of the same object.
    pub fn facet<F: Facet<Kind = S::Kind>>(self) -> Self {
        self.facet_with_verbs::<F>(Verb::EDIT)
    }

    /// Adds a facet that does not take all of get, patch and update.
    pub fn facet_with_verbs<F: Facet<Kind = S::Kind>>(mut self, verbs: &'static [Verb]) -> Self {
        if F::NAME == "status" {
            self.0.owns = Ownership::AllBut(&["status"]);
        }
        let rules = FacetRules { owns: F::OWNS, rules: Arc::new(ErasedFacet::<F>(PhantomData)) };
        self.subresource(F::NAME, verbs, SubresourceKind::Facet(rules))
    }

    /// Adds `scale`, over `spec.replicas`, `status.replicas` and `spec.selector`.
    pub fn scale(self) -> Self {
        let paths = ScalePaths {
            spec_replicas: "spec.replicas".into(),
            status_replicas: "status.replicas".into(),
            selector: Some("spec.selector".into()),
        };
        self.subresource("scale", Verb::EDIT, SubresourceKind::Scale(paths))
    }

    /// Adds a subresource to which a body of the kind of `A` is posted. The registry carries it out.
    pub fn action<A: Strategy>(self, name: &'static str) -> Self {
        let body = Resource::namespaced::<A>(name).computed(&[Verb::Create]).build();
        self.subresource(name, &[Verb::Create], SubresourceKind::Action(Action(Arc::new(body))))
    }

    /// Makes this another version of `stored`, whose storage, rules and facets it takes. Of its own strategy, only
    /// the defaults, columns and row count.
    pub fn version_of(self, stored: Resource, conversion: Conversion) -> Self {
        let Resource { group, version, api_version, ty, behaviour, fields, .. } = self.0;
        Self(
            Resource { group, version, api_version, ty, behaviour, fields, ..stored.converted(conversion) },
            PhantomData,
        )
    }

    /// The finished resource.
    pub fn build(self) -> Resource {
        self.0
    }
}
