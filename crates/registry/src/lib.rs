//! Every verb for every resource, once: over a [`keelson_store::Store`], through a cache of servable bytes.
//!
//! A [`Registry`] holds a [`Collection`] for each served resource and version. This crate knows nothing of HTTP, and
//! of a kind only its [`keelson_kinds::Resource`]; what a kind needs beyond that comes in through the [`seams`].

mod actions;
mod cache;
mod call;
mod collection;
mod connect;
pub mod decode;
mod entry;
mod filter;
mod history;
mod list;
mod metrics;
mod null_times;
mod registry;
pub mod seams;
mod selectable;
mod service_target;
mod services;
mod storage;
mod watch;
mod webhook;
mod write;

pub use call::{Call, CreatePermit, FieldValidation, now};
pub use collection::{Answer, Collection, Definition, Version};
pub use entry::Entry;
pub use filter::Filter;
pub use history::{History, PastVersion};
pub use list::{Freshness, ListOptions, Listing};
pub use registry::{Catalog, Registry, RegistryOptions};
pub use services::{ServiceAllocator, ServiceRanges};
pub use storage::{Record, Records, Storage};
pub use watch::{EventKind, Notice, Watch, WatchOptions, WatchStart};
pub use webhook::{Webhook, WebhookError};
pub use write::{Deleted, Edit, Patch, PatchKind, Written, generated_name, new_uid};
