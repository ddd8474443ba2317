//! The language and its libraries.

use keelson_cel::{Budget, CompileError, Environment, Extension, Inputs, Opaque, Shape, Type};
use keelson_object::{Value, json, value, yaml};

fn answer(environment: &Environment, source: &str, inputs: &mut Inputs) -> Value {
    let program = match environment.compile(source) {
        Ok(program) => program,
        Err(CompileError::Invalid(why) | CompileError::Constant(why)) => return value!({"invalid": why}),
    };
    let mut budget = Budget::new(1_000_000);
    match program.evaluate(inputs, &mut budget) {
        Ok(result) => {
            let (estimated, actual) = (program.estimated_cost().to_string(), 1_000_000 - budget.remaining() as i64);
            value!({"value": result, "costs": {"estimated": estimated, "actual": actual}})
        }
        Err(error) => value!({"error": (error.to_string())}),
    }
}

#[test]
fn results_messages_and_costs_are_those_of_the_reference() {
    let file = yaml::parse(include_bytes!("expressions.yaml")).unwrap().document;
    let shape = Shape::from_schema("selfType", file.at("schema"), false).unwrap();
    let environment = Environment::new(34).variable("self", shape.clone()).variable("oldSelf", shape);
    let mut inputs = Inputs::new().bind("self", file.at("self")).bind("oldSelf", file.at("oldSelf"));
    assert!(!file.at("cases").items().is_empty());
    for case in file.at("cases").items() {
        let mut expected = case.clone();
        let source = expected.as_map_mut().unwrap().remove("expression").unwrap();
        let found = answer(&environment, source.as_str().unwrap(), &mut inputs);
        assert_eq!(json::parse(&json::to_vec(&found)).unwrap(), expected, "{source}");
    }
}

#[test]
fn each_library_arrives_with_its_version() {
    for (minor, source) in [
        (29, "sets.contains([1], [1])"),
        (29, "'%d'.format([1])"),
        (30, "isIP('::')"),
        (31, "format.uuid()"),
        (32, "[1].all(i, v, true)"),
        (33, "isSemver('1.0.0')"),
        (34, "[1].sortBy(n, n)"),
    ] {
        assert!(Environment::new(minor).compile(source).is_ok(), "{source}");
        assert!(Environment::new(minor - 1).compile(source).is_err(), "{source}");
    }
}

#[test]
fn a_resource_shows_its_name_but_no_other_metadata() {
    let shape = Shape::from_schema("selfType", &value!({"type": "object"}), true).unwrap();
    let environment = Environment::new(34).variable("self", shape);
    assert_eq!(environment.compile("self.kind + self.metadata.name").unwrap().output_type(), &Type::String);
    assert!(environment.compile("self.metadata.labels").is_err());
}

#[test]
fn objects_at_two_places_have_two_types() {
    let schema = value!({"type": "object", "properties": {"a": {"type": "object"}, "b": {"type": "object"}}});
    let environment = Environment::new(34).variable("self", Shape::from_schema("T", &schema, false).unwrap());
    assert!(environment.compile("self.a == self.b").unwrap_err().to_string().contains("applied to '(T.a, T.b)'"));
}

#[test]
fn an_optional_variable_is_none_until_it_is_bound() {
    let environment = Environment::new(34).variable("self", Type::Int).optional_variable("oldSelf", Type::Int);
    let (program, budget) = (environment.compile("oldSelf.orValue(0)").unwrap(), &mut Budget::new(100));
    assert!(program.uses("oldSelf") && !program.uses("self"));
    assert_eq!(program.evaluate(&mut Inputs::new(), budget), Ok(value!(0)));
    assert_eq!(program.evaluate(&mut Inputs::new().bind("oldSelf", 5), budget), Ok(value!(5)));
}

#[test]
fn a_device_selector_is_estimated_from_declared_sizes() {
    let by_domain = |value: Shape| Shape::map(Type::String, Shape::map(Type::String, value).at_most(32)).at_most(32);
    let attributes = by_domain(Shape::from(Type::Dyn).at_most(64));
    let capacity = by_domain(Type::Opaque(Opaque::Quantity).into());
    let device = Shape::object("kubernetes.DRADevice", [("attributes", attributes), ("capacity", capacity)]);
    let environment = Environment::new(34).variable("device", device);
    let source =
        "cel.bind(a, device.attributes['x'], a.model.contains('y')) && device.capacity['x'].memory.isInteger()";
    assert!(environment.compile(source).is_err());
    // The binding costs 10 + 3, the search 2 + 7, and the capacity 5.
    assert_eq!(environment.with(Extension::Bindings).compile(source).unwrap().estimated_cost(), 27);
}
