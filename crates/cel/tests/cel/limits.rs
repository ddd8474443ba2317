//! Nothing overflows the stack, runs unbounded or panics.

use keelson_cel::{Budget, Environment, EvalError, Inputs, Shape, Type};
use keelson_object::{MAX_DEPTH, Value, value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::evaluate;

fn refusal(source: &str) -> String {
    Environment::new(34).compile(source).expect_err("the expression is refused").to_string()
}

#[test]
fn the_deepest_expressions_run_and_deeper_ones_are_refused() {
    for (open, close) in
        [("(", ")"), ("[", "]"), ("{1: ", "}"), ("dyn(", ")"), ("self ? 1 : ", ""), ("[1].map(n, ", ")")]
    {
        let nested = |depth: usize| format!("{}self{}", open.repeat(depth), close.repeat(depth));
        assert!(evaluate(&nested(249), false.into()).is_ok(), "{open}");
        assert!(refusal(&nested(5000)).ends_with("expression recursion limit exceeded: 250"), "{open}");
    }
    assert!(refusal(&"1 || 1 && 1 < 1 + 1 * -a.f(".repeat(1000)).ends_with("recursion limit exceeded: 250"));
    assert!(refusal(&format!("1{}", " + 1".repeat(300))).ends_with("max recursion depth exceeded"));
    assert!(refusal(&" ".repeat(100_001)).ends_with("size: 100001, limit 100000"));
    assert_eq!(evaluate(&format!("{}true", "self || ".repeat(10_000)), false.into()), Ok(value!(true)));
}

#[test]
fn the_deepest_input_is_compared_at_the_bottom_of_a_deep_expression() {
    let deep = || (0..MAX_DEPTH / 2 - 1).fold(value!(1), |inner, _| value!({"a": [inner]}));
    let source = format!("{}self[0] == self[1] && [self].indexOf(1) < 0{}", "dyn(".repeat(240), ")".repeat(240));
    assert_eq!(evaluate(&source, value!([(deep()), (deep())])), Ok(value!(true)));
    let schema = (1..MAX_DEPTH).fold(value!({"type": "string"}), |items, _| value!({"type": "array", "items": items}));
    let environment = Environment::new(34).variable("self", Shape::from_schema("T", &schema, false).unwrap());
    assert!(environment.compile("self == self").unwrap_err().to_string().contains("too complex"));
}

#[test]
fn types_and_values_cannot_grow_without_bound() {
    assert!(refusal(&format!("[1]{}", ".map(a, {a: a})".repeat(60))).contains("too complex"));
    assert!(refusal(&format!("[1]{}", ".map(a, dyn([[[[[[[[a]]]]]]]]))".repeat(60))).contains("too complex"));
    let mut environment = Environment::new(34);
    environment.define("v", "1").unwrap();
    assert!((0..1000).any(|_| environment.define("v", "variables.v + 1").is_err()));
}

#[test]
fn cheap_operations_on_huge_values_run_out_of_budget() {
    let text = Value::from("x".repeat(100_000));
    for source in ["lists.range(4000000000)", "self.replace('', self)", "lists.range(10000).map(n, self)"] {
        assert_eq!(evaluate(source, text.clone()), Err(EvalError::OutOfBudget), "{source}");
    }
    let doubled = format!("[[1]]{}.size()", ".map(a, a + a)".repeat(60));
    assert_eq!(evaluate(&doubled, Value::Null), Err(EvalError::OutOfBudget));
}

#[test]
fn cost_is_limited_for_one_call_and_for_all() {
    let numbers = |count: i64| Value::from_iter(0..count);
    assert_eq!(evaluate("self.all(a, a in [0] + self) || true", numbers(1100)), Err(EvalError::CostLimit));
    let program = Environment::new(34).variable("self", Type::Dyn).compile("self.sum()").unwrap();
    let (mut inputs, mut budget) = (Inputs::new().bind("self", numbers(60)), Budget::new(100));
    assert_eq!(program.evaluate(&mut inputs, &mut budget), Ok(value!(1770)));
    assert_eq!(program.evaluate(&mut inputs, &mut budget), Err(EvalError::OutOfBudget));
}

fn expressions() -> impl Strategy<Value = String> {
    let words = |text: &'static str| prop::sample::select(text.split(' ').collect::<Vec<_>>());
    let leaf = words(r"self self.a x 0 -1 9223372036854775807 1u 0.5 '' 'é%.' '%s' b'\xff' null true [] {} int ' ? é");
    leaf.prop_map(String::from).prop_recursive(3, 12, 3, move |inner| {
        let forms = words(
            "_+_ _-_ _%_ _<_ _==_ _&&_ _?_:_ _[_] _[?_] [?_,_] {_:_} -_ has(_.a) size(_) string(_) timestamp(_) \
             _.map(x,_) _.all(x,y,_) _.sortBy(x,_) _.optMap(x,_) _.transformMapEntry(x,y,_) _.substring(_,_) \
             _.split(_,_) _.lastIndexOf(_,_) _.format([_]) _.findAll(_) _.slice(_,_) _.flatten(_) _.max() _.sum() \
             _.orValue(_) url(_) quantity(_) cidr(_) semver(_,_) timestamp(0).getHours(_) (_ _,_",
        );
        let fill = |form: String, part: &String| form.replacen('_', &format!("dyn({part})"), 1);
        (forms, prop::array::uniform3(inner)).prop_map(move |(form, parts)| parts.iter().fold(form.into(), fill))
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_expression_is_refused_or_gives_the_same_outcome_twice(source in expressions()) {
        if let Ok(program) = Environment::new(34).variable("self", Type::Dyn).compile(&source) {
            let run = || program.evaluate(&mut Inputs::new().bind("self", value!({"a": [1, "b"]})), &mut Budget::new(10_000));
            prop_assert_eq!(run(), run());
        }
    }
}
