//! The traits that a kind implements.

use keelson_api::Profile;
use keelson_object::Value;
use keelson_object::time::Time;
use keelson_object::view::{Report, Typed};

use crate::table::{self, Column, Row};
use crate::{Ownership, User};

pub(crate) type ViewOf<'a, K> = <K as Typed>::View<'a>;
pub(crate) type MutOf<'a, K> = <K as Typed>::Mut<'a>;

/// What a rule may know about a write besides the object.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The version and feature gates.
    pub profile: &'a Profile,
    /// The flags that change a rule.
    pub settings: &'a Settings,
    /// The time of the request.
    pub now: Time,
    /// Who is writing.
    pub user: &'a User,
    /// The `apiVersion` that the client addressed.
    pub api_version: &'a str,
    /// For the rare warning that is sent even if the write is refused. All others go in the report.
    pub warnings: &'a dyn Warnings,
}

/// Takes warnings for the client.
pub trait Warnings: Sync {
    /// Adds one.
    fn add(&self, warning: String);
}

/// The server's flags that change a rule.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Whether containers may be privileged.
    pub allow_privileged: bool,
}

/// The rules of one kind. They run in the order in which they are declared here; `old` is `None` on create.
///
/// What holds for every kind is done around them, in [`crate::Resource::prepare`] and [`crate::Resource::validate`]:
/// system metadata, keeping `status` apart from the rest, and the generation.
pub trait Strategy: Send + Sync + 'static {
    /// The view of the kind, as `Pod<'static>`.
    type Kind: Typed;

    /// The columns of `kubectl get`.
    const COLUMNS: &'static [Column] = &[Column::NAME, Column::CREATED_AT];

    /// Annotations that only stand in for fields which this version lacks. The metadata in a Table leaves them out.
    const STAND_INS: &'static [&'static str] = &[];

    /// Whether the error for an invalid object names only its group, and neither its kind nor itself.
    const IS_NAMELESS: bool = false;

    /// Fills in defaults. It runs whenever an object is decoded, patched or read, so it must be idempotent.
    fn default(_object: MutOf<'_, Self::Kind>, _profile: &Profile) {}

    /// Sets what the server owns and drops what a feature gate hides. It runs after mutating admission.
    fn prepare(_object: MutOf<'_, Self::Kind>, _old: Option<ViewOf<'_, Self::Kind>>, _cx: &Context<'_>) {}

    /// Whether an update starts a new generation although the spec is the same.
    fn starts_generation(_object: ViewOf<'_, Self::Kind>, _old: ViewOf<'_, Self::Kind>) -> bool {
        false
    }

    /// Reports errors.
    fn validate(
        object: ViewOf<'_, Self::Kind>,
        old: Option<ViewOf<'_, Self::Kind>>,
        cx: &Context<'_>,
        report: &mut Report,
    );

    /// Reports warnings. It runs only on a valid object.
    fn warn(
        _object: ViewOf<'_, Self::Kind>,
        _old: Option<ViewOf<'_, Self::Kind>>,
        _cx: &Context<'_>,
        _report: &mut Report,
    ) {
    }

    /// Rewrites a valid object into its canonical form.
    fn canonicalize(_object: MutOf<'_, Self::Kind>) {}

    /// One cell for each of the columns.
    fn row(object: ViewOf<'_, Self::Kind>, _now: Time) -> Row {
        let object: &Value = keelson_object::view::View::as_value(object);
        table::name_and_creation(object)
    }

    /// Why the object may never be deleted, if that is so.
    fn permanence(_object: ViewOf<'_, Self::Kind>) -> Option<&'static str> {
        None
    }

    /// For [`crate::Deletion::Graceful`]: the seconds that the object is given, when the client asked for `requested`.
    fn grace_period(_object: ViewOf<'_, Self::Kind>, requested: Option<i64>) -> i64 {
        requested.unwrap_or_default()
    }

    /// For [`crate::Deletion::Staged`]: marks the object as on its way out.
    fn terminate(_object: MutOf<'_, Self::Kind>, _now: Time) {}

    /// Whether something other than `metadata.finalizers` keeps a deleted object in place.
    fn is_held(_object: ViewOf<'_, Self::Kind>) -> bool {
        false
    }
}

/// The rules of a subresource that updates part of the same object, such as `status` or `resize`.
///
/// For `status`, everything outside `metadata` and `status` is put back before [`Facet::prepare`] runs.
pub trait Facet: Send + Sync + 'static {
    /// The view of the kind, as `Pod<'static>`.
    type Kind: Typed;

    /// The name of the subresource.
    const NAME: &'static str = "status";

    /// The fields that a writer here can come to own.
    const OWNS: Ownership = Ownership::AllBut(&["spec"]);

    /// Puts back what may not be changed here.
    fn prepare(_object: MutOf<'_, Self::Kind>, _old: ViewOf<'_, Self::Kind>, _cx: &Context<'_>) {}

    /// Reports errors.
    fn validate(object: ViewOf<'_, Self::Kind>, old: ViewOf<'_, Self::Kind>, cx: &Context<'_>, report: &mut Report);

    /// Reports warnings. It runs only on a valid object.
    fn warn(_object: ViewOf<'_, Self::Kind>, _old: ViewOf<'_, Self::Kind>, _cx: &Context<'_>, _report: &mut Report) {}
}
