//! Where a PersistentVolume's data is. Most sources follow the same rules as in a Pod.

use keelson_api::core::v1::{
    AzureFilePersistentVolumeSource, CSIPersistentVolumeSource, GlusterfsPersistentVolumeSource,
    ISCSIPersistentVolumeSource, LocalVolumeSource, PersistentVolumeSourceMut, PersistentVolumeSpec, SecretReference,
    StorageOSPersistentVolumeSource,
};
use keelson_object::view::Node;

use crate::core::pod::sources as shared;
use crate::prelude::*;

/// The most that the name of a volume and its iSCSI portal may add up to, with a colon between them.
const MAX_ISCSI_INTERFACE_BYTES: usize = 64;

type Rule = fn(Node<'_>, &mut Report);

/// Each source and its rule. Of several, the first here counts and the others are refused.
const SOURCES: &[(&str, Rule)] = &[
    ("hostPath", |source, report| shared::host_path(source.cast(), report)),
    ("gcePersistentDisk", |source, report| shared::gce_persistent_disk(at(source, "persistentDisk").cast(), report)),
    ("awsElasticBlockStore", |source, report| shared::aws_elastic_block_store(source.cast(), report)),
    ("glusterfs", |source, report| glusterfs(source.cast(), report)),
    ("flocker", |source, report| shared::flocker(source.cast(), report)),
    ("nfs", |source, report| shared::nfs(source.cast(), report)),
    ("rbd", |source, report| shared::rbd(source.cast(), report)),
    ("quobyte", |source, report| shared::quobyte(source.cast(), report)),
    ("cephfs", |source, report| shared::cephfs(source.cast(), report)),
    ("iscsi", |source, report| iscsi(source.cast(), report)),
    ("cinder", |source, report| cinder(source.cast(), report)),
    ("fc", |source, report| shared::fc(source.cast(), report)),
    ("flexVolume", |source, report| shared::flex_volume(source.cast(), report)),
    ("azureFile", |source, report| azure_file(source.cast(), report)),
    ("vsphereVolume", |source, report| shared::vsphere_volume(source.cast(), report)),
    ("photonPersistentDisk", |source, report| shared::photon_persistent_disk(source.cast(), report)),
    ("portworxVolume", |source, report| shared::portworx_volume(source.cast(), report)),
    ("azureDisk", |source, report| shared::azure_disk(source.cast(), report)),
    ("scaleIO", |source, report| shared::scale_io(source.cast(), report)),
    ("local", |source, report| local(source.cast(), report)),
    ("storageos", |source, report| storageos(source.cast(), report)),
    ("csi", |source, report| csi(source.cast(), report)),
];

const WITHOUT_MOUNT_OPTIONS: &[&str] =
    &["hostPath", "flocker", "fc", "flexVolume", "portworxVolume", "scaleIO", "local", "storageos", "csi"];

/// Each source that no kubelet mounts any more: its name in the warning, and the minor versions that retired it.
const RETIRED: &[(&str, &str, u8, u8)] = &[
    ("cephfs", "cephfs", 28, 31),
    ("photonPersistentDisk", "photonPersistentDisk", 11, 16),
    ("scaleIO", "scaleIO", 16, 22),
    ("storageos", "storageOS", 22, 25),
    ("glusterfs", "glusterfs", 25, 26),
    ("rbd", "rbd", 28, 31),
];

/// The reference misnames some sources in its errors.
fn at<'a>(source: Node<'a>, name: &'a str) -> Node<'a> {
    source.reported_at(source.place().parent().child(name))
}

fn present(spec: PersistentVolumeSpec<'_>) -> impl Iterator<Item = (&'static str, Node<'_>, Rule)> {
    let set = SOURCES.iter().filter(move |(name, _)| !spec.as_value().at(name).is_null());
    set.map(move |(name, rule)| (*name, Node::new(spec.as_value().at(name), spec.place().child(name)), *rule))
}

pub(super) fn validate(spec: PersistentVolumeSpec<'_>, volume_name: &str, report: &mut Report) {
    const ONLY_ONE: &str = "may not specify more than 1 volume type";
    let mut sources = present(spec).peekable();
    match sources.peek().map(|first| first.0) {
        None => report.required(spec, "must specify a volume type"),
        Some("local") => {
            _ = rules::require_because(spec.node_affinity(), "Local volume requires node affinity", report)
        }
        Some("iscsi") => validate_iscsi_interface(spec.iscsi().or_zero(), volume_name, report),
        Some(_) => {}
    }
    for (index, (name, source, rule)) in sources.enumerate() {
        match name {
            // The reference lets a FlexVolume stand beside an earlier source.
            _ if index == 0 || name == "flexVolume" => rule(source, report),
            "cephfs" => report.forbidden(at(source, "cephFS"), ONLY_ONE),
            _ => report.forbidden(source, ONLY_ONE),
        }
    }
}

/// The source is fixed, except that a CSI volume may gain the secret that expanding it needs.
pub(super) fn validate_update(spec: PersistentVolumeSpec<'_>, old: PersistentVolumeSpec<'_>, report: &mut Report) {
    let source_of = |spec: PersistentVolumeSpec<'_>| {
        let mut source = Value::Null;
        let mut edit = PersistentVolumeSourceMut::edit(&mut source);
        edit.copy_from(spec);
        if let Some(mut csi) =
            edit.csi().some().filter(|_| !old.csi().or_zero().controller_expand_secret_ref().is_set())
        {
            csi.controller_expand_secret_ref().clear();
        }
        source
    };
    let (source, before) = (source_of(spec), source_of(old));
    if !Node::of(&source).same(Node::of(&before)) {
        let (at, difference) =
            (spec.place().child("persistentvolumesource"), rules::difference(Node::of(&before), Node::of(&source)));
        report.forbidden(at, format_args!("{at} is immutable after creation\n{difference}"));
    }
}

