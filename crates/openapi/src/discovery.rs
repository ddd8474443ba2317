//! Which groups, versions and resources are served: the classic documents, and the aggregated one.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use keelson_api::Object;
use keelson_api::apidiscovery::v2::API_GROUP_DISCOVERY_LIST;
use keelson_api::meta::v1::{API_GROUP, API_GROUP_LIST, API_RESOURCE_LIST, API_VERSIONS};
use keelson_kinds::{Resource, Subresource, SubresourceKind, Verb, version_rank};
use keelson_object::schema::StructType;
use keelson_object::{Text, Value, base64, value};
use sha2::{Digest, Sha256};

/// A served API group.
#[derive(Clone)]
pub struct Group {
    /// Its name; empty for the core group.
    pub name: Text,
    /// Its versions, the preferred one first.
    pub versions: Vec<GroupVersion>,
}

/// A served version of a group.
#[derive(Clone)]
pub struct GroupVersion {
    /// The version.
    pub version: Text,
    /// The group and the version, as objects state them.
    pub api_version: Text,
    /// The priority of its group, and its own within the group. Higher comes first.
    pub priorities: (i32, i32),
    /// Its resources, sorted by name; none if it is remote.
    pub resources: Vec<Served>,
    /// What another server says that it serves here.
    pub remote: Option<RemoteResources>,
}

/// The resources of a version that another server serves.
#[derive(Clone)]
pub struct RemoteResources {
    /// Each as aggregated discovery lists it.
    pub listed: Vec<Value>,
    /// Whether that server confirmed them when it was last asked.
    pub is_current: bool,
}

/// A served resource.
#[derive(Clone)]
pub struct Served {
    /// The resource.
    pub resource: Resource,
    /// The `apiVersion` that its objects are stored in; empty for a custom resource that does not serve that version.
    pub stored_as: Text,
    /// See [`GroupVersion::priorities`].
    pub priorities: (i32, i32),
}

/// Sorts resources and remote versions into groups, by priority and then by name. A remote version hides a local one.
pub fn groups(resources: impl Iterator<Item = Served>, remote: impl Iterator<Item = GroupVersion>) -> Vec<Group> {
    let mut versions = BTreeMap::new();
    for served in resources {
        let Resource { version, api_version, .. } = &served.resource;
        let (version, api_version, priorities) = (version.clone(), api_version.clone(), served.priorities);
        let empty =
            GroupVersion { version, api_version: api_version.clone(), priorities, resources: Vec::new(), remote: None };
        versions.entry(api_version).or_insert(empty).resources.push(served);
    }
    versions.extend(remote.map(|version| (version.api_version.clone(), version)));
    let mut by_name = BTreeMap::<Text, Vec<GroupVersion>>::new();
    for (api_version, mut version) in versions {
        version.resources.sort_by(|a, b| a.resource.plural.cmp(&b.resource.plural));
        by_name.entry(keelson_api::split_api_version(&api_version).0.into()).or_default().push(version);
    }
    let mut groups: Vec<_> = by_name.into_iter().map(|(name, versions)| Group { name, versions }).collect();
    for group in &mut groups {
        group.versions.sort_by(|a, b| {
            b.priorities.1.cmp(&a.priorities.1).then(version_rank(&a.version).cmp(&version_rank(&b.version)))
        });
    }
    groups.sort_by_key(|group| Reverse(group.versions.iter().map(|version| version.priorities.0).max()));
    groups
}

/// The documents are our own, so they fit their types.
fn object(ty: &'static StructType, document: &Value) -> Object {
    Object::conform(ty, document).map_or_else(|_| Object::empty(ty), |conformed| conformed.0)
}

fn verbs(verbs: &[Verb]) -> Value {
    verbs.iter().map(|verb| verb.name()).collect()
}

/// The group, version and kind of a subresource's body. The first two are empty if they are the parent's.
fn body_kind<'a>(parent: &'a Resource, subresource: &'a Subresource) -> [&'a str; 3] {
    let body = match &subresource.kind {
        SubresourceKind::Facet(_) => parent,
        SubresourceKind::Scale(_) => keelson_kinds::scale::resource(),
        SubresourceKind::Action(action) => &action.0,
        SubresourceKind::Connect(ty) => return ["", "", ty.short_name()],
    };
    if body.api_version == parent.api_version { ["", "", &body.kind] } else { [&body.group, &body.version, &body.kind] }
}

/// Custom resources keep `status` before `scale`.
fn sorted_subresources(resource: &Resource) -> Vec<&Subresource> {
    let mut subresources: Vec<_> = resource.subresources.iter().collect();
    subresources.sort_by_key(|subresource| resource.ty.map(|_| subresource.name));
    subresources
}

