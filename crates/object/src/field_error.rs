//! What is wrong with one field of an object.

use std::fmt;

use crate::{Quoted, Value, json};

/// The class of a [`FieldError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FieldErrorKind {
    /// A reference to something that is not there.
    NotFound,
    /// A value is missing.
    Required,
    /// A value must be unique and is not.
    Duplicate,
    /// A value breaks a rule.
    Invalid,
    /// A value is of the wrong type.
    TypeInvalid,
    /// A value is none of an enumeration.
    NotSupported,
    /// A value may not be set, or changed, here.
    Forbidden,
    /// A string is too long.
    TooLong,
    /// A collection has too many items.
    TooMany,
    /// The check itself failed.
    Internal,
}

impl FieldErrorKind {
    /// The `reason` of the cause in a Status, and the words that open its message.
    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::NotFound => ("FieldValueNotFound", "Not found"),
            Self::Required => ("FieldValueRequired", "Required value"),
            Self::Duplicate => ("FieldValueDuplicate", "Duplicate value"),
            Self::Invalid => ("FieldValueInvalid", "Invalid value"),
            Self::TypeInvalid => ("FieldValueTypeInvalid", "Invalid value"),
            Self::NotSupported => ("FieldValueNotSupported", "Unsupported value"),
            Self::Forbidden => ("FieldValueForbidden", "Forbidden"),
            Self::TooLong => ("FieldValueTooLong", "Too long"),
            Self::TooMany => ("FieldValueTooMany", "Too many"),
            Self::Internal => ("InternalError", "Internal error"),
        }
    }

    /// The `reason` of the cause in a Status.
    pub fn reason(self) -> &'static str {
        self.names().0
    }
}

/// One cause of a 422.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FieldError {
    /// The class of error.
    pub kind: FieldErrorKind,
    /// The field, such as `spec.containers[0].name`.
    pub path: String,
    /// The offending value as the message shows it, if it does.
    pub shown: Option<String>,
    /// The rule that was broken; may be empty.
    pub detail: String,
}

impl FieldError {
    /// An error that shows no value.
    pub fn new(kind: FieldErrorKind, path: impl fmt::Display, detail: impl fmt::Display) -> Self {
        Self { kind, path: path.to_string(), shown: None, detail: detail.to_string() }
    }

    /// A value breaks a rule.
    pub fn invalid(path: impl fmt::Display, value: impl Into<Value>, detail: impl fmt::Display) -> Self {
        Self::new(FieldErrorKind::Invalid, path, detail).showing(&value.into())
    }

    /// A value is none of `supported`.
    pub fn not_supported(path: impl fmt::Display, value: impl Into<Value>, supported: &[impl AsRef<str>]) -> Self {
        let quoted: Vec<_> = supported.iter().map(|choice| Quoted(choice.as_ref()).to_string()).collect();
        let detail = if quoted.is_empty() { String::new() } else { format!("supported values: {}", quoted.join(", ")) };
        Self::new(FieldErrorKind::NotSupported, path, detail).showing(&value.into())
    }

    /// The same error, showing a value.
    pub fn showing(mut self, value: &Value) -> Self {
        self.shown = Some(match value {
            Value::Str(text) => Quoted(text).to_string(),
            _ => json::to_message(value),
        });
        self
    }

    /// The message without the path.
    pub fn body(&self) -> String {
        let parts = [self.kind.names().1, self.shown.as_deref().unwrap_or_default(), &self.detail];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ")
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.body())
    }
}
