//! The other objects of its namespace that a pod needs.

use keelson_api::core::v1::{LocalObjectReference, Pod, Volume};
use keelson_object::Text;
use keelson_object::view::{Str, View};

use super::all_containers;

/// The resource and the name of each object that a pod refers to. One may come more than once.
pub fn references(pod: Pod<'_>) -> Vec<(&'static str, Text)> {
    let (spec, mut found) = (pod.spec(), Vec::new());
    let mut add = |resource, name: Str<'_>| found.extend((!name.is_empty()).then(|| (resource, Text::from(name))));
    add("serviceaccounts", spec.service_account_name());
    spec.image_pull_secrets().iter().for_each(|secret| add("secrets", secret.name()));
    for container in all_containers(spec) {
        for source in container.env_from() {
            add("secrets", source.secret_ref().or_zero().name());
            add("configmaps", source.config_map_ref().or_zero().name());
        }
        for source in container.env().iter().flat_map(|variable| variable.value_from()) {
            add("secrets", source.secret_key_ref().or_zero().name());
            add("configmaps", source.config_map_key_ref().or_zero().name());
        }
    }
    for volume in spec.volumes() {
        driver_secrets(volume).into_iter().for_each(|secret| add("secrets", secret.name()));
        add("secrets", volume.secret().or_zero().secret_name());
        add("secrets", volume.azure_file().or_zero().secret_name());
        add("configmaps", volume.config_map().or_zero().name());
        add("persistentvolumeclaims", volume.persistent_volume_claim().or_zero().claim_name());
        for source in volume.projected().or_zero().sources() {
            add("secrets", source.secret().or_zero().name());
            add("configmaps", source.config_map().or_zero().name());
        }
    }
    spec.resource_claims().iter().for_each(|claim| add("resourceclaims", claim.resource_claim_name().or_zero()));
    // A claim that is made from a template has its name only in the status.
    let from_template = |name| {
        spec.resource_claims().iter().any(|claim| claim.name() == name && claim.resource_claim_template_name().is_set())
    };
    let made = pod.status().resource_claim_statuses().iter().filter(|status| from_template(status.name()));
    made.for_each(|status| add("resourceclaims", status.resource_claim_name().or_zero()));
    let ephemeral = spec.volumes().iter().filter(|volume| volume.ephemeral().is_set());
    found.extend(
        ephemeral
            .map(|volume| ("persistentvolumeclaims", format!("{}-{}", pod.metadata().name(), volume.name()).into())),
    );
    found
}

fn driver_secrets(volume: Volume<'_>) -> [LocalObjectReference<'_>; 8] {
    [
        volume.cephfs().or_zero().secret_ref(),
        volume.cinder().or_zero().secret_ref(),
        volume.csi().or_zero().node_publish_secret_ref(),
        volume.flex_volume().or_zero().secret_ref(),
        volume.iscsi().or_zero().secret_ref(),
        volume.rbd().or_zero().secret_ref(),
        volume.scale_io().or_zero().secret_ref(),
        volume.storageos().or_zero().secret_ref(),
    ]
    .map(View::cast)
}
