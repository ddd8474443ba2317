//! The volume sources that Pods and PersistentVolumes share. Where a PersistentVolume has a struct of its own with the
//! same field names, it is `cast` to the Pod's.

use keelson_api::core::v1::{
    AWSElasticBlockStoreVolumeSource, AzureDiskVolumeSource, AzureFileVolumeSource, CephFSVolumeSource,
    CinderVolumeSource, FCVolumeSource, FlexVolumeSource, FlockerVolumeSource, GCEPersistentDiskVolumeSource,
    GlusterfsVolumeSource, HostPathVolumeSource, ISCSIVolumeSource, NFSVolumeSource, PhotonPersistentDiskVolumeSource,
    PortworxVolumeSource, QuobyteVolumeSource, RBDVolumeSource, ScaleIOVolumeSource, StorageOSVolumeSource, VolumeMut,
    VsphereVirtualDiskVolumeSource,
};

use keelson_object::view::Int;

use super::within;
use crate::prelude::*;

/// The defaults of the shared sources in a Volume or a PersistentVolumeSpec.
pub fn default_shared<'a>(holder: &mut impl Editor<'a>) {
    let mut volume = VolumeMut::edit(holder.value_mut());
    if let Some(mut path) = volume.host_path().some() {
        path.type_().default_to("");
    }
    if let Some(mut iscsi) = volume.iscsi().some() {
        iscsi.iscsi_interface().default_to("default");
    }
    if let Some(mut rbd) = volume.rbd().some() {
        rbd.pool().default_to("rbd");
        rbd.user().default_to("admin");
        rbd.keyring().default_to("/etc/ceph/keyring");
    }
    if let Some(mut disk) = volume.azure_disk().some() {
        disk.caching_mode().default_to("ReadWrite");
        disk.kind().default_to("Shared");
        disk.fs_type().default_to("ext4");
        disk.read_only().default_to(false);
    }
    if let Some(mut scale_io) = volume.scale_io().some() {
        scale_io.storage_mode().default_to("ThinProvisioned");
        scale_io.fs_type().default_to("xfs");
    }
}

/// A path with no `..` in it.
pub fn no_backsteps(path: Str<'_>, report: &mut Report) {
    if path.split('/').any(|step| step == "..") {
        report.invalid(path, "must not contain '..'");
    }
}

/// A path on the node.
pub fn host_path(source: HostPathVolumeSource<'_>, report: &mut Report) {
    const TYPES: &[&str] =
        &["", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket"];
    if report.require(source.path()) {
        no_backsteps(source.path(), report);
        report.one_of(source.type_().or_zero(), TYPES);
    }
}

/// An iSCSI target.
pub fn iscsi(source: ISCSIVolumeSource<'_>, report: &mut Report) {
    iscsi_with(source, "must be valid format starting with iqn, eui, or naa", report);
}

/// An iSCSI target, with the message for a name of no known form.
pub fn iscsi_with(source: ISCSIVolumeSource<'_>, unknown_form: &str, report: &mut Report) {
    report.require(source.target_portal());
    if report.require(source.iqn()) {
        iscsi_name(source.iqn(), unknown_form, report);
    }
    within(source.lun(), 0..=255, report);
    if (source.chap_auth_discovery().get() || source.chap_auth_session().get()) && !source.secret_ref().is_set() {
        report.required(source.secret_ref(), "");
    }
    if let Some(initiator) = source.initiator_name().some() {
        iscsi_name(initiator.reported_at(source.place().child("initiatorname")), unknown_form, report);
    }
}

fn iscsi_name(name: Str<'_>, unknown_form: &str, report: &mut Report) {
    let is_id = |length: usize| {
        let mut id = name.chars().skip(4);
        id.clone().count() == length && id.all(|c| c.is_ascii_alphanumeric())
    };
    let valid = match name.get().get(..3) {
        Some("iqn") => is_iqn(&name),
        Some("eui") => is_id(16),
        Some("naa") => is_id(32),
        _ => return report.invalid(name, unknown_form),
    };
    if !valid {
        report.invalid(name, "must be valid format");
    }
}

/// `iqn.2001-04.com.example:anything`.
fn is_iqn(name: &str) -> bool {
    let Some((authority, own)) = name.split_once(':') else { return false };
    let dated = authority.len() > 12
        && authority
            .bytes()
            .zip(*b"iqn.0000-00.")
            .all(|(byte, shape)| byte == shape || (shape == b'0' && byte.is_ascii_digit()));
    dated
        && authority.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
        && !own.is_empty()
        && !own.contains(|c: char| c.is_ascii_whitespace() || ",;*&$|".contains(c))
}

/// A Fibre Channel volume.
pub fn fc(source: FCVolumeSource<'_>, report: &mut Report) {
    let targets = source.target_wwns();
    match (targets.is_empty(), source.wwids().is_empty()) {
        (true, true) => report.required(targets, "must specify either targetWWNs or wwids, but not both"),
        (false, false) => report.invalid(targets, "targetWWNs and wwids can not be specified simultaneously"),
        _ => {}
    }
    match source.lun().some() {
        _ if targets.is_empty() => {}
        Some(lun) => within(lun, 0..=255, report),
        None => report.required(source.lun(), "lun is required if targetWWNs is specified"),
    }
}

/// A disk of Google Compute Engine.
pub fn gce_persistent_disk(source: GCEPersistentDiskVolumeSource<'_>, report: &mut Report) {
    report.require(source.pd_name());
    partition(source.partition(), report);
}

/// A volume of Amazon's Elastic Block Store.
pub fn aws_elastic_block_store(source: AWSElasticBlockStoreVolumeSource<'_>, report: &mut Report) {
    report.require(source.volume_id());
    partition(source.partition(), report);
}

/// Zero is the whole disk.
fn partition(number: Int<'_>, report: &mut Report) {
    if number != 0 {
        within(number, 1..=255, report);
    }
}

/// An NFS export.
pub fn nfs(source: NFSVolumeSource<'_>, report: &mut Report) {
    report.require(source.server());
    report.require(source.path());
    if !source.path().starts_with('/') {
        report.invalid(source.path(), "must be an absolute path");
    }
}

/// A Quobyte volume.
pub fn quobyte(source: QuobyteVolumeSource<'_>, report: &mut Report) {
    const PAIRS: &str = "must be a host:port pair or multiple pairs separated by commas";
    let registry = source.registry();
    if registry.is_empty() {
        report.required(registry, PAIRS);
    } else if source.tenant().len() > 64 {
        report.required(source.tenant(), "must be a UUID and may not exceed a length of 64 characters");
    } else {
        // One error for each bad pair would repeat the whole list each time.
        const MAX_ERRORS: usize = 16;
        let bad = registry.split(',').filter(|pair| !is_host_and_port(pair));
        bad.take(MAX_ERRORS).for_each(|_| report.invalid(registry, PAIRS));
    }
    report.require(source.volume());
}

fn is_host_and_port(text: &str) -> bool {
    text.rsplit_once(':').is_some_and(|(host, port)| {
        let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        !port.contains(['[', ']'])
            && bracketed.map_or(!host.contains([':', '[', ']']), |host| !host.contains(['[', ']']))
    })
}

/// A GlusterFS volume.
pub fn glusterfs(source: GlusterfsVolumeSource<'_>, report: &mut Report) {
    report.require(source.endpoints());
    report.require(source.path());
}

/// A Flocker dataset.
pub fn flocker(source: FlockerVolumeSource<'_>, report: &mut Report) {
    match (source.dataset_name().is_empty(), source.dataset_uuid().is_empty()) {
        (true, true) => report.required(source, "one of datasetName and datasetUUID is required"),
        (false, false) => {
            report.invalid_value(source, "resource", "datasetName and datasetUUID can not be specified simultaneously");
        }
        _ => {}
    }
    if source.dataset_name().contains('/') {
        report.invalid(source.dataset_name(), "must not contain '/'");
    }
}

/// A Ceph block device.
pub fn rbd(source: RBDVolumeSource<'_>, report: &mut Report) {
    report.require(source.monitors());
    report.require(source.image());
}

/// A Cinder volume, as a Pod states it.
pub fn cinder(source: CinderVolumeSource<'_>, report: &mut Report) {
    report.require(source.volume_id());
    report.check(source.secret_ref(), |secret, report| _ = report.require(secret.name()));
}

/// A Ceph file system.
pub fn cephfs(source: CephFSVolumeSource<'_>, report: &mut Report) {
    report.require(source.monitors());
}

/// A volume of a FlexVolume driver.
pub fn flex_volume(source: FlexVolumeSource<'_>, report: &mut Report) {
    report.require(source.driver());
    for (key, option) in source.options().iter() {
        let domain = format!(".{}", key.split('/').next().unwrap_or(key).to_lowercase());
        if domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io") {
            report.invalid_value(option, key, "kubernetes.io and k8s.io namespaces are reserved");
        }
    }
}

