//! The identity that a request acts under.

use std::collections::BTreeMap;

use keelson_object::{Map, Text, Value, value};

/// The user of a request without credentials.
pub const ANONYMOUS: &str = "system:anonymous";
/// The group of everyone whose credentials were accepted.
pub const AUTHENTICATED: &str = "system:authenticated";
/// The group of the anonymous user.
pub const UNAUTHENTICATED: &str = "system:unauthenticated";
/// The group that may do anything.
pub const MASTERS: &str = "system:masters";

/// A user, as an authenticator describes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct User {
    /// The name that roles are bound to.
    pub name: Text,
    /// Tells apart users who held the same name; may be empty.
    pub uid: Text,
    /// The groups, in the authenticator's order.
    pub groups: Vec<Text>,
    /// Whatever else the authenticator knows.
    pub extra: BTreeMap<Text, Vec<Text>>,
}

impl User {
    /// A user with just a name and groups.
    pub fn new(name: impl Into<Text>, groups: impl IntoIterator<Item: Into<Text>>) -> Self {
        Self { name: name.into(), groups: groups.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Whether the user belongs to `group`.
    pub fn is_in(&self, group: &str) -> bool {
        self.groups.iter().any(|own| own == group)
    }

    /// The user as a document that fits a UserInfo.
    pub fn to_user_info(&self) -> Value {
        let extra: Map = self.extra.iter().map(|(key, values)| (key.clone(), values.clone())).collect();
        value!({"username": (&self.name), "uid": (&self.uid), "groups": (self.groups.clone()), "extra": extra})
    }

    /// The node that this is the kubelet of. The name is empty for a malformed identity, which may do nothing.
    pub fn node_name(&self) -> Option<&str> {
        self.name.strip_prefix("system:node:").filter(|_| self.is_in("system:nodes"))
    }

    /// The namespace and the name of the service account that this is.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("system:serviceaccount:")?.split_once(':')
    }

    /// Whether [`Self::authenticated`] would add a group.
    pub fn lacks_authenticated_group(&self) -> bool {
        self.name != ANONYMOUS && !self.is_in(AUTHENTICATED) && !self.is_in(UNAUTHENTICATED)
    }

    /// Adds `system:authenticated`, unless the user is anonymous or already classed.
    pub fn authenticated(mut self) -> Self {
        if self.lacks_authenticated_group() {
            self.groups.push(Text::new_static(AUTHENTICATED));
        }
        self
    }
}
