//! ServiceAccount: a pod runs as an account that exists, gets its token and its pull secrets, and uses only the secrets
//! that a strict account lists.

use std::collections::HashSet;
use std::time::Duration;

use keelson_api::core::v1::{Container, ContainerMut, Pod, PodMut, PodSpec, ServiceAccount, VOLUME};
use keelson_kinds::core::pod::{is_mirror, references};
use keelson_object::schema::Type;
use keelson_object::view::set_member;
use keelson_registry::generated_name;

use crate::prelude::*;

const DEFAULT: &str = "default";
const VOLUME_PREFIX: &str = "kube-api-access-";
const MOUNT_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// A controller makes the default account a moment after its namespace, so a pod waits for it this often and this long.
const DEFAULT_RETRIES: usize = 10;
const RETRY_PAUSE: Duration = Duration::from_millis(100);

struct ServiceAccounts {
    accounts: Collection,
    /// The volume with the token, less its name.
    volume: Value,
}

pub(crate) fn build(surroundings: &Surroundings) -> Built {
    // An expiry of just 3607 seconds is the sign for the issuer that it may extend the token.
    let volume = value!({"projected": {"defaultMode": 420, "sources": [
        {"serviceAccountToken": {"path": "token", "expirationSeconds": 3607}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}]}}
    ]}});
    let volume = keelson_object::conform(Type::Struct(&VOLUME), &volume).map_err(Status::internal)?.object;
    Ok(Box::new(ServiceAccounts { accounts: surroundings.registry.collection("v1", "serviceaccounts")?, volume }))
}

impl ServiceAccounts {
    async fn account_of(&self, review: &Review<'_>, pod: &Object) -> Result<Object, Status> {
        let (namespace, name) = (&review.call.namespace, pod.view::<Pod<'_>>().spec().service_account_name().get());
        if name.is_empty() {
            let why = format!("no service account specified for pod {namespace}/{}", pod.name());
            return Err(forbidden(review, Some(pod), why));
        }
        for attempt in 0..=if name == DEFAULT { DEFAULT_RETRIES } else { 0 } {
            if attempt > 0 {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
            if let Some(account) = consult::object(&self.accounts, namespace, name).await? {
                return Ok(account);
            }
        }
        let why =
            format!("error looking up service account {namespace}/{name}: serviceaccount {} not found", Quoted(name));
        Err(forbidden(review, Some(pod), why))
    }

    fn inherit(&self, mut pod: PodMut<'_>, account: ServiceAccount<'_>) {
        let own = pod.view().spec().automount_service_account_token().get();
        if own.or(account.automount_service_account_token().get()).unwrap_or(true) {
            self.mount_token(&mut pod);
        }
        if pod.view().spec().image_pull_secrets().is_empty() {
            pod.spec().image_pull_secrets().copy_from(account.image_pull_secrets());
        }
    }

    fn mount_token(&self, pod: &mut PodMut<'_>) {
        let present = pod.view().spec().volumes().iter().find(|volume| volume.name().starts_with(VOLUME_PREFIX));
        let present = present.map(|volume| Text::from(volume.name()));
        let name = present.clone().unwrap_or_else(|| generated_name(VOLUME_PREFIX));
        let (mut spec, mut mounted) = (pod.spec(), false);
        let mut mount = |mut container: ContainerMut<'_>| {
            if !container.view().volume_mounts().iter().any(|mount| mount.mount_path() == MOUNT_PATH) {
                let mut mount = container.volume_mounts().push_new();
                mount.name().set(name.clone());
                mount.read_only().set(true);
                mount.mount_path().set(MOUNT_PATH);
                mounted = true;
            }
        };
        spec.init_containers().into_iter().for_each(&mut mount);
        spec.containers().into_iter().for_each(&mut mount);
        if mounted && present.is_none() {
            let mut volume = self.volume.clone();
            set_member(&mut volume, "name", Some(&name.into()));
            spec.volumes().push(volume);
        }
    }
}

impl Plugin for ServiceAccounts {
    fn handles(&self, review: &Review<'_>) -> bool {
        creates(review, "pods") || (review.call.subresource == "ephemeralcontainers" && is_about(review, "pods"))
    }

