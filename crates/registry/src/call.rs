//! What the registry knows about one request.

use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use futures_util::future::BoxFuture;
use keelson_kinds::User;
use keelson_object::time::Time;
use keelson_object::{Status, Text};
use keelson_telemetry::Trail;
use parking_lot::Mutex;

/// The time on the wall clock.
pub fn now() -> Time {
    SystemTime::now().into()
}

/// What to do about unknown and repeated fields in a body.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FieldValidation {
    /// Drop them silently.
    Ignore,
    /// Drop them with a warning.
    #[default]
    Warn,
    /// Refuse the request.
    Strict,
}

/// Decides whether the caller of an update or a patch may create the object instead.
pub type CreatePermit = Box<dyn Fn() -> BoxFuture<'static, Result<(), Status>> + Send + Sync>;

/// One request to write.
#[derive(Default)]
pub struct Call {
    /// Who asks.
    pub user: Arc<User>,
    /// The namespace in the URL; empty for a cluster-wide resource.
    pub namespace: Text,
    /// The name in the URL; empty for a create.
    pub name: Text,
    /// The subresource in the URL.
    pub subresource: Text,
    /// Whether to do everything but store the result.
    pub dry_run: bool,
    /// Whether it is one part of the deletion of a collection.
    pub in_bulk: bool,
    /// The field manager.
    pub manager: Text,
    /// What to do about unknown and repeated fields.
    pub field_validation: FieldValidation,
    /// The CreateOptions, UpdateOptions or DeleteOptions as a document, which admission webhooks are shown.
    pub options: keelson_object::Value,
    /// Asked before an update creates; `None` allows it.
    pub create_permit: Option<CreatePermit>,
    /// The warnings for the client, in order. They may repeat.
    pub warnings: Mutex<Vec<String>>,
    /// Takes the slow steps and the audit annotations.
    pub trail: Trail,
}

impl Call {
    /// A write of the server's own.
    pub fn internal(namespace: &str, name: &str) -> Self {
        static SERVER: LazyLock<Arc<User>> =
            LazyLock::new(|| Arc::new(User::new("system:apiserver", ["system:masters"])));
        let manager = Text::new_static("kube-apiserver");
        Self { user: SERVER.clone(), namespace: namespace.into(), name: name.into(), manager, ..Self::default() }
    }

    /// The same call to a subresource.
    pub fn through(self, subresource: &str) -> Self {
        Self { subresource: subresource.into(), ..self }
    }

    /// A call by the same user, and as dry as this one, to another object.
    pub fn redirect(&self, namespace: &str, name: &str) -> Self {
        let Self { user, manager, options, dry_run, .. } = self;
        let (user, manager, options) = (user.clone(), manager.clone(), options.clone());
        Self { user, manager, options, dry_run: *dry_run, trail: self.trail.clone(), ..Self::internal(namespace, name) }
    }

    /// Adds a warning for the client.
    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.lock().push(warning.into());
    }
}

impl keelson_kinds::Warnings for Call {
    fn add(&self, warning: String) {
        self.warn(warning);
    }
}
