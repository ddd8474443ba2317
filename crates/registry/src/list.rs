//! Get and list.

use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use keelson_api::Object;
use keelson_object::{Details, Quoted, Status, Text, json, names, value};
use keelson_store::Revision;

use crate::cache::{Snapshot, unavailable};
use crate::entry::key_of;
use crate::storage::Backend;
use crate::{Collection, Entry, Filter};

/// How long a read waits for a revision that has not been reached.
const CATCH_UP: Duration = Duration::from_secs(3);
const TOKEN_VERSION: &str = "meta.k8s.io/v1";
const TOKEN_TOO_OLD: &str = "The provided continue parameter is too old to display a consistent list result. You can start \
    a new list without the continue parameter, or use the continue token in this response to retrieve the remainder of the \
    results. Continuing with the provided token results in an inconsistent list - objects that were created, modified, or \
    deleted between the time the first chunk was returned and now may show up in the list.";

/// How new a read must be.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Freshness {
    /// It shows every write that was acknowledged before it began.
    #[default]
    Latest,
    /// It shows this revision or a later one. Zero takes whatever the cache has.
    AtLeast(Revision),
    /// It shows just this revision.
    Exactly(Revision),
}

/// Which page of which snapshot to list.
#[derive(Clone, Debug, Default)]
pub struct ListOptions {
    /// How new the list must be.
    pub freshness: Freshness,
    /// The most items to return; zero for all.
    pub limit: usize,
    /// The token from the page before.
    pub continue_token: String,
}

/// One page of a list.
#[derive(Clone, Debug, Default)]
pub struct Listing {
    /// The objects, in the order of their keys. They share their bytes with the cache.
    pub entries: Vec<Arc<Entry>>,
    /// The revision of the snapshot.
    pub revision: Revision,
    /// The token for the next page; empty after the last.
    pub continue_token: String,
    /// How many objects are left, if no selector makes that unknown.
    pub remaining: Option<usize>,
}

/// The place at which a list carries on. Its encoding is kube-apiserver's, so that replicas of both can share it.
struct Token {
    /// `None` once the snapshot has expired and the client settles for the latest.
    revision: Option<Revision>,
    /// The first key, within the namespace if the list is of one.
    start: String,
}

impl Token {
    fn parse(text: &str) -> Result<Self, Status> {
        let invalid = |why: &dyn std::fmt::Display| {
            Status::bad_request(format_args!("invalid continue token: continue key is not valid: {why}"))
        };
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).map_err(|error| invalid(&error))?;
        let token = json::parse(&bytes).map_err(|error| invalid(&error))?;
        match (token.at("v").as_str(), token.at("rv").as_int(), token.at("start").as_str()) {
            (Some(TOKEN_VERSION), Some(revision), Some(start)) if revision != 0 && !start.is_empty() => {
                Ok(Self { revision: revision.try_into().ok(), start: start.trim_start_matches('/').into() })
            }
            _ => Err(invalid(&"it has no version, resourceVersion or start key")),
        }
    }

    fn print(&self) -> String {
        let token = value!({"v": TOKEN_VERSION, "rv": (self.revision.map_or(-1, |revision| revision as i64)), "start": (&self.start)});
        BASE64_URL_SAFE_NO_PAD.encode(json::to_vec(&token))
    }
}

/// A name in a URL must be one that an object could have, or it could reach into another's key.
pub(crate) fn checked_key(namespace: &str, name: &str) -> Result<Text, Status> {
    match names::path_segment(name) {
        _ if name.is_empty() => Err(Status::bad_request("Name parameter required.")),
        faults if faults.is_empty() => Ok(key_of(namespace, name)),
        faults => {
            Err(Status::bad_request(format_args!("Name parameter invalid: {}: {}", Quoted(name), faults.join(";"))))
        }
    }
}

impl Collection {
    /// Waits until the caches are as new as a read must be.
    pub(crate) async fn catch_up(&self, freshness: Freshness) -> Result<(), Status> {
        let Backend { store, router } = &self.family.backend;
        let wanted = match freshness {
            Freshness::Latest => store.barrier().await.map_err(unavailable)?,
            Freshness::AtLeast(revision) | Freshness::Exactly(revision) => revision,
        };
        if router.revision() >= wanted || Box::pin(tokio::time::timeout(CATCH_UP, router.reach(wanted))).await.is_ok() {
            return Ok(());
        }
        let status =
            Status::timeout(format_args!("Too large resource version: {wanted}, current: {}", router.revision()));
        Err(status.with_cause("ResourceVersionTooLarge", "Too large resource version", "").retry_after(1))
    }

