//! Where other crates plug into the registry.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_kinds::Resource;
use keelson_object::Status;

use crate::{Answer, Call, Collection, Entry};

/// What a request does, as admission sees it. A patch is an update, or a create if it makes the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A new object, or the body of an action.
    Create,
    /// A change to an object.
    Update,
    /// The deletion of an object.
    Delete,
    /// A connection to a kubelet or a backend.
    Connect,
}

/// A write that admission is asked about.
#[derive(Clone, Copy)]
pub struct Review<'a> {
    /// The resource in the URL.
    pub collection: &'a Collection,
    /// The type of the objects: the same resource, or the body of a subresource, such as a Scale.
    pub subject: &'a Resource,
    /// The request.
    pub call: &'a Call,
    /// What it does.
    pub operation: Operation,
    /// The object's name; empty while it is yet to be generated.
    pub name: &'a str,
    /// The object as it is stored.
    pub old: Option<&'a Object>,
}

/// The admission chain. A delete has no object. An update that loses a race is asked about again.
pub trait Admission: Send + Sync {
    /// May change or refuse the object, before its kind prepares and validates it.
    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> BoxFuture<'a, Result<(), Status>>;

    /// May refuse the object that is about to be stored.
    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> BoxFuture<'a, Result<(), Status>>;
}

/// Judges a create or an update by its caller, whichever admission plugins are on.
pub trait Guard: Send + Sync {
    /// May refuse the object. It runs after mutating admission and before validation.
    fn check<'a>(
        &'a self,
        call: &'a Call,
        object: &'a Object,
        old: Option<&'a Object>,
    ) -> BoxFuture<'a, Result<(), Status>>;
}

/// Holds things on behalf of a kind's objects, such as the addresses of Services.
pub trait Allocator: Send + Sync {
    /// Claims what a new or updated object needs and writes it into the object. It runs after mutating admission.
    fn claim<'a>(
        &'a self,
        call: &'a Call,
        object: &'a mut Object,
        old: Option<&'a Object>,
    ) -> BoxFuture<'a, Result<Box<dyn Claim>, Status>>;

    /// Frees what a deleted object held.
    fn release<'a>(&'a self, object: &'a Object) -> BoxFuture<'a, ()>;
}

/// What an [`Allocator`] has set aside for one write. It is dropped unsettled if nobody knows how the write ended.
pub trait Claim: Send + Sync {
    /// If the write was stored, frees what the old object no longer needs; otherwise frees what was claimed.
    fn settle(self: Box<Self>, stored: bool) -> BoxFuture<'static, ()>;
}

/// Carries out a POST whose body is not stored: a review, a binding, an eviction.
pub trait Action: Send + Sync {
    /// Acts on a body that is defaulted, valid and admitted.
    fn run<'a>(
        &'a self,
        collection: &'a Collection,
        call: &'a Call,
        body: Object,
    ) -> BoxFuture<'a, Result<Answer, Status>>;
}

/// Makes up the objects of a resource that is read but never stored.
pub trait Source: Send + Sync {
    /// All of them, sorted by name.
    fn objects(&self) -> BoxFuture<'_, Result<Vec<Object>, Status>>;
}

/// Converts custom resources between versions by other means than renaming.
pub trait Converter: Send + Sync {
    /// The objects in another version, in the same order.
    fn convert<'a>(&'a self, objects: Vec<Object>, api_version: &'a str) -> BoxFuture<'a, Result<Vec<Object>, Status>>;
}

/// Keeps an index in step with a resource.
pub trait Observer: Send + Sync {
    /// Called for each present object, and then for each change before its writer hears of it. All writes wait while it
    /// runs, and it must not call the registry.
    fn changed(&self, old: Option<&Arc<Entry>>, new: Option<&Arc<Entry>>);
}
