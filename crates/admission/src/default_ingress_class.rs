//! DefaultIngressClass: a new Ingress that names no class gets the default one.

use keelson_api::networking::v1::{Ingress, IngressMut};

use crate::prelude::*;

struct DefaultIngressClass {
    classes: Collection,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    let classes = surroundings.registry.collection("networking.k8s.io/v1", "ingressclasses")?;
    Ok(Box::new(DefaultIngressClass { classes }))
}

impl Plugin for DefaultIngressClass {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "ingresses.networking.k8s.io")
    }

    fn mutate<'a>(&'a self, _: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(ingress) = object.filter(|ingress| !has_class(ingress.view())) else { return Ok(()) };
            if let Some(class) =
                consult::default_class(&self.classes, &["ingressclass.kubernetes.io/is-default-class"]).await?
            {
                ingress.edit::<IngressMut<'_>>().spec().ingress_class_name().set(class);
            }
            Ok(())
        })
    }
}

fn has_class(ingress: Ingress<'_>) -> bool {
    ingress.spec().ingress_class_name().is_set()
        || ingress.metadata().annotations().contains_key("kubernetes.io/ingress.class")
}
