//! Parses the text of a label selector.

use std::collections::BTreeSet;

use super::label::{Operator, Requirement, invalid};
use crate::names;

const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
const SYMBOLS: [char; 7] = ['=', '!', '(', ')', ',', '<', '>'];

/// The text that is left. A token is a symbol or a word, and the empty token is the end.
#[derive(Clone, Copy)]
struct Tokens<'a>(&'a str);

impl<'a> Tokens<'a> {
    fn take(&mut self) -> &'a str {
        let rest = self.0.trim_start_matches(SPACES);
        let length = match rest.as_bytes() {
            [b'=' | b'!', b'=', ..] => 2,
            _ if rest.starts_with(SYMBOLS) => 1,
            _ => rest.find(|c| SPACES.contains(&c) || SYMBOLS.contains(&c)).unwrap_or(rest.len()),
        };
        self.0 = &rest[length..];
        &rest[..length]
    }

    fn peek(mut self) -> &'a str {
        self.take()
    }

    fn eat(&mut self, token: &str) -> bool {
        self.peek() == token && self.take() == token
    }

    fn word(&mut self, expected: &str) -> Result<&'a str, String> {
        let token = self.take();
        if is_word(token) { Ok(token) } else { Err(unexpected(token, expected)) }
    }

    fn at_requirement_end(self) -> bool {
        matches!(self.peek(), "" | ",")
    }
}

fn is_word(token: &str) -> bool {
    !token.is_empty() && !token.starts_with(SYMBOLS)
}

fn unexpected(token: &str, expected: &str) -> String {
    format!("found '{token}', expected: {expected}")
}

pub(super) fn parse(text: &str) -> Result<Vec<Requirement>, String> {
    let (mut tokens, mut requirements) = (Tokens(text), Vec::new());
    let mut expected = "!, identifier, or 'end of string'";
    let mut more = !tokens.peek().is_empty();
    while more {
        if !is_word(tokens.peek()) && tokens.peek() != "!" {
            return Err(unexpected(tokens.peek(), expected));
        }
        requirements.push(requirement(&mut tokens).map_err(|why| format!("unable to parse requirement: {why}"))?);
        if !tokens.at_requirement_end() {
            return Err(unexpected(tokens.peek(), "',' or 'end of string'"));
        }
        (more, expected) = (tokens.eat(","), "identifier after ','");
    }
    Ok(requirements)
}

fn requirement(tokens: &mut Tokens<'_>) -> Result<Requirement, String> {
    let negated = tokens.eat("!");
    let key = tokens.word("identifier")?;
    invalid("<nil>", key, names::qualified_name(key)).map_or(Ok(()), Err)?;
    let operator = match () {
        () if negated => Operator::DoesNotExist,
        () if tokens.at_requirement_end() => Operator::Exists,
        () => match tokens.take() {
            "=" => Operator::Equals,
            "==" => Operator::DoubleEquals,
            "!=" => Operator::NotEquals,
            "in" => Operator::In,
            "notin" => Operator::NotIn,
            ">" => Operator::GreaterThan,
            "<" => Operator::LessThan,
            other => return Err(unexpected(other, "in, notin, =, ==, !=, gt, lt")),
        },
    };
    let values = match operator {
        Operator::Exists | Operator::DoesNotExist => BTreeSet::new(),
        Operator::In | Operator::NotIn => value_set(tokens)?,
        _ if tokens.at_requirement_end() => [""].into(),
        _ => [tokens.word("identifier")?].into(),
    };
    Requirement::new(key, operator, values).map_err(|error| error.0)
}

/// `(a,b)`. A place without a word stands for the empty value.
fn value_set<'a>(tokens: &mut Tokens<'a>) -> Result<BTreeSet<&'a str>, String> {
    if !tokens.eat("(") {
        return Err(format!("found '{}' expected: '('", tokens.peek()));
    }
    let (mut values, mut expected) = (BTreeSet::new(), "',', ')' or identifier");
    loop {
        values.insert(if matches!(tokens.peek(), "," | ")") { "" } else { tokens.word(expected)? });
        match tokens.take() {
            ")" => return Ok(values),
            "," => expected = "',', or identifier",
            other => return Err(unexpected(other, "',' or ')'")),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn errors_have_the_words_of_the_reference() {
        for (text, message) in [
            ("=a", "found '=', expected: !, identifier, or 'end of string'"),
            ("a=b,", "found '', expected: identifier after ','"),
            ("!a=b", "found '=', expected: ',' or 'end of string'"),
            ("a in b", "unable to parse requirement: found 'b' expected: '('"),
            ("a in (b", "unable to parse requirement: found '', expected: ',' or ')'"),
            ("a===b", "unable to parse requirement: found '=', expected: identifier"),
            ("a IN (b)", "unable to parse requirement: found 'IN', expected: in, notin, =, ==, !=, gt, lt"),
        ] {
            assert_eq!(super::parse(text).unwrap_err(), message);
        }
    }
}
