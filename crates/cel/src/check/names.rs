//! Finds what names stand for: variables, types and fields.

use std::sync::Arc;

use super::Checker;
use crate::tree::{Access, Expr, Op};
use crate::types::{Name, Naming};
use crate::val::Val;
use crate::{Extension, Object, Opaque, Type};

/// No declared name has more parts.
const MAX_PARTS: usize = 3;

/// `a.b.c`, if the node is just such a chain of names.
pub(super) fn dotted_name(expr: &Expr) -> Option<String> {
    match &expr.op {
        Op::Name(name) => Some(name.to_string()),
        Op::Select(field, Access::Required) if expr.height <= MAX_PARTS => {
            Some(dotted_name(&expr.args[0])? + "." + field)
        }
        _ => None,
    }
}

impl Checker<'_> {
    /// Turns a name, dotted or not, into what it stands for, if it is declared.
    pub(super) fn resolve_name(&mut self, expr: &mut Expr) -> bool {
        let found = dotted_name(expr).and_then(|name| self.lookup(&name)).or_else(|| self.definition(expr));
        found.map(|(op, ty, height)| *expr = Expr { op, args: Vec::new(), at: expr.at, height, ty }).is_some()
    }

    /// A node with its type and height.
    fn lookup(&self, name: &str) -> Option<(Op, Type, usize)> {
        if let Some(slot) = self.locals.iter().rposition(|local| local.name == name) {
            return Some((Op::Local(slot), self.locals[slot].ty.clone(), self.locals[slot].height));
        }
        if let Some(variable) = self.environment.find(name) {
            let ty = variable.shape.ty().clone();
            return Some((Op::Input(variable.clone()), if variable.is_optional { Type::optional(ty) } else { ty }, 1));
        }
        let ty = self.type_named(name)?;
        Some((Op::Constant(Val::Type(name.into())), Type::Meta(Arc::new(ty)), 1))
    }

    /// `variables.name`. The object itself is no value here, so that no definition can reach itself or a later one.
    fn definition(&mut self, expr: &Expr) -> Option<(Op, Type, usize)> {
        let definitions = self.environment.definitions.as_ref()?;
        let is_variables =
            |expr: &Expr| matches!(&expr.op, Op::Name(name) if name == "variables" && self.lookup(name).is_none());
        let fault = match &expr.op {
            Op::Select(name, access) if is_variables(&expr.args[0]) => match definitions.get(name) {
                Some(definition) => {
                    let body = definition.program.as_ref().ok().map(|program| &program.0.expr);
                    let (ty, height) = body.map_or((Type::Dyn, 1), |body| (exported(&body.ty), body.height + 2));
                    return Some((Op::Defined(definition.clone(), *access), accessed(ty, *access), height));
                }
                None => format!("undefined field '{name}'"),
            },
            _ if is_variables(expr) => "'variables' can only be used to select one of its fields".into(),
            _ => return None,
        };
        Some((Op::Literal(Val::Null), self.fail(expr.at, fault), 1))
    }

    fn type_named(&self, name: &str) -> Option<Type> {
        let object = |fields| Type::Object(Object::new(Name::new(None, name), fields, Naming::Constructed));
        let mutates = self.environment.has(Extension::Mutation);
        Some(match name {
            "bool" => Type::Bool,
            "int" => Type::Int,
            "uint" => Type::Uint,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "null_type" => Type::Null,
            "list" => Type::list(Type::Dyn),
            "map" => Type::map(Type::Dyn, Type::Dyn),
            "type" => Type::Meta(Arc::new(Type::Dyn)),
            "optional_type" => Type::optional(Type::Dyn),
            "google.protobuf.Duration" => Type::Duration,
            "google.protobuf.Timestamp" => Type::Timestamp,
            "net.IP" if self.environment.minor >= 30 => Type::Opaque(Opaque::Ip),
            "net.CIDR" if self.environment.minor >= 30 => Type::Opaque(Opaque::Cidr),
            "JSONPatch" if mutates => {
                let fields =
                    [("op", Type::String), ("path", Type::String), ("from", Type::String), ("value", Type::Dyn)];
                object(fields.into_iter().map(|(name, ty)| (name.into(), ty.into())).collect())
            }
            _ if mutates && name.split('.').next() == Some("Object") => object(Vec::new()),
            _ => return None,
        })
    }

    pub(super) fn select(&mut self, operand: &Type, field: &str, access: Access, at: usize) -> Type {
        let (operand, access) = match self.types.resolve(operand) {
            Type::Optional(inner) => ((*inner).clone(), if access == Access::Test { access } else { Access::Optional }),
            operand => (operand, access),
        };
        let ty = match &operand {
            Type::Map(pair) => pair[1].clone(),
            Type::Object(object) => self.field_type(object, field, at),
            Type::Opaque(opaque) if !matches!(opaque, Opaque::Ip | Opaque::Cidr) => {
                self.fail(at, format!("unexpected failed resolution of '{operand}'"))
            }
            Type::Dyn | Type::Error | Type::Var(_) => {
                self.types.unify(&Type::Dyn, &operand);
                Type::Dyn
            }
            _ => {
                self.fail(at, format!("type '{operand}' does not support field selection"));
                Type::Dyn
            }
        };
        accessed(ty, access)
    }

    fn field_type(&mut self, object: &Object, field: &str, at: usize) -> Type {
        match object.field(field) {
            Some(shape) if self.environment.minor >= 31 || !object.reserves(field) => shape.ty().clone(),
            _ if object.naming == Naming::Constructed && object.fields.is_empty() => Type::Dyn,
            _ => self.fail(at, format!("undefined field '{field}'")),
        }
    }

    /// `Name{field: value}`
    pub(super) fn construction(&mut self, name: &str, optional: &[bool], expr: &Expr) -> Type {
        let object = match self.type_named(name) {
            Some(Type::Object(object)) => object,
            Some(_) => return self.fail(expr.at, format!("'{name}' is not a message type")),
            None => return self.undeclared(expr.at, name),
        };
        for ([key, value], is_optional) in expr.args.as_chunks().0.iter().zip(optional) {
            let field = key.literal().and_then(Val::as_str).unwrap_or_default();
            let (wanted, found) = (self.field_type(&object, field, key.at), self.item_type(value, *is_optional));
            if !self.types.unify(&wanted, &found) {
                self.fail(
                    key.at,
                    format!("expected type of field '{field}' is '{wanted}' but provided type is '{found}'"),
                );
            }
        }
        Type::Object(object)
    }
}

fn accessed(field: Type, access: Access) -> Type {
    match access {
        Access::Required => field,
        Access::Optional => Type::optional(field),
        Access::Test => Type::Bool,
    }
}

/// The type that a definition has for its users: the reference keeps only plain types, lists and maps.
fn exported(ty: &Type) -> Type {
    match ty {
        Type::Object(_) | Type::Opaque(_) | Type::Optional(_) | Type::Meta(_) => Type::Dyn,
        _ => ty.map_parameters(exported),
    }
}
