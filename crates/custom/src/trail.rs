//! The path of a value that a walk has reached. It lives on the stack, and is printed only for an error.

use std::fmt;

use keelson_object::view::Place;

/// Displays as `spec.ports[0].name`, and as nothing at the root.
#[derive(Clone, Copy)]
pub enum Trail<'a> {
    Root,
    /// A value inside a definition, such as a default.
    At(Place<'a>),
    Field(&'a Trail<'a>, &'a str),
    Key(&'a Trail<'a>, &'a str),
    Index(&'a Trail<'a>, usize),
}

impl<'a> Trail<'a> {
    pub fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    /// As the field of an error.
    pub fn path(&self) -> String {
        if matches!(self, Self::Root) { "<nil>".into() } else { self.to_string() }
    }
}

impl fmt::Display for Trail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::At(place) => place.fmt(f),
            Self::Field(Self::Root, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Key(parent, key) => write!(f, "{parent}[{key}]"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}
