//! Turns changes into chores. This runs while all writes wait, so it decodes only what has owners or is being deleted.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use keelson_api::Object;
use keelson_object::Text;
use keelson_object::protobuf::{metadata, wire};
use keelson_registry::Entry;
use keelson_registry::seams::Observer;
use parking_lot::{Mutex, MutexGuard};

use super::chores::{Chore, Chores};
use super::furnishing::{ACCOUNT, ROOT_CERTIFICATES};
use super::is_terminating;
use super::ownership::{Address, Graph, Ties};

/// How long after a namespace has gone a create that was admitted before its deletion may still be stored.
const STRAGGLER_TIME: Duration = Duration::from_secs(90);

pub(super) struct Board {
    pub chores: Arc<Chores>,
    notes: Mutex<Notes>,
}

/// What is known about the objects, as of the last change that the caches have.
#[derive(Default)]
pub(super) struct Notes {
    pub graph: Graph,
    /// The namespaces to empty, with the time until which to do so for those that have gone.
    pub closing: HashMap<Text, Option<Instant>>,
    quotas: Tally,
    /// Claims, volumes and attributes classes that are being deleted.
    protected: Tally,
}

/// How many objects of a sort each namespace has.
#[derive(Default)]
struct Tally(HashMap<Text, usize>);

impl Tally {
    fn update(&mut self, namespace: &Text, before: bool, after: bool) {
        if before != after {
            let count = self.0.entry(namespace.clone()).or_default();
            *count = if after { *count + 1 } else { count.saturating_sub(1) };
            if *count == 0 {
                self.0.remove(namespace);
            }
        }
    }

    fn has(&self, namespace: &str) -> bool {
        self.0.contains_key(namespace)
    }
}

impl Board {
    pub fn new(chores: Arc<Chores>) -> Self {
        Self { chores, notes: Mutex::default() }
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock()
    }

    /// Asks for all that depends on which resources there are. `kinds` are those that have come.
    pub fn resources_changed(&self, kinds: &[Text]) {
        let notes = self.notes();
        let collect = notes.graph.affected_by(kinds).cloned().map(Chore::Collect);
        let empty = notes.closing.keys().cloned().map(Chore::Empty);
        let recount = notes.quotas.0.keys().map(|namespace| recount_all(namespace, true));
        collect.chain(empty).chain(recount).for_each(|chore| self.chores.add(chore));
    }
}

fn recount_all(namespace: &Text, patient: bool) -> Chore {
    Chore::Recount { namespace: namespace.clone(), only: None, patient }
}

/// The observer of one resource.
pub(super) struct Lookout {
    board: Arc<Board>,
    resource: Text,
    is_retired: AtomicBool,
}

/// One change, with the metadata of each side if that is of interest.
struct Change<'a> {
    address: Address,
    old: Option<&'a Entry>,
    new: Option<&'a Entry>,
    old_meta: Option<Object>,
    new_meta: Option<Object>,
}

/// Whether an object may have owners or be terminating, found without decoding it.
fn may_matter(entry: &Entry) -> bool {
    const DELETION_TIMESTAMP: u64 = 9;
    const OWNER_REFERENCES: u64 = 13;
    let Some(message) = entry.message() else {
        let text = entry.json().and_then(|json| str::from_utf8(json).ok());
        return text.is_none_or(|text| text.contains("\"ownerReferences\"") || text.contains("\"deletionTimestamp\""));
    };
    let mut fields = wire::Reader::new(metadata::split(message).unwrap_or_default().0);
    std::iter::from_fn(|| fields.field().ok()?)
        .any(|(number, _)| matches!(number, DELETION_TIMESTAMP | OWNER_REFERENCES))
}

impl Observer for Lookout {
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>) {
        let (old, new) = (old.map(Arc::as_ref), new.map(Arc::as_ref));
        let Some(entry) = new.or(old) else { return };
        let mut notes = self.board.notes();
        if self.is_retired.load(Ordering::Relaxed) {
            return;
        }
        let decodes = old.into_iter().chain(new).any(may_matter) || (new.is_none() && !notes.graph.is_empty());
        let [old_meta, new_meta] = [old, new].map(|side| side.filter(|_| decodes)?.partial().ok());
        let address =
            Address { resource: self.resource.clone(), namespace: entry.namespace().into(), name: entry.name().into() };
        let change = Change { address, old, new, old_meta, new_meta };
        let add = |chore| self.board.chores.add(chore);
        if decodes {
            change.track_owners(&mut notes.graph, &add);
        }
        change.track_namespaces(&mut notes, &add);
        change.track_quotas(&mut notes, &add);
        change.track_storage(&mut notes, &add);
        if self.resource == "clusterroles.rbac.authorization.k8s.io" {
            add(Chore::AggregateRoles);
        }
    }
}

