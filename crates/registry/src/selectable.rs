//! The labels and fields of a cached object that selectors can name, packed so that a scan touches little memory.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::quality::RandomState;
use keelson_object::{Map, Text};

/// Four bits for each fact. An object that lacks a bit of a selector's cannot match, which settles most without a look
/// at their texts.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Hints([u64; 2]);

impl Hints {
    /// Adds that a label has a value or, given an empty key, that some field has.
    pub fn add(&mut self, key: &str, value: &str) {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        if !value.is_empty() {
            let hash = HASHER.hash_one([key, value]);
            (0..4).for_each(|turn| self.0[turn % 2] |= 1 << ((hash >> (6 * turn)) % 64));
        }
    }

    pub fn cover(self, wanted: Self) -> bool {
        wanted.0[0] & !self.0[0] == 0 && wanted.0[1] & !self.0[1] == 0
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Selectable {
    pub hints: Hints,
    /// The fields in the order of the resource's, and then each label's key and value in the order of the keys.
    texts: Box<str>,
    /// Where each of those starts, and where the last one ends.
    bounds: Box<[u32]>,
    fields: usize,
}

impl Selectable {
    pub fn new(fields: impl ExactSizeIterator<Item = Text>, labels: Option<&Map>) -> Self {
        let (count, mut hints, mut texts) = (fields.len(), Hints::default(), String::with_capacity(512));
        let mut bounds = Vec::with_capacity(1 + count + 2 * labels.map_or(0, Map::len));
        bounds.push(0);
        let mut push = |text: &str| {
            texts.push_str(text);
            bounds.push(texts.len() as u32);
        };
        for field in fields {
            hints.add("", &field);
            push(&field);
        }
        for (key, value) in labels.into_iter().flatten().filter_map(|(key, value)| Some((key, value.as_str()?))) {
            hints.add(key, value);
            push(key);
            push(value);
        }
        Self { hints, texts: texts.as_str().into(), bounds: bounds.into(), fields: count }
    }

    fn text(&self, at: usize) -> &str {
        &self.texts[self.bounds[at] as usize..self.bounds[at + 1] as usize]
    }

    pub fn field(&self, at: usize) -> Option<&str> {
        (at < self.fields).then(|| self.text(at))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        let (pairs, _) = self.bounds[self.fields..].as_chunks::<2>();
        let found = pairs.binary_search_by(|[start, end]| self.texts[*start as usize..*end as usize].cmp(key));
        found.ok().map(|pair| self.text(self.fields + 2 * pair + 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_text_comes_back_and_the_hints_never_rule_out_a_match() {
        let labels: Map = [("b", "ü"), ("a", ""), ("c/d", "e")].into_iter().collect();
        let packed = Selectable::new(["", "node"].map(Text::from).into_iter(), Some(&labels));
        assert_eq!([0, 1, 2].map(|at| packed.field(at)), [Some(""), Some("node"), None]);
        assert_eq!(
            ["a", "b", "c/d", "e", ""].map(|key| packed.label(key)),
            [Some(""), Some("ü"), Some("e"), None, None]
        );
        let mut wanted = Hints::default();
        [("", "node"), ("b", "ü"), ("a", ""), ("", "")].iter().for_each(|(key, value)| wanted.add(key, value));
        assert!(packed.hints.cover(wanted) && !Selectable::new([].into_iter(), None).hints.cover(wanted));
    }
}
