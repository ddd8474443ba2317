//! The volumes of a pod. The sources that PersistentVolumes have too are in [`super::sources`].

use std::collections::{HashMap, HashSet};

use keelson_api::core::v1::{
    CSIVolumeSource, DownwardAPIVolumeFile, EmptyDirVolumeSource, EphemeralVolumeSource, GitRepoVolumeSource,
    ImageVolumeSource, KeyToPath, PersistentVolumeClaimVolumeSource, ProjectedVolumeSource,
    ServiceAccountTokenProjection, Volume,
};
use keelson_object::Quoted;
use keelson_object::view::{Int, Node, Opt, Seq};

use super::containers::PULL_POLICIES;
use super::spec::Scope;
use super::{environment, members_among, sources};
use crate::core::persistent_volume_claim;
use crate::prelude::*;

/// The volumes that are valid, by name. To a container, one that is not valid is not there.
pub(super) type Volumes<'a> = HashMap<&'a str, Volume<'a>>;

/// Of several sources, the first in this order counts and the others are refused.
const SOURCES: &[&str] = &[
    "emptyDir",
    "hostPath",
    "gitRepo",
    "gcePersistentDisk",
    "awsElasticBlockStore",
    "secret",
    "nfs",
    "iscsi",
    "glusterfs",
    "flocker",
    "persistentVolumeClaim",
    "rbd",
    "cinder",
    "cephfs",
    "quobyte",
    "downwardAPI",
    "fc",
    "flexVolume",
    "configMap",
    "azureFile",
    "vsphereVolume",
    "photonPersistentDisk",
    "portworxVolume",
    "azureDisk",
    "storageos",
    "projected",
    "scaleIO",
    "csi",
    "ephemeral",
    "image",
];

pub(super) fn validate<'a>(scope: Scope<'a>, report: &mut Report) -> Volumes<'a> {
    let pod = scope.pod.map(|meta| meta.name().get()).filter(|name| !name.is_empty());
    let ephemeral = scope.spec.volumes().iter().filter(|volume| volume.ephemeral().is_set());
    let generated: HashSet<_> = ephemeral.filter_map(|volume| pod.and(Some(volume.name().get()))).collect();
    let mut valid = Volumes::new();
    for volume in scope.spec.volumes() {
        let name = volume.name();
        let passes = report.passes(|report| {
            source(volume, scope, report);
            rules::required_name(name, names::dns_label, report);
            if valid.contains_key(name.get()) {
                report.duplicate(name);
            }
        });
        if passes {
            valid.insert(name.get(), volume);
        }
        let claim = volume.persistent_volume_claim().or_zero().claim_name();
        if pod.and_then(|pod| claim.strip_prefix(pod)?.strip_prefix('-')).is_some_and(|rest| generated.contains(rest)) {
            report.invalid(claim, "must not reference a PVC that gets created for an ephemeral volume");
        }
    }
    valid
}

fn source(volume: Volume<'_>, scope: Scope<'_>, report: &mut Report) {
    let mut stated = members_among(volume.cast(), SOURCES);
    match stated.next() {
        Some((name, source)) => one_source(name, source, volume, scope, report),
        None => report.required(volume, "must specify a volume type"),
    }
    for (name, _) in stated {
        let spelt = match name {
            "cephfs" => "cephFS",
            "downwardAPI" => "downwarAPI",
            _ => name,
        };
        report.forbidden(volume.place().child(spelt), "may not specify more than 1 volume type");
    }
    let iscsi = volume.iscsi().or_zero();
    if iscsi.initiator_name().is_set() && volume.name().len() + iscsi.target_portal().len() >= 64 {
        report.invalid(
            volume.name(),
            "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.",
        );
    }
}

