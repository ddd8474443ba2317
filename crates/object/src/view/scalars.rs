//! Views of single values, and of pointers.

use std::cmp::Ordering;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use super::{Node, View, same_as};
use crate::schema::Type;
use crate::time::Time;
use crate::{Quantity, Text, Value, base64, view_basics};

/// The view of a value that has a plain Rust form.
pub trait Scalar<'a>: View<'a> {
    /// What reading it gives.
    type Plain;
    /// What a [`super::Slot`] for it takes.
    type Owned: Into<Value>;

    /// The plain value; zero if it is unset.
    fn plain(self) -> Self::Plain;
}

macro_rules! scalars {
    ($($(#[$doc:meta])* $name:ident($ty:ident): $plain:ty, $owned:ty = |$value:ident| $read:expr;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name<'a>(Node<'a>);

        impl<'a> $name<'a> {
            /// The plain value; zero if it is unset.
            #[inline]
            pub fn get(self) -> $plain {
                let $value = self.0.value;
                $read
            }
        }

        impl<'a> View<'a> for $name<'a> {
            view_basics!(|node| Self(node), |view| view.0);

            fn shown_value(self) -> Value {
                if self.0.value.is_null() { Type::$ty.zero() } else { self.0.value.clone() }
            }

            fn same<'b>(self, other: impl View<'b>) -> bool {
                same_as(Type::$ty, self.0.value, other.as_value())
            }
        }

        impl<'a> Scalar<'a> for $name<'a> {
            type Plain = $plain;
            type Owned = $owned;

            #[inline]
            fn plain(self) -> $plain {
                self.get()
            }
        }
    )*};
}

scalars! {
    /// A string. It derefs to `str` and compares with one.
    Str(String): &'a str, Text = |value| value.as_str().unwrap_or_default();
    /// An integer of either width. It compares with an `i64`.
    Int(Int64): i64, i64 = |value| value.as_int().unwrap_or_default();
    /// A boolean.
    Bool(Bool): bool, bool = |value| value.as_bool().unwrap_or_default();
    /// A double.
    Float(Float): f64, f64 = |value| value.as_float().unwrap_or_default();
    /// A resource quantity.
    Amount(Quantity): Quantity, Quantity = |value| value.as_str().and_then(|text| text.parse().ok()).unwrap_or_default();
    /// A Time or a MicroTime. Unset, it reads as 1970: ask `is_zero` first.
    Stamp(Time): Time, Time = |value| value.as_str().and_then(|text| Time::parse(text).ok()).unwrap_or_default();
    /// Bytes. A slot for them takes base64.
    Blob(Bytes): Vec<u8>, Text = |value| value.as_str().and_then(|text| base64::decode(text).ok()).unwrap_or_default();
    /// An integer or a string.
    IntOrStr(IntOrString): IntOrString<'a>, Value = |value| match value {
        Value::Str(text) => IntOrString::Str(text),
        _ => IntOrString::Int(value.as_int().unwrap_or_default()),
    };
}

/// What an [`IntOrStr`] holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IntOrString<'a> {
    /// A number.
    Int(i64),
    /// A name or a percentage.
    Str(&'a str),
}

impl fmt::Display for IntOrString<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Str(text) => text.fmt(f),
        }
    }
}

impl Blob<'_> {
    /// The number of bytes, without decoding them.
    pub fn size(self) -> usize {
        self.0.value.as_str().map_or(0, |text| text.trim_end_matches('=').len() * 3 / 4)
    }
}

impl Deref for Str<'_> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.get()
    }
}

impl PartialEq<&str> for Str<'_> {
    fn eq(&self, other: &&str) -> bool {
        self.get() == *other
    }
}

impl PartialEq<Str<'_>> for Str<'_> {
    fn eq(&self, other: &Str<'_>) -> bool {
        self.get() == other.get()
    }
}

impl fmt::Display for Str<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl From<Str<'_>> for Text {
    fn from(view: Str<'_>) -> Self {
        if let Value::Str(text) = view.0.value { text.clone() } else { Self::default() }
    }
}

impl From<Str<'_>> for Value {
    fn from(view: Str<'_>) -> Self {
        Self::Str(view.into())
    }
}

impl PartialEq<i64> for Int<'_> {
    fn eq(&self, other: &i64) -> bool {
        self.get() == *other
    }
}

impl PartialOrd<i64> for Int<'_> {
    fn partial_cmp(&self, other: &i64) -> Option<Ordering> {
        self.get().partial_cmp(other)
    }
}

impl fmt::Display for Int<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl From<Int<'_>> for Value {
    fn from(view: Int<'_>) -> Self {
        Self::Int(view.get())
    }
}

/// A field for which unset differs from zero: a pointer in Go. It has a place even when it is unset.
#[derive(Clone, Copy, Debug)]
pub struct Opt<'a, V>(Node<'a>, PhantomData<V>);

impl<'a, V: View<'a>> View<'a> for Opt<'a, V> {
    view_basics!(|node| Self(node, PhantomData), |view| view.0);

    fn is_zero(self) -> bool {
        !self.is_set()
    }

    fn same<'b>(self, other: impl View<'b>) -> bool {
        self.is_set() != other.as_value().is_null() && self.or_zero().same(other)
    }
}

impl<'a, V: View<'a>> Opt<'a, V> {
    /// Whether it is set.
    #[inline]
    pub fn is_set(self) -> bool {
        !self.0.value.is_null()
    }

    /// The view, if it is set.
    #[inline]
    pub fn some(self) -> Option<V> {
        self.is_set().then(|| self.or_zero())
    }

    /// The view, which reads as zero if it is unset.
    #[inline]
    pub fn or_zero(self) -> V {
        V::from_node(self.0)
    }
}

impl<'a, V: Scalar<'a>> Opt<'a, V> {
    /// The plain value, if it is set.
    #[inline]
    pub fn get(self) -> Option<V::Plain> {
        self.some().map(V::plain)
    }
}

impl<'a> Opt<'a, Bool<'a>> {
    /// Whether it is set, and true.
    pub fn is_true(self) -> bool {
        self.get() == Some(true)
    }
}

impl<'a, V: Scalar<'a>> Scalar<'a> for Opt<'a, V> {
    type Plain = Option<V::Plain>;
    type Owned = V::Owned;

    fn plain(self) -> Self::Plain {
        self.get()
    }
}

/// Yields the view if it is set.
impl<'a, V: View<'a>> IntoIterator for Opt<'a, V> {
    type Item = V;
    type IntoIter = std::option::IntoIter<V>;

    fn into_iter(self) -> Self::IntoIter {
        self.some().into_iter()
    }
}
