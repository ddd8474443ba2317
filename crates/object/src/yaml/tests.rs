use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{parse, to_vec};
use crate::{MAX_DEPTH, Map, Value, value};

fn read(text: &str) -> Value {
    parse(text.as_bytes()).unwrap().document
}

fn error(text: &str) -> String {
    parse(text.as_bytes()).unwrap_err().to_string()
}

fn print(value: &Value) -> String {
    String::from_utf8(to_vec(value)).unwrap()
}

#[test]
fn scalars_follow_yaml_1_1() {
    assert_eq!(read("[on, N, ~, 'yes', yEs]"), value!([true, false, null, "yes", "yEs"]));
    assert_eq!(
        read("[010, 08, 0x1F, 0o17, -0b11, 1_000, +5.0, 1e2, .5]"),
        value!([8, 8, 31, 15, (-3), 1000, 5, 100, 0.5])
    );
    assert_eq!(
        read("[1:30, 2020-01-02, 1.2.3, +inf, 1e999]"),
        value!(["1:30", "2020-01-02", "1.2.3", "+inf", "1e999"])
    );
    assert_eq!(read("[!!str 5, !!int '5', !!binary aGk=, !own 5]"), value!(["5", 5, "hi", "5"]));
    assert_eq!(read("{1: a, on: b, 010: c, 1.5: d}"), value!({"1": "a", "true": "b", "8": "c", "1.5": "d"}));
}

#[test]
fn what_json_cannot_hold_is_refused() {
    assert_eq!(error("a: -.inf"), "json: unsupported value: -Inf");
    assert_eq!(error("a: !!int x"), "yaml: cannot decode !!str `x` as a !!int");
    assert_eq!(error("a: *b"), "yaml: unknown anchor 'b' referenced");
    assert_eq!(error("&a [*a]"), "yaml: anchor value contains itself");
    assert_eq!(error("[a]: b"), "yaml: invalid map key: an array");
    assert_eq!(error("a: \0"), "yaml: control characters are not allowed");
}

#[test]
fn earlier_sources_of_a_merge_win_and_later_keys_replace_them() {
    let document = read("a: &a {p: 1, q: 1}\nb: {<<: [*a, {p: 2, r: 2}], q: 3, '<<': 4}");
    assert_eq!(document.at("b"), &value!({"p": 1, "q": 3, "r": 2, "<<": 4}));
}

#[test]
fn only_the_first_document_counts() {
    assert_eq!(read("%YAML 1.1\n---\na: 1\n---\n{"), value!({"a": 1}));
    assert_eq!(read("# nothing"), Value::Null);
}

#[test]
fn line_ends_and_encodings_do_not_matter() {
    let text = "\u{feff}a: |\r\n  é\r\n  😀\r\n";
    let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.as_bytes(), &little, &big] {
        assert_eq!(parse(bytes).unwrap().document, value!({"a": "é\n😀\n"}));
    }
    assert!(parse(b"a: \xfc").is_err());
}

#[test]
fn repeated_keys_are_reported_by_line() {
    let parsed = parse(b"a:\n  k: 1\n  k: 2\n").unwrap();
    assert_eq!(parsed.document, value!({"a": {"k": 2}}));
    assert_eq!(parsed.strict_error().unwrap(), "yaml: unmarshal errors:\n  line 3: key \"k\" already set in map");
}

#[test]
fn aliases_cannot_blow_a_document_up() {
    let levels: String = (1..40).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    assert_eq!(error(&format!("a0: &a0 x\n{levels}")), "yaml: document contains excessive aliasing");
    let nest = |inner: &str| format!("{}{inner}{}", "[".repeat(600), "]".repeat(600));
    assert_eq!(error(&format!("- &a {}\n- {}", nest(""), nest("*a"))), "yaml: exceeded max depth of 1000");
}

#[test]
fn the_deepest_document_prints_small_and_reads_back() {
    let deep = (0..MAX_DEPTH / 2).fold(value!("a b"), |inner, _| value!({"k": [inner]}));
    assert!(print(&deep).len() < 20_000);
    assert_eq!(read(&print(&deep)), deep);
    assert!(parse(&to_vec(&value!([deep]))).is_err());
}

#[test]
fn output_has_the_layout_of_the_reference() {
    let value =
        value!({"k10": [[1, 2.5], {"a": {}, "b": []}], "k9": "x\n y\n", "_": 1e-7, "Z": ("word ".repeat(17) + "end")});
    let folded = format!("{}\n  word end", ["word"; 16].join(" "));
    assert_eq!(
        print(&value),
        format!("_: 1e-07\nZ: {folded}\nk9: |\n  x\n   y\nk10:\n- - 1\n  - 2.5\n- a: {{}}\n  b: []\n")
    );
}

#[test]
fn strings_are_quoted_only_where_they_must_be() {
    for text in ["", "n", "010", "12:30", "2020-01-02", "2020-01-02T03:04:05Z"] {
        assert_eq!(print(&text.into()), format!("\"{text}\"\n"));
    }
    for (text, printed) in [("a: b", "'a: b'"), ("'", "''''"), ("-a:b#", "-a:b#"), ("\t😀", r#""\t\U0001F600""#)] {
        assert_eq!(print(&text.into()).trim_end(), printed);
    }
}

fn documents() -> impl Strategy<Value = Value> {
    let pieces = [
        " ",
        " ",
        "\n",
        "\t",
        "\r",
        "-",
        "---",
        ":",
        "#",
        "?",
        "'",
        "\"",
        "\\",
        "<<",
        "|",
        "[",
        "no",
        "0",
        "1",
        ".",
        "e",
        "é",
        "😀",
        "\u{85}",
        "\u{feff}",
        "a few words that make the line long enough to fold",
    ];
    let text = prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..9).prop_map(|pieces| pieces.concat());
    let leaf = prop_oneof![
        1 => any::<Option<bool>>().prop_map(Value::from),
        1 => any::<i64>().prop_map(Value::from),
        1 => any::<f64>().prop_filter("whole floats become integers", |n| n.fract() != 0.0).prop_map(Value::from),
        6 => text.clone().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text.clone(), inner), 0..4).prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_printed_reads_back(document in documents()) {
        prop_assert_eq!(read(&print(&document)), document);
    }
}
