//! Kubernetes' dialect of JSONPath, as printer columns use it.

use std::cmp::Ordering;

use keelson_object::{Text, Value};

/// The values that one evaluation may visit. Unions and descents multiply, so a short path can ask for far more.
const MAX_VISITS: usize = 100_000;
const MAX_STEPS: usize = 256;

/// A parsed path.
#[derive(Debug)]
pub struct JsonPath(Vec<Step>);

#[derive(Debug)]
enum Step {
    Field(Text),
    /// `.*`
    Children,
    /// `..`
    Descendants,
    Index(i64),
    Slice(Option<i64>, Option<i64>, usize),
    Union(Vec<Step>),
    /// With no comparison, it tests that the operand exists.
    Filter(Box<(Operand, Option<Comparison>)>),
    /// A quoted key is read as a path, so its dots divide it unless they are escaped.
    Path(JsonPath),
}

/// The outcomes that pass, and the right-hand side.
type Comparison = (&'static [Ordering], Operand);

#[derive(Debug)]
enum Operand {
    Path(JsonPath),
    Literal(Value),
}

impl JsonPath {
    /// `None` if the text is no path.
    pub fn parse(text: &str) -> Option<Self> {
        if text.matches(['.', '[', ',']).count() > MAX_STEPS {
            return None;
        }
        let (mut rest, mut steps) = (text, Vec::new());
        loop {
            rest = rest.trim_start_matches([' ', '\t', '@', '$']);
            let step;
            (step, rest) = if rest.is_empty() {
                return Some(Self(steps));
            } else if let Some(after) = rest.strip_prefix("..") {
                if matches!(steps.last(), Some(Step::Descendants)) {
                    return None;
                }
                steps.push(Step::Descendants);
                if !after.starts_with(|c: char| c.is_alphanumeric() || c == '_') {
                    rest = after;
                    continue;
                }
                field(after)
            } else if let Some(after) = rest.strip_prefix('.') {
                field(after)
            } else if let Some(after) = rest.strip_prefix("[?(") {
                let end = outside_quotes(after, |c| c == ')')?;
                (filter(&after[..end])?, after[end + 1..].strip_prefix(']')?)
            } else {
                let (inside, after) = rest.strip_prefix('[')?.split_once(']')?;
                (Step::Union(inside.split(',').map(subscript).collect::<Option<_>>()?), after)
            };
            steps.push(step);
        }
    }

    /// The first match. There is none if a step does not fit what it meets, such as an index past the end of a list.
    pub fn first<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.find(root, &mut { MAX_VISITS })?.first().copied()
    }

    fn find<'a>(&self, root: &'a Value, visits: &mut usize) -> Option<Vec<&'a Value>> {
        self.0.iter().try_fold(vec![root], |values, step| {
            let mut found = Vec::new();
            values.into_iter().try_for_each(|value| step.apply(value, &mut found, visits)).map(|()| found)
        })
    }
}

fn field(text: &str) -> (Step, &str) {
    let (mut name, mut characters) = (String::new(), text.char_indices());
    let end = loop {
        match characters.next() {
            None => break text.len(),
            Some((_, '\\')) => name.extend(characters.next().map(|(_, escaped)| escaped)),
            Some((at, ' ' | '\t' | '\r' | '\n' | '.' | ',' | '[' | ']' | '$' | '@' | '{' | '}')) => break at,
            Some((_, other)) => name.push(other),
        }
    };
    (if &text[..end] == "*" { Step::Children } else { Step::Field(name.into()) }, &text[end..])
}

fn outside_quotes(text: &str, wanted: impl Fn(char) -> bool) -> Option<usize> {
    let (mut quote, mut previous) = (None, ' ');
    text.find(|c: char| {
        match quote {
            None if c == '"' || c == '\'' => quote = Some(c),
            Some(open) if c == open && previous != '\\' => quote = None,
            _ => {}
        }
        previous = c;
        quote.is_none() && wanted(c)
    })
}

fn subscript(text: &str) -> Option<Step> {
    let text = text.trim();
    if let Some(key) = text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        return JsonPath::parse(&format!(".{key}")).map(Step::Path);
    }
    let bound = |part: &str| if part.is_empty() { Some(None) } else { part.parse::<i64>().ok().map(Some) };
    let bounds: Vec<_> = if text == "*" { ":" } else { text }.split(':').map(bound).collect::<Option<_>>()?;
    Some(match bounds[..] {
        [index] => Step::Index(index.unwrap_or_default()),
        [start, end] | [start, end, None] => Step::Slice(start, end, 1),
        [start, end, Some(stride)] => Step::Slice(start, end, stride.try_into().unwrap_or_default()),
        _ => return None,
    })
}

fn filter(text: &str) -> Option<Step> {
    use Ordering::{Equal, Greater, Less};
    const SIGNS: [char; 4] = ['!', '<', '>', '='];
    let Some(at) = text.find(SIGNS) else { return Some(Step::Filter(Box::new((operand(text)?, None)))) };
    let right = text[at..].trim_start_matches(SIGNS);
    let accepted: &[_] = match &text[at..text.len() - right.len()] {
        "==" => &[Equal],
        "!=" => &[Less, Greater],
        "<" => &[Less],
        "<=" => &[Less, Equal],
        ">" => &[Greater],
        ">=" => &[Greater, Equal],
        _ => &[],
    };
    Some(Step::Filter(Box::new((operand(&text[..at])?, Some((accepted, operand(right)?))))))
}