impl Lookout {
    pub fn new(board: Arc<Board>, resource: Text) -> Self {
        Self { board, resource, is_retired: AtomicBool::new(false) }
    }

    /// Forgets the resource's objects, and ignores what its cache says from now on.
    pub fn retire(&self) {
        let mut notes = self.board.notes();
        self.is_retired.store(true, Ordering::Relaxed);
        notes.graph.forget(&self.resource);
    }
}

impl Change<'_> {
    fn terminating(&self) -> [bool; 2] {
        [&self.old_meta, &self.new_meta].map(|side| side.as_ref().is_some_and(is_terminating))
    }

    fn track_owners(&self, graph: &mut Graph, add: &impl Fn(Chore)) {
        let [old, new] = [&self.old_meta, &self.new_meta].map(|side| side.as_ref().map(Ties::of));
        let mut old = old.unwrap_or_default();
        // After a gap in the store's feed, a namesake can take an object's place in one change.
        if !old.uid.is_empty() && new.as_ref().is_some_and(|new| new.uid != old.uid) {
            graph.update(&self.address, &std::mem::take(&mut old), None).into_iter().map(Chore::Collect).for_each(add);
        }
        graph.update(&self.address, &old, new.as_ref()).into_iter().map(Chore::Collect).for_each(add);
    }

    fn track_namespaces(&self, notes: &mut Notes, add: &impl Fn(Chore)) {
        let Address { resource, namespace, name } = &self.address;
        match (resource.as_str(), name.as_str(), self.terminating()) {
            ("namespaces", _, [_, true]) => {
                notes.closing.insert(name.clone(), None);
                add(Chore::Empty(name.clone()));
            }
            ("namespaces", _, _) if self.new.is_some() => {
                notes.closing.remove(name);
                add(Chore::Furnish(name.clone()));
            }
            ("namespaces", _, _) => {
                notes.closing.insert(name.clone(), Some(Instant::now() + STRAGGLER_TIME));
                add(Chore::Empty(name.clone()));
            }
            _ if notes.closing.contains_key(namespace) => add(Chore::Empty(namespace.clone())),
            ("serviceaccounts", ACCOUNT, _) | ("configmaps", ROOT_CERTIFICATES, _) => {
                add(Chore::Furnish(namespace.clone()))
            }
            _ => {}
        }
    }

    fn track_quotas(&self, notes: &mut Notes, add: &impl Fn(Chore)) {
        let Address { resource, namespace, .. } = &self.address;
        let is_quota = resource == "resourcequotas";
        if is_quota {
            notes.quotas.update(namespace, self.old.is_some(), self.new.is_some());
        }
        if !notes.quotas.has(namespace) {
            return;
        }
        let spec = |side: Option<&Entry>| Some(side?.object().ok()?.at("spec").clone());
        match (self.old, self.new) {
            (_, None) => {
                add(Chore::Recount { namespace: namespace.clone(), only: Some(resource.clone()), patient: false })
            }
            _ if is_quota => add(recount_all(namespace, spec(self.old) == spec(self.new))),
            (Some(_), _) if !matches!(resource.as_str(), "pods" | "services" | "persistentvolumeclaims") => {}
            _ => add(recount_all(namespace, true)),
        }
    }

    fn track_storage(&self, notes: &mut Notes, add: &impl Fn(Chore)) {
        let Address { resource, namespace, .. } = &self.address;
        let users: &[&str] = match resource.as_str() {
            "pods" => &[namespace],
            "persistentvolumeclaims" | "persistentvolumes" | "volumeattributesclasses.storage.k8s.io" => {
                let [before, after] = self.terminating();
                notes.protected.update(namespace, before, after);
                &[namespace, ""]
            }
            _ => &[],
        };
        users.iter().filter(|scope| notes.protected.has(scope)).for_each(|scope| add(Chore::Release((*scope).into())));
    }
}
