//! Reads the signatures in the tables, such as `indexOf(self list(A), A) int`.
//!
//! `self` marks a receiver, and `A` and `B` stand for any type. A last parameter that ends in `?` may be left out. A
//! family such as `ORDERED` gives one overload for each of its members.

use std::sync::Arc;

use super::{Overload, Run};
use crate::cost::Price;
use crate::{Opaque, Type};

const FAMILIES: [(&str, &[&str]); 5] = [
    ("ORDERED", &["int", "uint", "double", "bool", "duration", "timestamp", "string", "bytes"]),
    ("SCALAR", &["bool", "duration", "timestamp"]),
    ("NUMBER", &["int", "uint", "double"]),
    ("OTHER", &["int", "uint", "double"]),
    ("TEXT", &["bytes", "string"]),
];

pub(super) fn overloads(signature: &str, since_minor: u32, price: Price, run: Run) -> Vec<Overload> {
    let each =
        |variants: Vec<String>| variants.iter().flat_map(|text| overloads(text, since_minor, price, run)).collect();
    if let Some((family, members)) = FAMILIES.iter().find(|(family, _)| signature.contains(family)) {
        return each(members.iter().map(|member| signature.replace(family, member)).collect());
    }
    if let Some((start, result)) = signature.split_once("?)") {
        let required = start.rsplit_once(',').map_or(start, |(required, _)| required);
        return each(vec![format!("{required}){result}"), format!("{start}){result}")]);
    }
    let mut words = signature.split(['(', ')', ',', ' ']).filter(|word| !word.is_empty()).peekable();
    let name = words.next().unwrap_or_default().into();
    let has_receiver = words.next_if_eq(&"self").is_some();
    let mut parameters = Vec::new();
    while words.peek().is_some() {
        parameters.push(ty(&mut words));
    }
    let result = parameters.pop().unwrap_or(Type::Dyn);
    vec![Overload { name, since_minor, has_receiver, parameters, result, price, run }]
}

fn ty(words: &mut dyn Iterator<Item = &str>) -> Type {
    match words.next().unwrap_or_default() {
        "A" => Type::Var(0),
        "B" => Type::Var(1),
        "dyn" => Type::Dyn,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "double" => Type::Double,
        "string" => Type::String,
        "bytes" => Type::Bytes,
        "duration" => Type::Duration,
        "timestamp" => Type::Timestamp,
        "list" => Type::list(ty(words)),
        "map" => Type::map(ty(words), ty(words)),
        "optional" => Type::optional(ty(words)),
        "type" => Type::Meta(Arc::new(ty(words))),
        "url" => Type::Opaque(Opaque::Url),
        "quantity" => Type::Opaque(Opaque::Quantity),
        "ip" => Type::Opaque(Opaque::Ip),
        "cidr" => Type::Opaque(Opaque::Cidr),
        "format" => Type::Opaque(Opaque::Format),
        "semver" => Type::Opaque(Opaque::Semver),
        "authorizer" => Type::Opaque(Opaque::Authorizer),
        "path" => Type::Opaque(Opaque::PathCheck),
        "group" => Type::Opaque(Opaque::GroupCheck),
        "resource" => Type::Opaque(Opaque::ResourceCheck),
        "decision" => Type::Opaque(Opaque::Decision),
        other => unreachable!("a built-in signature names the unknown type {other:?}"),
    }
}