pub(super) fn takes_mount_options(spec: PersistentVolumeSpec<'_>) -> bool {
    present(spec).any(|(name, ..)| !WITHOUT_MOUNT_OPTIONS.contains(&name))
}

pub(super) fn warn(spec: PersistentVolumeSpec<'_>, report: &mut Report) {
    for (_, shown, deprecated, removed) in RETIRED.iter().filter(|source| !spec.as_value().at(source.0).is_null()) {
        report.warn(
            spec.place().child(shown),
            format_args!("deprecated in v1.{deprecated}, non-functional in v1.{removed}+"),
        );
    }
}

fn glusterfs(source: GlusterfsPersistentVolumeSource<'_>, report: &mut Report) {
    shared::glusterfs(source.cast(), report);
    match source.endpoints_namespace().some() {
        Some(namespace) if namespace.is_empty() => {
            report.invalid(namespace, "if the endpointnamespace is set, it must be a valid namespace name");
        }
        Some(namespace) => report.spelling(namespace, names::dns_label),
        None => {}
    }
}

fn iscsi(source: ISCSIPersistentVolumeSource<'_>, report: &mut Report) {
    shared::iscsi_with(source.cast(), "must be valid format", report);
    report.check(source.secret_ref(), |secret, report| _ = report.require(secret.name()));
}

fn validate_iscsi_interface(source: ISCSIPersistentVolumeSource<'_>, volume_name: &str, report: &mut Report) {
    if source.initiator_name().is_set() && volume_name.len() + source.target_portal().len() >= MAX_ISCSI_INTERFACE_BYTES
    {
        let detail = "Total length of <volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified.";
        report.invalid(source.target_portal().reported_at(source.place().child("targetportal")), detail);
    }
}

fn cinder(source: keelson_api::core::v1::CinderPersistentVolumeSource<'_>, report: &mut Report) {
    shared::cinder(source.cast(), report);
    report.check(source.secret_ref(), |secret, report| _ = report.require(secret.namespace()));
}

fn azure_file(source: AzureFilePersistentVolumeSource<'_>, report: &mut Report) {
    shared::azure_file(source.cast(), report);
    report.check(source.secret_namespace(), |namespace, report| _ = report.require(namespace));
}

fn local(source: LocalVolumeSource<'_>, report: &mut Report) {
    report.require(source.path());
    shared::no_backsteps(source.path(), report);
}

fn storageos(source: StorageOSPersistentVolumeSource<'_>, report: &mut Report) {
    shared::storageos(source.cast(), report);
    report.check(source.secret_ref(), |secret, report| _ = report.require(secret.namespace()));
}

fn csi(source: CSIPersistentVolumeSource<'_>, report: &mut Report) {
    rules::driver_name(source.driver(), report);
    report.require(source.volume_handle());
    // The reference leaves `nodeStageSecretRef` unchecked.
    let secrets = [
        source.controller_publish_secret_ref(),
        source.controller_expand_secret_ref(),
        source.node_publish_secret_ref(),
        source.node_expand_secret_ref(),
    ];
    report.check(secrets.into_iter().flatten(), |secret: SecretReference<'_>, report| {
        rules::required_name(secret.name(), names::dns_subdomain, report);
        rules::required_name(secret.namespace(), names::dns_label, report);
    });
}
