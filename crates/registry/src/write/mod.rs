//! The verbs that write. Each takes an object through these steps, in this order:
//!
//! managed fields → mutating admission → allocation → prepare → validate → validating admission → commit

mod commit;
mod create;
mod delete;
mod patch;
mod scale;
mod subject;
mod update;

pub use create::{generated_name, new_uid};
pub use delete::Deleted;
pub(crate) use delete::check_preconditions;
pub use patch::{Patch, PatchKind};
pub use update::Edit;

use crate::Answer;

/// The result of a create, an update or a patch.
#[derive(Debug)]
pub struct Written {
    /// The object as it is now.
    pub answer: Answer,
    /// Whether it is new.
    pub created: bool,
}

const MODIFIED: &str = "the object has been modified; please apply your changes to the latest version and try again";
