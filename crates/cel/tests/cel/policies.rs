//! What admission policies need: defined variables, the authorizer and mutations.

use std::future::ready;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use keelson_cel::{Budget, Decision, Environment, EvalError, Extension, Inputs, Question, Resource, Type};
use keelson_object::value;

#[test]
fn a_defined_variable_runs_once_and_only_if_it_is_needed() {
    let mut environment = Environment::new(34).variable("object", Type::Dyn);
    environment.define("sum", "object.items.sum()").unwrap();
    environment.define("absent", "object.absent").unwrap();
    let program = environment.compile("variables.sum == 6 || variables.absent").unwrap();
    let (mut inputs, mut budget) = (Inputs::new().bind("object", value!({"items": [1, 2, 3]})), Budget::new(100));
    for remaining in [92, 89] {
        assert_eq!(program.evaluate(&mut inputs, &mut budget), Ok(value!(true)));
        assert_eq!(budget.remaining(), remaining);
    }
    let error = environment.compile("variables.absent").unwrap().evaluate(&mut inputs, &mut budget).unwrap_err();
    assert_eq!(error.to_string(), "composited variable \"absent\" fails to evaluate: no such key: absent");
}

#[test]
fn a_definition_sees_only_earlier_ones() {
    let mut environment = Environment::new(34);
    assert!(environment.define("a", "variables.a").unwrap_err().to_string().contains("undefined field 'a'"));
    assert!(environment.define("b", "dyn(variables).b").is_err());
    let outcome = environment.compile("variables.a").unwrap().evaluate(&mut Inputs::new(), &mut Budget::new(100));
    assert!(outcome.unwrap_err().to_string().starts_with("composited variable \"a\" fails to compile"));
}

#[test]
fn each_question_is_asked_and_paid_for_once() {
    let mut environment = Environment::new(34).authorizer();
    environment.define("own", "authorizer.requestResource.labelSelector('a').check('get').allowed()").unwrap();
    let source = "variables.own || authorizer.serviceAccount('n', 's').path('/x').check('put').reason() == 'no'";
    let program = environment.compile(source).unwrap();
    let pods = Resource { resource: "pods".into(), ..Resource::default() };
    let (mut inputs, mut budget) = (Inputs::new().authorizer(pods.clone()), Budget::new(800_000));
    let mut asked = Vec::new();
    let authorize = |question| {
        asked.push(question);
        ready(Decision { reason: "no".into(), ..Decision::default() })
    };
    let poll = pin!(sendable(program.evaluate_asking(&mut inputs, &mut budget, authorize)))
        .poll(&mut Context::from_waker(Waker::noop()));
    assert_eq!(poll, Poll::Ready(Ok(value!(true))));
    let resource = Some(Resource { label_selector: "a".into(), ..pods });
    let service_account = Some(("n".into(), "s".into()));
    let first = Question { verb: "get".into(), resource, ..Question::default() };
    assert_eq!(asked, [first, Question { verb: "put".into(), service_account, path: "/x".into(), resource: None }]);
    assert!((99_000..100_000).contains(&budget.remaining()));
}

fn sendable<T: Send>(future: T) -> T {
    future
}

#[test]
fn a_third_check_passes_the_cost_limit() {
    let source = "['a', 'b', 'c'].all(verb, !authorizer.group('').resource('pods').check(verb).allowed())";
    let program = Environment::new(34).authorizer().compile(source).unwrap();
    let (mut inputs, mut budget) = (Inputs::new().authorizer(Resource::default()), Budget::new(10_000_000));
    let evaluation = program.evaluate_asking(&mut inputs, &mut budget, |_| ready(Decision::default()));
    assert_eq!(pin!(evaluation).poll(&mut Context::from_waker(Waker::noop())), Poll::Ready(Err(EvalError::CostLimit)));
}

#[test]
fn mutations_evaluate_to_json() {
    let source = "[JSONPatch{op: 'add', path: '/' + jsonpatch.escapeKey('a/~'), value: Object.spec{replicas: 2}}]";
    assert!(Environment::new(34).compile(source).is_err());
    let environment = Environment::new(34).with(Extension::Mutation);
    let patch = environment.compile(source).unwrap().evaluate(&mut Inputs::new(), &mut Budget::new(1000));
    assert_eq!(patch, Ok(value!([{"op": "add", "path": "/a~1~0", "value": {"replicas": 2}}])));
    assert!(environment.compile("JSONPatch{op: 1}").is_err());
}
