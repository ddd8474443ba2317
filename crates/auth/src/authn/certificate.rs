//! Client certificates: the common name is the user, and the organizations are the groups.

use std::future::ready;
use std::marker::PhantomData;
use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use keelson_net::{Live, Peer, TrustStore, Usage, Verified, unix_now};
use keelson_telemetry::metrics::{Family, Histogram};
use smol_str::format_smolstr;

use super::{Authenticator, Credentials, Outcome, Unauthorized};
use crate::User;

const CREDENTIAL_ID: &str = "authentication.kubernetes.io/credential-id";

static EXPIRY: Family<Histogram, 0> = Family::bucketed(
    "apiserver_client_certificate_expiration_seconds",
    [],
    &[
        0.0,
        1800.0,
        3600.0,
        7200.0,
        21600.0,
        43200.0,
        86400.0,
        172_800.0,
        345_600.0,
        604_800.0,
        2_592_000.0,
        7_776_000.0,
        15_552_000.0,
        31_104_000.0,
    ],
    "Seconds until the certificate of an authenticated request expires.",
);

/// Authenticates by a certificate from a trusted authority.
pub struct ClientCertificates(Chains<Self>);

/// Judges chains against one bundle, once for each connection. `Owner` keeps the memos of two bundles apart.
pub(super) struct Chains<Owner> {
    trust: Live<TrustStore>,
    reads_uids: bool,
    owner: PhantomData<fn(Owner)>,
}

/// A connection's outcome, which stands for one bundle and one span of time.
#[derive(Clone)]
struct Verdict {
    trust: Arc<TrustStore>,
    seconds: RangeInclusive<i64>,
    outcome: Outcome,
}

impl ClientCertificates {
    /// Accepts chains that lead to `trust`.
    pub fn new(trust: Live<TrustStore>) -> Self {
        Self(Chains::new(trust))
    }

    /// Sets whether the UID in a certificate's subject is the user's. By default it is.
    pub fn reading_uids(self, reads_uids: bool) -> Self {
        Self(Chains { reads_uids, ..self.0 })
    }
}

/// What a connection remembers for one owner.
type Memo<Owner> = (Option<Verdict>, PhantomData<fn(Owner)>);

impl<Owner: 'static> Chains<Owner> {
    pub fn new(trust: Live<TrustStore>) -> Self {
        Self { trust, reads_uids: true, owner: PhantomData }
    }

    /// The holder of the connection's certificate, if it has one.
    pub fn holder(&self, peer: &Peer) -> Outcome {
        if peer.chain().is_empty() { Ok(None) } else { self.judge(peer, unix_now()) }
    }

    fn judge(&self, peer: &Peer, now: i64) -> Outcome {
        let trust = self.trust.get();
        peer.memo(|(memo, _): &mut Memo<Owner>| {
            memo.take_if(|verdict| !Arc::ptr_eq(&verdict.trust, &trust) || !verdict.seconds.contains(&now));
            let verdict = memo.get_or_insert_with(|| {
                let (seconds, outcome) = match trust.verify(peer.chain(), Usage::Client, now) {
                    Ok(holder) => (holder.not_before..=holder.not_after, user(holder, self.reads_uids)),
                    Err(error) => (now..=now, Err(Unauthorized(error.to_string().into()))),
                };
                Verdict { trust, seconds, outcome }
            });
            if verdict.outcome.is_ok() {
                EXPIRY.with([]).observe((verdict.seconds.end() - now) as f64);
            }
            verdict.outcome.clone()
        })
    }
}

fn user(holder: Verified, reads_uids: bool) -> Outcome {
    if holder.common_name.is_empty() {
        return Err(Unauthorized("the client certificate has no common name".into()));
    }
    let mut user = User::new(holder.common_name, holder.organizations).authenticated();
    match holder.uids.as_slice() {
        _ if !reads_uids => {}
        [] => {}
        [uid] if !uid.is_empty() => user.uid = uid.into(),
        _ => return Err(Unauthorized("the client certificate has an empty UID, or several".into())),
    }
    user.extra.insert(CREDENTIAL_ID.into(), vec![format_smolstr!("X509SHA256={}", holder.fingerprint)]);
    Ok(Some(Arc::new(user)))
}

impl Authenticator for ClientCertificates {
    fn authenticate<'a>(&'a self, credentials: &'a Credentials<'a>) -> BoxFuture<'a, Outcome> {
        Box::pin(ready(self.0.holder(credentials.peer)))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use keelson_net::issue::{Authority, Subject};

    use super::*;

    #[test]
    fn a_connection_is_verified_once_and_loses_its_user_when_the_certificate_expires() {
        let folder = tempfile::tempdir().unwrap();
        let (ca, leaf) = (folder.path().join("ca"), folder.path().join("leaf"));
        let (authority, files) = Authority::generate("ca", Duration::from_hours(9)).unwrap();
        let lifetime = Duration::from_hours(1);
        let subject =
            Subject { common_name: "carol", organization: Some("dev"), hosts: &[], usage: Usage::Client, lifetime };
        std::fs::write(&ca, files.certificate).unwrap();
        std::fs::write(&leaf, authority.issue(subject).unwrap().certificate).unwrap();
        let peer = Peer::new(([127, 0, 0, 1], 1).into(), keelson_net::pem::certificates(&leaf).unwrap());
        let certificates = ClientCertificates::new(TrustStore::load(&ca).unwrap().into());

        let now = unix_now();
        let user = certificates.0.judge(&peer, now).unwrap().unwrap();
        assert_eq!(user.name, "carol");
        assert_eq!(user.groups, ["dev", "system:authenticated"]);
        assert_eq!(user.extra[CREDENTIAL_ID][0].len(), "X509SHA256=".len() + 64);
        assert!(Arc::ptr_eq(&user, &certificates.0.judge(&peer, now + 60).unwrap().unwrap()));
        assert!(certificates.0.judge(&peer, now + 3601).is_err());

        assert!(certificates.0.judge(&peer, now).is_ok());
        std::fs::write(&ca, Authority::generate("ca", lifetime).unwrap().1.certificate).unwrap();
        assert!(ClientCertificates::new(TrustStore::load(&ca).unwrap().into()).0.judge(&peer, now).is_err());
    }
}