/// A share of Azure Files.
pub fn azure_file(source: AzureFileVolumeSource<'_>, report: &mut Report) {
    report.require(source.secret_name());
    report.require(source.share_name());
}

/// A disk of Azure.
pub fn azure_disk(source: AzureDiskVolumeSource<'_>, report: &mut Report) {
    const MANAGED: &str =
        "/subscriptions/{sub-id}/resourcegroups/{group-name}/providers/microsoft.compute/disks/{disk-id}";
    const BLOB: &str = "https://{account-name}.blob.core.windows.net/{container-name}/{disk-name}.vhd";
    report.require(source.disk_name());
    report.require(source.disk_uri());
    report.check(source.caching_mode(), |mode, report| _ = report.one_of(mode, &["None", "ReadOnly", "ReadWrite"]));
    if let Some(kind) = source.kind().some() {
        report.one_of(kind, &["Dedicated", "Managed", "Shared"]);
        let (prefix, form) = if kind == "Managed" { ("/subscriptions/", MANAGED) } else { ("https://", BLOB) };
        if !source.disk_uri().starts_with(prefix) {
            report.not_supported(source.disk_uri(), &[form]);
        }
    }
}

/// A vSphere disk.
pub fn vsphere_volume(source: VsphereVirtualDiskVolumeSource<'_>, report: &mut Report) {
    report.require(source.volume_path());
}

/// A Photon disk.
pub fn photon_persistent_disk(source: PhotonPersistentDiskVolumeSource<'_>, report: &mut Report) {
    report.require(source.pd_id());
}

/// A Portworx volume.
pub fn portworx_volume(source: PortworxVolumeSource<'_>, report: &mut Report) {
    report.require(source.volume_id());
}

/// A ScaleIO volume.
pub fn scale_io(source: ScaleIOVolumeSource<'_>, report: &mut Report) {
    for field in [source.gateway(), source.system(), source.volume_name()] {
        report.require(field);
    }
}

/// A StorageOS volume, as a Pod states it.
pub fn storageos(source: StorageOSVolumeSource<'_>, report: &mut Report) {
    if report.require(source.volume_name()) {
        report.spelling(source.volume_name(), names::dns_label);
    }
    if !source.volume_namespace().is_empty() {
        report.spelling(source.volume_namespace(), names::dns_label);
    }
    report.check(source.secret_ref(), |secret, report| _ = report.require(secret.name()));
}
