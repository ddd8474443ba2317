//! The reference's arithmetic of cost. Its estimates decide whether a definition is accepted, so they are kept exactly,
//! oddities included.

mod estimate;
mod price;

pub(crate) use estimate::estimate;
pub(crate) use price::Price;

/// What it costs to build a list, a map and an object.
pub(crate) const LIST: u64 = 10;
pub(crate) const MAP: u64 = 30;
pub(crate) const OBJECT: u64 = 40;