    /// An object, or a 404.
    pub async fn get(&self, namespace: &str, name: &str, freshness: Freshness) -> Result<Arc<Entry>, Status> {
        let key = checked_key(namespace, name)?;
        let found = if self.family.source.get().is_some() {
            Box::pin(self.snapshot(namespace, freshness)).await?.items.get(&key).cloned()
        } else {
            let cache = self.cache().await?;
            self.catch_up(freshness).await?;
            cache.get(&key)?
        };
        self.present(found.ok_or_else(|| Status::not_found(self.resource().name(), name))?).await
    }

    /// The latest state of an object, decoded, if it exists.
    pub async fn lookup(&self, namespace: &str, name: &str) -> Result<Option<Object>, Status> {
        match self.get(namespace, name, Freshness::Latest).await {
            Ok(entry) => entry.object().map(Some),
            Err(status) if matches!(status.code, 400 | 404) => Ok(None),
            Err(status) => Err(status),
        }
    }

    /// The latest state of the objects that match, decoded.
    pub async fn objects(&self, filter: &Filter) -> Result<Vec<Object>, Status> {
        self.list(filter, &ListOptions::default()).await?.entries.iter().map(|entry| entry.object()).collect()
    }

    /// A page of the objects that match.
    pub async fn list(&self, filter: &Filter, options: &ListOptions) -> Result<Listing, Status> {
        let mut listing = self.list_stored(filter, options).await?;
        self.present_all(&mut listing.entries).await?;
        listing.entries.retain(|entry| filter.matches_converted(entry));
        Ok(listing)
    }

    /// As [`Self::list`], with the entries in whichever version the cache has them.
    pub(crate) async fn list_stored(&self, filter: &Filter, options: &ListOptions) -> Result<Listing, Status> {
        let token =
            Some(&options.continue_token).filter(|text| !text.is_empty()).map(|text| Token::parse(text)).transpose()?;
        let freshness = token
            .as_ref()
            .map_or(options.freshness, |token| token.revision.map_or(Freshness::Latest, Freshness::Exactly));
        let start = token.as_ref().map_or("", |token| &token.start);
        let snapshot = self.snapshot(&filter.namespace, freshness).await.map_err(|status| match status.code {
            410 if token.is_some() => {
                let continue_token = Token { revision: None, start: start.into() }.print();
                Status::expired(TOKEN_TOO_OLD).with_details(Details { continue_token, ..Details::default() })
            }
            _ => status,
        })?;
        let mut listing = Listing { revision: snapshot.revision, ..Listing::default() };
        if let Some(name) =
            filter.name().filter(|_| token.is_none() && self.resource().namespaced != filter.namespace.is_empty())
        {
            let only = snapshot.items.get(&key_of(&filter.namespace, name));
            listing.entries.extend(only.filter(|entry| filter.matches(entry)).cloned());
            return Ok(listing);
        }
        let prefix = key_of(&filter.namespace, "");
        let mut candidates = snapshot.items.under(&prefix, start);
        let limit = if options.limit == 0 { usize::MAX } else { options.limit };
        let selects = filter.has_selectors();
        let matching = candidates
            .by_ref()
            .filter(|(hints, entry)| !selects || (filter.may_match(*hints) && filter.matches(entry)));
        listing.entries.extend(matching.take(limit).map(|(_, entry)| entry.clone()));
        if let (Some(last), Some(_)) = (listing.entries.last(), candidates.next()) {
            let start = format!("{}\0", &last.key[prefix.len()..]);
            listing.continue_token = Token { revision: Some(snapshot.revision), start }.print();
            listing.remaining = (!selects).then(|| 1 + candidates.count());
        }
        Ok(listing)
    }

    async fn snapshot(&self, namespace: &str, freshness: Freshness) -> Result<Snapshot, Status> {
        if let Some(source) = self.family.source.get() {
            let entries = source.objects().await?.into_iter().map(|object| Arc::new(self.version().draft(object)));
            return Ok(Snapshot { items: entries.collect(), revision: 0 });
        }
        let cache = self.cache().await?;
        self.catch_up(freshness).await?;
        let mut snapshot = cache.snapshot(namespace)?;
        if let Freshness::Exactly(revision) = freshness {
            let since = cache.history(revision, snapshot.revision).await?;
            let since =
                since.ok_or_else(|| Status::expired("The resourceVersion for the provided list is too old."))?;
            for event in since.iter().rev() {
                match (&event.old, &event.new) {
                    (Some(old), _) => drop(snapshot.items.insert(old.clone())),
                    (None, Some(new)) => drop(snapshot.items.remove(&new.key)),
                    (None, None) => {}
                }
            }
            snapshot.revision = revision;
        }
        Ok(snapshot)
    }
}
