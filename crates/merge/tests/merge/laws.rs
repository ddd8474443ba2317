//! What holds for all patches and applies, on seeded random pods.

use keelson_api::core::v1::POD;
use keelson_merge::{json_patch, merge_patch, strategic_merge_patch};
use keelson_object::{Map, Value, value};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::RngSeed;

use crate::{applied, managed_fields, parse, pod, updated, with_managed_fields};

fn names() -> impl Strategy<Value = Vec<&'static str>> {
    subsequence(vec!["a", "b", "c\"<"], 0..=3).prop_shuffle()
}

fn documents() -> impl Strategy<Value = Value> {
    let labels = btree_map(select(vec!["a", "b", "c\\"]), select(vec!["1", "2"]), 1..3);
    (labels, names(), names(), names(), select(vec!["1", "2"])).prop_map(
        |(labels, finalizers, containers, env, text)| {
            let env: Value = env.into_iter().map(|name| value!({"name": name, "value": text})).collect();
            let container = |name| value!({"name": name, "args": [text], "env": (&env)});
            value!({
                "metadata": {"uid": "u", "labels": (labels.into_iter().collect::<Map>()), "finalizers": finalizers},
                "spec": {"containers": (containers.into_iter().map(container).collect::<Value>())},
            })
        },
    )
}

fn managers() -> impl Strategy<Value = &'static str> {
    select(vec!["one", "two", "three"])
}

/// A pod that several managers have updated and applied to.
fn histories() -> impl Strategy<Value = Value> {
    vec((documents(), managers(), any::<bool>()), 1..5).prop_map(|writes| {
        writes.iter().fold(pod(&value!({})), |live, (document, manager, applies)| match applies {
            true => applied(Some(&live), document, manager, true).expect("a forced apply succeeds"),
            false => updated(&live, document, manager, 0),
        })
    })
}

fn content(object: &Value) -> Value {
    with_managed_fields(object, Value::Null)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_merge_patch_is_idempotent(live in documents(), patch in documents()) {
        let once = merge_patch(&live, &patch).unwrap();
        prop_assert_eq!(merge_patch(&once, &patch).unwrap(), once);
    }

    #[test]
    fn an_object_patched_with_itself_is_the_very_same(live in documents()) {
        let new = strategic_merge_patch(&live, &parse(&live.to_string()), &POD).unwrap();
        prop_assert!(new.as_map().unwrap().is_same(live.as_map().unwrap()));
    }

    #[test]
    fn a_strategic_patch_keeps_the_items_of_both_sides(live in documents(), patch in documents()) {
        let new = strategic_merge_patch(&live, &patch, &POD).unwrap();
        let names = |pods: &[&Value]| {
            let containers = pods.iter().flat_map(|pod| pod.at("spec").at("containers").items());
            let mut names: Vec<_> = containers.map(|item| item.at("name").to_string()).collect();
            names.sort();
            names
        };
        let mut expected = names(&[&live, &patch]);
        expected.dedup();
        prop_assert_eq!(names(&[&new]), expected);
    }

    #[test]
    fn remove_undoes_add(live in documents(), item in documents(), at in select(vec!["0", "-1"])) {
        let path = format!("/spec/containers/{at}");
        let patch = value!([{"op": "add", "path": (&path), "value": item}, {"op": "remove", "path": (&path)}]);
        prop_assert_eq!(json_patch(&live, &patch).unwrap(), live);
    }

    #[test]
    fn a_repeated_apply_changes_nothing(live in histories(), config in documents(), manager in managers()) {
        let once = applied(Some(&live), &config, manager, true).unwrap();
        let twice = applied(Some(&once), &config, manager, false).unwrap();
        prop_assert_eq!(twice.at("metadata").at("labels"), once.at("metadata").at("labels"));
        prop_assert_eq!(managed_fields(&twice), managed_fields(&once));
    }

    #[test]
    fn a_sole_applier_gets_just_what_it_states(first in documents(), second in documents()) {
        let live = applied(None, &first, "one", false).unwrap();
        let new = applied(Some(&live), &second, "one", false).unwrap();
        let fresh = applied(None, &second, "one", false).unwrap();
        prop_assert_eq!(content(&new).at("metadata").clone(), content(&fresh).at("metadata").clone());
        prop_assert_eq!(new.at("spec").at("containers").items(), fresh.at("spec").at("containers").items());
    }

    #[test]
    fn force_matters_only_in_a_conflict(live in histories(), config in documents(), manager in managers()) {
        let forced = applied(Some(&live), &config, manager, true).unwrap();
        match applied(Some(&live), &config, manager, false) {
            Ok(new) => prop_assert_eq!(new, forced),
            Err(status) => prop_assert_eq!(status.code, 409),
        }
    }

    /// Sets that are not held as text cannot be scanned, so an update of `parsed` builds every one.
    #[test]
    fn scanning_sets_gives_the_same_as_parsing_them(live in histories(), new in documents(), manager in managers()) {
        let parsed = with_managed_fields(&live, parse(&managed_fields(&live).to_string()));
        let fast = updated(&live, &new, manager, 1);
        prop_assert_eq!(&fast, &updated(&parsed, &new, manager, 1));
        let sent_back = with_managed_fields(&new, managed_fields(&parsed).clone());
        if !managed_fields(&live).is_null() {
            prop_assert_eq!(fast.to_string(), updated(&live, &sent_back, manager, 1).to_string());
        }
    }
}
