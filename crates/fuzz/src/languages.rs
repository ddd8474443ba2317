//! The small languages: selectors, quantities, CEL, regular expressions and JSONPath.

use std::sync::LazyLock;

use keelson_cel::regex::Regex;
use keelson_cel::{Budget, Environment, Inputs, Type};
use keelson_object::Quantity;
use keelson_object::selector::{FieldSelector, LabelSelector};

use crate::json_path::JsonPath;
use crate::{Target, pod, texts};

pub const SELECTORS: Target = Target {
    name: "selectors",
    seeds: || {
        texts(&["a=b,c.d/e!=f,g in (h, i,),j notin (k),!l,m,n>1,o<2,p==", r"metadata.name=a\,b\=\\,spec.x!=,y==z"])
    },
    run: |input| {
        let text = String::from_utf8_lossy(input);
        if let Ok(selector) = LabelSelector::parse(&text) {
            let again = LabelSelector::parse(&selector.to_string()).unwrap();
            for label in [None, Some(""), Some("b"), Some("2")] {
                assert_eq!(again.matches(|_| label), selector.matches(|_| label));
            }
        }
        if let Ok(selector) = FieldSelector::parse(&text) {
            let again = FieldSelector::parse(&selector.to_string()).unwrap();
            assert_eq!(again.matches(|_| Some("a")), selector.matches(|_| Some("a")));
        }
    },
};

pub const QUANTITIES: Target = Target {
    name: "quantities",
    seeds: || {
        texts(&[
            "1500m",
            "-1.5Gi",
            "+12e-7",
            ".5E",
            "9223372036854775807Ki",
            "0.000000001n",
            "1e2147483647",
            "5000000044000500000000200E1000000000",
        ])
    },
    run: |input| {
        let Ok(quantity) = String::from_utf8_lossy(input).parse::<Quantity>() else { return };
        assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity);
        std::hint::black_box((quantity.value(), quantity.milli_value(), quantity.as_int(), quantity.as_float()));
        std::hint::black_box((quantity + quantity - Quantity::from(1)).round_up(-3).to_string());
    },
};

pub const CEL: Target = Target {
    name: "cel",
    seeds: || {
        texts(&[
            "self.spec.containers.all(c, has(c.name) && c.?args.orValue([]).size() < 2) ? 1 / 2 % -3 : int(4u * 5u)",
            r#"'%d %s %.2f %x'.format([1, [b'\x00'], 2e3, 'é']).substring(1, 4).split('', 2).join(r'\').replace('a', "b", -1)"#,
            "timestamp('2020-01-02T03:04:05Z') + duration('1h2.5s') > timestamp(0) && timestamp(1).getHours('-01:30') == 1",
            "quantity('1Gi').add(1).isInteger() || cidr('10.0.0.0/8').containsIP(ip('::1')) || url('https://a:1/?b=c').getPort() == ''",
            "{'a': [3, 1]}.transformMap(k, v, v.sort().slice(0, 1).sum() + lists.range(3)[2]).exists(k, k.matches('^a+$'))",
            "semver('1.2.3-a+b').compareTo(semver('v1', true)) + 'aéb'.indexOf('b', 1) + 'ab'.findAll('.', 1).size() + 'é'.charAt(0).size()",
        ])
    },
    run: |input| {
        static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| Environment::new(34).variable("self", Type::Dyn));
        if let Ok(program) = ENVIRONMENT.compile(&String::from_utf8_lossy(input)) {
            std::hint::black_box(program.estimated_cost());
            let _ = program.evaluate(&mut Inputs::new().bind("self", pod()), &mut Budget::new(10_000));
        }
    },
};

pub const REGEX: Target = Target {
    name: "regex",
    seeds: || {
        texts(&[r"^(?i:[\w-.]{2,5}?|\Qa.\E)+(?P<n>\pL\P{Greek})*$", r"(?sU)[^[:alpha:]\d\x{e9}-\x{ff}]\b\101{a}\z"])
    },
    run: |input| {
        let pattern = String::from_utf8_lossy(input);
        if let Ok(regex) = Regex::new(&pattern) {
            assert!(Regex::check(&pattern).is_ok());
            std::hint::black_box(regex.is_match("a.é\n0"));
        }
    },
};

pub const JSON_PATH: Target = Target {
    name: "jsonpath",
    seeds: || {
        texts(&[
            r#".spec.containers[?(@.name=="c")].ports[-1:5:2]..containerPort"#,
            r".metadata['labels','name'].a\.b[*]",
            "..[?(@.priority<=-1.5)].*",
        ])
    },
    run: |input| {
        if let Some(path) = JsonPath::parse(&String::from_utf8_lossy(input)) {
            std::hint::black_box(path.first(&pod()));
        }
    },
};