fn operand(text: &str) -> Option<Operand> {
    let text = text.trim();
    if text.starts_with(['@', '$', '.']) {
        return JsonPath::parse(text).map(Operand::Path);
    }
    let literal = match text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
        Some(inside) => inside.replace("\\'", "'").into(),
        None => keelson_object::json::parse(text.as_bytes()).ok()?,
    };
    Some(Operand::Literal(literal))
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.items().iter().chain(value.as_map().into_iter().flatten().map(|(_, child)| child))
}

impl Step {
    fn apply<'a>(&self, value: &'a Value, found: &mut Vec<&'a Value>, visits: &mut usize) -> Option<()> {
        let (before, length) = (found.len(), value.items().len() as i64);
        let position = |bound: i64| usize::try_from(if bound < 0 { bound + length } else { bound }).ok();
        match self {
            Self::Field(name) => found.extend(value.as_map().and_then(|map| map.get(name))),
            Self::Children => found.extend(children(value)),
            Self::Descendants => {
                found.extend(children(value).next().map(|_| value));
                children(value).try_for_each(|child| self.apply(child, found, visits))?;
                return visits.checked_sub(1).map(|left| *visits = left);
            }
            Self::Index(_) | Self::Slice(..) if value.is_null() => {}
            Self::Index(index) => found.push(value.as_list()?.get(position(*index)?)?),
            Self::Slice(_, _, 0) => return None,
            Self::Slice(start, end, stride) => {
                let range = position(start.unwrap_or(0))?..position(end.unwrap_or(length))?;
                found.extend(value.as_list()?.get(range)?.iter().step_by(*stride));
            }
            Self::Union(steps) => return steps.iter().try_for_each(|step| step.apply(value, found, visits)),
            Self::Path(path) => found.extend(path.find(value, visits)?),
            Self::Filter(test) => {
                for item in value.as_list()? {
                    found.extend(passes(item, &test.0, test.1.as_ref(), visits)?.then_some(item));
                }
            }
        }
        visits.checked_sub(1 + found.len() - before).map(|left| *visits = left)
    }
}

fn passes(item: &Value, left: &Operand, test: Option<&Comparison>, visits: &mut usize) -> Option<bool> {
    *visits = visits.checked_sub(1)?;
    let left = left.values(item, visits);
    let Some((accepted, right)) = test else { return Some(left.is_some_and(|values| !values.is_empty())) };
    let order = match (&left?[..], &right.values(item, visits)?[..]) {
        ([], _) | (_, []) => return Some(false),
        ([Value::Str(a)], [Value::Str(b)]) => a.cmp(b),
        ([Value::Int(a)], [Value::Int(b)]) => a.cmp(b),
        ([Value::Float(a)], [Value::Float(b)]) => a.total_cmp(b),
        ([Value::Bool(a)], [Value::Bool(b)]) => a.cmp(b),
        _ => return None,
    };
    Some(accepted.contains(&order))
}

impl Operand {
    fn values<'a>(&'a self, item: &'a Value, visits: &mut usize) -> Option<Vec<&'a Value>> {
        match self {
            Self::Path(path) => path.find(item, visits),
            Self::Literal(value) => Some(vec![value]),
        }
    }
}

#[cfg(test)]
mod tests {
    use keelson_object::value;

    use super::*;

    #[test]
    fn a_path_finds_its_first_match() {
        let object = value!({
            "labels": {"a.b/c": "dotted"},
            "list": [{"type": "A", "n": 1}, {"type": "B (x)", "n": 2, "on": true}, {"type": "C", "n": 3}],
        });
        for (path, expected) in [
            (r".labels.a\.b/c", value!("dotted")),
            (r".labels['a\.b/c']", value!("dotted")),
            (".labels['a.b/c']", value!(null)),
            (".labels.*", value!("dotted")),
            (".list[*].n", value!(1)),
            (".list[-1].n", value!(3)),
            (".list[-2:].n", value!(2)),
            (".list[2,0].n", value!(3)),
            (".list[3].n", value!(null)),
            (".list[0:9].n", value!(null)),
            (r#".list[?(@.type=="B (x)")].n"#, value!(2)),
            (".list[?(@.type == 'C')].n", value!(3)),
            (".list[?(@.n>1)].type", value!("B (x)")),
            (".list[?(@.n=='1')].type", value!(null)),
            (".list[?(@.on)].n", value!(2)),
            ("..on", value!(true)),
        ] {
            assert_eq!(JsonPath::parse(path).unwrap().first(&object).unwrap_or(&Value::Null), &expected, "{path}");
        }
    }

    #[test]
    fn a_malformed_path_is_refused() {
        for path in [".a[", ".a[b]", ".a[?(@.b", ".a[1:2:3:4]", ".a....b", ".a b"] {
            assert!(JsonPath::parse(path).is_none(), "{path}");
        }
    }

    #[test]
    fn a_path_that_multiplies_its_matches_gives_up() {
        let nested = (0..40).fold(value!(1), |inner, _| value!([inner]));
        assert_eq!(JsonPath::parse(&"[0,0]".repeat(40)).unwrap().first(&nested), None);
    }
}
