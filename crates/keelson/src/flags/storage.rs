//! The flags that say where and how objects are kept.

use keelson_server::config::{Encoding, EndpointReconciler, Etcd, EtcdEndpoint, EtcdOptions, EtcdOverride, Storage};

use super::Flags;

pub fn endpoint(url: &str) -> Result<EtcdEndpoint, &'static str> {
    EtcdEndpoint::parse(url.trim()).ok_or("give URLs such as https://127.0.0.1:2379 or unix:///run/etcd.sock")
}

fn etcd_override(text: &str) -> Result<EtcdOverride, &'static str> {
    let cure = "write group/resource#URL;URL, such as /events#https://127.0.0.1:2479";
    let (resource, urls) = text.split_once('#').ok_or(cure)?;
    let (group, plural) =
        resource.split_once('/').filter(|(_, plural)| !plural.is_empty() && !plural.contains('/')).ok_or(cure)?;
    let endpoints = urls.split(';').map(endpoint).collect::<Result<_, _>>()?;
    Ok(EtcdOverride { group: group.into(), plural: plural.into(), endpoints })
}

/// As kube-apiserver cleans it: `registry/` is `/registry`.
pub fn key_prefix(text: &str) -> Result<String, &'static str> {
    let parts = text.split('/').filter(|part| !matches!(*part, "" | "."));
    parts.map(|part| if part == ".." { Err("give a path such as /registry") } else { Ok(format!("/{part}")) }).collect()
}

impl Flags {
    /// The embedded store, which is used unless there is an etcd. `keelson up` always has a folder, for its certificates.
    pub(super) fn storage(&mut self) -> Storage {
        let (folder, in_memory, on_etcd) =
            (self.path("data-dir"), self.is_on("in-memory"), self.is_given("etcd-servers"));
        let chosen =
            [("--data-dir", folder.is_some() && !self.up), ("--in-memory", in_memory), ("--etcd-servers", on_etcd)];
        if let [first, second, ..] =
            chosen.iter().filter(|choice| choice.1).map(|choice| choice.0).collect::<Vec<_>>()[..]
        {
            self.mistakes.push(format!("{first} and {second} conflict; give one"));
        }
        if !on_etcd
            && (self.is_given("etcd-servers-overrides") || self.each("etcd-prefix", key_prefix) != ["/registry"])
        {
            self.mistakes.push(
                "--etcd-prefix and --etcd-servers-overrides need --etcd-servers; add that, or remove them".into(),
            );
        }
        if folder.is_none() && !in_memory && !on_etcd {
            self.mistakes
                .push("there is nowhere to keep objects; run keelson up, or give --data-dir or --etcd-servers".into());
        }
        folder.filter(|_| !in_memory).map_or(Storage::Memory, Storage::Folder)
    }

    pub(super) fn etcd(&mut self) -> Option<Etcd> {
        self.text("etcd-servers")?;
        let mut options = EtcdOptions::new(self.each("etcd-servers", endpoint));
        options.prefix = self.each("etcd-prefix", key_prefix).concat();
        options.compaction_interval = self.duration("etcd-compaction-interval");
        let reuse_seconds: u32 = self.number("lease-reuse-duration-seconds", "give seconds, from 0");
        options.lease_reuse = std::time::Duration::from_secs(reuse_seconds.into());
        for (limit, flag) in [
            (&mut options.health_timeout, "etcd-healthcheck-timeout"),
            (&mut options.readiness_timeout, "etcd-readycheck-timeout"),
        ] {
            *limit = Some(self.duration(flag)).filter(|given| !given.is_zero()).unwrap_or(*limit);
        }
        Some(Etcd {
            options,
            ca_file: self.path("etcd-cafile"),
            identity: self.pair("etcd-certfile", "etcd-keyfile"),
            overrides: self.each("etcd-servers-overrides", etcd_override),
        })
    }

    pub(super) fn encoding(&mut self) -> Encoding {
        let json = self.each("storage-media-type", |media_type| match media_type {
            "application/json" => Ok(true),
            "application/vnd.kubernetes.protobuf" => Ok(false),
            _ => Err("give application/vnd.kubernetes.protobuf or application/json"),
        });
        let encryption_file = self.path("encryption-provider-config");
        let reloads_encryption = self.is_on("encryption-provider-config-automatic-reload");
        if reloads_encryption && encryption_file.is_none() {
            self.mistakes
                .push("--encryption-provider-config-automatic-reload needs --encryption-provider-config".into());
        }
        Encoding { json: json == [true], encryption_file, reloads_encryption }
    }

    pub(super) fn endpoint_reconciler(&mut self) -> EndpointReconciler {
        let mut chosen = self.each("endpoint-reconciler-type", |name| match name {
            "lease" => Ok(EndpointReconciler::Lease),
            "none" => Ok(EndpointReconciler::None),
            _ => Err("give lease or none"),
        });
        chosen.pop().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str) -> (Option<Etcd>, Vec<String>) {
        let mut flags = Flags::parse(line.split(' ').map(Into::into));
        flags.config();
        (flags.extras().etcd, flags.mistakes)
    }

    #[test]
    fn etcd_is_described_as_for_kube_apiserver() {
        let (etcd, mistakes) = read(
            "--etcd-servers=https://a:1,https://b:1 --etcd-prefix=tenant//a/ --etcd-compaction-interval=0 \
             --storage-backend=etcd3 --etcd-servers-overrides=/events#http://c:1;http://d:1,apps/deployments#unix:///e",
        );
        assert_eq!(mistakes, [""; 0]);
        let etcd = etcd.unwrap();
        assert_eq!((etcd.options.endpoints.len(), etcd.options.prefix.as_str()), (2, "/tenant/a"));
        assert!(etcd.options.compaction_interval.is_zero());
        let moved: Vec<_> = etcd.overrides.iter().map(|one| (&*one.group, &*one.plural, one.endpoints.len())).collect();
        assert_eq!(moved, [("", "events", 2), ("apps", "deployments", 1)]);
    }

    #[test]
    fn storage_flags_that_cannot_be_honoured_are_mistakes() {
        for (line, expected) in [
            ("--etcd-servers=http://a:1 --data-dir=d", "--data-dir and --etcd-servers conflict"),
            ("--etcd-servers=a", "give URLs such as"),
            ("--etcd-servers=a:1 --etcd-certfile=c", "go together"),
            ("--etcd-servers=a:1 --etcd-servers-overrides=events#a:2", "write group/resource#URL"),
            ("--data-dir=d --etcd-prefix=/other", "need --etcd-servers"),
            ("--data-dir=d --storage-media-type=application/yaml", "or application/json"),
            ("--data-dir=d --encryption-provider-config-automatic-reload", "needs --encryption-provider-config"),
            ("--data-dir=d --endpoint-reconciler-type=master-count", "give lease or none"),
        ] {
            let mistakes = read(line).1;
            assert!(mistakes.len() == 1 && mistakes[0].contains(expected), "{line}: {mistakes:?}");
        }
    }
}