/// `/api`.
pub fn core_versions(server_address: &str) -> Object {
    let addresses = value!([{"clientCIDR": "0.0.0.0/0", "serverAddress": server_address}]);
    object(&API_VERSIONS, &value!({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": addresses}))
}

/// `/apis`.
pub fn group_list(groups: &[Group]) -> Object {
    let named: Value = groups.iter().filter(|group| !group.name.is_empty()).map(Group::summary).collect();
    object(&API_GROUP_LIST, &value!({"kind": "APIGroupList", "apiVersion": "v1", "groups": named}))
}

/// `/api` or `/apis` in the aggregated form.
pub fn aggregated<'a>(groups: impl Iterator<Item = &'a Group>) -> Object {
    let group = |group: &Group| value!({"metadata": {"name": (&group.name)}, "versions": (group.versions.iter().map(GroupVersion::aggregated).collect::<Value>())});
    let items: Value = groups.map(group).collect();
    object(
        &API_GROUP_DISCOVERY_LIST,
        &value!({"kind": "APIGroupDiscoveryList", "apiVersion": "apidiscovery.k8s.io/v2", "items": items}),
    )
}

impl Group {
    fn summary(&self) -> Value {
        let version = |one: &GroupVersion| value!({"groupVersion": (&one.api_version), "version": (&one.version)});
        let versions: Value = self.versions.iter().map(version).collect();
        value!({"name": (&self.name), "preferredVersion": (self.versions.first().map(version)), "versions": versions})
    }

    /// `/apis/GROUP`.
    pub fn document(&self) -> Object {
        let mut group = object(&API_GROUP, &self.summary());
        group.set_type("v1", "APIGroup");
        group
    }
}

impl GroupVersion {
    /// Where it is served, without the leading slash: `api/v1` or `apis/GROUP/VERSION`.
    pub fn path(&self) -> String {
        format!("{}/{}", if self.api_version.contains('/') { "apis" } else { "api" }, self.api_version)
    }

    /// `/api/v1` or `/apis/GROUP/VERSION`.
    pub fn document(&self) -> Object {
        let resources: Value = self.resources.iter().flat_map(Served::classic).collect();
        // The oldest clients refuse an apiVersion here.
        let api_version = if self.api_version == "v1" { "" } else { "v1" };
        let list = value!({"kind": "APIResourceList", "apiVersion": api_version, "groupVersion": (&self.api_version), "resources": resources});
        object(&API_RESOURCE_LIST, &list)
    }

    fn aggregated(&self) -> Value {
        let remote = self.remote.iter().flat_map(|remote| remote.listed.iter().cloned());
        let resources: Value = self.resources.iter().map(Served::aggregated).chain(remote).collect();
        let freshness = if self.remote.as_ref().is_none_or(|remote| remote.is_current) { "Current" } else { "Stale" };
        value!({"version": (&self.version), "resources": resources, "freshness": freshness})
    }
}

impl Served {
    fn classic(&self) -> Vec<Value> {
        let resource = &self.resource;
        let (group, version) = keelson_api::split_api_version(&self.stored_as);
        let hash = resource
            .storage_folder
            .as_ref()
            .filter(|_| !self.stored_as.is_empty())
            .map(|_| base64::encode(&Sha256::digest(format!("{group}/{version}/{}", resource.kind))[..8]));
        let main = value!({
            "name": (&resource.plural), "singularName": (&resource.singular), "namespaced": (resource.namespaced),
            "kind": (&resource.kind), "verbs": (verbs(resource.verbs)), "storageVersionHash": hash,
            "shortNames": (resource.short_names.clone()), "categories": (resource.categories.clone()),
        });
        let below = sorted_subresources(resource).into_iter().map(|subresource| {
            let [group, version, kind] = body_kind(resource, subresource);
            value!({
                "name": (format!("{}/{}", resource.plural, subresource.name)), "namespaced": (resource.namespaced),
                "group": group, "version": version, "kind": kind, "verbs": (verbs(subresource.verbs)),
            })
        });
        std::iter::once(main).chain(below).collect()
    }

    fn aggregated(&self) -> Value {
        let resource = &self.resource;
        let response_kind = |[group, version, kind]: [&str; 3]| match (resource.ty, version) {
            (None, "") => value!({"group": (&resource.group), "version": (&resource.version), "kind": kind}),
            _ => value!({"group": group, "version": version, "kind": kind}),
        };
        let below = sorted_subresources(resource).into_iter().map(|subresource| {
            let kind = response_kind(body_kind(resource, subresource));
            value!({"subresource": (subresource.name), "responseKind": kind, "verbs": (verbs(subresource.verbs))})
        });
        value!({
            "resource": (&resource.plural), "responseKind": (response_kind(["", "", &resource.kind])),
            "scope": (if resource.namespaced { "Namespaced" } else { "Cluster" }),
            "singularResource": (&resource.singular), "verbs": (verbs(resource.verbs)),
            "shortNames": (resource.short_names.clone()), "categories": (resource.categories.clone()),
            "subresources": (below.collect::<Value>()),
        })
    }
}
