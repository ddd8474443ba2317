//! Opens the stores that the configuration names.

mod encryption;

use std::sync::Arc;

use keelson_net::{ClientOptions, Reloader, Trust, TrustStore, pem};
use keelson_registry::Storage as Stores;
use keelson_store::{EmbeddedStore, EtcdStore, Limits, Place, Store};

use crate::config::{Etcd, Extras, Storage};
use crate::{StartError, tls};

/// What is written so often that it would crowd everything else out of the history.
const EPHEMERAL: [&str; 3] = ["/registry/leases/", "/registry/events/", "/registry/masterleases/"];

pub(crate) async fn open(embedded: &Storage, extras: &Extras, reloader: &Reloader) -> Result<Stores, StartError> {
    // First, so that a mistake in it leaves no new store behind.
    let encryption = encryption::load(&extras.encoding, reloader).map_err(StartError::new)?;
    let mut retention = extras.history.clone().unwrap_or_default();
    retention.except.extend(EPHEMERAL.map(String::from));
    let alone = |place| {
        let store = EmbeddedStore::open_at(place, Limits::default(), Some(retention));
        store.map(|store| Stores::new(Arc::new(store))).map_err(StartError::new)
    };
    let stores = match (&extras.etcd, embedded) {
        (Some(etcd), _) => Box::pin(connect(etcd, reloader)).await?,
        (None, Storage::Folder(folder)) => alone(Place::Folder(folder))?,
        (None, Storage::UnsyncedFolder(folder)) => alone(Place::UnsyncedFolder(folder))?,
        (None, Storage::Memory) => alone(Place::Memory)?,
    };
    Ok(stores.with_encryption(encryption).with_json(extras.encoding.json))
}

async fn connect(etcd: &Etcd, reloader: &Reloader) -> Result<Stores, StartError> {
    let identity = etcd.identity.as_ref().map(|files| tls::identity(files, reloader)).transpose()?;
    let authorities = etcd.ca_file.as_deref().map(pem::certificates_text).transpose().map_err(StartError::new)?;
    let tls = || {
        let bundle = authorities.as_ref().and_then(|text| TrustStore::from_pem(text.as_bytes()));
        let trust = bundle.map_or(Trust::System, Trust::Bundle);
        let options = ClientOptions { trust, identity: identity.clone(), ..ClientOptions::default() };
        (identity.is_some() || authorities.is_some()).then_some(options)
    };
    let failed =
        |flag, error| StartError::new(format_args!("{error}; check {flag}, the TLS files, and that etcd runs"));
    let connect = |options| EtcdStore::connect_through(&reloader.egress().etcd, options, tls);
    let main = connect(etcd.options.clone()).await.map_err(|error| failed("--etcd-servers", error))?;
    let mut connected: Vec<(_, Arc<dyn Store>)> = vec![(&etcd.options.endpoints, Arc::new(main))];
    let mut stores = Stores::new(connected[0].1.clone());
    for moved in &etcd.overrides {
        let store = match connected.iter().find(|(endpoints, _)| **endpoints == moved.endpoints) {
            Some((_, store)) => store.clone(),
            None => {
                let mut options = etcd.options.clone();
                options.endpoints.clone_from(&moved.endpoints);
                Arc::new(connect(options).await.map_err(|error| failed("--etcd-servers-overrides", error))?)
            }
        };
        connected.push((&moved.endpoints, store.clone()));
        stores = stores.with_override(&moved.group, &moved.plural, store);
    }
    Ok(stores)
}
