//! Patterns and string formats.

use keelson_cel::formats;
use keelson_cel::regex::Regex;

#[test]
fn patterns_mean_what_they_mean_in_go() {
    for (pattern, matching, other) in [
        (r"^[\w-.]+$", "a-b.c", "é"),
        ("^{a}$", "{a}", "a"),
        ("^a{,2}$", "a{,2}", "aa"),
        (r"^\Q.*\E+$", ".**", "ab"),
        (r"^\d\s$", "1\t", "٣ "),
        ("^[a&&b[]$", "&", "c"),
        ("^[]a-]$", "]", "b"),
        (r"\bé", "aé", " é"),
        (r"^(?i)[^k]\101$", "ja", "Ka"),
        (r"^(?P<n>\p{Greek})(?P<n>\PL)$", "α1", "αa"),
        ("a$", "a", "a\n"),
        (r"^[\pL\pN]{1,253}$", "日本1", "-"),
    ] {
        let regex = Regex::new(pattern).unwrap();
        assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
    }
}

#[test]
fn malformed_patterns_get_the_words_of_go() {
    for (pattern, message) in [
        ("a(", "missing closing ): `a(`"),
        ("a[b", "missing closing ]: `[b`"),
        ("a**", "invalid nested repetition operator: `**`"),
        ("(?=a)", "invalid or unsupported Perl syntax: `(?=`"),
        (r"(a)\1", r"invalid escape sequence: `\1`"),
        ("[z-a]", "invalid character class range: `z-a`"),
        ("(a{100}){11}", "invalid repeat count: `{11}`"),
    ] {
        assert_eq!(Regex::check(pattern).unwrap_err().to_string(), format!("error parsing regexp: {message}"));
    }
}

#[test]
fn patterns_are_bounded_in_depth_and_size() {
    let nested = |depth: usize| format!("{}a{}", "(b|c".repeat(depth), ")*".repeat(depth));
    assert!(Regex::new(&nested(80)).unwrap().is_match("cca"));
    assert!(Regex::new(&nested(100)).unwrap_err().to_string().contains("nests too deeply"));
    for pattern in [r"\pL".repeat(5000), r"\pL{1000}".repeat(2), "(?i)".to_owned() + &r"[\0-\x{10ffff}]".repeat(100)] {
        assert!(Regex::new(&pattern).unwrap_err().to_string().contains("too large"));
    }
}

#[test]
fn each_format_tells_valid_from_invalid() {
    for (format, valid, invalid) in [
        ("bsonobjectid", "0123456789abcdef01234567", "0123"),
        ("byte", "aGk=", ""),
        ("cidr", "010.0.0.0/08", "10.0.0.0/33"),
        ("creditcard", "4111 1111 1111 1111", "4111 1111 1111 1112"),
        ("date", "2024-02-29", "2023-02-29"),
        ("date-time", "2024-02-29t10:00:00z", "2024-02-29T10:00:00"),
        ("duration", "3 weeks", "3 moons"),
        ("email", "A B <a@example.com>", "a@"),
        ("hexcolor", "#0aF", "#0aF0"),
        ("hostname", "a-b.example", "a.b1"),
        ("ipv4", "010.0.0.1", "::1"),
        ("ipv6", "::1", "10.0.0.1"),
        ("isbn", "0-306-40615-2", "978-0-306-40615-8"),
        ("k8s-long-name", "a.b", "A"),
        ("k8s-short-name", "a", "a.b"),
        ("mac", "0102.0304.0506", "01:02:03:04:05"),
        ("rgbcolor", "rgb(0, 10,255)", "rgb(0,0,256)"),
        ("ssn", "111-22-3333", "111223333"),
        ("uri", "/a", "a"),
        ("uuid4", "00000000000040008000000000000000", "00000000-0000-4000-0000-000000000000"),
    ] {
        let is_valid = formats::checker(format, 34).unwrap();
        assert!(is_valid(valid) && !is_valid(invalid), "{format}");
    }
    assert!(formats::checker("int32", 34).is_none() && formats::checker("k8s-long-name", 33).is_none());
}
