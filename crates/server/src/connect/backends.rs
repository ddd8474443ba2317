//! The clients for kubelets and workloads.

use keelson_net::{Client, ClientOptions, Live, Reloader, Trust, TrustStore};
use tokio::sync::watch;

use crate::config::{Kubelets, Outbound};
use crate::streams::Pace;
use crate::{StartError, tls};

const KUBELET_PORT: u16 = 10250;

pub(crate) struct Backends {
    pub(super) kubelet: Live<Client>,
    /// For a log that is asked for with `insecureSkipTLSVerifyBackend`.
    pub(super) unverified_kubelet: Client,
    /// It has no certificate to show, and no authority by which to check one.
    pub(super) workload: Client,
    pub(super) address_types: Vec<String>,
    /// For a node that states none.
    pub(super) kubelet_port: u16,
    pub(super) pace: Pace,
    pub(super) stopping: watch::Sender<bool>,
}

impl Backends {
    pub fn new(outbound: &Outbound, kubelets: &Kubelets, reloader: &Reloader) -> Result<Self, StartError> {
        let identity = outbound.kubelet_identity.as_ref().map(|files| tls::identity(files, reloader)).transpose()?;
        let cluster = reloader.egress().cluster.clone();
        let dialer = kubelets.connect_timeout.into_iter().fold(cluster.clone(), keelson_net::Dialer::within);
        let kubelet = move |trust| {
            let client = Client::new(ClientOptions { trust, identity: identity.clone(), ..ClientOptions::default() });
            client.map(|client| client.through(&dialer)).map_err(|why| why.to_string())
        };
        let unverified_kubelet = kubelet(Trust::Anyone).map_err(StartError::new)?;
        let kubelet = match kubelets.authority_file.clone() {
            Some(file) => reloader.follow(vec![file.clone()], move |_| {
                kubelet(Trust::Bundle(TrustStore::load(&file).map_err(|why| why.to_string())?))
            }),
            None => Ok(unverified_kubelet.clone().into()),
        };
        let workload = Client::new(ClientOptions { trust: Trust::Anyone, ..ClientOptions::default() });
        Ok(Self {
            kubelet: kubelet.map_err(StartError::new)?,
            unverified_kubelet,
            workload: workload.map_err(StartError::new)?.through(&cluster),
            address_types: outbound.kubelet_address_types.clone(),
            kubelet_port: kubelets.default_port.unwrap_or(KUBELET_PORT),
            pace: Pace(kubelets.max_bytes_per_second),
            stopping: watch::Sender::new(false),
        })
    }

    /// Breaks off the logs that are being followed, which would otherwise hold up a server that stops.
    pub fn end_logs(&self) {
        self.stopping.send_replace(true);
    }
}
