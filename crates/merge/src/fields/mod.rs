//! Sets of paths into an object, which is what a manager owns, and their text form `fieldsV1`.

mod scope;
mod set;
mod step;
mod text;

pub use scope::Scope;
pub(crate) use set::FieldSet;
pub(crate) use step::Step;
pub(crate) use text::count_members;
