//! Equality and order of values.

use std::cmp::Ordering;

use super::{Fault, Val};
use crate::eval::Work;

impl Val {
    /// `==`. Values of different types differ, except for numbers.
    pub fn equals(&self, other: &Val, work: &Work) -> Result<bool, Fault> {
        work.spend(1 + self.bytes().len().min(other.bytes().len()) / 32)?;
        Ok(match (self, other) {
            (Self::List(a), Self::List(b)) => return a.equals(b, work),
            (Self::Map(a), Self::Map(b)) => return a.equals(b, work),
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => return a.equals(b, work),
            (Self::Null, Self::Null) | (Self::Optional(None), Self::Optional(None)) => true,
            (Self::Str(a), Self::Str(b)) | (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Url(a), Self::Url(b)) => work.read(self).map(|()| a.text == b.text)?,
            (Self::Quantity(a), Self::Quantity(b)) => a.quantity == b.quantity,
            (Self::Ip(a), Self::Ip(b)) => a == b,
            (Self::Cidr(a), Self::Cidr(b)) => a == b,
            (Self::Format(a), Self::Format(b)) => a.name == b.name,
            (Self::Semver(a), Self::Semver(b)) => work.read(self).map(|()| a.order(b).is_eq())?,
            _ => self.partial_order(other) == Some(Ordering::Equal),
        })
    }

    /// The order for `<` and for sorting.
    pub fn order(&self, other: &Val) -> Result<Ordering, Fault> {
        self.partial_order(other).ok_or_else(|| match self.as_double().and(other.as_double()) {
            Some(_) => "NaN values cannot be ordered".into(),
            None => Fault::no_overload(),
        })
    }

    pub fn as_double(&self) -> Option<f64> {
        match self {
            Self::Int(number) => Some(*number as f64),
            Self::Uint(number) => Some(*number as f64),
            Self::Double(number) => Some(*number),
            _ => None,
        }
    }

    fn partial_order(&self, other: &Val) -> Option<Ordering> {
        Some(match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => a.cmp(b),
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => a.cmp(b),
            (Self::Uint(a), Self::Uint(b)) => a.cmp(b),
            (Self::Int(a), Self::Uint(b)) => i128::from(*a).cmp(&(*b).into()),
            (Self::Uint(a), Self::Int(b)) => i128::from(*a).cmp(&(*b).into()),
            (Self::Str(a), Self::Str(b)) => a.cmp(b),
            (Self::Bytes(a), Self::Bytes(b)) => a.cmp(b),
            (Self::Timestamp(a), Self::Timestamp(b)) => a.nanos().cmp(&b.nanos()),
            _ => self.as_double()?.partial_cmp(&other.as_double()?)?,
        })
    }
}
