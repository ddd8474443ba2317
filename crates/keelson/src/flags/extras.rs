//! From flags to the server's [`Extras`].

use std::num::NonZeroU64;

use keelson_server::config::Extras;

use super::Flags;

impl Flags {
    /// The settings, which are sound only if there are no [`Self::mistakes`] afterwards.
    pub fn extras(&mut self) -> Extras {
        let mut extras = Extras::default();
        extras.housekeeping = self.housekeeping(std::env::var_os(super::housekeeping::HOUSEKEEPING_VARIABLE));
        extras.egress_file = self.path("egress-selector-config-file");
        let kubelets = &mut extras.kubelets;
        kubelets.authority_file = self.path("kubelet-certificate-authority");
        kubelets.default_port =
            Some(self.number("kubelet-port", "give a port from 1 to 65535")).filter(|port| *port > 0);
        kubelets.connect_timeout = Some(self.duration("kubelet-timeout")).filter(|limit| !limit.is_zero());
        kubelets.max_bytes_per_second =
            NonZeroU64::new(self.number("max-connection-bytes-per-sec", "give a number of bytes, or 0 for no limit"));
        self.operation(&mut extras);
        extras
    }
}
