//! The flags for undoing harm: history, revocation and skipping webhooks.

use keelson_server::config::{Extras, Retention};

use super::Flags;

fn webhook_pattern(text: &str) -> Result<String, &'static str> {
    let is_name = |part: &str| {
        part == "*" || (!part.is_empty() && part.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._:".contains(&b)))
    };
    let text = text.trim();
    text.splitn(2, '/')
        .all(is_name)
        .then(|| text.into())
        .ok_or("write WEBHOOK, CONFIGURATION/WEBHOOK or CONFIGURATION/*")
}

impl Flags {
    pub(super) fn recovery(&mut self, extras: &mut Extras) {
        extras.revocation_file = self.path("client-revocation-file");
        extras.skipped_webhooks = self.each("skip-admission-webhooks", webhook_pattern);
        let mut retention = Retention::default();
        retention.age = self.duration("history-max-age");
        retention.bytes = u64::from(self.number::<u32>("history-max-size", "give a number of MiB, from 0")) << 20;
        extras.history = self.is_on("history").then_some(retention);
        for limit in ["history-max-age", "history-max-size"] {
            if self.is_given(limit) && (extras.history.is_none() || self.is_given("etcd-servers")) {
                self.mistakes.push(format!("--{limit} needs --history and the embedded store"));
            }
        }
    }
}
