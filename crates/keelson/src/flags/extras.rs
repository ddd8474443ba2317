//! From flags to the server's [`Extras`].

use std::num::NonZeroU64;

use keelson_server::config::Extras;

use super::{Flags, Kind, normalise, serving};

impl Flags {
    /// The settings, which are sound only if there are no [`Self::mistakes`] afterwards.
    pub fn extras(&mut self) -> Extras {
        let mut extras = Extras::default();
        extras.housekeeping = self.housekeeping(std::env::var_os(super::housekeeping::HOUSEKEEPING_VARIABLE));
        extras.egress_file = self.path("egress-selector-config-file");
        extras.runtime_config = self.each("runtime-config", api_switch);
        extras.ignore_propagation = !self.is_on("enable-garbage-collector");
        let http = &mut extras.http;
        http.cors_origins = self.list("cors-allowed-origins");
        http.hsts_directives = self.each("strict-transport-security-directives", serving::hsts_directive);
        http.goaway_chance = self.each("goaway-chance", serving::goaway_chance).pop().unwrap_or_default();
        http.external_host = self.text("external-hostname");
        http.pass_redirects = !self.is_on("aggregator-reject-forwarding-redirect");
        let kubelets = &mut extras.kubelets;
        kubelets.authority_file = self.path("kubelet-certificate-authority");
        kubelets.default_port =
            Some(self.number("kubelet-port", "give a port from 1 to 65535")).filter(|port| *port > 0);
        kubelets.connect_timeout = Some(self.duration("kubelet-timeout")).filter(|limit| !limit.is_zero());
        kubelets.max_bytes_per_second =
            NonZeroU64::new(self.number("max-connection-bytes-per-sec", "give a number of bytes, or 0 for no limit"));
        self.operation(&mut extras);
        self.recovery(&mut extras);
        (extras.etcd, extras.encoding) = (self.etcd(), self.encoding());
        extras.endpoint_reconciler = self.endpoint_reconciler();
        extras
    }
}

/// A key without a value is turned on.
fn api_switch(text: &str) -> Result<(String, bool), &'static str> {
    let (key, value) =
        text.split_once('=').filter(|(_, value)| !value.is_empty()).unwrap_or((text.trim_end_matches('='), "true"));
    let value = normalise(Kind::Bool, value.trim()).map_err(|_| "write GROUP/VERSION=true or GROUP/VERSION=false")?;
    Ok((key.trim().to_owned(), value == ["true"]))
}
