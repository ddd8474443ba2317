//! Who owns whom. Only objects with owners, and owners that wait for their dependents, take room here.

use std::collections::{BTreeMap, HashMap, HashSet};

use keelson_api::Object;
use keelson_kinds::rules::metadata::{FOREGROUND_FINALIZER, ORPHAN_FINALIZER};
use keelson_object::Text;

use super::is_terminating;

/// Where an object is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Address {
    /// Such as `deployments.apps`.
    pub resource: Text,
    pub namespace: Text,
    pub name: Text,
}

/// What an object that is being deleted wants done about its dependents.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Wish {
    Orphan,
    Delete,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Reference {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    pub blocks: bool,
}

/// All that the garbage collector cares about in an object.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Ties {
    pub uid: Text,
    pub owners: Vec<Reference>,
    pub wish: Option<Wish>,
}

impl Ties {
    pub fn of(object: &Object) -> Self {
        let owners = object.meta().owner_references().iter().map(|owner| Reference {
            api_version: owner.api_version().into(),
            kind: owner.kind().into(),
            name: owner.name().into(),
            uid: owner.uid().into(),
            blocks: owner.block_owner_deletion().get() == Some(true),
        });
        let wish = Wish::of(object).filter(|_| is_terminating(object));
        Self { uid: object.meta().uid().into(), owners: owners.collect(), wish }
    }
}

impl Wish {
    /// What an object's finalizers ask for.
    pub fn of(object: &Object) -> Option<Self> {
        [Self::Orphan, Self::Delete].into_iter().find(|wish| object.meta().finalizers().contains(wish.finalizer()))
    }

    pub fn finalizer(self) -> &'static str {
        match self {
            Self::Orphan => ORPHAN_FINALIZER,
            Self::Delete => FOREGROUND_FINALIZER,
        }
    }
}

#[derive(Default)]
struct Owner {
    kind: Text,
    was_deleted: bool,
    /// With whether each blocks its deletion.
    dependents: BTreeMap<Address, bool>,
}

#[derive(Default)]
pub(super) struct Graph {
    /// By UID.
    owners: HashMap<Text, Owner>,
    /// The objects with a wish, by UID.
    waiting: HashMap<Text, Address>,
    /// For each of those, the UIDs of the owners that it blocks.
    blocked_by: HashMap<Address, Vec<Text>>,
}

impl Graph {
    pub fn is_empty(&self) -> bool {
        self.owners.is_empty() && self.waiting.is_empty()
    }

    /// Takes in a change, and returns the objects that need a look. `new` is `None` for a removal.
    pub fn update(&mut self, address: &Address, old: &Ties, new: Option<&Ties>) -> Vec<Address> {
        let mut affected = Vec::new();
        if new == Some(old) {
            return affected;
        }
        for reference in &old.owners {
            affected.extend(self.waiting.get(&reference.uid).cloned());
            if let Some(owner) = self.owners.get_mut(&reference.uid) {
                owner.dependents.remove(address);
            }
        }
        self.waiting.remove(&old.uid);
        self.blocked_by.remove(address);
        match new {
            Some(new) => self.link(address, new, &mut affected),
            None => {
                if let Some(owner) = self.owners.get_mut(&old.uid) {
                    owner.was_deleted = true;
                    affected.extend(owner.dependents.keys().cloned());
                }
            }
        }
        for reference in &old.owners {
            if self.owners.get(&reference.uid).is_some_and(|owner| owner.dependents.is_empty()) {
                self.owners.remove(&reference.uid);
            }
        }
        affected
    }

    fn link(&mut self, address: &Address, ties: &Ties, affected: &mut Vec<Address>) {
        for Reference { uid, kind, blocks, .. } in &ties.owners {
            let owner =
                self.owners.entry(uid.clone()).or_insert_with(|| Owner { kind: kind.clone(), ..Owner::default() });
            *owner.dependents.entry(address.clone()).or_default() |= blocks;
        }
        if ties.wish.is_some() {
            self.waiting.insert(ties.uid.clone(), address.clone());
            let blocked = ties.owners.iter().filter(|owner| owner.blocks).map(|owner| owner.uid.clone());
            self.blocked_by.insert(address.clone(), blocked.collect());
        }
        if ties.wish == Some(Wish::Delete) {
            affected.extend(self.dependents(&ties.uid, "").map(|(dependent, _)| dependent.clone()));
        }
        if ties.wish.is_some() || !ties.owners.is_empty() {
            affected.push(address.clone());
        }
    }

    /// The dependents of an owner, with whether each blocks it. One in a namespace can have them only there.
    pub fn dependents<'a>(
        &'a self,
        uid: &str,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a Address, bool)> + use<'a> {
        let all = self.owners.get(uid).into_iter().flat_map(|owner| &owner.dependents);
        all.filter(move |(at, _)| namespace.is_empty() || at.namespace == namespace).map(|(at, blocks)| (at, *blocks))
    }

    /// Whether the removal of an owner has been seen.
    pub fn saw_deleted(&self, uid: &str) -> bool {
        self.owners.get(uid).is_some_and(|owner| owner.was_deleted)
    }

    /// Whether an object is among its own blocking dependents, at any remove, by way of objects that wait.
    pub fn waits_for_itself(&self, address: &Address) -> bool {
        // Upwards, since an object has few owners and may have many dependents.
        let (mut seen, mut unvisited) = (HashSet::new(), vec![address]);
        while let Some(dependent) = unvisited.pop() {
            let blocked = self.blocked_by.get(dependent).into_iter().flatten();
            for owner in blocked.filter_map(|uid| self.waiting.get(uid)) {
                if owner == address {
                    return true;
                }
                unvisited.extend(seen.insert(owner).then_some(owner));
            }
        }
        false
    }

    /// Drops the objects of a resource.
    pub fn forget(&mut self, resource: &str) {
        self.waiting.retain(|_, address| address.resource != resource);
        self.blocked_by.retain(|address, _| address.resource != resource);
        self.owners.retain(|_, owner| {
            owner.dependents.retain(|address, _| address.resource != resource);
            !owner.dependents.is_empty()
        });
    }

    /// What needs a look after resources have come or gone, of which `kinds` have come.
    pub fn affected_by<'a>(&'a self, kinds: &'a [Text]) -> impl Iterator<Item = &'a Address> {
        let owners = self.owners.values().filter(|owner| kinds.contains(&owner.kind));
        owners.flat_map(|owner| owner.dependents.keys()).chain(self.waiting.values())
    }
}
