//! Takes the descriptions of built-in types from the `k8s-openapi` crate, so that the repository holds none of them.

use std::io::Write;

use flate2::Compression;
use flate2::write::DeflateEncoder;
use k8s_openapi::schemars::SchemaGenerator;

/// Adds kinds to a generator, and with them every type that they hold.
macro_rules! kinds {
    ($generator:ident; $($($module:ident)::+: $($kind:ident)+;)*) => {$({
        use k8s_openapi::$($module)::+ as module;
        $($generator.subschema_for::<module::$kind>();)+
    })*};
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut generator = SchemaGenerator::default();
    kinds! { generator;
        api::admissionregistration::v1: MutatingWebhookConfiguration ValidatingAdmissionPolicy
            ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration;
        api::apps::v1: ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet;
        api::authentication::v1: SelfSubjectReview TokenRequest TokenReview;
        api::authorization::v1: LocalSubjectAccessReview SelfSubjectAccessReview SelfSubjectRulesReview
            SubjectAccessReview;
        api::autoscaling::v1: HorizontalPodAutoscaler Scale;
        api::autoscaling::v2: HorizontalPodAutoscaler;
        api::batch::v1: CronJob Job;
        api::certificates::v1: CertificateSigningRequest;
        api::coordination::v1: Lease;
        api::core::v1: Binding ComponentStatus ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume
            PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount;
        api::discovery::v1: EndpointSlice;
        api::events::v1: Event;
        api::flowcontrol::v1: FlowSchema PriorityLevelConfiguration;
        api::networking::v1: IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR;
        api::node::v1: RuntimeClass;
        api::policy::v1: Eviction PodDisruptionBudget;
        api::rbac::v1: ClusterRole ClusterRoleBinding Role RoleBinding;
        api::resource::v1: DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice;
        api::scheduling::v1: PriorityClass;
        api::storage::v1: CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass;
        apiextensions_apiserver::pkg::apis::apiextensions::v1: CustomResourceDefinition;
        apimachinery::pkg::apis::meta::v1: APIGroup DeleteOptions Status;
        kube_aggregator::pkg::apis::apiregistration::v1: APIService;
    }
    let mut blob = DeflateEncoder::new(Vec::new(), Compression::best());
    for (name, schema) in generator.definitions() {
        let fields =
            schema["properties"].as_object().into_iter().flatten().map(|(field, schema)| (field.as_str(), schema));
        for (field, schema) in fields.chain([("", schema)]) {
            if let Some(text) = schema["description"].as_str() {
                write!(blob, "{name}\0{field}\0{text}\0")?;
            }
        }
    }
    let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
    std::fs::write(folder.join("descriptions"), blob.finish()?)?;
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
