//! The values that expressions compute with. Lists and maps of the input are shared, and read as they are visited.

mod compare;
mod json;
mod list;
mod map;
mod timestamp;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use keelson_object::{Quoted, Text};

use crate::library::{format::Format, network::Cidr, quantity::Amount, semver::Version, url::Url};
use crate::{Decision, EvalError, Opaque, Question, Type};
pub(crate) use list::List;
pub(crate) use map::{Entries, Key, Map};
pub(crate) use timestamp::Timestamp;

#[derive(Clone)]
pub(crate) enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    Str(Text),
    Bytes(Arc<[u8]>),
    /// In nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    List(List),
    Map(Map),
    Optional(Option<Arc<Val>>),
    Type(Text),
    Url(Arc<Url>),
    Quantity(Arc<Amount>),
    Ip(IpAddr),
    Cidr(Cidr),
    Format(&'static Format),
    Semver(Arc<Version>),
    /// An authorization check as far as it has been built.
    Check(Opaque, Arc<Question>),
    Decision(Arc<Decision>),
}

pub(crate) type Outcome = Result<Val, Fault>;

/// Why there is no value.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// An error of the language, which `&&`, `||` and the quantifiers may get past.
    Error(Arc<str>),
    /// The end of the evaluation.
    Stop(Box<EvalError>),
}

impl Fault {
    pub fn no_overload() -> Self {
        "no such overload".into()
    }

    pub fn stop(reason: EvalError) -> Self {
        Self::Stop(Box::new(reason))
    }
}

impl From<&str> for Fault {
    fn from(message: &str) -> Self {
        Self::Error(message.into())
    }
}

impl From<String> for Fault {
    fn from(message: String) -> Self {
        Self::Error(message.into())
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Error(message) => f.write_str(message),
            Self::Stop(reason) => reason.fmt(f),
        }
    }
}

impl Val {
    pub fn optional(value: Option<Val>) -> Self {
        Self::Optional(value.map(Arc::new))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::Str(text) = self { Some(text) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The content of a string or of bytes; nothing for any other value.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Str(text) => text.as_bytes(),
            Self::Bytes(bytes) => bytes,
            _ => &[],
        }
    }

    /// The type of a value without parts; `dyn` for the others.
    pub fn ty(&self) -> Type {
        match self {
            Self::Null => Type::Null,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Uint(_) => Type::Uint,
            Self::Double(_) => Type::Double,
            Self::Str(_) => Type::String,
            Self::Bytes(_) => Type::Bytes,
            Self::Duration(_) => Type::Duration,
            Self::Timestamp(_) => Type::Timestamp,
            Self::Url(_) => Type::Opaque(Opaque::Url),
            Self::Quantity(_) => Type::Opaque(Opaque::Quantity),
            Self::Ip(_) => Type::Opaque(Opaque::Ip),
            Self::Cidr(_) => Type::Opaque(Opaque::Cidr),
            Self::Format(_) => Type::Opaque(Opaque::Format),
            Self::Semver(_) => Type::Opaque(Opaque::Semver),
            Self::Check(stage, _) => Type::Opaque(*stage),
            Self::Decision(_) => Type::Opaque(Opaque::Decision),
            Self::List(_) | Self::Map(_) | Self::Optional(_) | Self::Type(_) => Type::Dyn,
        }
    }

    pub fn type_name(&self) -> Text {
        match self {
            Self::List(_) => "list".into(),
            Self::Map(_) => "map".into(),
            Self::Optional(_) => "optional_type".into(),
            Self::Type(_) => "type".into(),
            _ => self.ty().runtime_name().into(),
        }
    }

    /// The name of the reference's own type for the value, which a few of its messages show.
    pub fn go_type(&self) -> String {
        let name = self.type_name();
        let name = name.rsplit('.').next().unwrap_or_default().trim_end_matches("_type");
        format!("types.{}{}", name[..1].to_uppercase(), &name[1..])
    }

    /// Whether an overload with this parameter takes the value. Of a list only the first item is looked at.
    pub fn is_a(&self, ty: &Type) -> bool {
        match (self, ty) {
            (_, Type::Dyn | Type::Var(_)) | (Self::Map(_), Type::Map(_)) | (Self::Optional(_), Type::Optional(_)) => {
                true
            }
            (Self::List(list), Type::List(item)) => {
                matches!(**item, Type::Dyn | Type::Var(_))
                    || list.iter().take(1).flatten().all(|first| first.is_a(item))
            }
            _ => self.ty() == *ty,
        }
    }

    /// The length as costs count it.
    pub fn size(&self) -> u64 {
        (match self {
            Self::Str(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(list) => list.len(),
            Self::Map(map) => map.len(),
            Self::Optional(Some(inner)) => return inner.size(),
            Self::Ip(IpAddr::V4(_)) => 4,
            Self::Ip(IpAddr::V6(_)) => 16,
            Self::Cidr(network) => network.bits.div_ceil(8).into(),
            _ => 1,
        }) as u64
    }
}

/// What `string()` gives; for a value that has no such text, the name of its type.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(number) => number.fmt(f),
            Self::Uint(number) => number.fmt(f),
            Self::Double(number) if !number.is_finite() => f.write_str(&format!("{number:+}").replace("inf", "Inf")),
            Self::Double(number) => {
                let scientific = format!("{number:e}");
                match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?)))
                {
                    Some((digits, power)) if !(-4..6).contains(&power) => write!(f, "{digits}e{power:+03}"),
                    _ => number.fmt(f),
                }
            }
            Self::Str(text) | Self::Type(text) => f.write_str(text),
            Self::Bytes(bytes) => f.write_str(&String::from_utf8_lossy(bytes)),
            Self::Duration(nanos) => {
                write!(f, "{}s", (nanos / 1_000_000_000) as f64 + (nanos % 1_000_000_000) as f64 / 1e9)
            }
            Self::Timestamp(time) => time.fmt(f),
            Self::Url(url) => f.write_str(&url.text),
            Self::Quantity(amount) => amount.quantity.fmt(f),
            Self::Ip(address) => address.fmt(f),
            Self::Cidr(network) => write!(f, "{}/{}", network.address, network.bits),
            Self::Semver(version) => f.write_str(&version.text),
            _ => f.write_str(&self.type_name()),
        }
    }
}

/// Go's `%q`, as a string.
pub(crate) fn quoted(text: &str) -> String {
    Quoted(text).to_string()
}

impl From<bool> for Val {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Val {
    fn from(number: i64) -> Self {
        Self::Int(number)
    }
}

impl From<&str> for Val {
    fn from(text: &str) -> Self {
        Self::Str(text.into())
    }
}

impl From<String> for Val {
    fn from(text: String) -> Self {
        Self::Str(text.into())
    }
}

impl From<Vec<Val>> for Val {
    fn from(items: Vec<Val>) -> Self {
        Self::List(List::Built(Arc::new(items), None))
    }
}
