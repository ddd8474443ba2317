//! Builds authorization checks. The answers come from the caller.

use std::sync::Arc;

use keelson_object::{Text, names};

use super::{Args, Table};
use crate::cost::Price::*;
use crate::val::{Fault, Outcome, Val};
use crate::{EvalError, Opaque};

pub(super) const FUNCTIONS: Table = &[
    ("serviceAccount(self authorizer, string, string) authorizer", Unit, service_account),
    ("path(self authorizer, string) path", Unit, path),
    ("group(self authorizer, string) group", Unit, |args| {
        set(args, Opaque::GroupCheck, |resource| &mut resource.group)
    }),
    ("resource(self group, string) resource", Unit, resource),
    ("subresource(self resource, string) resource", Unit, |args| narrow(args, |resource| &mut resource.subresource)),
    ("namespace(self resource, string) resource", Unit, |args| narrow(args, |resource| &mut resource.namespace)),
    ("name(self resource, string) resource", Unit, |args| narrow(args, |resource| &mut resource.name)),
    ("check(self path, string) decision", Check, check),
    ("check(self resource, string) decision", Check, check),
    ("allowed(self decision) bool", Unit, |args| Ok(decision(args)?.allowed.into())),
    ("reason(self decision) string", Unit, |args| args.string(&decision(args)?.reason)),
    ("errored(self decision) bool", Unit, |args| Ok(decision(args)?.error.is_some().into())),
    ("error(self decision) string", Unit, |args| args.string(decision(args)?.error.as_deref().unwrap_or_default())),
];

pub(super) const SELECTORS: Table = &[
    ("fieldSelector(self resource, string) resource", Selector, |args| {
        narrow(args, |resource| &mut resource.field_selector)
    }),
    ("labelSelector(self resource, string) resource", Selector, |args| {
        narrow(args, |resource| &mut resource.label_selector)
    }),
];

/// What an expression asks the authorizer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Question {
    /// The namespace and name of the service account to ask about; if none, the user of the request.
    pub service_account: Option<(Text, Text)>,
    /// The verb.
    pub verb: Text,
    /// The resource, in any version (`*`); if none, the question is about the path.
    pub resource: Option<Resource>,
    /// The path of a request that is not for a resource.
    pub path: Text,
}

/// The resource of a [`Question`]. What is not given is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resource {
    /// The API group.
    pub group: Text,
    /// The resource's plural name.
    pub resource: Text,
    /// The subresource.
    pub subresource: Text,
    /// The namespace.
    pub namespace: Text,
    /// The object's name.
    pub name: Text,
    /// A field selector, unparsed.
    pub field_selector: Text,
    /// A label selector, unparsed.
    pub label_selector: Text,
}

/// The authorizer's answer.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// Whether the request is allowed.
    pub allowed: bool,
    /// The reason that the authorizer gave.
    pub reason: String,
    /// What went wrong while deciding.
    pub error: Option<String>,
}

/// The check so far, and the first argument.
fn parts(args: &Args<'_>) -> Result<(Question, Text), Fault> {
    match args.values {
        [Val::Check(_, question), Val::Str(text), ..] => Ok(((**question).clone(), text.clone())),
        _ => Err(Fault::no_overload()),
    }
}

fn service_account(args: &Args<'_>) -> Outcome {
    let (namespace, name) = (args.text(1), args.text(2));
    if !names::dns_subdomain(name).is_empty() {
        return Err("Invalid service account name".into());
    } else if !names::dns_label(namespace).is_empty() {
        return Err("Invalid service account namespace".into());
    }
    let service_account = Some((namespace.into(), name.into()));
    Ok(Val::Check(Opaque::Authorizer, Arc::new(Question { service_account, ..Question::default() })))
}

fn path(args: &Args<'_>) -> Outcome {
    match parts(args)? {
        (_, path) if path.trim().is_empty() => Err("path must not be empty".into()),
        (question, path) => Ok(Val::Check(Opaque::PathCheck, Arc::new(Question { path, ..question }))),
    }
}

fn resource(args: &Args<'_>) -> Outcome {
    if args.text(1).trim().is_empty() {
        return Err("resource must not be empty".into());
    }
    narrow(args, |resource| &mut resource.resource)
}

fn narrow(args: &Args<'_>, field: fn(&mut Resource) -> &mut Text) -> Outcome {
    set(args, Opaque::ResourceCheck, field)
}

fn set(args: &Args<'_>, stage: Opaque, field: fn(&mut Resource) -> &mut Text) -> Outcome {
    let (mut question, text) = parts(args)?;
    *field(question.resource.get_or_insert_default()) = text;
    Ok(Val::Check(stage, Arc::new(question)))
}

fn check(args: &Args<'_>) -> Outcome {
    let question = parts(args).map(|(question, verb)| Question { verb, ..question })?;
    match args.answers.iter().find(|(asked, _)| *asked == question) {
        Some((_, decision)) => Ok(Val::Decision(decision.clone())),
        None => Err(Fault::stop(EvalError::NeedsDecision(Box::new(question)))),
    }
}

fn decision<'a>(args: &Args<'a>) -> Result<&'a Decision, Fault> {
    if let Val::Decision(decision) = &args.values[0] { Ok(decision) } else { Err(Fault::no_overload()) }
}
