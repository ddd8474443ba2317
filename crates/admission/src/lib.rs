//! Admission: the plugins that may change or refuse a write, one file each, and the order in which they run.

mod namespace_lifecycle;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_api::Object;
use keelson_object::Status;
use keelson_registry::Registry;
use keelson_registry::seams::{Admission, Review};

/// The outcome of one plugin's look at a write.
type Verdict<'a> = BoxFuture<'a, Result<(), Status>>;

/// One plugin. A delete has no object.
trait Plugin: Send + Sync {
    /// Whether the plugin has anything to say about such a write. It is asked about every one, so it must be quick.
    fn handles(&self, review: &Review<'_>) -> bool;

    /// May change or refuse the object.
    fn mutate<'a>(&'a self, _review: Review<'a>, _object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async { Ok(()) })
    }

    /// May refuse the object as it will be stored.
    fn validate<'a>(&'a self, _review: Review<'a>, _object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async { Ok(()) })
    }
}

/// What plugins are built from.
pub struct Surroundings {
    /// The objects that they consult.
    pub registry: Registry,
}

type Build = fn(&Surroundings) -> Result<Box<dyn Plugin>, Status>;

/// The plugins in the order in which they run: the name, whether it is on by default, and how to build it.
const PLUGINS: &[(&str, bool, Build)] = &[("NamespaceLifecycle", true, namespace_lifecycle::build)];

struct Chain(Vec<Box<dyn Plugin>>);

/// Makes the registry admit writes through the default plugins and `enable`, less `disable`.
pub fn install(surroundings: &Surroundings, enable: &[String], disable: &[String]) -> Result<(), Status> {
    let named = |names: &[String], name: &str| names.iter().any(|listed| listed == name);
    let chosen = PLUGINS.iter().filter(|(name, default, _)| (*default || named(enable, name)) && !named(disable, name));
    let chain = Chain(chosen.map(|(_, _, build)| build(surroundings)).collect::<Result<_, _>>()?);
    surroundings.registry.admit_through(Arc::new(chain));
    Ok(())
}

impl Admission for Chain {
    fn mutate<'a>(&'a self, review: Review<'a>, mut object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            for plugin in &self.0 {
                if plugin.handles(&review) {
                    plugin.mutate(review, object.as_deref_mut()).await?;
                }
            }
            Ok(())
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            for plugin in &self.0 {
                if plugin.handles(&review) {
                    plugin.validate(review, object).await?;
                }
            }
            Ok(())
        })
    }
}

/// The refusal that most plugins give. An object whose name is yet to be generated goes by its prefix.
fn forbidden(review: &Review<'_>, object: Option<&Object>, why: impl std::fmt::Display) -> Status {
    let prefix = object.map_or("", |object| object.meta().generate_name().get());
    let name = [review.name, prefix].into_iter().find(|name| !name.is_empty()).unwrap_or("Unknown");
    Status::forbidden(review.collection.resource().name(), name, why)
}
