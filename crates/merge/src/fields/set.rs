//! A set of paths, as a trie.

use keelson_object::Text;

use super::Step;

/// The paths that start at one value. A path can be a member without those below it, and the other way round.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FieldSet {
    /// Whether the value itself is in the set.
    pub member: bool,
    /// Sorted and distinct; none is empty.
    children: Vec<(Step, FieldSet)>,
}

impl FieldSet {
    /// The set of only the value itself.
    pub const LEAF: Self = Self { member: true, children: Vec::new() };

    /// The set of one path of field names.
    pub fn of_path(names: &[impl AsRef<str>]) -> Self {
        names.iter().rev().fold(Self::LEAF, |below, name| Self {
            member: false,
            children: vec![(Step::Field(Text::from(name.as_ref())), below)],
        })
    }

    /// A set of children in any order. Those with the same step are joined.
    pub fn from_children(member: bool, mut children: Vec<(Step, Self)>) -> Self {
        if children.is_sorted_by(|a, b| a.0 < b.0) {
            return Self { member, children };
        }
        children.sort_by(|a, b| a.0.cmp(&b.0));
        let mut set = Self { member, children: Vec::with_capacity(children.len()) };
        let mut children = children.into_iter().peekable();
        while let Some((step, mut child)) = children.next() {
            while let Some((_, mut twin)) = children.next_if(|next| next.0 == step) {
                child.member |= twin.member;
                child.children.append(&mut twin.children);
            }
            set.children.push((step, Self::from_children(child.member, child.children)));
        }
        set
    }

    pub fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        let (mut member, mut children) = (false, Vec::new());
        for mut set in sets {
            member |= set.member;
            children.append(&mut set.children);
        }
        Self::from_children(member, children)
    }

    /// Adds a child whose step sorts after all others, unless it is empty.
    pub fn push(&mut self, step: impl FnOnce() -> Step, child: Self) {
        if !child.is_empty() {
            self.children.push((step(), child));
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.member && self.children.is_empty()
    }

    /// The number of paths.
    pub fn len(&self) -> usize {
        usize::from(self.member) + self.children.iter().map(|(_, child)| child.len()).sum::<usize>()
    }

    /// Whether a path leads through an item of a keyed list that has none of its keys.
    pub fn has_keyless_item(&self) -> bool {
        self.children
            .iter()
            .any(|(step, child)| matches!(step, Step::Value(keelson_object::Value::Map(_))) || child.has_keyless_item())
    }

    pub fn children(&self) -> &[(Step, Self)] {
        &self.children
    }

    pub fn child(&self, step: &Step) -> Option<&Self> {
        self.children.binary_search_by(|child| child.0.cmp(step)).ok().map(|at| &self.children[at].1)
    }

    /// Lets `edit` change each child, and drops those that it leaves empty.
    pub fn edit_children(&mut self, mut edit: impl FnMut(&Step, &mut Self)) {
        self.children.retain_mut(|(step, child)| {
            edit(step, child);
            !child.is_empty()
        });
    }

    /// Takes out the members of `other`, but not what lies below them.
    pub fn subtract(&mut self, other: &Self) {
        self.member &= !other.member;
        for (step, child) in &mut self.children {
            if let Some(other) = other.child(step) {
                child.subtract(other);
            }
        }
        self.children.retain(|(_, child)| !child.is_empty());
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let mut both = Self { member: self.member && other.member, children: Vec::new() };
        for (step, child) in &self.children {
            if let Some(other) = other.child(step) {
                both.push(|| step.clone(), child.intersection(other));
            }
        }
        both
    }

    /// The paths as messages show them, at each level those that end there first. Stops once `room_bytes` is used up.
    pub fn paths(&self, room_bytes: &mut usize) -> Vec<String> {
        let mut paths = Vec::new();
        self.collect_paths(&mut String::new(), room_bytes, &mut paths);
        paths
    }

    fn collect_paths(&self, prefix: &mut String, room_bytes: &mut usize, paths: &mut Vec<String>) {
        for (step, _) in self.children.iter().filter(|(_, child)| child.member) {
            if *room_bytes == 0 {
                return;
            }
            let path = format!("{prefix}{step}");
            *room_bytes = room_bytes.saturating_sub(path.len());
            paths.push(path);
        }
        for (step, child) in self.children.iter().filter(|(_, child)| !child.children.is_empty()) {
            let length = prefix.len();
            prefix.push_str(&step.to_string());
            child.collect_paths(prefix, room_bytes, paths);
            prefix.truncate(length);
        }
    }
}
