//! Priority: a pod gets its priority and its preemption policy from its class, and only one class is the default.

use keelson_api::core::v1::{Pod, PodMut};
use keelson_api::scheduling::v1::PriorityClass;
use parking_lot::Mutex;

use crate::prelude::*;

/// What a pod takes from its class.
#[derive(Clone)]
struct Class {
    name: Text,
    value: i64,
    preemption_policy: Text,
}

impl Class {
    const NONE: Self =
        Self { name: Text::new_static(""), value: 0, preemption_policy: Text::new_static("PreemptLowerPriority") };

    fn of(class: PriorityClass<'_>) -> Self {
        Self {
            name: class.metadata().name().into(),
            value: class.value().get(),
            preemption_policy: class.preemption_policy().or_zero().into(),
        }
    }

    fn apply(self, pod: &mut Object) -> Result<(), String> {
        let spec = pod.view::<Pod<'_>>().spec();
        let conflict = |what: &str, own: &dyn ToString, computed: &dyn ToString| {
            Err(format!(
                "the {what} ({}) must not be provided in pod spec; priority admission controller computed {} from the given \
                 PriorityClass name",
                own.to_string(),
                computed.to_string()
            ))
        };
        if let Some(own) = spec.priority().get().filter(|own| *own != self.value) {
            return conflict("integer value of priority", &own, &self.value);
        }
        if let Some(own) = spec.preemption_policy().get().filter(|own| *own != self.preemption_policy) {
            return conflict("string value of PreemptionPolicy", &own, &self.preemption_policy);
        }
        let mut pod: PodMut<'_> = pod.edit();
        let mut spec = pod.spec();
        spec.priority_class_name().set(self.name);
        spec.priority().set(self.value);
        spec.preemption_policy().set(self.preemption_policy);
        Ok(())
    }
}

struct Priority {
    classes: Collection,
    /// The default class, with the number of classes and their newest revision, one of which any change alters.
    default: Mutex<((usize, u64), Class)>,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let classes = surroundings.registry.collection("scheduling.k8s.io/v1", "priorityclasses")?;
    Ok(Box::new(Priority { classes, default: Mutex::new(((0, 0), Class::NONE)) }))
}

impl Priority {
    /// A race can leave several defaults, of which the lowest counts.
    async fn default_class(&self) -> Result<Class, Status> {
        let entries = consult::entries(&self.classes, "").await?;
        let state = (entries.len(), entries.iter().map(|entry| entry.revision()).max().unwrap_or(0));
        let mut default = self.default.lock();
        if default.0 != state {
            let classes = entries.iter().map(|entry| entry.object()).collect::<Result<Vec<_>, _>>()?;
            let marked =
                classes.iter().map(Object::view::<PriorityClass<'_>>).filter(|class| class.global_default().get());
            *default = (state, marked.map(Class::of).min_by_key(|class| class.value).unwrap_or(Class::NONE));
        }
        Ok(default.1.clone())
    }
}

/// A client that replaces a pod need not repeat what was filled in for it.
fn carry_over(mut pod: PodMut<'_>, old: Pod<'_>) {
    if !pod.view().spec().priority().is_set() {
        pod.spec().priority().copy_from(old.spec().priority());
    }
    if !pod.view().spec().preemption_policy().is_set() {
        pod.spec().preemption_policy().copy_from(old.spec().preemption_policy());
    }
}

impl Plugin for Priority {
    fn handles(&self, review: &Review<'_>) -> bool {
        writes(review, "pods") || writes(review, "priorityclasses.scheduling.k8s.io")
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object.filter(|_| is_about(&review, "pods")) else { return Ok(()) };
            if let Some(old) = review.old {
                carry_over(pod.edit(), old.view());
                return Ok(());
            }
            let name = pod.view::<Pod<'_>>().spec().priority_class_name().get();
            let class = if name.is_empty() {
                self.default_class().await?
            } else {
                let class = consult::object(&self.classes, "", name).await?;
                let missing =
                    || forbidden(&review, Some(pod), format_args!("no PriorityClass with name {name} was found"));
                Class::of(class.ok_or_else(missing)?.view())
            };
            class.apply(pod).map_err(|why| forbidden(&review, Some(pod), why))
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            if is_about(&review, "pods")
                || !object.is_some_and(|class| class.view::<PriorityClass<'_>>().global_default().get())
            {
                return Ok(());
            }
            let Class { name, .. } = self.default_class().await?;
            if name.is_empty() || (review.old.is_some() && name == review.name) {
                return Ok(());
            }
            let why = format!("PriorityClass {name} is already marked as default. Only one default can exist");
            Err(forbidden(&review, object, why))
        })
    }
}