fn one_source(name: &str, source: Node<'_>, volume: Volume<'_>, scope: Scope<'_>, report: &mut Report) {
    match name {
        "emptyDir" => empty_dir(source.cast(), report),
        "hostPath" => sources::host_path(source.cast(), report),
        "gitRepo" => git_repo(source.cast(), report),
        "gcePersistentDisk" => {
            sources::gce_persistent_disk(source.reported_at(volume.place().child("persistentDisk")).cast(), report);
        }
        "awsElasticBlockStore" => sources::aws_elastic_block_store(source.cast(), report),
        "secret" => {
            let secret = volume.secret().or_zero();
            keyed_files(secret.secret_name(), secret.items(), report);
            file_mode(secret.default_mode(), report);
        }
        "configMap" => {
            let map = volume.config_map().or_zero();
            keyed_files(map.name(), map.items(), report);
            file_mode(map.default_mode(), report);
        }
        "downwardAPI" => {
            let downward = volume.downward_api().or_zero();
            file_mode(downward.default_mode(), report);
            downward.items().iter().for_each(|file| downward_file(file.reported_at(downward), report));
        }
        "nfs" => sources::nfs(source.cast(), report),
        "iscsi" => sources::iscsi(source.cast(), report),
        "glusterfs" => sources::glusterfs(source.cast(), report),
        "flocker" => sources::flocker(source.cast(), report),
        "persistentVolumeClaim" => {
            _ = report.require(source.cast::<PersistentVolumeClaimVolumeSource<'_>>().claim_name())
        }
        "rbd" => sources::rbd(source.cast(), report),
        "cinder" => sources::cinder(source.cast(), report),
        "cephfs" => sources::cephfs(source.cast(), report),
        "quobyte" => sources::quobyte(source.cast(), report),
        "fc" => sources::fc(source.cast(), report),
        "flexVolume" => sources::flex_volume(source.cast(), report),
        "azureFile" => sources::azure_file(source.cast(), report),
        "vsphereVolume" => sources::vsphere_volume(source.cast(), report),
        "photonPersistentDisk" => sources::photon_persistent_disk(source.cast(), report),
        "portworxVolume" => sources::portworx_volume(source.cast(), report),
        "azureDisk" => sources::azure_disk(source.cast(), report),
        "storageos" => sources::storageos(source.cast(), report),
        "projected" => projected(source.cast(), report),
        "scaleIO" => sources::scale_io(source.cast(), report),
        "csi" => csi(source.cast(), report),
        "ephemeral" => ephemeral(source.cast(), volume.name(), scope, report),
        _ => image(source.cast(), scope, report),
    }
}

/// A path that stays below where it starts.
pub(super) fn descending_path(path: Str<'_>, report: &mut Report) {
    if path.starts_with('/') {
        report.invalid(path, "must be a relative path");
    }
    sources::no_backsteps(path, report);
}

/// The kubelet keeps names that start with `..` for itself.
fn file_path(path: Str<'_>, report: &mut Report) {
    report.require(path);
    descending_path(path, report);
    if path.starts_with("..") && !path.starts_with("../") {
        report.invalid(path, "must not start with '..'");
    }
}

fn file_mode<'a>(mode: Opt<'a, Int<'a>>, report: &mut Report) {
    rules::within(mode.or_zero(), 0..=0o777, "must be a number between 0 and 0777 (octal), both inclusive", report);
}

fn keyed_files<'a>(name: Str<'a>, items: Seq<'a, KeyToPath<'a>>, report: &mut Report) {
    report.require(name);
    for item in items {
        report.require(item.key());
        file_path(item.path(), report);
        file_mode(item.mode(), report);
    }
}

fn downward_file(file: DownwardAPIVolumeFile<'_>, report: &mut Report) {
    file_path(file.path(), report);
    match (file.field_ref().some(), file.resource_field_ref().some()) {
        (Some(field), resource) => {
            environment::field_reference(field, environment::FILE_FIELDS, report);
            if resource.is_some() {
                report.invalid_value(
                    file,
                    "resource",
                    "fieldRef and resourceFieldRef can not be specified simultaneously",
                );
            }
        }
        (None, Some(resource)) => environment::resource_reference(resource, true, report),
        (None, None) => report.required(file, "one of fieldRef and resourceFieldRef is required"),
    }
    file_mode(file.mode(), report);
}