    fn mutate<'a>(&'a self, review: Review<'a>, object: Option<&'a mut Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object.filter(|_| review.old.is_none()) else { return Ok(()) };
            // A mirror pod must stay as the kubelet runs it.
            if is_mirror(pod.meta()) {
                return check_mirror(pod.view()).map_err(|why| forbidden(&review, Some(pod), why));
            }
            if pod.view::<Pod<'_>>().spec().service_account_name().is_empty() {
                pod.edit::<PodMut<'_>>().spec().service_account_name().set(DEFAULT);
                pod.edit::<PodMut<'_>>().spec().service_account().set(DEFAULT);
            }
            let account = self.account_of(&review, pod).await?;
            self.inherit(pod.edit(), account.view());
            check_secrets(&review, pod, account.view())
        })
    }

    fn validate<'a>(&'a self, review: Review<'a>, object: Option<&'a Object>) -> Verdict<'a> {
        Box::pin(async move {
            let Some(pod) = object else { return Ok(()) };
            if review.old.is_none() && is_mirror(pod.meta()) {
                return check_mirror(pod.view()).map_err(|why| forbidden(&review, object, why));
            }
            let account = self.account_of(&review, pod).await?;
            check_secrets(&review, pod, account.view())
        })
    }
}

fn check_mirror(pod: Pod<'_>) -> Result<(), &'static str> {
    let mut projections = pod.spec().volumes().iter().flat_map(|volume| volume.projected().or_zero().sources());
    if !pod.spec().service_account_name().is_empty() {
        Err("a mirror pod may not reference service accounts")
    } else if references(pod).iter().any(|(resource, _)| *resource == "secrets") {
        Err("a mirror pod may not reference secrets")
    } else if projections.any(|source| source.service_account_token().is_set()) {
        Err("a mirror pod may not use ServiceAccountToken volume projections")
    } else {
        Ok(())
    }
}

fn check_secrets(review: &Review<'_>, pod: &Object, account: ServiceAccount<'_>) -> Result<(), Status> {
    let strict = account.metadata().annotations().lookup("kubernetes.io/enforce-mountable-secrets");
    if !matches!(strict, Some("1" | "t" | "T" | "true" | "True" | "TRUE")) {
        return Ok(());
    }
    let Some((usage, kind)) = unlisted_secret(pod.view::<Pod<'_>>().spec(), account, review.old.is_some()) else {
        return Ok(());
    };
    let account = account.metadata().name();
    let why = format!("{usage} is not allowed because service account {account} does not reference that {kind}");
    Err(forbidden(review, Some(pod), why))
}

/// The first use of a secret that the account does not list, and the kind of secret.
fn unlisted_secret(spec: PodSpec<'_>, account: ServiceAccount<'_>, ephemeral: bool) -> Option<(String, &'static str)> {
    let listed: HashSet<_> = account.secrets().iter().map(|secret| secret.name().get()).collect();
    let unlisted = |usage: std::fmt::Arguments<'_>, name: &str| {
        (!listed.contains(name)).then(|| (format!("{usage} secret.secretName=\"{name}\""), "secret"))
    };
    let in_container = |role: &str, container: Container<'_>| {
        let name = container.name();
        let in_variable = container.env().iter().find_map(|variable| {
            let secret = variable.value_from().or_zero().secret_key_ref().some()?.name();
            unlisted(format_args!("{role} {name} with envVar {} referencing", variable.name()), &secret)
        });
        let mut sources = container.env_from().iter().flat_map(|source| source.secret_ref());
        in_variable.or_else(|| {
            sources.find_map(|secret| unlisted(format_args!("{role} {name} with envFrom referencing"), &secret.name()))
        })
    };
    if ephemeral {
        return spec
            .ephemeral_containers()
            .iter()
            .find_map(|container| in_container("ephemeral container", container.cast()));
    }
    let pullable: HashSet<_> = account.image_pull_secrets().iter().map(|secret| secret.name().get()).collect();
    let mut volumes = spec.volumes().iter().flat_map(|volume| volume.secret());
    volumes
        .find_map(|secret| unlisted(format_args!("volume with"), &secret.secret_name()))
        .or_else(|| spec.init_containers().iter().find_map(|container| in_container("init container", container)))
        .or_else(|| spec.containers().iter().find_map(|container| in_container("container", container)))
        .or_else(|| {
            let mut names = spec.image_pull_secrets().iter().map(|secret| secret.name().get()).enumerate();
            let (index, name) = names.find(|(_, name)| !pullable.contains(name))?;
            Some((format!("imagePullSecrets[{index}].name=\"{name}\""), "imagePullSecret"))
        })
}