fn projected(volume: ProjectedVolumeSource<'_>, report: &mut Report) {
    file_mode(volume.default_mode(), report);
    let mut paths = HashSet::new();
    let mut claim = |path, shown, report: &mut Report| {
        if !str::is_empty(path) && !paths.insert(path) {
            report.invalid_value(volume, shown, "conflicting duplicate paths");
        }
    };
    for source in volume.sources() {
        let secret = source.secret().some().map(|secret| (secret.name(), secret.items()));
        for (name, items) in secret.into_iter().chain(source.config_map().some().map(|map| (map.name(), map.items()))) {
            keyed_files(name, items, report);
            items.iter().for_each(|item| claim(item.path().get(), name, report));
        }
        for file in source.downward_api().or_zero().items() {
            downward_file(file.reported_at(source.downward_api()), report);
            claim(file.path().get(), file.path(), report);
        }
        report.check(source.service_account_token(), |one, report| token(one, volume, report));
        if source.as_node().members().count() > 1 {
            report.forbidden(source, "may not specify more than 1 volume type per source");
        }
    }
}

fn token(token: ServiceAccountTokenProjection<'_>, volume: ProjectedVolumeSource<'_>, report: &mut Report) {
    let seconds = token.expiration_seconds().or_zero();
    rules::within(seconds, 600..=i64::MAX, "may not specify a duration less than 10 minutes", report);
    rules::within(seconds, i64::MIN..=1 << 32, "may not specify a duration larger than 2^32 seconds", report);
    file_path(token.reported_at(volume).path(), report);
}

fn empty_dir(source: EmptyDirVolumeSource<'_>, report: &mut Report) {
    if source.size_limit().or_zero().get().sign() < 0 {
        report.forbidden(source.size_limit(), "SizeLimit field must be a valid resource quantity");
    }
}

fn git_repo(source: GitRepoVolumeSource<'_>, report: &mut Report) {
    report.require(source.repository());
    descending_path(source.directory(), report);
}

fn csi(source: CSIVolumeSource<'_>, report: &mut Report) {
    rules::driver_name(source.driver(), report);
    if let Some(secret) = source.node_publish_secret_ref().some() {
        let name = secret.name();
        if report.require(name) {
            report.spelling(name.reported_at(source.place().child("name")), names::dns_subdomain);
        }
    }
}

/// The claim is named after the pod and the volume, so its template has only labels and annotations.
fn ephemeral(source: EphemeralVolumeSource<'_>, volume: Str<'_>, scope: Scope<'_>, report: &mut Report) {
    if report.require(source.volume_claim_template()) {
        let template = source.volume_claim_template().or_zero();
        let meta = template.metadata();
        metadata::annotations(meta.annotations(), report);
        metadata::labels(meta.labels(), report);
        for (name, field) in meta.as_node().members() {
            if !matches!(name, "annotations" | "labels") && !field.as_value().is_null() {
                report.forbidden(field, "cannot be set");
            }
        }
        persistent_volume_claim::validate_spec(template.spec(), report);
    }
    if let Some(pod) = scope.pod.filter(|pod| !pod.name().is_empty() && !volume.is_empty()) {
        // A name that is too long for a pod has its own error, and is not repeated for each volume.
        let claim = format!("{}-{volume}", &pod.name()[..pod.name().floor_char_boundary(512)]);
        for fault in names::dns_subdomain(&claim) {
            report.invalid(volume, format_args!("PVC name {}: {fault}", Quoted(&claim)));
        }
    }
}

fn image(source: ImageVolumeSource<'_>, scope: Scope<'_>, report: &mut Report) {
    if scope.pod.is_some() {
        report.require(source.reference());
    }
    rules::required_choice(source.pull_policy(), PULL_POLICIES, report);
}
